//! A project inside a git repository.

use crate::landing::{MEET, race, runs};
use crate::prelude::*;
use crate::views::{KINDS, private};

const INIT: &str = "echo 1 >a; git init -q; git config user.name a; git config user.email \
                    a@example.org; git add -A; git commit -qm base";

#[test]
fn git_takes_and_cleans_nothing_of_ours() {
    let fake = Fake::scripted([
        bash("echo 2 >a; git add -A; git commit -qm agent"),
        say("done"),
    ]);
    let project = Project::with_model(&fake, Api::Chat);
    project.ok(INIT);
    let excluded = project.read(".git/info/exclude");
    project.add(json!({"id": "t", "title": "t"}));
    project.drain().exits(0);
    project.ok("orchestrator send worker hello");
    assert_eq!(
        project.ok("git show --name-only --format= HEAD").stdout,
        ".team/worker/identity.md\na\n"
    );
    assert_eq!(
        project.ok("git status --porcelain; git clean -fd").stdout,
        ""
    );
    assert_eq!(project.task("t")["state"], "done");
    assert_eq!(project.read(".git/info/exclude"), excluded);
}

#[test]
fn an_agent_commits_in_a_linked_worktree_but_cannot_plant_a_hook() {
    for faults in ["", BUBBLEWRAP] {
        let plant = "cd $(git rev-parse --git-common-dir); touch hooks/planted; git config \
                     core.pager planted";
        let fake = Fake::scripted([
            bash("echo 2 >a; git add -A; git commit -qm agent"),
            bash(plant),
            say("done"),
        ]);
        let project = Project::with_model(&fake, Api::Chat)
            .in_place()
            .env("DAWNBOARD_FAULT", faults);
        project.ok(&format!(
            "{INIT}; git worktree add -q ../linked -b night; cd ../linked; subagent <<<t"
        ));
        assert_eq!(
            project.ok("git show --name-only --format=%s night").stdout,
            "agent\n\na\n"
        );
        assert!(!project.has(".git/hooks/planted"), "{faults}");
        assert!(!project.read(".git/config").contains("planted"), "{faults}");
    }
}

#[test]
fn each_task_becomes_one_commit_and_what_a_person_staged_stays_staged() {
    for folder in [".", "../linked"] {
        let project = private(Project::default(), ("", "commit = true"));
        project.ok(&format!(
            "echo '*.log' >.gitignore; {INIT}; git worktree add -q ../linked -b night"
        ));
        let here = |script: &str| project.ok(&format!("cd {folder}; {script}")).stdout;
        here(
            "echo mine >staged; git add staged; mkdir -p .team/w; echo Works. >.team/w/identity.md",
        );
        here(
            "orchestrator task add --id one --title 'Rename a' --run 'mv a b; touch run.log; git \
             status'",
        );
        here(
            "orchestrator task add --id two --run 'echo 2 >>b' --blocked-by one; teammate w \
             --drain",
        );
        assert_eq!(
            here("git log --format=%s"),
            "two: echo 2 >>b\none: Rename a\nbase\n"
        );
        assert_eq!(
            here("git show --name-status --no-renames --format= HEAD~"),
            "D\ta\nA\tb\n"
        );
        assert_eq!(here("git status --porcelain -uno"), "A  staged\n");
        assert_eq!(
            here("orchestrator task undo two >/dev/null; git log -1 --format=%s"),
            "Undo two: echo 2 >>b\n"
        );
    }
}

/// A repository, and what is then done in it, with `commit = true`.
fn committing(prepare: &str) -> Project {
    let project =
        private(Project::default(), ("", "commit = true")).env("GIT_ALLOW_PROTOCOL", "file");
    project.ok(&format!("set -e; seq 20 >long; {INIT}; {prepare}"));
    project
}

/// Returns the task's summary.
fn land(project: &Project, command: &str) -> String {
    project.add(json!({"id": "t", "title": "t", "run": command}));
    project.drain().exits(0);
    text(&project.task("t")["summary"]).to_owned()
}

fn last_change(project: &Project) -> String {
    project
        .ok("git show -U0 --format= | grep '^[-+][^-+]' | tr '\n' ' '")
        .stdout
}

#[test]
fn a_commit_has_the_tasks_lines_and_none_of_the_persons() {
    let project = committing(
        "echo staged >>long; git add long; sed -i 10s/10/mine/ long; echo mine | tee -a a \
         untracked",
    );
    let summary = land(
        &project,
        "sed -i 1s/1/task/ long; echo task | tee -a a untracked >/dev/null",
    );
    assert_eq!(last_change(&project), "+task -1 +task ");
    assert!(
        summary.contains("leaves out untracked: it has content of yours"),
        "{summary}"
    );
    let lines = |flag: &str| {
        project
            .ok(&format!(
                "git diff -U0 {flag} | grep '^[-+][^-+]' | tr '\n' ' '"
            ))
            .stdout
    };
    assert_eq!(
        [lines("--staged"), lines("")],
        ["+staged ", "+mine -10 +mine "]
    );

    project.ok("orchestrator task undo t");
    assert_eq!(last_change(&project), "-task -task +1 ");
    assert_eq!(
        [lines("--staged"), lines("")],
        ["+staged ", "+mine -10 +mine "]
    );
}

#[test]
fn undoing_a_deletion_does_not_commit_the_edit_that_comes_back() {
    let project = committing("echo mine >>a");
    land(&project, "rm a");
    project.ok("orchestrator task undo t");
    assert_eq!(
        [last_change(&project), project.read("a")],
        ["+1 ", "1\nmine\n"]
    );
}

