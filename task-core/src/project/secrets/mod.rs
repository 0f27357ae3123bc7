//! The user's secrets: where they are kept, what they look like, and taking them out of a text.

mod names;
mod places;
mod shapes;

use std::borrow::Cow;
use std::path::{Path, PathBuf};

pub use names::secret_variables;
pub use places::{is_named_like_one, is_secret_file};
use system::{Project, files, text};

pub const MASK: &str = "[key removed]";
/// A larger file holds data, and not credentials.
const MAX_FILE_BYTES: u64 = 64 << 10;
/// A shorter line of a secret file, such as `[default]`, tells nothing.
const SHORTEST_LINE: usize = 12;

#[derive(Clone, Debug, Default)]
pub struct Secrets {
    /// The files and folders that hold them.
    pub files: Vec<PathBuf>,
    /// Those that nothing else looks like, so that they can be masked anywhere. The longest come
    /// first.
    values: Vec<String>,
    /// Passwords that are plain words or numbers, and the lines of the files. Masking those in a
    /// result could spoil it.
    words: Vec<String>,
}

impl Secrets {
    /// Those in this process's variables.
    pub fn of_environment() -> Self {
        let mut secrets = Self::default();
        for (_, value) in secret_variables() {
            let passwords = shapes::find(value.as_bytes());
            if Path::new(&value).is_absolute() {
                secrets
                    .files
                    .extend(Some(PathBuf::from(&value)).filter(|path| path.is_file()));
            } else if passwords.is_empty() {
                secrets.add(&value);
            }
            passwords
                .into_iter()
                .for_each(|range| secrets.add(&value[range]));
        }
        secrets.sorted()
    }

    /// Those too that are in the home folder's usual places, and anywhere in the project.
    pub fn find(project: &Project, is_revealed: impl Fn(&Path) -> bool) -> Self {
        let mut secrets = Self::of_environment();
        secrets.files.extend(
            places::in_home()
                .into_iter()
                .chain(places::in_project(project)),
        );
        for file in secrets
            .files
            .clone()
            .iter()
            .flat_map(|place| places::files_at(place))
            .filter(|file| !is_revealed(file))
        {
            let content =
                text::lossy(&files::read(&file, MAX_FILE_BYTES).unwrap_or_default()).into_owned();
            secrets.learn_from(&content);
            if places::holds_only_secrets(&file) {
                content
                    .lines()
                    .map(str::trim)
                    .for_each(|line| secrets.add_line(line));
            }
        }
        secrets.learn_from(
            &files::read_text(&project.path(".mcp.json"))
                .ok()
                .flatten()
                .unwrap_or_default(),
        );
        secrets.sorted()
    }

    /// Adds what a text plainly gives as a secret, so that it is known wherever else it stands.
    pub fn learn_from(&mut self, content: &str) {
        for range in shapes::find(content.as_bytes()) {
            self.add(content.get(range).unwrap_or_default());
        }
    }

    fn add(&mut self, value: &str) {
        match value.trim() {
            value if names::is_distinct(value) => self.values.push(value.to_owned()),
            value if value.len() >= names::SHORTEST => self.words.push(value.to_owned()),
            _ => {}
        }
    }

    fn add_line(&mut self, line: &str) {
        if line.len() >= SHORTEST_LINE && !line.starts_with(['#', '[']) {
            self.words.push(line.to_owned());
        }
        // A token's file is one word, and `.pgpass` and `.netrc` end a line with the password.
        let last = line.rsplit([':', ' ', '\t']).next().unwrap_or_default();
        let is_password = line.matches(':').count() == 4 || line.contains("password ");
        if is_password || (last == line && !line.contains('=') && names::is_distinct(line)) {
            self.add(last);
        }
    }

    fn sorted(mut self) -> Self {
        for list in [&mut self.values, &mut self.words] {
            list.sort_by(|one, other| other.len().cmp(&one.len()).then_with(|| one.cmp(other)));
            list.dedup();
        }
        self.files.sort();
        self.files.dedup();
        self
    }

    pub fn values(&self) -> impl Iterator<Item = &str> {
        self.values.iter().map(String::as_str)
    }

    pub fn is_in(&self, content: &[u8]) -> bool {
        self.values()
            .any(|value| memchr::memmem::find(content, value.as_bytes()).is_some())
    }

    /// Masks the known values, and whatever is written as a secret.
    pub fn redact<'a>(&self, content: &'a [u8]) -> Cow<'a, [u8]> {
        let known = self.values().flat_map(|value| {
            memchr::memmem::find_iter(content, value).map(|at| at..at + value.len())
        });
        mask_ranges(content, known.chain(shapes::find(content)).collect())
    }

    /// The same for words that leave the machine, where a plain password is masked too if it stands
    /// alone.
    pub fn redact_words(&self, words: &str) -> String {
        let is_joined = |neighbour: Option<char>| {
            neighbour.is_some_and(|c| c.is_ascii_alphanumeric() || c == '.')
        };
        let alone = self
            .words
            .iter()
            .flat_map(|word| words.match_indices(word))
            .map(|(at, word)| at..at + word.len())
            .filter(|range| {
                let is_bounded = !is_joined(words[..range.start].chars().next_back());
                range.len() >= SHORTEST_LINE
                    || (is_bounded && !words[range.end..].starts_with(char::is_alphanumeric))
            });
        text::lossy(&self.redact(&mask_ranges(words.as_bytes(), alone.collect()))).into_owned()
    }
}

fn mask_ranges(content: &[u8], mut ranges: Vec<std::ops::Range<usize>>) -> Cow<'_, [u8]> {
    if ranges.is_empty() {
        return content.into();
    }
    ranges.sort_by_key(|range| range.start);
    let mut masked = Vec::new();
    let mut done = 0;
    for range in ranges {
        if range.start >= done {
            masked.extend([&content[done..range.start], MASK.as_bytes()].concat());
        }
        done = done.max(range.end);
    }
    masked.extend(&content[done..]);
    masked.into()
}
