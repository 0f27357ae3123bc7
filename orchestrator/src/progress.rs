//! Progress on stderr: a bar on a terminal, plain lines anywhere else.

use std::io::IsTerminal;

use indicatif::{ProgressBar, ProgressStyle};
use system::{note, text};

pub struct Progress(Option<ProgressBar>);

impl Progress {
    pub fn new() -> Self {
        let bar = || {
            let bar = if crate::screen::wants_colour() {
                "{bar:24.green}"
            } else {
                "{bar:24}"
            };
            let style = ProgressStyle::with_template(&format!(
                "{bar} {{pos}}/{{len}} {{elapsed}} {{wide_msg}}"
            ))
            .ok()?;
            Some(ProgressBar::new(0).with_style(style)).filter(|bar| !bar.is_hidden())
        };
        let bar = std::io::stderr().is_terminal().then(bar).flatten();
        bar.iter()
            .for_each(|bar| bar.enable_steady_tick(std::time::Duration::from_secs(1)));
        Self(bar)
    }

    pub fn has_bar(&self) -> bool {
        self.0.is_some()
    }

    pub fn set(&self, ended: usize, total: usize) {
        if let Some(bar) = &self.0 {
            bar.set_length(total as u64);
            bar.set_position(ended as u64);
        }
    }

    /// Something that matters only while it is the latest.
    pub fn passing(&self, what: &str) {
        match &self.0 {
            Some(bar) => bar.set_message(text::line(what)),
            None => note!("{}", text::line(what)),
        }
    }

    /// Takes the bar away while `print` writes to stdout.
    pub fn aside<T>(&self, print: impl FnOnce() -> T) -> T {
        match &self.0 {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }

    pub fn line(&self, what: &str) {
        match &self.0 {
            Some(bar) => bar.println(text::line(what)),
            None => note!("{}", text::line(what)),
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.iter().for_each(ProgressBar::finish_and_clear);
    }
}
