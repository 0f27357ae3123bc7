//! Which system calls are traced, and reading each from its caller's memory.

use std::ffi::OsString;
use std::io::{IoSlice, IoSliceMut};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use nix::errno::Errno;
use nix::libc;
use nix::libc::{c_long, seccomp_notif};
use nix::sys::uio::{RemoteIoVec, process_vm_readv, process_vm_writev};
use nix::unistd::Pid;

use super::call::{Call, Named, Renaming};

/// The kernel's number for the instruction set that this program is built for.
pub(super) const ARCHITECTURE: Option<u32> = match std::env::consts::ARCH.as_bytes() {
    b"x86_64" => Some(0xc000_003e),
    b"aarch64" => Some(0xc000_00b7),
    _ => None,
};
const FCHMODAT2: c_long = 452;
const PAGE: usize = 4096;

type Read<T> = nix::Result<Option<T>>;
type Reader = fn(&Arguments) -> Read<Call>;

/// The calls that every instruction set has.
const CALLS: &[(c_long, Reader)] = &[
    (libc::SYS_openat, |call| {
        call.open(call.at(0, 1)?, call.number(2))
    }),
    (libc::SYS_newfstatat, |call| {
        Ok(call.at_with_flags(3)?.map(Call::Look))
    }),
    (libc::SYS_statx, |call| {
        Ok(call.at_with_flags(2)?.map(Call::Look))
    }),
    (libc::SYS_faccessat, |call| {
        Ok(call.at(0, 1)?.map(Call::Look))
    }),
    (libc::SYS_faccessat2, |call| {
        Ok(call.at_with_flags(3)?.map(Call::Look))
    }),
    (libc::SYS_readlinkat, |call| {
        Ok(call.at(0, 1)?.map(itself).map(Call::Look))
    }),
    (libc::SYS_chdir, |call| Ok(call.path(0)?.map(Call::Look))),
    (libc::SYS_getdents64, |call| {
        Ok(call.descriptor(0)?.map(Call::List))
    }),
    (libc::SYS_openat2, |call| {
        call.open(
            call.at(0, 1)?,
            i32::from_ne_bytes(call.array(call.values[2])?),
        )
    }),
    (libc::SYS_execve, |call| {
        call.open(call.path(0)?, libc::O_RDONLY)
    }),
    (libc::SYS_execveat, |call| {
        call.open(call.at(0, 1)?, libc::O_RDONLY)
    }),
    (libc::SYS_truncate, |call| call.truncate(call.path(0)?)),
    (libc::SYS_ftruncate, |call| {
        call.truncate(call.descriptor(0)?)
    }),
    (libc::SYS_mkdirat, |call| {
        Ok(call.at(0, 1)?.map(itself).map(Call::Make))
    }),
    (libc::SYS_mknodat, |call| {
        Ok(call.at(0, 1)?.map(itself).map(Call::Make))
    }),
    (libc::SYS_symlinkat, |call| {
        Ok(call.at(1, 2)?.map(itself).map(Call::Make))
    }),
    (libc::SYS_unlinkat, |call| {
        Ok(call.at(0, 1)?.map(itself).map(Call::Remove))
    }),
    (libc::SYS_renameat, |call| {
        Ok(rename(call.at(0, 1)?, call.at(2, 3)?, 0))
    }),
    (libc::SYS_renameat2, |call| {
        Ok(rename(
            call.at(0, 1)?,
            call.at(2, 3)?,
            call.values[4] as u32,
        ))
    }),
    (libc::SYS_linkat, |call| {
        Ok(link(call.at(0, 1)?, call.at(2, 3)?, call.number(4)))
    }),
    (libc::SYS_fchmod, |call| {
        Ok(call.descriptor(0)?.map(Call::SetModeOrTime))
    }),
    (libc::SYS_fchmodat, |call| {
        Ok(call.at(0, 1)?.map(Call::SetModeOrTime))
    }),
    (FCHMODAT2, |call| {
        Ok(call.at_with_flags(3)?.map(Call::SetModeOrTime))
    }),
    (libc::SYS_utimensat, |call| {
        Ok(call.at_with_flags(3)?.map(Call::SetModeOrTime))
    }),
    (libc::SYS_fchownat, |call| {
        Ok(call.at_with_flags(4)?.map(Call::SetOwner))
    }),
    (libc::SYS_setxattr, |call| {
        Ok(call.path(0)?.map(Call::SetOwner))
    }),
    (libc::SYS_lsetxattr, |call| {
        Ok(call.path(0)?.map(itself).map(Call::SetOwner))
    }),
    (libc::SYS_connect, Arguments::connect),
    (libc::SYS_flock, |call| {
        Ok(call
            .descriptor(0)?
            .map(|file| Call::Lock(file, call.number(0), call.number(1))))
    }),
    (libc::SYS_rt_sigaction, Arguments::restart_after_children),
];

