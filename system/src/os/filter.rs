//! The seccomp program that picks the calls to be heard.

use nix::libc;
use nix::libc::{c_long, sock_filter};

use super::syscalls::{ARCHITECTURE, traced};

/// `open` and `openat` in 32-bit programs, which are only noticed.
const FOREIGN_OPENS: [u32; 3] = [5, 295, 322];
/// Where a call's number and its instruction set lie in what the program is given.
const NUMBER: u32 = 0;
const SET: u32 = 4;
const NOTIFY: sock_filter = give(libc::SECCOMP_RET_USER_NOTIF);
const ALLOW: sock_filter = give(libc::SECCOMP_RET_ALLOW);

type Program = Vec<sock_filter>;

const fn step(code: u32, k: u32, jf: u8) -> sock_filter {
    sock_filter {
        code: code as u16,
        jt: 0,
        jf,
        k,
    }
}

const fn load(offset: u32) -> sock_filter {
    step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset, 0)
}

const fn give(verdict: u32) -> sock_filter {
    step(libc::BPF_RET | libc::BPF_K, verdict, 0)
}

/// `then` must end in a verdict.
fn branch(test: u32, value: u32, then: Program, otherwise: Program) -> Program {
    let length = u8::try_from(then.len()).expect("a branch is short enough to jump over");
    [
        vec![step(libc::BPF_JMP | test | libc::BPF_K, value, length)],
        then,
        otherwise,
    ]
    .concat()
}

fn verdict(number: c_long) -> Program {
    let by_argument = |nth: u32, test, value: i32, then, otherwise| {
        [
            vec![load(16 + 8 * nth)],
            branch(test, value as u32, vec![then], vec![otherwise]),
        ]
        .concat()
    };
    match number {
        // The C library makes `fstat` of these.
        libc::SYS_newfstatat => by_argument(3, libc::BPF_JSET, libc::AT_EMPTY_PATH, ALLOW, NOTIFY),
        libc::SYS_statx => by_argument(2, libc::BPF_JSET, libc::AT_EMPTY_PATH, ALLOW, NOTIFY),
        libc::SYS_rt_sigaction => by_argument(0, libc::BPF_JEQ, libc::SIGCHLD, NOTIFY, ALLOW),
        // A ring opens files with no call to see. Programs fall back on plain calls, as they do in
        // a container.
        libc::SYS_io_uring_setup => vec![give(libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32)],
        _ => vec![NOTIFY],
    }
}

/// A binary search of sorted cases. The kernel runs the program for every call there is as it
/// installs it, which would take a plain list longer than a quick command runs.
fn search(cases: &[(u32, Program)]) -> Program {
    if cases.len() > 3 {
        let (lower, upper) = cases.split_at(cases.len() / 2);
        return branch(libc::BPF_JGE, upper[0].0, search(upper), search(lower));
    }
    let add = |rest, (number, verdict): &(u32, Program)| {
        branch(libc::BPF_JEQ, *number, verdict.clone(), rest)
    };
    cases.iter().fold(vec![ALLOW], add)
}

/// `None` on an instruction set whose calls are not known here.
pub(super) fn program() -> Option<Program> {
    let numbers = traced().chain([libc::SYS_io_uring_setup]);
    let mut own = Vec::from_iter(numbers.map(|number| (number as u32, verdict(number))));
    own.sort_by_key(|(number, _)| *number);
    let foreign = FOREIGN_OPENS.map(|number| (number, vec![NOTIFY]));
    let [own, foreign] =
        [&own[..], &foreign].map(|cases| [vec![load(NUMBER)], search(cases)].concat());
    Some(
        [
            vec![load(SET)],
            branch(libc::BPF_JEQ, ARCHITECTURE?, own, foreign),
        ]
        .concat(),
    )
}
