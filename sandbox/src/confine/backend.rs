//! The three ways to confine a command, and which of them this machine allows.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, OnceLock};

use serde::{Deserialize, Serialize};
use system::os::Mount;
use system::{fault, os, text};

use super::helper::{Helper, Job};
use crate::process::on_path;

static BWRAP: LazyLock<Option<PathBuf>> = LazyLock::new(|| on_path("bwrap"));
static FOUND: OnceLock<Found> = OnceLock::new();
static IS_TOLD: AtomicBool = AtomicBool::new(false);
/// Its own process namespace hides the worker, and with it the keys, and lets nothing outlive the
/// sandbox. A file moved onto `/dev/stdout` would swallow the output of later commands, so `/dev`
/// is read-only.
const CONFINED: &str = "--die-with-parent --unshare-pid --unshare-ipc --cap-drop ALL --ro-bind / \
                        / --dev /dev --proc /proc --tmpfs /dev/shm --remount-ro /dev";
const APPARMOR: &str = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns";

/// From the best to the weakest.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Backend {
    Namespaces,
    Bubblewrap,
    Landlock,
}

impl Backend {
    pub fn name(self) -> &'static str {
        match self {
            Self::Namespaces => "namespaces",
            Self::Bubblewrap => "bubblewrap",
            Self::Landlock => "Landlock",
        }
    }

    /// The start of bubblewrap's words. One that does not confine only changes what is mounted.
    pub(super) fn bubblewrap(is_confined: bool) -> Vec<OsString> {
        let program = BWRAP.as_deref().unwrap_or("bwrap".as_ref()).into();
        let options = if is_confined {
            CONFINED
        } else {
            "--dev-bind / /"
        };
        [program]
            .into_iter()
            .chain(options.split(' ').map(Into::into))
            .collect()
    }

    /// Another machine is likelier to have bubblewrap than this program at the same path.
    pub fn behind_launcher(self) -> Self {
        if self == Self::Namespaces && BWRAP.is_some() {
            Self::Bubblewrap
        } else {
            self
        }
    }

    fn try_out(self) -> Result<(), String> {
        if fault::is_on(&format!("no-{}", self.name().to_lowercase())) {
            return Err("switched off for a test".to_owned());
        }
        let program = os::own_executable().map_err(|error| error.to_string())?;
        let mounts = vec![(Mount::Writable, std::env::temp_dir())];
        let helper = |job| {
            Helper {
                job,
                network: true,
                folder: "/".into(),
                mounts,
            }
            .words(&program)
        };
        let words = match self {
            Self::Namespaces => helper(Job::Namespaces),
            Self::Bubblewrap if BWRAP.is_none() => return Err("not installed".to_owned()),
            Self::Bubblewrap => Self::bubblewrap(true),
            Self::Landlock => helper(Job::Landlock),
        };
        let mut command = Command::new(&words[0]);
        let tried = command
            .args(&words[1..])
            .args(["/bin/sh", "-c", ":"])
            .stdin(Stdio::null())
            .output();
        let output = tried.map_err(|error| error.to_string())?;
        let said = text::line(
            text::lossy(&output.stderr)
                .trim()
                .trim_start_matches("dawnboard: "),
        );
        if output.status.success() {
            Ok(())
        } else {
            Err(text::clip(&said, 100).into_owned())
        }
    }
}

/// The best backend that works here.
#[derive(Clone, Serialize, Deserialize)]
pub struct Found {
    pub backend: Option<Backend>,
    /// Why namespaces do not, if they do not.
    refusal: String,
}

impl Found {
    /// Tried once in a process's life.
    pub fn here() -> &'static Self {
        FOUND.get_or_init(|| {
            let Err(refusal) = Backend::Namespaces.try_out() else {
                return Self {
                    backend: Some(Backend::Namespaces),
                    refusal: String::new(),
                };
            };
            let backend = [Backend::Bubblewrap, Backend::Landlock]
                .into_iter()
                .find(|backend| backend.try_out().is_ok());
            Self { backend, refusal }
        })
    }

    /// False the first time that it is asked, when the caller tells the user of any weakness.
    pub fn is_told() -> bool {
        IS_TOLD.swap(true, Ordering::Relaxed)
    }

    /// The finding, once the user has been told of it.
    pub fn so_far() -> Option<&'static Self> {
        FOUND.get().filter(|_| IS_TOLD.load(Ordering::Relaxed))
    }

    /// Takes another process's finding for this one's.
    pub fn adopt(&self) {
        FOUND.get_or_init(|| self.clone());
        IS_TOLD.store(true, Ordering::Relaxed);
    }

    /// How it falls short of the full sandbox, with the cure.
    pub fn weakness(&self) -> Option<String> {
        let lack = match self.backend {
            Some(Backend::Namespaces | Backend::Bubblewrap) => return None,
            Some(Backend::Landlock) => {
                "the sandbox is only Landlock, so agents can reach local services, and outside a \
                 private view can write the board and `read_only`"
            }
            None => "no sandbox is in force, so agents' commands can write wherever you can",
        };
        Some(format!("{lack}. The cure: {}", self.cause_and_cure()))
    }

    /// Why there is nothing better, and what would give the full sandbox.
    pub fn cause_and_cure(&self) -> String {
        if !cfg!(target_os = "linux") {
            return "run Dawnboard on Linux, or in a Linux virtual machine".to_owned();
        }
        if std::fs::read(Path::new(APPARMOR)).is_ok_and(|setting| setting.starts_with(b"1")) {
            return "allow the user namespaces that AppArmor refuses, with `sudo sysctl \
                    kernel.apparmor_restrict_unprivileged_userns=0`, or give bubblewrap a profile"
                .to_owned();
        }
        format!(
            "allow user namespaces, with `sudo sysctl user.max_user_namespaces=15000` or in the \
             container's settings{} (now: {})",
            if BWRAP.is_none() {
                ", or install bubblewrap"
            } else {
                ""
            },
            self.refusal
        )
    }
}
