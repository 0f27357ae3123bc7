//! Model keys, and masking them with the user's other secrets. Keys leave the environment as the
//! process starts, so no child can inherit one by accident.

use std::borrow::Cow;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use system::{Project, locked, os};
use task_core::Outcome;
use task_core::secrets::{MASK, Secrets};

pub(crate) const OWN_VARIABLE: &str = "DAWNBOARD_API_KEY";
pub(crate) const CUSTOM_HEADERS: &str = "ANTHROPIC_CUSTOM_HEADERS";
/// A placeholder such as `x` or `ollama` is no secret, and masking it would spoil ordinary output.
const SHORTEST_SECRET: usize = 8;
/// The files are searched again after this many times as long as the last search took.
const SEARCH_PAUSE: u32 = 50;

#[derive(Clone, Default)]
pub struct Keys {
    taken: Vec<(&'static str, String)>,
    others: Arc<Mutex<Others>>,
}

#[derive(Default)]
struct Others {
    secrets: Option<Arc<Secrets>>,
    next_search: Option<Instant>,
}

impl Keys {
    pub fn take_from_environment(vendors: impl Iterator<Item = &'static str>) -> Self {
        let taken = vendors
            .chain([OWN_VARIABLE, CUSTOM_HEADERS])
            .filter_map(|name| Some((name, os::take_variable(name)?.trim().to_owned())));
        Self {
            taken: taken.filter(|(_, value)| !value.is_empty()).collect(),
            others: Arc::default(),
        }
    }

    pub fn get(&self, variable: &str) -> Option<&str> {
        self.taken
            .iter()
            .find(|(name, _)| *name == variable)
            .map(|(_, value)| value.as_str())
    }

    /// For the product's own programs only.
    pub fn pass_to(&self, command: &mut Command) {
        command.envs(self.taken.iter().map(|(name, value)| (name, value)));
    }

    /// Those in the environment, and in files once those have been searched.
    pub fn others(&self) -> Arc<Secrets> {
        locked(&self.others)
            .secrets
            .get_or_insert_with(|| Secrets::of_environment().into())
            .clone()
    }

    /// Learns the secrets in files, before a model is put to work.
    pub fn search(&self, project: &Project, is_revealed: impl Fn(&Path) -> bool) {
        let mut others = locked(&self.others);
        let start = Instant::now();
        if others.next_search.is_none_or(|next| start >= next) {
            others.secrets = Some(Secrets::find(project, is_revealed).into());
            others.next_search =
                Some(start + (start.elapsed() * SEARCH_PAUSE).min(Duration::from_secs(60)));
        }
    }

    fn secrets<'a>(&'a self, others: &'a Secrets) -> impl Iterator<Item = &'a str> {
        self.taken
            .iter()
            .map(|(_, value)| value.as_str())
            .filter(|value| value.len() >= SHORTEST_SECRET)
            .chain(others.values())
    }

    /// Masks the known secrets, in text that stays on this machine.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mask = |text: Cow<'a, str>, secret| {
            if text.contains(secret) {
                text.replace(secret, MASK).into()
            } else {
                text
            }
        };
        self.secrets(&self.others()).fold(text.into(), mask)
    }

    /// Also masks whatever looks like a secret, in text that goes to a model.
    pub fn redact(&self, text: &str) -> String {
        self.others().redact_words(&self.mask(text))
    }

    pub fn masked_outcome(&self, mut outcome: Outcome) -> Outcome {
        for words in outcome.reason.iter_mut().chain([&mut outcome.summary]) {
            *words = self.mask(words).into_owned();
        }
        outcome.result = outcome
            .result
            .and_then(|result| serde_json::from_value(self.masked_json(&result)).ok());
        outcome
    }

    pub fn masked_json(&self, value: &impl serde::Serialize) -> serde_json::Value {
        fn mask_all(keys: &Keys, value: &mut serde_json::Value) {
            match value {
                serde_json::Value::String(text) => *text = keys.mask(text).into_owned(),
                serde_json::Value::Array(items) => {
                    items.iter_mut().for_each(|item| mask_all(keys, item))
                }
                serde_json::Value::Object(fields) => {
                    fields.values_mut().for_each(|item| mask_all(keys, item))
                }
                _ => {}
            }
        }
        let mut value = serde_json::json!(value);
        mask_all(self, &mut value);
        value
    }

    /// Masks a stream's waiting bytes, and takes out those that are safe to pass on: the rest may be
    /// the start of a key.
    pub fn mask_stream(&self, bytes: &mut Vec<u8>) -> Vec<u8> {
        let mut held_back = 0;
        let others = self.others();
        for secret in self.secrets(&others).map(str::as_bytes) {
            let mut from = 0;
            while let Some(at) = memchr::memmem::find(&bytes[from..], secret).map(|at| from + at) {
                bytes.splice(at..at + secret.len(), MASK.bytes());
                from = at + MASK.len();
            }
            held_back = (held_back..secret.len())
                .rfind(|&length| bytes.ends_with(&secret[..length]))
                .unwrap_or(held_back);
        }
        let rest = bytes.split_off(bytes.len().saturating_sub(held_back));
        std::mem::replace(bytes, rest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_masked_wherever_the_stream_is_split() {
        let keys = Keys {
            taken: vec![(OWN_VARIABLE, "sk-secret-123".into())],
            ..Keys::default()
        };
        let text = b"a sk-secret-123 sk-sec b";
        for split in 0..text.len() {
            let mut waiting = Vec::new();
            let mut passed = Vec::new();
            for part in [&text[..split], &text[split..]] {
                waiting.extend(part);
                passed.extend(keys.mask_stream(&mut waiting));
            }
            assert_eq!(
                String::from_utf8(passed).unwrap(),
                "a [key removed] sk-sec b"
            );
        }
    }
}
