//! A flag for each field of a task.

use clap::{Arg, ArgAction, ArgMatches, Command};
use system::{files, key};
use task_core::fields::{FIELDS, Field, Kind};

const HEADING: &str = "One task from flags (with a file, defaults as --set gives)";

/// Each field that was given, with its value as a cell of a sheet would have it.
pub(super) struct Flags(pub Vec<(String, String)>);

fn with_flags() -> impl Iterator<Item = &'static Field> {
    FIELDS.iter().filter(|field| !field.help.is_empty())
}

fn flag(field: &Field) -> Arg {
    let value_name = field
        .value_name
        .map_or_else(|| field.name.to_uppercase(), str::to_owned);
    let flag = Arg::new(field.name)
        .long(field.name.replace('_', "-"))
        .value_name(value_name)
        .aliases(field.flag_alias);
    let flag = flag.help(field.help).help_heading(HEADING);
    match field.kind {
        Kind::Boolean => flag
            .value_name("BOOL")
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true"),
        Kind::Integer => flag.allow_negative_numbers(true),
        kind if kind.is_list() => flag.action(ArgAction::Append),
        _ => flag.allow_hyphen_values(["title", "description"].contains(&field.name)),
    }
}

/// One flag may hold a list. Of several, each holds one item wherever an item may have a comma in
/// it.
fn cell(kind: Kind, values: &[&String]) -> String {
    let split = |text: &str| key::list(text.into()).unwrap_or_default();
    let is_one_item = |value: &str| match kind {
        Kind::Paths => value.contains(", ") || std::path::Path::new(value).exists(),
        kind => matches!(kind, Kind::Phrases | Kind::Tables),
    };
    let items = values.iter().flat_map(|value| {
        if is_one_item(value) {
            vec![(*value).clone()]
        } else {
            split(value)
        }
    });
    let items: Vec<String> = items.collect();
    let joined = system::text::join(values, ",");
    if values.len() == 1 || (kind != Kind::Tables && split(&joined) == items) {
        joined
    } else {
        files::to_json(&items)
    }
}

impl clap::FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |field: &Field| {
            Some((
                field.name.to_owned(),
                cell(field.kind, &Vec::from_iter(matches.get_many(field.name)?)),
            ))
        };
        Ok(Self(with_flags().filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

impl clap::Args for Flags {
    fn augment_args(command: Command) -> Command {
        command.args(with_flags().map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}
