//! Where a table or a figure goes, and noting in the settings that it is to be kept current.

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use paper::tables::Written;
use system::path::normalised;
use system::{Context, Project, Result, invalid, note, text};
use task_core::settings::Settings;
use task_core::{Task, Writer};

use super::source::Source;
use crate::app::App;
use crate::{settings_file, warnings};

/// Gives the whole command line's grammar, by which the flags that were typed are read back.
pub type Grammar = fn() -> clap::Command;

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
#[group(id = "destination")]
pub struct Args {
    /// Write to this file, in place of stdout
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Keep these options in dawnboard.toml, and write the file again whenever its results change
    #[arg(long, requires = "output")]
    save: bool,
}

/// The sources of an output, as they are to be saved.
pub struct Pinned<'a> {
    pub sources: &'a [String],
    pub against: Option<&'a String>,
}

pub fn extension(path: Option<&Path>) -> Option<&str> {
    path?.extension()?.to_str()
}

/// The path with every link in its folders followed, as far as those exist.
pub fn real_path(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path).at("find", path)?;
    let folder = path
        .ancestors()
        .skip(1)
        .find(|folder| folder.exists())
        .unwrap_or(Path::new("/"));
    let real = folder
        .canonicalize()
        .at("find", folder)?
        .join(path.strip_prefix(folder).unwrap_or(&path));
    Ok(normalised(&real.to_string_lossy()).into())
}

/// Refuses a path at which Dawnboard keeps something else.
pub fn check_free(source: &Source, real: &Path) -> Result<()> {
    let project = source.board.project();
    if project.is_protected(real) || source.has(&project.relative(real)) {
        return Err(invalid!(
            "{} is a table or a file that Dawnboard keeps; choose another name",
            project.relative(real)
        ));
    }
    Ok(())
}

/// Writes a file of Dawnboard's making, unless one of the tasks reads it. It says where a person's
/// file went, if one was there.
pub fn write(project: &Project, tasks: &[Task], real: &Path, bytes: &[u8]) -> Result<()> {
    if let Some(kept) = writer_for(project, tasks, real)?.write(real, bytes)? {
        note!("{kept}");
    }
    Ok(())
}

/// Refuses a path that one of the tasks reads.
pub fn writer_for<'a, 't>(
    project: &'a Project,
    tasks: impl IntoIterator<Item = &'t Task>,
    real: &Path,
) -> Result<Writer<'a>> {
    let writer = Writer::new(project);
    writer.check_not_input(real, |name| {
        tasks
            .into_iter()
            .find(|task| task.reads(project, name))
            .map(|task| task.id.to_string())
    })?;
    Ok(writer)
}

/// The same for a path that a person typed, which may be a device such as `/dev/stdout`.
pub fn write_as_told(project: &Project, tasks: &[Task], path: &Path, bytes: &[u8]) -> Result<()> {
    if path.exists() && (!path.is_file() || path.starts_with("/dev")) {
        return std::fs::write(path, bytes).at("write", path);
    }
    write(project, tasks, &real_path(path)?, bytes)
}

impl Args {
    /// Writes the file, and with `--save` notes how.
    pub fn deliver(
        &self,
        app: &App,
        source: &Source,
        pinned: &Pinned,
        written: &Written,
        grammar: Grammar,
    ) -> Result<()> {
        warnings::print(&written.warnings);
        let Some(path) = &self.output else {
            return print(&written.bytes);
        };
        let real = real_path(path)?;
        let name = app.project.relative(&real);
        if self.save {
            app.require_person("save an output")?;
            check_free(source, &real)?;
            write_as_told(&app.project, &source.tasks, &real, &written.bytes)?;
            return save(&app.project, &name, typed(grammar(), pinned));
        }
        if Settings::load(&app.project).is_ok_and(|settings| settings.saved.contains_key(&name)) {
            note!(
                "warning: {name} is saved, so it will be written again with the saved options; \
                 --save keeps these"
            );
        }
        write_as_told(&app.project, &source.tasks, path, &written.bytes)
    }
}

