//! What a teammate says on stderr.

use system::{Error, Name, note, text};

pub(crate) struct Console {
    name: Name,
    last_fault: Option<String>,
}

impl Console {
    pub(crate) fn new(name: &Name) -> Self {
        Self {
            name: name.clone(),
            last_fault: None,
        }
    }

    pub(crate) fn say(&self, what: &str) {
        note!(
            "{} {}: {}",
            jiff::ZonedDateTime::now().strftime("%H:%M:%S"),
            self.name,
            text::line(what)
        );
    }

    /// Says a fault once, however often it recurs.
    pub(crate) fn report(&mut self, error: &Error) {
        let fault = error.to_string();
        if self.last_fault.as_ref() != Some(&fault) {
            self.say(&fault);
            self.last_fault = Some(fault);
        }
    }
}
