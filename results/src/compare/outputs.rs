//! Whether two runs wrote the same file, but for the marks that any run leaves of when it was.

use std::borrow::Cow;
use std::io::{Cursor, Read};
use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::Regex;
use system::files;

use crate::basis::looks::ending_of;

/// Larger files must be the same in every byte.
const MOST_BYTES: u64 = 256 << 20;
/// A date in one of these is data.
const DATA: [&str; 5] = ["csv", "tsv", "json", "jsonl", "parquet"];

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// Dates, times of day, durations, and the names of temporary files.
static MOMENTS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x-u)
          D:\d{14}[-+Z\d']*
        | \d{4}[-/]\d\d?[-/]\d\d?T?
        | \d\d?/\d\d?/\d{4}
        | \d{4}\xE5\xB9\xB4\s*\d+\xE6\x9C\x88\s*\d+\xE6\x97\xA5
        | \s*\d\d?:\d\d(:\d\d(\.\d+)?)?(\s?[AP]M)?
        | \b(Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,?\s+
        | \s*\d\d?\s?(?i:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\s?\d{4}
        | \b(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\s+\d\d?\b(,\s\d{4})?
        | \d+(\.\d+)?\s?(ms|s|secs?|seconds)\b
        | dawnboard-[\w.-]+(/[\w./-]+)?
        | \.runs/[\w./-]+",
    )
});
static PDF_STREAM: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?s-u)\bobj\b(.*?)\bstream\r?\n(.*?)endstream"));

fn timeless(bytes: &[u8]) -> Vec<u8> {
    MOMENTS.replace_all(bytes, &b""[..]).into_owned()
}

fn read_all(reader: impl Read) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(MOST_BYTES).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// All that a PDF shows is in its streams, save those that say where its parts are and who made it.
fn pdf_parts(bytes: &[u8]) -> Vec<Vec<u8>> {
    let is_about_file = |heading: &[u8]| {
        let own = String::from_utf8_lossy(heading);
        let own = own.rsplit("endobj").next().unwrap_or_default();
        ["/XRef", "/ObjStm", "/Metadata"]
            .iter()
            .any(|kind| own.contains(kind))
    };
    let streams = PDF_STREAM
        .captures_iter(bytes)
        .filter(|stream| !is_about_file(&stream[1]));
    streams
        .map(|stream| {
            timeless(
                &read_all(flate2::read::ZlibDecoder::new(&stream[2]))
                    .map_or(Cow::Borrowed(&stream[2]), Cow::Owned),
            )
        })
        .collect()
}

/// A workbook or a Word file keeps its dates under `docProps`.
fn zip_parts(bytes: &[u8]) -> Option<Vec<Vec<u8>>> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).ok()?;
    let mut parts = Vec::new();
    for nth in 0..archive.len() {
        let part = archive.by_index(nth).ok()?;
        if !part.name_raw().starts_with(b"docProps/") {
            parts.push(read_all(part)?);
        }
    }
    Some(parts)
}

/// Each header of an archive has its file's time, and then a sum that takes that in.
fn without_tar_times(mut bytes: Vec<u8>) -> Vec<u8> {
    for header in bytes
        .chunks_exact_mut(512)
        .filter(|block| block[257..].starts_with(b"ustar"))
    {
        header[136..156].fill(0);
    }
    bytes
}

fn substance(name: &str, bytes: &[u8]) -> Option<Vec<Vec<u8>>> {
    match bytes {
        [b'%', b'P', b'D', b'F', ..] => Some(pdf_parts(bytes)).filter(|parts| !parts.is_empty()),
        [b'P', b'K', 3, 4, ..] => zip_parts(bytes),
        [0x1f, 0x8b, ..] => Some(vec![without_tar_times(read_all(
            flate2::read::MultiGzDecoder::new(bytes),
        )?)]),
        _ if ending_of(name) == "tar" => Some(vec![without_tar_times(bytes.to_vec())]),
        _ if DATA.contains(&ending_of(name).as_str()) => None,
        _ => Some(vec![timeless(bytes)]),
    }
}

