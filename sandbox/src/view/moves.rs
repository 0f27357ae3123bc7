//! Renames that the project allows and a view does not: of a folder in an overlay, and across the
//! view's edge.

use std::fs::File;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::{fs, io};

use system::os;
use system::os::Openers;
use walkdir::WalkDir;

use super::copy::copy_file;

/// Whether a rename between these real paths would work. The nearest folder that exists stands for
/// each.
pub(super) fn are_on_one_disk(ends: &[PathBuf; 2]) -> bool {
    let [one, other] = ends.each_ref().map(|end| {
        end.ancestors()
            .skip(1)
            .find_map(|up| Some(up.metadata().ok()?.dev()))
    });
    one == other
}

/// What such a program wrote after a move by copying would be lost.
pub(super) fn has_writer(path: &Path) -> bool {
    let mut files = WalkDir::new(path)
        .follow_root_links(false)
        .into_iter()
        .flatten()
        .filter(|it| it.file_type().is_file());
    files.any(|item| {
        File::open(item.path()).is_ok_and(|file| os::openers(&file) == Openers::Writers)
    })
}

pub(super) fn move_tree(from: &Path, to: &Path) -> io::Result<()> {
    match fs::rename(from, to) {
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {}
        renamed => return renamed,
    }
    let about = from.symlink_metadata()?;
    if about.is_dir() {
        fs::create_dir_all(to)?;
        for item in fs::read_dir(from)?.collect::<io::Result<Vec<_>>>()? {
            move_tree(&item.path(), &to.join(item.file_name()))?;
        }
        return fs::set_permissions(to, about.permissions()).and_then(|()| fs::remove_dir(from));
    }
    let draft = to.with_file_name(format!(".dawnboard-{:x}.tmp", fastrand::u64(..)));
    if about.is_symlink() {
        symlink(from.read_link()?, &draft)?;
    } else if about.is_file() {
        copy_file(from, &draft, &about).inspect_err(|_| drop(fs::remove_file(&draft)))?;
    } else {
        return Err(nix::errno::Errno::EXDEV.into());
    }
    fs::rename(&draft, to).and_then(|()| fs::remove_file(from))
}
