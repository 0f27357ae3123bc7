//! The bytes and the text of a file that the user names, or of stdin.

use std::borrow::Cow;
use std::io::Read;
use std::path::{Path, PathBuf};

use encoding_rs::Encoding;
use system::{Context, Result, files, invalid};

const USUAL: &str = "--encoding gbk for Chinese Excel, or big5, shift_jis, euc-kr or windows-1252";
const MAX_BYTES: u64 = 128 << 20;

pub struct Contents {
    pub bytes: Vec<u8>,
    /// Where it was found. A pipe has no such place.
    pub real: Option<PathBuf>,
}

impl Contents {
    /// The same for the same file, whatever it holds; for a pipe, the same for the same bytes.
    pub(super) fn source(&self, project: &system::Project) -> String {
        self.real.as_ref().map_or_else(
            || system::files::digest(&self.bytes),
            |real| project.relative(real),
        )
    }
}

pub(super) fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

pub(super) fn name(path: &Path) -> String {
    if is_stdin(path) {
        "stdin".to_owned()
    } else {
        path.display().to_string()
    }
}

/// A relative path starts where the user stands, else in the project.
pub(super) fn read(given: &Path, project: &Path) -> Result<Contents> {
    let is_stdin = is_stdin(given);
    let given = &files::expand_home(given);
    let path = if given.exists() || !project.join(given).exists() {
        given.to_owned()
    } else {
        project.join(given)
    };
    let reader: Box<dyn Read> = if is_stdin {
        Box::new(std::io::stdin())
    } else {
        Box::new(std::fs::File::open(&path).at("read", &path)?)
    };
    let mut bytes = Vec::new();
    let is_huge = !is_stdin && path.metadata().is_ok_and(|about| about.len() > MAX_BYTES);
    if is_huge
        || reader
            .take(MAX_BYTES + 1)
            .read_to_end(&mut bytes)
            .at("read", &path)? as u64
            > MAX_BYTES
    {
        return Err(invalid!(
            "{} is larger than {} MiB; split it",
            name(given),
            MAX_BYTES >> 20
        ));
    }
    Ok(Contents {
        bytes,
        real: path
            .canonicalize()
            .ok()
            .filter(|real| !is_stdin && real.is_file()),
    })
}

/// `encoding` is what the user said with `--encoding`.
pub(super) fn decode<'a>(bytes: &'a [u8], encoding: Option<&str>) -> Result<Cow<'a, str>> {
    let label = encoding.unwrap_or("UTF-8");
    let encoding = Encoding::for_label(label.as_bytes())
        .ok_or_else(|| invalid!("unknown encoding {label:?}; try {USUAL}"))?;
    system::text::decode(bytes, encoding).map_err(|line| {
        invalid!("line {line} is not {label} text; save it as UTF-8, or pass {USUAL}")
    })
}
