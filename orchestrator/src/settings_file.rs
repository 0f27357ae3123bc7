//! Editing `dawnboard.toml`, with all else left as the person laid it out.

use std::time::Duration;

use system::{Lock, Project, Result, files, invalid, text};
use task_core::settings::Settings;
use toml_edit::{DocumentMut, Item, Table, TableLike, Value};

pub fn read(project: &Project) -> Result<DocumentMut> {
    // Loading names the line of any fault that is there already.
    Settings::load(project)?;
    let text = files::read_text(&project.path(Project::SETTINGS))?.unwrap_or_default();
    let mut document: DocumentMut = text
        .parse()
        .map_err(|error| invalid!("{}: {error}", Project::SETTINGS))?;
    // The comments of a file that has nothing else are its heading.
    if document.is_empty() {
        document.set_trailing("");
        document.decor_mut().set_prefix(text);
    }
    Ok(document)
}

pub fn edit(project: &Project, change: impl FnOnce(&mut DocumentMut) -> Result<()>) -> Result<()> {
    let _turn = Lock::take(
        &project.runs().join("settings.lock"),
        Duration::from_secs(60),
    )?;
    let mut document = read(project)?;
    change(&mut document)?;
    let file = project.path(Project::SETTINGS);
    files::replace(
        &file.canonicalize().unwrap_or(file),
        document.to_string().as_bytes(),
    )
}

/// Tables are joined, and entries of `[[tasks]]` added. Any other value replaces the old.
fn merge(old: &mut dyn TableLike, new: &dyn TableLike) -> Result<()> {
    for (key, item) in new.iter() {
        let entries = item
            .clone()
            .into_array_of_tables()
            .ok()
            .filter(|it| !it.is_empty());
        match (old.get_mut(key), item.as_table_like(), entries) {
            (Some(Item::ArrayOfTables(old)), _, Some(entries)) => {
                let words = |table: &Table| text::line(&table.to_string());
                let known = Vec::from_iter(old.iter().map(words));
                old.extend(
                    entries
                        .into_iter()
                        .filter(|entry| !known.contains(&words(entry))),
                );
            }
            (Some(Item::Value(Value::Array(old))), _, Some(_)) if !old.is_empty() => {
                return Err(invalid!(
                    "write `{key}` in {} as [[{key}]]",
                    Project::SETTINGS
                ));
            }
            (_, _, Some(entries)) => drop(old.insert(key, Item::ArrayOfTables(entries))),
            (own, Some(inner), _) => {
                if own.is_none_or(|own| !own.is_table_like()) {
                    let mut table = Table::new();
                    table.set_implicit(true);
                    old.insert(key, Item::Table(table));
                }
                if let Some(own) = old.get_mut(key).and_then(Item::as_table_like_mut) {
                    merge(own, inner)?;
                }
            }
            (Some(Item::Value(own)), ..) if let Some(value) = item.as_value() => {
                let comments = own.decor().clone();
                *own = value.clone();
                *own.decor_mut() = comments;
            }
            _ => drop(
                old.insert(
                    key,
                    item.clone()
                        .into_value()
                        .map_or_else(|item| item, |it| Item::Value(it.decorated(" ", ""))),
                ),
            ),
        }
    }
    Ok(())
}

/// Sets what these pieces of TOML say, such as `budget.cost = 5`, if the settings are then sound.
pub fn set(document: &mut DocumentMut, pieces: &[String]) -> Result<()> {
    for piece in pieces {
        let new: DocumentMut = piece.parse().map_err(|error: toml_edit::TomlError| {
            invalid!(
                "{piece:?} is not TOML, such as `budget.cost = 5`: {}",
                text::line(error.message())
            )
        })?;
        merge(document.as_table_mut(), new.as_table())?;
    }
    Settings::parse(&document.to_string()).map(drop)
}
