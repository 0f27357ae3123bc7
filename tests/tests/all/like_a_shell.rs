//! A task in a view ends as it would in a plain shell, or fails and names the view. `SEQUENCES`
//! says how many random sequences each kind of view and user gets.

use std::fs::File;
use std::io::Write;

use crate::prelude::*;

const GIT: &str = "export GIT_{AUTHOR,COMMITTER}_{NAME=a,EMAIL=a@example.org,DATE=2001-01-01T00:\
                   00Z}
    export GIT_ALLOW_PROTOCOL=file";
/// `open` is held open by the test, and `h` and `d/h` are one file. Git would tell a `chmod` by its time only if a
/// second had turned, so it is told not to. It would miss a copy over a file of the same size and
/// time, so no two have one.
const START: &str = "git init -qb main ../lib; (cd ../lib; echo lib >a; git add a; git commit -qm \
                     lib)
    mkdir -p d/e closed; for name in a b h open d/a d/e/a closed/a; do seq 3 | sed s:$:$name: \
                     >$name; done
    ln h d/h; ln -s a link; git init -qb main --template=; git config core.trustCtime false
    git submodule -q add ~/lib sub; git add -A; git commit -qm base
    git checkout -qb side; echo side >>b; git commit -qam side; git checkout -q main; echo \
                     uncommitted >>a
    git submodule -q deinit sub; rm -rf .git/modules; chmod 555 closed
    find . -name .git -prune -o -exec touch -hd 2000-01-01 {} +
    n=1; for name in a b h open d/a d/e/a closed/a; do touch -d 2000-01-0$((++n)) $name; done
    cp -a . ../plain; git status; git -C ../plain status";
const NAMES: [&str; 13] = [
    "a", "b", "c", "h", "open", "link", "d", "d/a", "d/h", "d/e", "d/e/a", "closed/a", "c/a",
];
/// `A` and `B` stand for names, and `N` for a digit. What a command sees, it writes to `seen`.
const OF_FILES: [&str; 24] = [
    "echo N >A",
    "echo N >>A",
    "echo N >>A",
    "cat A >>seen",
    "[ -s A ] && stat -c %s,%a A >>seen",
    "ls -R . | grep -v ^seen >>seen",
    "touch A",
    "sed -i 1s/^/N/ A",
    "printf N | dd of=A conv=notrunc",
    "truncate -s N A",
    "mkdir -p A",
    "rm -rf A",
    "rmdir A",
    "mv -T A B",
    "perl -e 'rename q(A), q(B) or exit 1'",
    "cp A B",
    "cp -a A B",
    "ln A B",
    "ln -sfn N A",
    "[ -f A ] && chmod 6N4 A",
    "[ -d A ] && chmod 7N5 A",
    "chmod u+w closed",
    "echo N >$TMPDIR/t && perl -e 'rename qq($ENV{TMPDIR}/t), q(A) or exit 1'",
    "[ -f A ] && flock A sh -c 'echo N >>B'",
];
const OF_GIT: [&str; 16] = [
    "git add -A",
    "git commit -qam N",
    "git add A && git commit -qm N",
    "git status --porcelain >>seen",
    "git stash -q",
    "git stash pop -q",
    "git checkout -q side",
    "git checkout -qb N",
    "git checkout -q -- A",
    "git tag vN",
    "git branch -qD side",
    "git merge -q --no-edit side",
    "git reset -q --hard",
    "git mv A B",
    "git submodule -q update --init",
    "git gc -q",
];
/// Each file's kind, mode, content, and first other name, and then all that git knows.
const LISTING: &str = r#"own=( \( -name .git -o -name .runs -o -name .tasks -o -name .team \) -prune -o )
    find . "${own[@]}" -printf '%p %y %m %l\n' | sort
    find . "${own[@]}" -type f -print | sort | xargs grep -a ^
    find . "${own[@]}" -type f -printf '%p %i\n' | sort | awk '$2 in first { print $1, first[$2] } { first[$2] = $1 }'
    git for-each-ref; git symbolic-ref HEAD; git stash list; git reflog; git ls-files --stage; git submodule status
    git --no-optional-locks status --porcelain; git fsck --no-dangling 2>&1"#;
const TIMES: &str =
    "find . -mindepth 1 -name '.*' -prune -o -type f -newermt 2001-01-01 -print | sort";

