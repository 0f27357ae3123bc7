//! The files in which people and their tools usually keep credentials.

use std::path::{Path, PathBuf};

use system::Project;
use walkdir::WalkDir;

/// Each counts in any folder, with all that it holds.
const PLACES: [&str; 42] = [
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".kaggle",
    ".snowflake",
    ".password-store",
    ".local/share/keyrings",
    ".config/gcloud",
    ".config/gh",
    ".config/glab-cli",
    ".config/hub",
    ".config/rclone",
    ".config/git/credentials",
    ".docker/config.json",
    ".cache/huggingface/token",
    ".cache/huggingface/stored_tokens",
    ".huggingface/token",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".gem/credentials",
    ".terraform.d/credentials.tfrc.json",
    ".streamlit/secrets.toml",
    ".dbt/profiles.yml",
    ".claude/.credentials.json",
    ".claude.json",
    ".codex/auth.json",
    ".netrc",
    "_netrc",
    ".git-credentials",
    ".pgpass",
    ".my.cnf",
    ".odbc.ini",
    ".pypirc",
    ".npmrc",
    ".Renviron",
    ".httr-oauth",
    ".s3cfg",
    ".databrickscfg",
    ".cdsapirc",
    ".vault-token",
];
/// Passwords get typed at prompts.
const HISTORIES: [&str; 6] = [
    ".bash_history",
    ".zsh_history",
    ".psql_history",
    ".mysql_history",
    ".python_history",
    ".Rhistory",
];
const KEYS: [&str; 5] = [
    "id_rsa",
    "id_ecdsa",
    "id_ed25519",
    "credentials.json",
    "kaggle.json",
];
/// A `.env` file with such an ending shows which variables there are, and holds no value.
const SAMPLES: [&str; 4] = ["example", "sample", "template", "dist"];
/// These hold thousands of files, and none of the user's own.
const UNSEARCHED: [&str; 8] = [
    ".git",
    "node_modules",
    "site-packages",
    "renv",
    "__pycache__",
    ".runs",
    ".tasks",
    ".team",
];
const MOST_FILES_IN_PLACE: usize = 200;

/// As in `token.txt`, `fred_key.txt` or `secrets.yaml`. Code and tables of such names are left
/// alone.
fn is_note_of_secret(name: &str) -> bool {
    let Some((stem, ending)) = name.rsplit_once('.') else {
        return false;
    };
    let last = stem
        .rsplit(['_', '-', '.'])
        .next()
        .unwrap_or(stem)
        .to_lowercase();
    match ending {
        "txt" if last == "key" => !["answer", "variable", "var"]
            .iter()
            .any(|start| stem.starts_with(start)),
        "txt" => [
            "token",
            "apikey",
            "secret",
            "secrets",
            "password",
            "credentials",
        ]
        .contains(&last.as_str()),
        "yaml" | "yml" | "toml" | "json" | "ini" => {
            ["secrets", "credentials", "token"].contains(&stem)
        }
        _ => false,
    }
}

fn is_secret_name(name: &str) -> bool {
    let is_dotenv = name.starts_with(".env") || name.ends_with(".env");
    let is_account = ["client_secret", "service-account", "service_account"]
        .iter()
        .any(|start| name.starts_with(start));
    (is_dotenv && !SAMPLES.iter().any(|word| name.contains(word)))
        || (is_account && name.ends_with(".json"))
        || KEYS.contains(&name)
        || is_note_of_secret(name)
        || HISTORIES.contains(&name)
}

fn is_place(path: &Path) -> bool {
    PLACES.iter().any(|place| path.ends_with(place))
}

/// Whether this path is a file of credentials, or lies in a folder of them. Folders above the
/// project do not count.
pub fn is_secret_file(root: &Path, path: &Path) -> bool {
    let name = system::path::file_name(path);
    // A folder called `.env` is Python's.
    path.strip_prefix(root)
        .unwrap_or(path)
        .ancestors()
        .any(is_place)
        || (is_secret_name(&name) && !path.is_dir())
}

/// Whether a person has named a small file after the secret that it holds, as in `api_key.txt`.
pub fn is_named_like_one(path: &Path) -> bool {
    const WORDS: [&str; 5] = ["secrets", "credentials", "passwords", "apikey", "pem"];
    /// Before another word these may tell what the work is about, as in `secret_ballot.csv`.
    const TOPICS: [&str; 4] = ["secret", "credential", "token", "password"];
    const OF_WORK: [&str; 8] = ["py", "r", "do", "sh", "jl", "csv", "tsv", "dta"];
    let name = system::path::file_name(path)
        .to_lowercase()
        .replace("api_key", "apikey");
    let words = Vec::from_iter(name.split(|c: char| !c.is_alphanumeric()));
    let subject = match words.as_slice() {
        [.., last, ending] if OF_WORK.contains(ending) => std::slice::from_ref(last),
        all => all,
    };
    let is_named = words.iter().any(|word| WORDS.contains(word))
        || subject.iter().any(|word| TOPICS.contains(word))
        || name.ends_with(".key");
    is_named && path.metadata().is_ok_and(|about| about.len() < 16 << 10)
}

/// Whether every line of such a file is worth masking.
pub(super) fn holds_only_secrets(file: &Path) -> bool {
    let is_public =
        file.extension().is_some_and(|ending| ending == "pub") || file.ends_with("known_hosts");
    !is_public
        && !HISTORIES
            .iter()
            .chain(&[".claude.json"])
            .any(|name| file.ends_with(name))
}

pub(super) fn files_at(place: &Path) -> Vec<PathBuf> {
    let files = WalkDir::new(place)
        .max_depth(3)
        .into_iter()
        .flatten()
        .filter(|item| item.path().is_file());
    files
        .take(MOST_FILES_IN_PLACE)
        .map(walkdir::DirEntry::into_path)
        .collect()
}

pub(super) fn in_home() -> Vec<PathBuf> {
    let Some(home) = std::env::home_dir() else {
        return Vec::new();
    };
    let named = home
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| is_secret_name(&entry.file_name().to_string_lossy()))
        .map(|entry| entry.path());
    PLACES
        .iter()
        .map(|place| home.join(place))
        .filter(|path| path.exists())
        .chain(named.filter(|path| path.is_file()))
        .collect()
}

pub(super) fn in_project(project: &Project) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut items = WalkDir::new(project.root()).min_depth(1).into_iter();
    while let Some(item) = items.next() {
        let Ok(item) = item else { continue };
        let name = item.file_name().to_string_lossy();
        let may_be_place = PLACES.iter().any(|place| place.ends_with(&*name));
        let is_secret = (may_be_place && is_place(item.path()))
            || (is_secret_name(&name) && item.path().is_file());
        if item.file_type().is_dir() && (is_secret || UNSEARCHED.contains(&&*name)) {
            items.skip_current_dir();
        }
        found.extend(is_secret.then(|| item.into_path()));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_known_at_any_depth_and_samples_are_not() {
        let is_secret =
            |path: &str| is_secret_file("/x/.aws/p".as_ref(), &Path::new("/x/.aws/p").join(path));
        assert_eq!(
            [
                ".env",
                "a/b/.env.local",
                "a/.ssh/key",
                ".Renviron",
                "/home/.config/gh/hosts.yml"
            ]
            .map(is_secret),
            [true; 5]
        );
        assert_eq!(
            [
                ".env.example",
                ".env/bin/python",
                "environment.yml",
                "data.csv",
                "config/gh"
            ]
            .map(is_secret),
            [false; 5]
        );
    }
}
