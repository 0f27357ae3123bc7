//! A draft as its paragraphs and tables, whatever it is written in.

mod latex;
mod markdown;
mod word;

use std::path::{Path, PathBuf};

use estimates::{Frame, Grid};
use system::{Result, files, invalid, text};

const MAX_BYTES: u64 = 256 << 20;

#[derive(Default)]
pub struct Paragraph {
    pub text: String,
    pub is_heading: bool,
    /// Where each part of the text starts, with its place in the draft.
    starts: Vec<(usize, String)>,
}

/// The `line` of each of its cells is that cell's place in `places`.
pub struct Table {
    pub frame: Frame,
    /// What the text calls it, such as `2` or `A1`.
    pub number: String,
    pub places: Vec<String>,
    /// Not where a paragraph of its own has them.
    pub shows_notes: bool,
}

pub enum Block {
    Paragraph(Paragraph),
    Table(Table),
}

#[derive(Default)]
pub struct Manuscript {
    pub blocks: Vec<Block>,
    /// Those that were read.
    pub files: Vec<PathBuf>,
    /// What it includes that cannot be read.
    pub missing: Vec<String>,
    /// What else its author should know of how it was read.
    pub notes: Vec<String>,
}

impl Paragraph {
    fn push(&mut self, words: &str, place: impl FnOnce() -> String) {
        if !words.is_empty() {
            self.starts.push((self.text.len(), place()));
            self.text.push_str(words);
        }
    }

    pub fn place(&self, offset: usize) -> &str {
        let after = self.starts.partition_point(|(start, _)| *start <= offset);
        after.checked_sub(1).map_or("", |at| &self.starts[at].1)
    }
}

/// The `2` of a caption such as "Table 2: Wages".
fn number_in(caption: &str) -> Option<String> {
    let rest = ["Table", "TABLE", "表"]
        .iter()
        .find_map(|word| caption.trim_start().strip_prefix(word))?;
    let number = rest
        .trim_start()
        .split(|c: char| !c.is_ascii_alphanumeric())
        .next()?;
    number
        .contains(|c: char| c.is_ascii_digit())
        .then(|| number.to_owned())
}

impl Manuscript {
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = files::read(path, MAX_BYTES)?;
        let name = path.to_string_lossy();
        let mut draft = Self {
            files: vec![path.to_owned()],
            ..Self::default()
        };
        match results::ending_of(&name).as_str() {
            "docx" => word::read(&bytes, &name, &mut draft)?,
            _ if bytes.starts_with(b"%PDF")
                || bytes.starts_with(b"PK")
                || bytes.starts_with(b"\xd0\xcf") =>
            {
                return Err(invalid!(
                    "{name} cannot be read; give the draft as LaTeX, .docx or Markdown"
                ));
            }
            "tex" | "ltx" => latex::read(path, &text::lossy(&bytes), &mut draft),
            "md" | "markdown" | "qmd" | "rmd" => {
                markdown::read(&text::lossy(&bytes), &name, &mut draft)
            }
            _ => {
                for grid in estimates::formats::grids(&text::lossy(&bytes), &[]) {
                    draft.add_table(grid, None, |line| format!("{name}:{line}"));
                }
            }
        }
        Ok(draft)
    }

    fn add_paragraph(&mut self, paragraph: Paragraph) {
        if !paragraph.text.trim().is_empty() {
            self.blocks.push(Block::Paragraph(paragraph));
        }
    }

    /// A table of words is passed over. Without a `number`, its caption or its order gives one.
    fn add_table(&mut self, grid: Grid, number: Option<String>, place: impl Fn(u64) -> String) {
        let Some(mut frame) = Frame::of(grid) else {
            return;
        };
        let mut places = Vec::new();
        for cell in frame
            .header
            .iter_mut()
            .chain(&mut frame.body)
            .flat_map(|row| &mut row.cells)
        {
            let line = std::mem::replace(&mut cell.line, places.len() as u64);
            places.push(place(line));
        }
        let above = || match self.blocks.last() {
            Some(Block::Paragraph(above)) if above.text.len() < 300 => number_in(&above.text),
            _ => None,
        };
        let nth = self.tables().count() + 1;
        let number = number
            .or_else(|| number_in(&frame.caption))
            .or_else(above)
            .unwrap_or_else(|| nth.to_string());
        self.blocks.push(Block::Table(Table {
            frame,
            number,
            places,
            shows_notes: true,
        }));
    }

    pub fn tables(&self) -> impl Iterator<Item = &Table> {
        self.blocks.iter().filter_map(|block| {
            if let Block::Table(table) = block {
                Some(table)
            } else {
                None
            }
        })
    }
}
