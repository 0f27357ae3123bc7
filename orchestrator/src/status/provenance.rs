//! Where each value of a result came from, for `task show` and the report's page.

use std::collections::{BTreeSet, HashMap};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use paper::Language;
use results::Source;
use serde::Serialize;
use subagent::LOG_FILE;
use system::{Project, text};
use task_core::Task;

#[derive(Serialize)]
pub struct Origin {
    pub field: String,
    /// The field, or a number inside it, such as `ci[0]`.
    pub path: String,
    pub value: String,
    #[serde(flatten)]
    pub source: Source,
    /// Where code read it in an estimation table.
    #[serde(rename = "line", skip_serializing_if = "Option::is_none")]
    pub read_at: Option<u64>,
    /// The log that it was read from, or else the attempt's, if it printed anything.
    pub log: Option<String>,
    /// The line of the log that holds the number.
    pub quote: Option<String>,
    /// The file of the command that gave it, where that was replayed from another task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replayed: Option<String>,
}

impl Origin {
    pub fn words(&self, language: Language) -> String {
        let words = self.source_in_words(language);
        match &self.replayed {
            Some(file) => language.pick(
                format!("replayed with {file}; {words}"),
                format!("用 {file} 重放；{words}"),
            ),
            None => words,
        }
    }

    fn source_in_words(&self, language: Language) -> String {
        let log = self
            .log
            .as_deref()
            .unwrap_or(language.pick("a log that is gone", "已删除的日志"));
        if let Some(line) = self.read_at {
            return language.pick(
                format!("read by code from {log}:{line}"),
                format!("由代码读自 {log}:{line}"),
            );
        }
        match &self.source {
            Source::Program => language
                .pick("computed by a program", "由程序算出")
                .to_owned(),
            Source::Log { line, text } => language.pick(
                format!("reported by the model, and printed as {text} at {log}:{line}"),
                format!("由模型报告，程序输出为 {text}，见 {log}:{line}"),
            ),
            Source::Model => language
                .pick(
                    "the model's own words or judgment, unverified",
                    "模型自己的表述或判断，未经核对",
                )
                .to_owned(),
            Source::External => language
                .pick(
                    "written by the teammate's `command`, unverified",
                    "由外部智能体写出，未经核对",
                )
                .to_owned(),
        }
    }
}

pub fn log_of(project: &Project, task: &Task) -> Option<String> {
    Some(format!(
        "{}/{LOG_FILE}",
        task.progress.meta.folder.as_ref()?
    ))
    .filter(|log| project.path(log).exists())
}

/// The last bytes of the latest attempt's log.
pub fn log_end(project: &Project, task: &Task, most: u64) -> Option<String> {
    let mut file = std::fs::File::open(project.path(log_of(project, task)?)).ok()?;
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(
        file.metadata().ok()?.len().saturating_sub(most),
    ))
    .ok()?;
    file.take(most).read_to_end(&mut bytes).ok()?;
    Some(text::lossy(&bytes).into_owned())
}

/// The wanted lines of a log, from one pass over it.
fn lines_of(path: &Path, wanted: &BTreeSet<u64>) -> HashMap<u64, String> {
    let Some((file, last)) = std::fs::File::open(path).ok().zip(wanted.last()) else {
        return HashMap::new();
    };
    let lines = (1..=*last).zip(BufReader::new(file).split(b'\n').map_while(Result::ok));
    let quote = |bytes: &[u8]| {
        text::clip(estimates::plain_line(&text::lossy(bytes)).trim(), 400).into_owned()
    };
    lines
        .filter(|(number, _)| wanted.contains(number))
        .map(|(number, bytes)| (number, quote(&bytes)))
        .collect()
}

pub fn origins(project: &Project, task: &Task) -> Vec<Origin> {
    let log = log_of(project, task);
    let product = task.product();
    let data = product.data();
    let wanted = data
        .iter()
        .filter_map(|datum| datum.source.line())
        .collect();
    let quotes = log
        .as_ref()
        .map(|log| lines_of(&project.path(log), &wanted))
        .unwrap_or_default();
    let origin = |results::Datum {
                      field,
                      path,
                      value,
                      source,
                      citation,
                  }| Origin {
        field: field.to_owned(),
        path,
        value,
        source: source.clone(),
        replayed: task.replayed_by().map(|command| command.file()),
        read_at: citation.map(|citation| citation.line),
        log: citation
            .map(|citation| citation.log.clone())
            .or(log.clone()),
        quote: citation
            .map(|citation| citation.quote.clone())
            .or_else(|| quotes.get(&source.line()?).cloned()),
    };
    data.into_iter().map(origin).collect()
}