#[cfg(not(target_arch = "x86_64"))]
const OLDER_CALLS: &[(c_long, Reader)] = &[];
#[cfg(target_arch = "x86_64")]
const OLDER_CALLS: &[(c_long, Reader)] = &[
    (libc::SYS_open, |call| {
        call.open(call.path(0)?, call.number(1))
    }),
    (libc::SYS_creat, |call| {
        call.open(
            call.path(0)?,
            libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC,
        )
    }),
    (libc::SYS_stat, |call| Ok(call.path(0)?.map(Call::Look))),
    (libc::SYS_access, |call| Ok(call.path(0)?.map(Call::Look))),
    (libc::SYS_lstat, |call| {
        Ok(call.path(0)?.map(itself).map(Call::Look))
    }),
    (libc::SYS_readlink, |call| {
        Ok(call.path(0)?.map(itself).map(Call::Look))
    }),
    (libc::SYS_mkdir, |call| {
        Ok(call.path(0)?.map(itself).map(Call::Make))
    }),
    (libc::SYS_mknod, |call| {
        Ok(call.path(0)?.map(itself).map(Call::Make))
    }),
    (libc::SYS_symlink, |call| {
        Ok(call.path(1)?.map(itself).map(Call::Make))
    }),
    (libc::SYS_unlink, |call| {
        Ok(call.path(0)?.map(itself).map(Call::Remove))
    }),
    (libc::SYS_rmdir, |call| {
        Ok(call.path(0)?.map(itself).map(Call::Remove))
    }),
    (libc::SYS_rename, |call| {
        Ok(rename(call.path(0)?, call.path(1)?, 0))
    }),
    (libc::SYS_link, |call| {
        Ok(link(call.path(0)?, call.path(1)?, 0))
    }),
    (libc::SYS_chmod, |call| {
        Ok(call.path(0)?.map(Call::SetModeOrTime))
    }),
    (libc::SYS_utime, |call| {
        Ok(call.path(0)?.map(Call::SetModeOrTime))
    }),
    (libc::SYS_utimes, |call| {
        Ok(call.path(0)?.map(Call::SetModeOrTime))
    }),
    (libc::SYS_chown, |call| {
        Ok(call.path(0)?.map(Call::SetOwner))
    }),
    (libc::SYS_lchown, |call| {
        Ok(call.path(0)?.map(itself).map(Call::SetOwner))
    }),
];

fn itself(named: Named) -> Named {
    Named {
        follows: false,
        ..named
    }
}

fn rename(from: Option<Named>, to: Option<Named>, flags: u32) -> Option<Call> {
    let how = match flags {
        libc::RENAME_NOREPLACE => Renaming::NoReplace,
        libc::RENAME_EXCHANGE => Renaming::Exchange,
        _ => Renaming::Replace,
    };
    Some(Call::Rename {
        from: itself(from?),
        to: itself(to?),
        how,
    })
}

fn link(from: Option<Named>, to: Option<Named>, flags: i32) -> Option<Call> {
    Some(Call::Link {
        from: Named {
            follows: flags & libc::AT_SYMLINK_FOLLOW != 0,
            ..from?
        },
        to: itself(to?),
    })
}

/// The numbers of the calls that are heard.
pub(super) fn traced() -> impl Iterator<Item = c_long> {
    CALLS.iter().chain(OLDER_CALLS).map(|(number, _)| *number)
}

/// `None` for a call that concerns no file, or that the kernel will refuse by itself.
pub(super) fn read(notice: &seccomp_notif) -> Option<Call> {
    if Some(notice.data.arch) != ARCHITECTURE {
        return Some(Call::Unknown("it ran a 32-bit program"));
    }
    let (_, reader) = CALLS
        .iter()
        .chain(OLDER_CALLS)
        .find(|(number, _)| *number == c_long::from(notice.data.nr))?;
    match reader(&Arguments {
        thread: Pid::from_raw(notice.pid.cast_signed()),
        values: notice.data.args,
    }) {
        Ok(call) => call,
        Err(Errno::EPERM | Errno::EACCES) => {
            Some(Call::Unknown("it ran a program that may not be traced"))
        }
        Err(_) => None,
    }
}

struct Arguments {
    thread: Pid,
    values: [u64; 6],
}

impl Arguments {
    fn number(&self, nth: usize) -> i32 {
        self.values[nth] as i32
    }

