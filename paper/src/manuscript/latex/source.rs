//! A LaTeX draft as one text: its inputs put in, its macros for numbers replaced, and what is not
//! set left out.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use estimates::formats::tex::{self, command, group};
use system::{files, text};

use crate::manuscript::{MAX_BYTES, Manuscript};

const INPUTS: &[&str] = &[
    "input",
    "include",
    "subfile",
    "@@input",
    "expandableinput",
    "estinput",
    "primitiveinput",
    "import",
    "subimport",
];
const DEFINITIONS: &[&str] = &[
    "newcommand",
    "renewcommand",
    "providecommand",
    "def",
    "gdef",
];
/// Environments whose text holds no claims.
const UNREAD: &[&str] = &[
    "comment",
    "verbatim",
    "lstlisting",
    "thebibliography",
    "tikzpicture",
    "equation",
    "align",
    "gather",
    "multline",
    "eqnarray",
    "displaymath",
    "filecontents",
];
const DEEPEST: usize = 20;

#[derive(Default)]
pub(super) struct Source {
    pub text: String,
    /// For each of its lines, the file and the line that it is from.
    pub places: Vec<String>,
    /// Each with how many arguments it takes.
    macros: HashMap<String, (usize, String)>,
    /// The files that are being read.
    open: Vec<PathBuf>,
}

/// The name, the number of arguments and the body that follow `\newcommand` or `\def`, and the rest.
fn definition(text: &str) -> Option<(&str, usize, &str, &str)> {
    let text = text.trim_start_matches(['*', ' ']);
    let (name, rest) = match group(text) {
        Some((name, rest)) => (name.trim().strip_prefix('\\')?, rest),
        None => command(text.strip_prefix('\\')?),
    };
    let (parameters, rest) = rest.split_at(rest.find('{').filter(|at| *at < 30)?);
    let count = tex::option(parameters)
        .and_then(|(count, _)| count.parse().ok())
        .unwrap_or(parameters.matches('#').count());
    let (body, rest) = group(rest)?;
    Some((name, count, body, rest))
}

/// The draft's own folder comes first, as for LaTeX. Authors often compile with the tables copied
/// beside the draft, so a name that is not there is then looked for in the folders around it.
fn locate(name: &str, open: &[PathBuf]) -> Option<PathBuf> {
    let spellings = [format!("{name}.tex"), name.to_owned()];
    let folders = open
        .iter()
        .filter_map(|file| file.parent())
        .chain([Path::new("")]);
    let named = folders
        .flat_map(|folder| spellings.iter().map(|name| folder.join(name)))
        .find(|path| path.is_file());
    named.or_else(|| {
        let is_namesake = |path: &PathBuf| {
            spellings
                .iter()
                .any(|name| Path::new(name).file_name() == path.file_name())
        };
        let around = walkdir::WalkDir::new(open.first()?.parent()?.join(".."))
            .max_depth(3)
            .into_iter()
            .flatten();
        let mut namesakes = around
            .take(20_000)
            .map(walkdir::DirEntry::into_path)
            .filter(is_namesake);
        let only = namesakes.next().filter(|_| namesakes.next().is_none())?;
        Some(system::path::normalised(&only.to_string_lossy()).into())
    })
}

impl Source {
    fn end_line(&mut self, place: String) {
        self.text.push('\n');
        self.places.push(place);
    }

    fn add_input(&mut self, name: &str, place: &str, draft: &mut Manuscript) {
        let path = locate(name, &self.open)
            .filter(|path| !self.open.contains(path) && self.open.len() < DEEPEST);
        let Some((bytes, path)) =
            path.and_then(|path| Some((files::read(&path, MAX_BYTES).ok()?, path)))
        else {
            return draft
                .missing
                .push(format!("{place} includes {name}, which cannot be read"));
        };
        if !path
            .with_extension("")
            .ends_with(Path::new(name).with_extension(""))
            && !name.starts_with('.')
        {
            draft.notes.push(format!(
                "{place} includes {name}, which is not there; {} was read for it",
                path.display()
            ));
        }
        self.end_line(place.to_owned());
        draft.files.push(path.clone());
        self.add_file(&path, &text::lossy(&bytes), draft);
    }

