//! Telling a secret by the name that it is given.

use super::shapes;

/// Masking a shorter value would spoil ordinary text.
pub(super) const SHORTEST: usize = 6;
/// After one of these, a name is about a secret and holds none.
const ABOUT: [&str; 12] = [
    "url", "uri", "dir", "name", "env", "var", "prompt", "type", "col", "column", "field", "length",
];

#[derive(Clone, Copy, PartialEq)]
enum Certainty {
    /// It holds a secret if its value looks like one.
    Perhaps,
    Surely,
}

fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (before, c) in [' '].into_iter().chain(name.chars()).zip(name.chars()) {
        if before.is_lowercase() && c.is_uppercase() {
            spaced.push(' ');
        }
        spaced.push(if c.is_ascii_alphabetic() {
            c.to_ascii_lowercase()
        } else {
            ' '
        });
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

fn certainty(name: &str) -> Option<Certainty> {
    let words = words(name);
    let last = words
        .last()
        .filter(|last| !ABOUT.contains(&last.as_str()))?
        .as_str();
    let has = |endings: &[&str]| {
        words
            .iter()
            .any(|word| endings.iter().any(|ending| word.ends_with(ending)))
    };
    let is_qualified = words.len() > 1;
    let has_kind_of_key = has(&["api", "access", "private", "license", "licence"]) && has(&["key"]);
    let is_pass = ["sshpass", "dbpass", "pgpass"].contains(&last);
    if has(&["password", "passwd", "passphrase", "secret"])
        || is_pass
        || (is_qualified && last == "pwd")
    {
        Some(Certainty::Surely)
    } else if has(&["token", "apikey", "fredkey", "credential", "credentials"])
        || has_kind_of_key
        || ["pw", "pwd"].contains(&name)
    {
        Some(Certainty::Perhaps)
    } else {
        (is_qualified && ["key", "pass", "pw", "pat", "auth", "cookie"].contains(&last))
            .then_some(Certainty::Perhaps)
    }
}

/// Whether a value is neither a plain word nor a number, so that it will not turn up by chance.
pub(super) fn is_distinct(value: &str) -> bool {
    let has = |kind: fn(&u8) -> bool| value.as_bytes().iter().any(kind);
    let is_mixed =
        has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic) && value.parse::<f64>().is_err();
    let is_identifier = value
        .bytes()
        .all(|byte| byte.is_ascii_lowercase() || b"_.".contains(&byte))
        || value
            .bytes()
            .all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    value.len() >= SHORTEST
        && (is_mixed || (value.len() >= 12 && !is_identifier) || value.len() >= 32)
}

/// Whether giving this name this value makes it a secret.
pub(super) fn holds_secret(name: &str, value: &str) -> bool {
    match certainty(name) {
        _ if name.starts_with("GIT_CONFIG_KEY_") => false,
        Some(Certainty::Surely) => !value.is_empty(),
        Some(Certainty::Perhaps) => is_distinct(value),
        None => false,
    }
}

/// Whether the name may as well be a column's or a cache's, and the value reads as one: `merge_key
/// = "firm_id2020"`.
pub(super) fn is_plain_key(name: &str, value: &str) -> bool {
    let stem = value.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_word = stem
        .bytes()
        .all(|byte| byte.is_ascii_lowercase() || byte == b'_')
        && value.len() - stem.len() <= 4;
    is_word
        && value.len() < 24
        && certainty(name) == Some(Certainty::Perhaps)
        && !name.starts_with("pw")
}

/// This process's variables that hold a secret, or lead to one.
pub fn secret_variables() -> Vec<(String, String)> {
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let is_secret = |(name, value): &(String, String)| {
        // Most processes then never compile the patterns.
        let may_have_shape = value.contains(['@', '-', '_', '=']) || value.len() >= 20;
        let is_path = value.starts_with('/')
            || name == "LS_COLORS"
            || name.starts_with("LC_")
            || name == "LANG";
        name == "SSH_AUTH_SOCK"
            || holds_secret(name, value)
            || (may_have_shape && !is_path && !shapes::find(value.as_bytes()).is_empty())
    };
    variables.filter(is_secret).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_told_from_a_setting_with_a_like_name() {
        for (name, value) in [
            ("PGPASSWORD", "x"),
            ("AWS_SECRET_ACCESS_KEY", "abc"),
            ("AWS_ACCESS_KEY_ID", "AKIA1234"),
            ("GITHUB_PAT", "abc123def"),
            ("FRED_KEY", "0a1b2c3d"),
            ("MYSQL_PWD", "letmein"),
            ("apiToken", "marked-for-the-test"),
        ] {
            assert!(holds_secret(name, value), "{name}");
        }
        for (name, value) in [
            ("PWD", "/home/a1/project"),
            ("OLDPWD", "/home/a1"),
            ("TOKENIZERS_PARALLELISM", "false"),
            ("MAX_TOKEN", "100000"),
            ("SORT_KEY", "household_id"),
            ("key", "wave2020"),
            ("token", "ngrams"),
            ("TOKEN_URL", "https://example.org/v1/token"),
            ("GIT_CONFIG_KEY_0", "core.excludesFile"),
            ("PASSWORD_STORE_DIR", "/x"),
        ] {
            assert!(!holds_secret(name, value), "{name}");
        }
    }
}
