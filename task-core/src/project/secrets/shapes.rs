//! Telling a secret by how it is written.

use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use regex::bytes::{Captures, Regex};

use super::{MASK, names};

/// Each has the words, in lower case, of which a match holds one, and a pattern whose one group is
/// the secret. Compiling them all would take a third of a subagent's time, so each waits for its words.
const SHAPES: [(&str, &str); 9] = [
    ("://", r#"://[^\s/:@'"]*:([^\s/@'"]+)@"#),
    (
        "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- sk- k_live_ xox aiza hf_ akia",
        r"\b((?:gh[pousr]_|github_pat_|glpat-|sk-|[sr]k_live_|xox[abprs]-|AIza|hf_)[\w-]{20,}|AKIA[0-9A-Z]{16})",
    ),
    (
        "hooks access_token=",
        r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks|/robot/send\?access_token=)/?([\w/-]{12,})",
    ),
    ("pwd= password=", r#"(?i); *(?:pwd|password)=([^\s;'"]+)"#),
    ("<password>", r"(?i)<password>([^<\s]+)</password>"),
    (
        "mysql mariadb",
        r#"\b(?:mysql|mysqldump|mariadb)\b[^\n]* -p['"]?([^\s'"]{4,})"#,
    ),
    (
        "-----begin",
        r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----(.+?)(?:-----END|\z)",
    ),
    (
        "bearer authorization:",
        r"(?i)\b(?:bearer|authorization: *(?:basic|token)) +([\w.~+/=-]{8,})",
    ),
    (
        "curl",
        r#"\bcurl\b[^\n]* (?:-u|--user)[ =]['"]?[^\s:'"]+:([^\s'"]+)"#,
    ),
];
const ASSIGNMENT_WORDS: &str = "pass pw secret token key credential auth _pat";
/// A name that may be a secret's, what joins it to its value, and that value in quotes or bare.
const ASSIGNMENT: &str = concat!(
    r#"(?i)([\w.-]*(?:pass|pw|secret|token|key|credential|auth|_pat)[\w-]*)["']?\]?(?:: *str\b)?"#,
    r#"([ \t]*(?:=>|:=|<-|=|:|\(|,)[ \t]*|[ \t]+)"#,
    r#"(?:[rb]?\\?"([^"\s\\][^"\n\\]*)\\?"|'([^'\s]+)'|([^\s"'`()\[\]{},;&|\\]+))"#,
);

fn compile(pattern: &str) -> Option<Regex> {
    regex::bytes::RegexBuilder::new(pattern)
        .unicode(false)
        .build()
        .ok()
}

/// Whether it only says where the secret comes from, as `$PASSWORD` or `{password}` does.
fn is_reference(value: &[u8]) -> bool {
    value
        .first()
        .is_none_or(|first| b"${%<*`/~".contains(first))
        || MASK.as_bytes().starts_with(value)
}

fn assigned(found: &Captures) -> Option<Range<usize>> {
    let part = |nth| {
        found
            .get(nth)
            .and_then(|part| str::from_utf8(part.as_bytes()).ok())
    };
    let name = part(1)?;
    let joint = part(2)?;
    let value = found.get(3).or(found.get(4)).or(found.get(5))?;
    let text = str::from_utf8(value.as_bytes()).ok()?;
    let is_bare = found.get(5).is_some();
    let is_word = |byte: u8| byte.is_ascii_uppercase() || byte == b'_';
    let is_literal = match joint.trim() {
        _ if text.contains(' ') => ["=", "<-"].contains(&joint.trim()) && is_passphrase(name, text),
        "(" if name == "password" => !is_bare || looks_random(text),
        "(" => !is_bare && names::is_distinct(text) && !name.contains("get"),
        // As the default in `getenv("API_KEY", "…")`.
        "," => !is_bare && name.bytes().all(is_word) && names::is_distinct(text),
        "" if is_bare => name.starts_with("--") || (name == "fredkey" && looks_random(text)),
        "" => name.starts_with("--") || names::is_distinct(text),
        // In a program a bare word is a variable, and in a shell or a file of settings it is the
        // value.
        "=" if is_bare => {
            (joint == "=" && !name.contains(char::is_lowercase)) || looks_random(text)
        }
        _ => !is_bare || looks_random(text),
    };
    let is_a_name = (text.bytes().all(is_word) && text.contains('_'))
        || name.to_lowercase().contains(&text.to_lowercase());
    // In data, a bare `key` is as likely a record's hash.
    let is_bare_key = name.eq_ignore_ascii_case("key")
        && ["=", "<-"].contains(&joint.trim())
        && text.len() >= 20
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
        && looks_random(text);
    let is_secret = is_bare_key
        || (text.len() >= 4 && names::holds_secret(name, text) && !names::is_plain_key(name, text));
    (is_literal && !is_a_name && is_secret).then(|| value.range())
}

/// Words in quotes are a prompt or a message, unless the name is only a password's and they do not
/// speak of one.
fn is_passphrase(name: &str, text: &str) -> bool {
    let name = name.to_lowercase();
    (name.ends_with("password") || name.ends_with("passphrase"))
        && !text.to_lowercase().contains("pass")
}

/// Whether a bare word could not be a variable of a program.
fn looks_random(word: &str) -> bool {
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    names::is_distinct(word)
        && !word.contains('.')
        && (digits >= 3 || word.contains(['-', '/', '+', '!', '@']))
}

/// Whether what starts as a key does is only words, as a headline's address or a column's name is.
fn is_slug(value: &[u8]) -> bool {
    let is_word = |part: &[u8]| {
        part.len() <= 4 || (part.len() < 16 && part.iter().all(u8::is_ascii_lowercase))
    };
    (value.starts_with(b"sk-") || value.starts_with(b"hf_"))
        && value.split(|byte| b"-_".contains(byte)).all(is_word)
}

fn assignments(shape: &Regex, text: &[u8]) -> Vec<Range<usize>> {
    let mut secrets = Vec::new();
    let mut at = 0;
    while let Some(found) = shape.captures_at(text, at) {
        let secret = assigned(&found);
        // What is no secret may name the next one, as in `set_token(token="…")`.
        let passed = found.get(if secret.is_some() { 0 } else { 2 });
        at = passed.map_or(text.len(), |passed| passed.end());
        secrets.extend(secret);
    }
    secrets
}

/// Where the text has secrets.
pub(super) fn find(text: &[u8]) -> Vec<Range<usize>> {
    static PLAIN: [OnceLock<Option<Regex>>; SHAPES.len()] =
        [const { OnceLock::new() }; SHAPES.len()];
    static NAMED: LazyLock<Option<Regex>> = LazyLock::new(|| compile(ASSIGNMENT));
    let lower = text.to_ascii_lowercase();
    let has_one = |words: &str| {
        words
            .split(' ')
            .any(|word| memchr::memmem::find(&lower, word.as_bytes()).is_some())
    };
    let plain = SHAPES
        .iter()
        .zip(&PLAIN)
        .filter(|((words, _), _)| has_one(words))
        .filter_map(|((_, pattern), shape)| shape.get_or_init(|| compile(pattern)).as_ref())
        .flat_map(|shape| shape.captures_iter(text))
        .filter_map(|found| Some(found.get(1)?.range()))
        .filter(|range| !is_slug(&text[range.clone()]));
    let named = has_one(ASSIGNMENT_WORDS)
        .then(|| NAMED.iter())
        .into_iter()
        .flatten()
        .flat_map(|shape| assignments(shape, text));
    plain
        .chain(named)
        .filter(|range| !is_reference(&text[range.clone()]))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_found_however_it_is_written() {
        for text in [
            "postgres://me:s3cret-7@db/wrds",
            "WRDS_PASSWORD = \"s3cret-7\"",
            "pwd_db <- 1; db_password <- 's3cret-7'",
            "{\"token\": \"s3cret-7\"}",
            "PGPASSWORD=s3cret-7 psql",
            "fetch --password s3cret-7",
            "global api_key \"s3cret-7\"",
            "odbc load, password(\"s3cret-7\")",
            "os.environ['FRED_KEY'] = 's3cret-7'",
            "curl -H 'Authorization: Bearer s3cret-7'",
            "curl -s -u me:s3cret-7 host",
            "aws_secret_access_key = s3cret-7",
            "fredr_set_key(\"s3cret-7\")",
            "ts.set_token('s3cret-7')",
            "pw <- \"s3cret-7\"",
            "local pwd \"s3cret-7\"",
            "set fredkey s3cret-7, permanently",
            "odbc load, password(s3cret-7)",
            "api_key: str = \"s3cret-7\"",
            "os.getenv(\"API_KEY\", \"s3cret-7\")",
            "password = r\"s3cret-7\"",
            "mysql -u me -ps3cret-7 db",
            "<password>s3cret-7</password>",
            "Server=db;Pwd=s3cret-7;",
            "authenticate(password=\"s3cret-7\")",
            "ts.set_token(token='s3cret-7')",
        ] {
            let mut found =
                Vec::from_iter(find(text.as_bytes()).into_iter().map(|range| &text[range]));
            found.dedup();
            assert_eq!(found, ["s3cret-7"], "{text}");
        }
    }

    #[test]
    fn a_bare_key_is_a_secret_if_it_is_long_and_random() {
        let key = "9f8e7d6c5b4a39281706f5e4d3c2b1a0";
        for text in [
            format!("fredr_set_key(key = \"{key}\")"),
            format!("census_api_key(key='{key}', install = TRUE)"),
            format!("key <- \"{key}\""),
        ] {
            let found = Vec::from_iter(find(text.as_bytes()).into_iter().map(|range| &text[range]));
            assert_eq!(found, [key], "{text}");
        }
    }

    #[test]
    fn code_that_only_handles_a_secret_is_left_alone() {
        for text in [
            "password = args.password2",
            "connect(password=password)",
            "PGPASSWORD=$PASS psql postgres://me:${PASS}@db",
            "password = os.environ['WRDS_PASSWORD']",
            "password_var = 'DB_PASSWORD'; secret = \"DB_SECRET\"",
            "unnest_tokens(token = \"ngrams\", key = \"wave2020\")",
            "The password must be changed",
            "sort_key = col2020",
            "primary_key = \"firm_id2020\"; cache_key='run_2024'",
            "{\"token\":\"covid19\"}",
            "password = \"Enter your password\"",
            "https://example.org:8080/a@b",
            "7,https://news.example/sk-hynix-posts-record-q3-2024-profit,up",
            "reg y hf_monetary_policy_surprise",
            "merge(key = \"household_identifier_wave2020\")",
            "{\"key\": \"9f8e7d6c5b4a39281706f5e4d3c2b1a0\"}",
        ] {
            assert!(find(text.as_bytes()).is_empty(), "{text}");
        }
    }
}