/// The same for two files that do not differ. `None` for one that is gone, or very large.
pub fn output_digest(name: &str, path: &Path) -> Option<String> {
    let bytes = files::read(path, MOST_BYTES).ok()?;
    Some(files::digest(
        substance(name, &bytes).map_or(bytes, |parts| parts.concat()),
    ))
}

/// How the file `now` differs from `then`, if it does. It reads on from the file's name.
pub fn output_difference(name: &str, then: &Path, now: &Path) -> Option<String> {
    let size = |path: &Path| path.metadata().ok().map(|about| about.len());
    if size(then) == size(now) && files::starts_with(then, now).unwrap_or(false) {
        return None;
    }
    let (Ok(then), Ok(now)) = (files::read(then, MOST_BYTES), files::read(now, MOST_BYTES)) else {
        return Some("differs".to_owned());
    };
    if substance(name, &then).is_some_and(|then| Some(then) == substance(name, &now)) {
        return None;
    }
    let [Some(then), Some(now)] = [&then, &now].map(|bytes| {
        str::from_utf8(bytes)
            .ok()
            .filter(|text| !text.contains('\0'))
    }) else {
        return Some("differs".to_owned());
    };
    let differs = |(_, (then, now)): &(usize, (&str, &str))| {
        then != now
            && substance(name, then.as_bytes())
                .is_none_or(|then| Some(then) != substance(name, now.as_bytes()))
    };
    let shown = |line: &str| system::text::clip(line.trim(), 80).into_owned();
    Some(
        match then.lines().zip(now.lines()).enumerate().find(differs) {
            Some((at, (then, now))) => format!(
                "has `{}` on line {}, and had `{}`",
                shown(now),
                at + 1,
                shown(then)
            ),
            None => format!(
                "has {} lines, and had {}",
                now.lines().count(),
                then.lines().count()
            ),
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn difference(name: &str, then: &[u8], now: &[u8]) -> Option<String> {
        let folder = tempfile::tempdir().unwrap();
        let paths = ["then", "now"].map(|name| folder.path().join(name));
        files::write(&paths[0], then).unwrap();
        files::write(&paths[1], now).unwrap();
        output_difference(name, &paths[0], &paths[1])
    }

    #[test]
    fn the_dates_of_logs_and_tables_are_passed_over_and_no_number_is() {
        for (then, now) in [
            (
                " opened on:  31 Dec 2026, 23:59:01",
                " opened on:   1 Jan 2027, 00:00:09",
            ),
            (
                "% Date and time: Thu, Dec 31, 2026 - 11:59:01 PM",
                "% Date and time: Fri, Jan 01, 2027 - 12:00:09 AM",
            ),
            (
                "2026-12-30T09:00:01.5 fitted in 0.31 s",
                "2026-12-31T10:11:12.75 fitted in 1.2 s",
            ),
            (
                "Date:  Thu, 31 Dec 2026   Prob (F): 0.1",
                "Date:  Fri, 01 Jan 2027   Prob (F): 0.1",
            ),
            ("日期 2026年12月30日", "日期 2026年12月31日"),
        ] {
            assert_eq!(
                difference("a.log", then.as_bytes(), now.as_bytes()),
                None,
                "{then}"
            );
        }
        let moved = difference("t.tex", b"% 09:00\nx & 0.12\n", b"% 10:00\nx & 0.13\n");
        assert_eq!(
            moved.unwrap(),
            "has `x & 0.13` on line 2, and had `x & 0.12`"
        );
        assert!(difference("days.csv", b"2020-01-01,1\n", b"2020-01-02,1\n").is_some());
    }

    #[test]
    fn a_pdf_is_compared_by_what_it_draws() {
        let pdf = |id: &str, drawing: &str| {
            format!(
                "%PDF-1.4\n1 0 obj <</ID {id}>> endobj\n2 0 obj <<>> stream\n{drawing}\nendstream"
            )
            .into_bytes()
        };
        assert_eq!(
            difference("f.pdf", &pdf("a", "1 2 l"), &pdf("bb", "1 2 l")),
            None
        );
        assert!(difference("f.pdf", &pdf("a", "1 2 l"), &pdf("a", "1 3 l")).is_some());
    }
}
