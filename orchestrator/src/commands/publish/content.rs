//! The flags that `table` and `plot` share.

use paper::tables::names::{Labels, Name, Pattern};
use paper::tables::style::{Content, Indicator};
use paper::tables::words::Words;
use paper::{Language, split_outside_brackets};
use system::{Result, invalid};

/// Cuts at the first `=` that is outside brackets and no part of a comparison, since a name may
/// hold those.
pub fn pair(given: &str) -> Option<(&str, &str)> {
    let is_separator = |before: &str, from: &str| {
        from.starts_with('=') && !from.starts_with("==") && !before.ends_with(['<', '>', '!', '='])
    };
    let name = split_outside_brackets(given, is_separator)[0];
    given[name.len()..]
        .strip_prefix('=')
        .map(|value| (name, value))
        .or_else(|| given.split_once('='))
}

fn label(given: &str) -> Result<(Name, Words)> {
    let (name, label) = pair(given).ok_or_else(|| invalid!("write it as NAME=TEXT"))?;
    Ok((Name::new(name.trim()), label.parse()?))
}

fn row(given: &str) -> Result<(Words, String)> {
    let (label, template) =
        pair(given).ok_or_else(|| invalid!("write it as 'LABEL={{{{KEY}}}}'"))?;
    Ok((label.parse()?, template.to_owned()))
}

fn indicator(given: &str) -> Result<Indicator> {
    let parts = pair(given)
        .map(|(label, names)| (label, Pattern::list(names)))
        .filter(|(_, all)| !all.is_empty());
    let (label, patterns) = parts.ok_or_else(|| invalid!("write it as LABEL=NAME,NAME"))?;
    Ok(Indicator {
        label: label.parse()?,
        patterns,
    })
}

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
#[group(id = "content")]
pub struct Args {
    /// The terms to show, in order: names or globs [default: all]
    #[arg(long, value_name = "TERMS")]
    keep: Vec<String>,
    /// Terms to leave out
    #[arg(long, value_name = "TERMS")]
    drop: Vec<String>,
    /// What to call a term, field, heading or value; `tex:` before TEXT passes LaTeX through; may
    /// be repeated
    #[arg(long, value_name = "NAME=TEXT", value_parser = label)]
    label: Vec<(Name, Words)>,
    /// A Yes/No row in place of these terms or absorbed effects; may be repeated
    #[arg(long, value_name = "LABEL=TERMS", value_parser = indicator)]
    indicate: Vec<Indicator>,
    /// A row from the tasks' own keys, such as 'Weights={{w}}'; may be repeated
    #[arg(long, value_name = "LABEL=TEMPLATE", value_parser = row)]
    row: Vec<(Words, String)>,
    /// What stands for each task; '' for nothing [default: its title]
    #[arg(long, value_name = "TEMPLATE")]
    heading: Option<String>,
    /// Spanning headings, or a plot's series, such as '{{w}}'; may be repeated
    #[arg(long, value_name = "TEMPLATE")]
    group_by: Vec<String>,
    /// Stacked panels, such as '{{y}}'
    #[arg(long, value_name = "TEMPLATE")]
    panel_by: Option<String>,
    /// A title above it
    #[arg(long, value_name = "TEXT")]
    caption: Option<Words>,
    /// A note under it; '' leaves out the usual one; may be repeated
    #[arg(long, value_name = "TEXT")]
    note: Vec<Words>,
    /// The language of the notes and of the statistics' names [default: en]
    #[arg(long)]
    lang: Option<Language>,
}

impl Args {
    pub fn content(&self) -> Content {
        let patterns =
            |lists: &[String]| lists.iter().flat_map(|list| Pattern::list(list)).collect();
        Content {
            keep: patterns(&self.keep),
            drop: patterns(&self.drop),
            labels: Labels(self.label.clone()),
            indicators: self.indicate.clone(),
            rows: self.row.clone(),
            heading: self.heading.clone(),
            group_by: self.group_by.clone(),
            panel_by: self.panel_by.clone(),
            caption: self.caption.clone().filter(|caption| !caption.is_empty()),
            notes: self.note.clone(),
            language: self.lang.unwrap_or_default(),
        }
    }

    /// Whether any flag but the language was given.
    pub fn is_given(&self) -> bool {
        let lists = [
            self.keep.len(),
            self.drop.len(),
            self.label.len(),
            self.indicate.len(),
            self.row.len(),
        ];
        let others = self.heading.is_some() || self.panel_by.is_some() || self.caption.is_some();
        others || lists.iter().sum::<usize>() + self.group_by.len() + self.note.len() > 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_hold_a_comparison() {
        assert_eq!(pair("age >= 30=Older"), Some(("age >= 30", "Older")));
        assert_eq!(pair("lag(x, k=2)=x = 2"), Some(("lag(x, k=2)", "x = 2")));
        assert_eq!(pair("x==1"), Some(("x", "=1")));
        assert_eq!(pair("x"), None);
    }
}