#[test]
fn a_change_that_cannot_be_committed_lands_and_says_why() {
    let fork = "git checkout -qb side; echo 2 >a; git commit -qam side; git checkout -q -; echo 3 \
                >a; git commit -qam main";
    let bad_key = "git config gpg.format ssh; git config user.signingKey ~/missing; git config \
                   commit.gpgSign true";
    for (prepare, command, why) in [
        (
            format!("{fork}; ! git merge side"),
            "echo task >>a",
            "a merge is under way",
        ),
        (
            format!("{fork}; ! git rebase side"),
            "echo task >>a",
            "a rebase is under way",
        ),
        (
            "echo mine >a".to_owned(),
            "sed -i s/mine/task/ a",
            "cannot be parted from another",
        ),
        (
            ":".to_owned(),
            r"printf '<<<<<<< a\ntask\n=======\n>>>>>>> b\n' >a",
            "a has conflict markers",
        ),
        (bad_key.to_owned(), "echo task >a", "git commit-tree failed"),
        (
            "git update-index --skip-worktree a; echo mine >>a".to_owned(),
            "echo task >>a",
            "git is told to skip it",
        ),
    ] {
        let project = committing(&prepare);
        let state = || {
            project
                .ok("git rev-parse HEAD; git ls-files -v --stage")
                .stdout
        };
        let before = state();
        land(&project, command);
        project.ok("orchestrator report").says(why);
        assert_eq!(
            (state(), project.read("a").contains("task")),
            (before, true),
            "{why}"
        );
    }
}

#[test]
fn a_commit_spares_submodules_and_ignored_files_and_is_signed() {
    let library = "git clone -q . ../lib; git submodule -q add ../lib lib; echo '*.env' \
                   >.gitignore; git add -A; git commit -qm lib";
    let key = "ssh-keygen -qt ed25519 -N '' -f ~/key; git config gpg.format ssh; git config \
               user.signingKey ~/key";
    let project = committing(&format!("{library}; {key}; git config commit.gpgSign true"));
    let summary = land(
        &project,
        "echo x >>lib/a; echo secret >prod.env; echo task >:new",
    );
    assert!(
        summary.contains("leaves out lib/a: it is in a submodule"),
        "{summary}"
    );
    assert_eq!(
        project.ok("git show --name-only --format=").stdout,
        ":new\n"
    );
    assert_eq!(
        project
            .ok("git ls-tree HEAD lib; git ls-files -s lib")
            .stdout
            .matches("160000")
            .count(),
        2
    );
    project.ok("git cat-file commit HEAD").says("gpgsig");
}

#[test]
fn parallel_commits_all_arrive_and_looking_causes_no_rerun() {
    for kind in KINDS {
        let project = private(Project::default(), kind);
        project.ok(&format!("{INIT}; touch -d yesterday a"));
        let commits = |n| json!({"id": format!("t{n}"), "run": format!("echo {n} >f{n}; git add f{n}; git commit -qm {n}; {MEET}")});
        let looks = json!({"id": "looks", "run": format!("git status; git log; git diff; touch out; {MEET}")});
        let fails = json!({"id": "fails", "run": format!("git tag lost; {MEET}; false")});
        race(
            &project,
            &[commits(1), commits(2), commits(3), looks, fails],
        )
        .exits(1);
        assert_eq!(
            project
                .ok("git log --format=%s | sort; git tag; git fsck --no-dangling")
                .stdout,
            "1\n2\n3\nbase\n",
            "{kind:?}"
        );
        assert_eq!(
            project.ok("git status --porcelain").stdout,
            "?? out\n",
            "{kind:?}"
        );
        assert_eq!(runs(&project, "looks"), 1, "{kind:?}");
    }
}

#[test]
fn git_fails_before_it_changes_a_repository_that_lies_outside_the_project() {
    for folder in ["inner", "../linked"] {
        let project = Project::default();
        project.ok(&format!(
            "mkdir inner; echo 1 >inner/a; cp dawnboard.toml inner; {INIT}; git worktree add -q \
             ../linked"
        ));
        let here = |script: &str| project.sh(&format!("cd {folder}; {script}"));
        here(
            "echo mine >>a; orchestrator task add --id stash --run 'git stash || true; wc -l <a \
             >count'",
        )
        .exits(0);
        here("orchestrator task add --id looks --run 'touch -c a; git status --short a'").exits(0);
        here("teammate w --identity Works. --drain")
            .exits(1)
            .says("looks done: M a");
        here("orchestrator task show stash").says("in a private view, and git cannot change");
        assert_eq!(here("git stash list; cat a count").stdout, "1\nmine\n");
    }
}

#[test]
fn no_stand_in_confuses_init_or_git() {
    let commit =
        "git init -q; git add -A; git -c user.name=a -c user.email=a@example.org commit -qm all";
    let fake = Fake::scripted([
        bash(commit),
        bash("touch started; until [ -e go ]; do sleep 0.02; done"),
        say("done"),
    ]);
    let project = Project::with_model(&fake, Api::Chat);
    project.ok("rm dawnboard.toml; touch a");
    let conversation = project.spawn("orchestrator run 'Keep this in git'");
    project.wait_for("started");
    assert_eq!(
        project.ok("git ls-files; git status --porcelain").stdout,
        "a\n"
    );
    project
        .ok("orchestrator init; git status --porcelain")
        .says("?? dawnboard.toml")
        .says("?? AGENTS.md");
    project.write("go", "");
    conversation.finish().exits(0);
    assert!(project.read("dawnboard.toml").contains("[workspace]") && !project.has("CLAUDE.md"));
}