    /// Deals with a command that changes what is set, and returns what follows it.
    fn obey<'a>(
        &mut self,
        name: &str,
        rest: &'a str,
        place: &str,
        depth: usize,
        draft: &mut Manuscript,
    ) -> Option<&'a str> {
        let until = |end: &str| Some(rest.split_once(end)?.1);
        match name {
            "iffalse" => ["\\else", "\\fi"]
                .into_iter()
                .filter_map(until)
                .max_by_key(|after| after.len()),
            "[" => until("\\]"),
            "begin" => {
                let (kind, _) =
                    group(rest).filter(|(kind, _)| UNREAD.contains(&kind.trim_end_matches('*')))?;
                until(&format!("\\end{{{kind}}}"))
            }
            _ if DEFINITIONS.contains(&name) => {
                let (name, count, body, rest) = definition(rest)?;
                let is_number = count == 0
                    && body.len() < 80
                    && body.contains(|c: char| c.is_ascii_digit())
                    && !name.starts_with("the")
                    && !name.ends_with("stretch");
                if is_number || body.contains("input") {
                    self.macros
                        .insert(name.to_owned(), (count, body.replace('\n', " ")));
                }
                Some(rest)
            }
            _ if let Some((count, mut body)) =
                self.macros.get(name).cloned().filter(|_| depth < DEEPEST) =>
            {
                let mut rest = rest;
                for nth in 1..=count {
                    let (argument, after) = group(rest)?;
                    body = body.replace(&format!("#{nth}"), &argument.replace('\n', " "));
                    rest = after;
                }
                self.add_text(&body, &|_| place.to_owned(), depth + 1, draft);
                Some(rest)
            }
            _ if INPUTS.contains(&name) => {
                let bare = || rest.trim_start().split_once([' ', '\n']);
                let (mut file, mut rest) = group(rest)
                    .or_else(bare)
                    .map(|(file, rest)| (file.trim().replace('"', ""), rest))?;
                if name.ends_with("import") {
                    let (inner, after) = group(rest)?;
                    (file, rest) = (format!("{file}/{inner}"), after);
                }
                self.add_input(&file, place, draft);
                Some(rest)
            }
            _ => None,
        }
    }

    fn add_text(
        &mut self,
        source: &str,
        place: &dyn Fn(usize) -> String,
        depth: usize,
        draft: &mut Manuscript,
    ) {
        let mut line = 1;
        let mut rest = source;
        while let Some(at) = rest.find(['\\', '\n']) {
            self.text.push_str(&rest[..at]);
            let (sign, after) = rest[at..].split_at(1);
            rest = after;
            if sign == "\n" {
                self.end_line(place(line));
                line += 1;
                continue;
            }
            let (name, arguments) = if after.starts_with('\n') {
                ("", after)
            } else {
                command(after)
            };
            rest = self
                .obey(name, arguments, &place(line), depth, draft)
                .unwrap_or_else(|| {
                    self.text.extend(["\\", name]);
                    arguments
                });
            line += arguments[..arguments.len() - rest.len()]
                .matches('\n')
                .count();
        }
        self.text.push_str(rest);
    }

    pub(super) fn add_file(&mut self, path: &Path, content: &str, draft: &mut Manuscript) {
        // A line that is all comment ends no paragraph.
        let lines = content.lines().map(|line| {
            if line.trim_start().starts_with('%') {
                "{}"
            } else {
                line
            }
        });
        let source = tex::without_comments(&text::join(lines, "\n"));
        let source = source.split("\\end{document}").next().unwrap_or_default();
        let start = (self.text.len(), self.places.len());
        self.open.push(path.to_owned());
        self.add_text(
            source,
            &|line| format!("{}:{line}", path.display()),
            0,
            draft,
        );
        self.open.pop();
        // Of a preamble only the macros count.
        if let Some(length) = self.text[start.0..].find("\\begin{document}") {
            let lines = self
                .text
                .drain(start.0..start.0 + length)
                .filter(|c| *c == '\n')
                .count();
            self.places.drain(start.1..start.1 + lines);
        }
    }
}