fn sequence(random: &mut fastrand::Rng) -> String {
    let has_git = random.bool();
    let mut command = |nth: usize| {
        let kinds: &[&str] = if has_git && random.bool() {
            &OF_GIT
        } else {
            &OF_FILES
        };
        let mut command = format!("{} ", kinds[random.usize(..kinds.len())]);
        for (mark, value) in [
            ("A", NAMES[random.usize(..NAMES.len())]),
            ("B", NAMES[random.usize(..NAMES.len())]),
        ] {
            for [before, after] in [[" ", " "], [">", " "], ["=", " "], ["(", ")"], [">", "'"]] {
                command = command.replace(
                    &format!("{before}{mark}{after}"),
                    &format!("{before}{value}{after}"),
                );
            }
        }
        let command = command
            .replace("$ENV", "$env")
            .replace('N', &random.u8(..8).to_string())
            .replace("$env", "$ENV");
        format!("{command}\necho {nth}: $? >>seen\n")
    };
    (0..6).map(&mut command).collect()
}

#[track_caller]
fn assert_same(found: &str, expected: &str, case: &str) {
    let only_in = |one: &str, other: &str| {
        Vec::from_iter(
            one.lines()
                .filter(|line| !other.lines().any(|other| other == *line))
                .map(str::to_owned),
        )
    };
    assert!(
        found == expected,
        "{case}\nonly found: {:?}\nonly expected: {:?}",
        only_in(found, expected),
        only_in(expected, found)
    );
}

/// Returns whether the task landed.
fn compare(seed: u64, is_copy: bool, is_ordinary: bool) -> bool {
    let project = Project::default();
    project.settings(&format!("[workspace]\ncopy = {is_copy}"));
    let project = if is_ordinary {
        project.of_ordinary_user()
    } else {
        project
    };
    let commands = sequence(&mut fastrand::Rng::with_seed(seed));
    let case = format!("seed {seed}, copy {is_copy}, ordinary {is_ordinary}:\n{commands}");
    project.ok(&format!(
        "mkdir ../temporary; set -e; {GIT}\necho .team >.gitignore; {START}"
    ));
    std::fs::write(project.path("../commands"), format!("{GIT}\n{commands}")).unwrap();
    let list = |folder: &str, listing: &str| project.sh(&format!("cd {folder}; {listing}")).stdout;
    let before = list(".", LISTING);
    let mut held = ["open", "../plain/open"].map(|name| {
        File::options()
            .append(true)
            .open(project.path(name))
            .unwrap()
    });

    project.sh("cd ../plain; TMPDIR=~/temporary bash ~/commands");
    project.sh(
        "orchestrator task add --id t --run 'bash ~/commands'; teammate w --identity Works. \
         --drain",
    );
    let task = project.task("t");
    if task["state"] != "done" {
        assert!(
            text(&task["reason"]).contains("private view"),
            "{case}{task:#}"
        );
        assert_same(&list(".", LISTING), &before, &case);
        return false;
    }
    assert_same(&list(".", TIMES), &list("../plain", TIMES), &case);
    let is_undone = seed.is_multiple_of(2);
    if !is_undone {
        held.iter_mut()
            .for_each(|file| file.write_all(b"written later\n").unwrap());
    }
    assert_same(&list(".", LISTING), &list("../plain", LISTING), &case);
    if is_undone {
        let undone = project.sh("git status; orchestrator task undo t");
        assert_same(&list(".", LISTING), &before, &format!("{case}{undone:?}"));
    }
    true
}

fn compare_many(is_copy: bool, is_ordinary: bool) {
    let count: u64 = std::env::var("SEQUENCES").map_or(8, |count| count.parse().unwrap());
    let first = 1_000_000 * (u64::from(is_copy) + 2 * u64::from(is_ordinary));
    let landed = (first..first + count)
        .filter(|seed| compare(*seed, is_copy, is_ordinary))
        .count() as u64;
    system::note!(
        "copy {is_copy}, ordinary user {is_ordinary}: {landed} of {count} landed, and the rest \
         failed by name"
    );
    assert!(landed * 2 > count, "most sequences must land");
}

#[test]
fn in_an_overlay() {
    compare_many(false, false);
}

#[test]
fn in_a_copy() {
    compare_many(true, false);
}

#[test]
fn in_an_ordinary_users_overlay() {
    compare_many(false, true);
}

#[test]
fn in_an_ordinary_users_copy() {
    compare_many(true, true);
}

#[test]
fn cp_parts_a_hard_link_in_a_copy_as_it_does_in_the_project() {
    assert!(compare(1_000_041, true, false));
}

#[test]
fn git_leaves_a_file_alone_in_a_copy_after_it_has_changed_its_settings() {
    assert!(compare(1_000_108, true, false));
}