    fn memory(&self, address: u64, buffer: &mut [u8]) -> nix::Result<usize> {
        let remote = RemoteIoVec {
            base: address as usize,
            len: buffer.len(),
        };
        process_vm_readv(self.thread, &mut [IoSliceMut::new(buffer)], &[remote])
    }

    fn array<const LENGTH: usize>(&self, address: u64) -> nix::Result<[u8; LENGTH]> {
        let mut bytes = [0; LENGTH];
        self.memory(address, &mut bytes).and(Ok(bytes))
    }

    /// A C string. It is read in pieces that end with a page at the latest, since the next may not
    /// be there.
    fn text(&self, address: u64) -> nix::Result<Vec<u8>> {
        let mut text = Vec::new();
        let mut piece = [0; 256];
        while address != 0 && text.len() < PAGE {
            let next = address + text.len() as u64;
            let room = piece.len().min(PAGE - next as usize % PAGE);
            let length = self.memory(next, &mut piece[..room])?;
            let end = piece[..length].iter().position(|byte| *byte == 0);
            text.extend(&piece[..end.unwrap_or(length)]);
            if end.is_some() {
                break;
            }
        }
        Ok(text)
    }

    /// `None` where the descriptor is of no file that has a name.
    fn name(&self, folder: i32, text: Vec<u8>) -> Read<Named> {
        let mut path = PathBuf::from(OsString::from_vec(text));
        if path.is_relative() {
            let link = if folder == libc::AT_FDCWD {
                "cwd".to_owned()
            } else {
                format!("fd/{folder}")
            };
            let start = PathBuf::from(nix::fcntl::readlink(
                format!("/proc/{}/{link}", self.thread).as_str(),
            )?);
            path = if path.as_os_str().is_empty() {
                start
            } else {
                start.join(path)
            };
        }
        Ok(path.is_absolute().then_some(Named {
            path,
            follows: true,
        }))
    }

    fn path(&self, nth: usize) -> Read<Named> {
        self.name(libc::AT_FDCWD, self.text(self.values[nth])?)
    }

    fn descriptor(&self, nth: usize) -> Read<Named> {
        self.name(self.number(nth), Vec::new())
    }

    fn at(&self, folder: usize, path: usize) -> Read<Named> {
        self.name(self.number(folder), self.text(self.values[path])?)
    }

    fn at_with_flags(&self, flags: usize) -> Read<Named> {
        let follows = self.number(flags) & libc::AT_SYMLINK_NOFOLLOW == 0;
        Ok(self.at(0, 1)?.map(|named| Named { follows, ..named }))
    }

    fn open(&self, named: Option<Named>, flags: i32) -> Read<Call> {
        let is_exclusive = flags & libc::O_CREAT != 0 && flags & libc::O_EXCL != 0;
        let follows = flags & libc::O_NOFOLLOW == 0 && !is_exclusive;
        let named = named.map(|named| Named { follows, ..named });
        let has_no_content = flags & (libc::O_PATH | libc::O_DIRECTORY) != 0;
        Ok(named.map(|named| {
            if has_no_content {
                Call::Look(named)
            } else {
                Call::Open(named, flags)
            }
        }))
    }

    fn truncate(&self, named: Option<Named>) -> Read<Call> {
        self.open(
            named,
            if self.values[1] == 0 {
                libc::O_WRONLY | libc::O_TRUNC
            } else {
                libc::O_WRONLY
            },
        )
    }

    fn connect(&self) -> Read<Call> {
        let mut address = [0; size_of::<libc::sockaddr_un>()];
        let length = address.len().min(self.values[2] as usize);
        self.memory(self.values[1], &mut address[..length])?;
        let (family, path) = address.split_at(2);
        let path = path.split(|byte| *byte == 0).next().unwrap_or_default();
        if family != (libc::AF_UNIX as u16).to_ne_bytes() || path.is_empty() {
            return Ok(None);
        }
        Ok(self
            .name(libc::AT_FDCWD, path.to_vec())?
            .map(|socket| Call::Connect(socket, self.number(0))))
    }

    /// A signal interrupts a traced call that is not yet heard, which no program expects of `stat`.
    /// Shells such as dash get one for each child that ends, so their handler is made to restart
    /// such a call.
    fn restart_after_children(&self) -> Read<Call> {
        // The kernel's form of the action has the handler, and then the flags.
        let address = self.values[1] + size_of::<usize>() as u64;
        if self.values[1] != 0
            && let Ok(flags) = self.array(address).map(i32::from_ne_bytes)
        {
            let flags = (flags | libc::SA_RESTART).to_ne_bytes();
            let remote = RemoteIoVec {
                base: address as usize,
                len: flags.len(),
            };
            let _ = process_vm_writev(self.thread, &[IoSlice::new(&flags)], &[remote]);
        }
        Ok(None)
    }
}