fn print(bytes: &[u8]) -> Result<()> {
    match str::from_utf8(bytes) {
        Ok(words) => text::print(words),
        Err(_) if std::io::stdout().is_terminal() => {
            return Err(invalid!("that format is not text; add -o FILE"));
        }
        Err(_) => std::io::stdout()
            .write_all(bytes)
            .at("write", "stdout".as_ref())?,
    }
    Ok(())
}

/// This process's command, as lines of words: its name and table, then each flag that says what is
/// written.
fn typed(grammar: clap::Command, pinned: &Pinned) -> Vec<Vec<String>> {
    let all = grammar.clone().get_matches();
    let Some((name, matches)) = all.subcommand() else {
        return Vec::new();
    };
    let source = |source: &String| {
        if source.starts_with('-') {
            format!("./{source}")
        } else {
            source.clone()
        }
    };
    let mut lines = vec![Vec::from_iter(
        [name.to_owned()]
            .into_iter()
            .chain(pinned.sources.iter().map(source)),
    )];
    lines.extend(
        pinned
            .against
            .map(|against| vec!["--against".to_owned(), source(against)]),
    );
    for flag in grammar
        .find_subcommand(name)
        .into_iter()
        .flat_map(clap::Command::get_arguments)
    {
        let id = flag.get_id().as_str();
        let Some(long) = flag
            .get_long()
            .filter(|long| !["output", "save", "against"].contains(long))
        else {
            continue;
        };
        if matches.value_source(id) != Some(ValueSource::CommandLine) {
            continue;
        }
        for values in matches.get_raw_occurrences(id).into_iter().flatten() {
            lines.push(
                match text::join(values.map(|value| value.to_string_lossy()), ",") {
                    _ if !flag.get_action().takes_values() => vec![format!("--{long}")],
                    value if value.starts_with('-') => vec![format!("--{long}={value}")],
                    value => vec![format!("--{long}"), value],
                },
            );
        }
    }
    lines
}

/// Puts this entry under `[saved]`.
fn set_entry(document: &mut toml_edit::DocumentMut, path: &str, lines: &[Vec<String>]) {
    let mut arguments = toml_edit::Array::new();
    for (nth, word) in lines.iter().flat_map(|line| line.iter().enumerate()) {
        arguments.push_formatted(
            toml_edit::Value::from(word).decorated(if nth == 0 { "\n  " } else { " " }, ""),
        );
    }
    arguments.set_trailing_comma(true);
    arguments.set_trailing("\n");
    let entry = &mut document.entry("saved").or_insert_with(toml_edit::table)[path];
    if let Some(old) = entry.as_value() {
        *arguments.decor_mut() = old.decor().clone();
    }
    *entry = toml_edit::value(arguments);
}

fn save(project: &Project, path: &str, lines: Vec<Vec<String>>) -> Result<()> {
    settings_file::edit(project, |document| {
        set_entry(document, path, &lines);
        Ok(())
    })?;
    note!(
        "saved in {}: {path} is written again whenever its results change",
        Project::SETTINGS
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn saving_again_replaces_the_entry_and_keeps_every_comment() {
        let before =
            "# Mine.\n[saved]\n# Table 1\n\"a.tex\" = [\"old\"] # main\n\n[slots]\nstata   = 2\n";
        let lines =
            [["table", "t.csv"], ["--keep", "x"]].map(|line| line.map(str::to_owned).to_vec());
        let after = before.replace(
            "[\"old\"]",
            "[\n  \"table\", \"t.csv\",\n  \"--keep\", \"x\",\n]",
        );
        let mut document = before.parse().unwrap();
        set_entry(&mut document, "a.tex", &lines);
        assert_eq!(document.to_string(), after);
    }
}
