//! Paths as people write them in a task.

use std::borrow::Cow;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Component, Path, PathBuf};

use crate::files;
use crate::glob::Glob;

const ESCAPE: &str = "\u{fffd}";

/// The one spelling of a path: with the home folder written out, and no `.` or `..` that can be
/// left out.
pub fn normalised(path: &str) -> String {
    let mut key = PathBuf::new();
    for part in files::expand_home(path).components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if key.file_name().is_some() => drop(key.pop()),
            part => key.push(part),
        }
    }
    key.to_string_lossy().into_owned()
}

/// The last part of a path as text, which is empty if that is no name.
pub fn file_name(path: &Path) -> Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

/// The start of a path, up to its first part that is a glob.
pub fn fixed_part(name: &Path) -> PathBuf {
    name.iter()
        .take_while(|part| !Glob::is_pattern(&part.to_string_lossy()))
        .collect()
}

/// Whether `path` would be among the files that `name` stands for, once it is there.
pub fn covers(name: &Path, path: &Path) -> bool {
    let mut parts = name.iter();
    let Some(wanted) = parts.next().map(|part| part.to_string_lossy()) else {
        return true;
    };
    let mut rest = path.iter();
    let Some(first) = rest.next().map(|part| part.to_string_lossy()) else {
        return false;
    };
    if wanted == "**" {
        return covers(parts.as_path(), path) || covers(name, rest.as_path());
    }
    let matches = wanted == first
        || (Glob::is_pattern(&wanted) && Glob::new(&wanted).is_ok_and(|glob| glob.matches(&first)));
    matches && covers(parts.as_path(), rest.as_path())
}

/// A path as text that gives it back whole. Each byte that is not UTF-8 becomes U+FFFD and two hex
/// digits, and so do the bytes of that character itself.
pub fn to_name(path: &Path) -> String {
    let escaped =
        |bytes: &[u8]| String::from_iter(bytes.iter().map(|byte| format!("{ESCAPE}{byte:02x}")));
    let chunks = path.as_os_str().as_encoded_bytes().utf8_chunks();
    chunks
        .map(|chunk| {
            chunk.valid().replace(ESCAPE, &escaped(ESCAPE.as_bytes())) + &escaped(chunk.invalid())
        })
        .collect()
}

pub fn from_name(name: &str) -> PathBuf {
    let mut pieces = name.split(ESCAPE);
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        match piece
            .get(..2)
            .and_then(|digits| u8::from_str_radix(digits, 16).ok())
        {
            Some(byte) => bytes.extend([byte].iter().chain(&piece.as_bytes()[2..])),
            None => bytes.extend(ESCAPE.bytes().chain(piece.bytes())),
        }
    }
    OsString::from_vec(bytes).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_path_comes_back_from_its_name() {
        for bytes in [
            &b"data/\xb9\xa4\xd7\xca.dta"[..],
            "表\u{fffd}ab".as_bytes(),
            b"a\nb",
        ] {
            let path = PathBuf::from(OsString::from_vec(bytes.into()));
            assert_eq!(from_name(&to_name(&path)), path);
        }
        assert_eq!(to_name("工资.csv".as_ref()), "工资.csv");
    }
}
