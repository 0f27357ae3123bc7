//! Where each value of a result came from, for `task show` and the report's page.

use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};

use serde::Serialize;
use subagent::LOG_FILE;
use task_core::{Project, Source, Task, text};

use crate::language::Language;

#[derive(Serialize)]
pub struct Origin {
    pub field: String,
    /// The field, or a number inside it, such as `ci[0]`.
    pub path: String,
    pub value: String,
    #[serde(flatten)]
    pub source: Source,
    /// The attempt's log, if it printed anything.
    pub log: Option<String>,
    /// The line of the log that holds the number.
    pub quote: Option<String>,
}

impl Origin {
    pub fn words(&self, language: Language) -> String {
        let log = self.log.as_deref().unwrap_or(language.pick("a log that is gone", "已删除的日志"));
        match &self.source {
            Source::Program => language.pick("computed by a program", "由程序算出").to_owned(),
            Source::Log { line, text } => language.pick(
                format!("reported by the model, and printed as {text} at {log}:{line}"),
                format!("由模型报告，程序输出为 {text}，见 {log}:{line}"),
            ),
            Source::Model => language
                .pick("the model's own words or judgment, unverified", "模型自己的表述或判断，未经核对")
                .to_owned(),
            Source::External => language
                .pick("written by the teammate's `command`, unverified", "由外部智能体写出，未经核对")
                .to_owned(),
        }
    }
}

pub fn log_of(project: &Project, task: &Task) -> Option<String> {
    Some(format!("{}/{LOG_FILE}", task.progress.meta.folder.as_ref()?)).filter(|log| project.path(log).exists())
}

/// The last bytes of the latest attempt's log.
pub fn log_end(project: &Project, task: &Task, most: u64) -> Option<String> {
    let (mut file, mut bytes) = (std::fs::File::open(project.path(log_of(project, task)?)).ok()?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata().ok()?.len().saturating_sub(most))).ok()?;
    file.take(most).read_to_end(&mut bytes).ok()?;
    Some(text::lossy(&bytes).into_owned())
}

/// One entry for each field, or for each number where a field holds several.
pub fn origins(project: &Project, task: &Task) -> Vec<Origin> {
    let (log, record, mut origins) = (log_of(project, task), &task.progress.meta.record, Vec::new());
    let quote = |source: &Source| {
        let Source::Log { line, .. } = source else { return None };
        let file = std::fs::File::open(project.path(log.as_ref()?)).ok()?;
        let bytes = BufReader::new(file).split(b'\n').nth(usize::try_from(*line).ok()?.checked_sub(1)?)?.ok()?;
        Some(text::clip(text::lossy(&bytes).trim(), 400).into_owned())
    };
    for (field, value) in task.progress.result.iter().flatten() {
        let mut sources: Vec<_> = record.sources_of(field).collect();
        if sources.is_empty() {
            sources.push((field, &Source::Program));
        }
        origins.extend(sources.into_iter().map(|(path, source)| Origin {
            field: field.clone(),
            path: path.clone(),
            value: text::of_value(value).into_owned(),
            source: source.clone(),
            log: log.clone(),
            quote: quote(source),
        }));
    }
    origins
}
