//! Landlock, which any process may put on itself. It only grants, so a path is held back by
//! granting all around it.

use std::io;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, Ruleset, RulesetAttr,
    RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
};

use super::Mount;

/// The first that can refuse to truncate a file, from Linux 6.2.
const OLDEST: ABI = ABI::V3;
const DEVICES: [&str; 7] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/tty",
    "/dev/ptmx",
    "/dev/pts",
    "/dev/shm",
];

/// The fewest paths that cover all that is now under `top`, but for `holes`. A link counts where it
/// leads.
fn all_but(top: &Path, holes: &[&Path]) -> Vec<PathBuf> {
    if holes.contains(&top) {
        return Vec::new();
    }
    if !holes.iter().any(|hole| hole.starts_with(top)) {
        return vec![top.to_owned()];
    }
    std::fs::read_dir(top)
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()))
        .flat_map(|entry| all_but(&entry.path(), holes))
        .collect()
}

/// Restricts this process, and all that it starts. No name can be made in a folder on the way to a
/// read-only path, and a hidden path that is writable stays readable. `is_apart` keeps signals and
/// abstract sockets from other processes, where the kernel can.
pub fn landlock(mounts: &[(Mount, PathBuf)], network: bool, is_apart: bool) -> io::Result<()> {
    let those = |wanted| {
        Vec::from_iter(
            mounts
                .iter()
                .filter(|(how, _)| *how == wanted)
                .map(|(_, path)| &**path),
        )
    };
    let read_only = those(Mount::ReadOnly);
    let hidden = those(Mount::Hidden);
    let writable = those(Mount::Writable)
        .into_iter()
        .flat_map(|top| all_but(top, &read_only));
    let mut handled = AccessFs::from_write(OLDEST);
    handled.set(AccessFs::ReadFile, !hidden.is_empty());
    let readable = if hidden.is_empty() {
        Vec::new()
    } else {
        all_but("/".as_ref(), &hidden)
    };
    let restrict = || {
        let mut rules = Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(handled)?;
        if !network {
            rules = rules.handle_access(AccessNet::from_all(ABI::V4))?;
        }
        rules = rules.set_compatibility(CompatLevel::BestEffort);
        if is_apart {
            rules = rules.scope(Scope::from_all(ABI::V6))?;
        }
        let rules = rules.create()?.add_rules(path_beneath_rules(
            writable
                .chain(DEVICES.map(Into::into))
                .chain(super::confine::gpus()),
            handled,
        ))?;
        rules
            .add_rules(path_beneath_rules(readable, AccessFs::ReadFile))?
            .restrict_self()
    };
    restrict()
        .map(drop)
        .map_err(|error: RulesetError| io::Error::other(error))
}
