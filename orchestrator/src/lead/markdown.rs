//! A model's Markdown, as it should look in a terminal.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use system::text;
use unicode_width::UnicodeWidthStr;

const BOLD: [&str; 2] = ["\x1b[1m", "\x1b[22m"];
const ITALIC: [&str; 2] = ["\x1b[3m", "\x1b[23m"];
const CODE: [&str; 2] = ["\x1b[36m", "\x1b[39m"];

#[derive(Default)]
struct Renderer {
    is_styled: bool,
    out: String,
    /// For each open list, its next number if it has numbers.
    lists: Vec<Option<u64>>,
    /// The rows of an open table, whose cells stay plain so that they can be measured.
    table: Option<Vec<Vec<String>>>,
    links: Vec<String>,
    is_in_code: bool,
}

impl Renderer {
    fn write(&mut self, words: &str) {
        let cell = self
            .table
            .as_mut()
            .and_then(|rows| rows.last_mut()?.last_mut());
        cell.unwrap_or(&mut self.out)
            .push_str(&text::printable(words));
    }

    fn style(&mut self, code: &str) {
        if self.is_styled && self.table.is_none() {
            self.out.push_str(code);
        }
    }

    fn new_line(&mut self) {
        if !self.out.is_empty() && !self.out.ends_with('\n') {
            self.out.push('\n');
        }
    }

    fn new_block(&mut self) {
        if self.lists.is_empty() && !self.out.is_empty() {
            self.new_line();
            self.out.push('\n');
        }
    }

    fn start(&mut self, tag: Tag) {
        match tag {
            Tag::Paragraph | Tag::HtmlBlock => self.new_block(),
            Tag::Heading { .. } => {
                self.new_block();
                self.style(BOLD[0]);
            }
            Tag::CodeBlock(_) => {
                self.new_block();
                self.new_line();
                self.is_in_code = true;
            }
            Tag::List(first) => {
                self.new_block();
                self.lists.push(first);
            }
            Tag::Item => {
                self.new_line();
                let number = self
                    .lists
                    .last_mut()
                    .and_then(Option::as_mut)
                    .map(|next| std::mem::replace(next, *next + 1));
                let mark = number.map_or("•".to_owned(), |number| format!("{number}."));
                self.out += &format!("{}{mark} ", "  ".repeat(self.lists.len() - 1));
            }
            Tag::Table(_) => {
                self.new_block();
                self.new_line();
                self.table = Some(Vec::new());
            }
            Tag::TableHead | Tag::TableRow => self.table.get_or_insert_default().push(Vec::new()),
            Tag::TableCell => {
                if let Some(row) = self.table.as_mut().and_then(|rows| rows.last_mut()) {
                    row.push(String::new());
                }
            }
            Tag::Strong => self.style(BOLD[0]),
            Tag::Emphasis => self.style(ITALIC[0]),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push(dest_url.into_string())
            }
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Heading(_) | TagEnd::Strong => self.style(BOLD[1]),
            TagEnd::Emphasis => self.style(ITALIC[1]),
            TagEnd::Paragraph => self.new_line(),
            TagEnd::CodeBlock => self.is_in_code = false,
            TagEnd::List(_) => drop(self.lists.pop()),
            TagEnd::Link | TagEnd::Image => {
                if let Some(address) = self
                    .links
                    .pop()
                    .filter(|address| !self.out.ends_with(address))
                {
                    self.write(&format!(" ({address})"));
                }
            }
            TagEnd::Table => {
                let mut lines =
                    crate::screen::align(&self.table.take().unwrap_or_default(), usize::MAX);
                let rule = "─".repeat(lines.iter().map(|line| line.width()).max().unwrap_or(0));
                lines.insert(lines.len().min(1), rule);
                self.out += &lines.join("\n");
            }
            _ => {}
        }
    }

    fn code(&mut self, code: &str) {
        self.style(CODE[0]);
        self.write(code);
        self.style(CODE[1]);
    }
}

/// Stars after a number, and the `*` of a legend, say how significant it is. They are never
/// emphasis.
fn with_stars_kept(markdown: &str) -> String {
    let mut kept = String::new();
    for line in markdown.split_inclusive('\n') {
        let mut is_open = false;
        let mut rest = line;
        while let Some(at) = rest.find('*') {
            let before = &rest[..at];
            let after = rest[at..].trim_start_matches('*');
            let stars = &rest[at..rest.len() - after.len()];
            let follows_number = before.ends_with(|c: char| c.is_ascii_digit());
            let is_legend = after
                .trim_start()
                .strip_prefix('p')
                .is_some_and(|rest| rest.trim_start().starts_with('<'));
            let is_kept = is_legend || (follows_number && (!is_open || stars.len() > 2));
            let count = if is_kept && is_open && !is_legend {
                stars.len() - 2
            } else {
                usize::from(is_kept) * stars.len()
            };
            kept += &format!("{before}{}{}", STAR.repeat(count), &stars[count..]);
            is_open ^= count < stars.len() && !(before.trim().is_empty() && after.starts_with(' '));
            rest = after;
        }
        kept += rest;
    }
    kept
}

/// Stands for a `*` while the text is parsed. Unlike a backslash, it is harmless inside code.
const STAR: &str = "\u{e000}";

/// With `is_styled`, it has the terminal's codes for bold, italics and colour. Those in the text
/// itself are disarmed.
pub(super) fn render(markdown: &str, is_styled: bool) -> String {
    let mut renderer = Renderer {
        is_styled,
        ..Renderer::default()
    };
    for event in Parser::new_ext(&with_stars_kept(markdown), Options::ENABLE_TABLES) {
        match event {
            Event::Start(tag) => renderer.start(tag),
            Event::End(tag) => renderer.end(tag),
            Event::Text(code) if renderer.is_in_code => {
                for line in code.lines() {
                    renderer.code(&format!("  {line}"));
                    renderer.out.push('\n');
                }
            }
            Event::Code(code) => renderer.code(&code),
            Event::Text(words) | Event::Html(words) | Event::InlineHtml(words) => {
                renderer.write(&words.replace(STAR, "*"))
            }
            Event::SoftBreak | Event::HardBreak => {
                renderer.write(&format!("\n{}", "  ".repeat(renderer.lists.len())))
            }
            Event::Rule => {
                renderer.new_block();
                renderer.write("────");
            }
            _ => {}
        }
    }
    renderer.out.trim_end().replace(STAR, "*")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_are_laid_out_and_marks_become_styles() {
        let reply = "# 结果\nSee [it](a.docx).\n\n| 项 | b |\n|-|-|\n| `x` | **1** |\n\n1. one\n   - \
             inner\n2. two\n\n```sh\nls *\n```";
        let expected = "结果\n\nSee it (a.docx).\n\n项  b\n─────\nx   1\n\n1. one\n  • inner\n2. \
                        two\n\n  ls *";
        assert_eq!(render(reply, false), expected);
        assert_eq!(render("**a** \x1b[2J", true), "\x1b[1ma\x1b[22m \\u001b[2J");
    }

    #[test]
    fn stars_of_significance_are_kept() {
        for line in [
            "0.08*** and 0.07**, 2*3*4",
            "* p < 0.1, ** p < 0.05, ***p<0.01",
            "(0.1*, 0.2*)",
        ] {
            assert_eq!(render(line, false), line);
        }
        assert_eq!(
            render("**0.08** and **0.07*****", false),
            "0.08 and 0.07***"
        );
    }
}
