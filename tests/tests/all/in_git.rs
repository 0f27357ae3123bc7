//! A project inside a git repository.

use crate::prelude::*;
use crate::views::{KINDS, private};

const INIT: &str = "echo 1 >a; git init -q; git config user.name a; git config user.email a@example.org; git add -A; \
    git commit -qm base";

#[test]
fn git_takes_and_cleans_nothing_of_ours() {
    let fake = Fake::scripted([bash("echo 2 >a; git add -A; git commit -qm agent"), say("done")]);
    let project = Project::with_model(&fake, Api::Chat);
    project.ok(INIT);
    let excluded = project.read(".git/info/exclude");
    project.add(json!({"id": "t", "title": "t"}));
    project.drain().exits(0);
    project.ok("orchestrator send worker hello");
    assert_eq!(project.ok("git show --name-only --format= HEAD").stdout, ".team/worker/identity.md\na\n");
    assert_eq!(project.ok("git status --porcelain; git clean -fd").stdout, "");
    assert_eq!(project.task("t")["state"], "done");
    assert_eq!(project.read(".git/info/exclude"), excluded);
}

#[test]
fn an_agent_commits_in_a_linked_worktree_but_cannot_plant_a_hook() {
    for faults in ["", BUBBLEWRAP] {
        let plant = "cd $(git rev-parse --git-common-dir); touch hooks/planted; git config core.pager planted";
        let fake = Fake::scripted([bash("echo 2 >a; git add -A; git commit -qm agent"), bash(plant), say("done")]);
        let project = Project::with_model(&fake, Api::Chat).env("DAWNBOARD_FAULT", faults);
        project.ok(&format!("{INIT}; git worktree add -q ../linked -b night; cd ../linked; subagent <<<t"));
        assert_eq!(project.ok("git show --name-only --format=%s night").stdout, "agent\n\na\n");
        assert!(!project.has(".git/hooks/planted"), "{faults}");
        assert!(!project.read(".git/config").contains("planted"), "{faults}");
    }
}

#[test]
fn each_task_becomes_one_commit_and_what_a_person_staged_stays_staged() {
    for folder in [".", "../linked"] {
        let project = private(Project::default(), ("", "commit = true"));
        project.ok(&format!("echo '*.log' >.gitignore; {INIT}; git worktree add -q ../linked -b night"));
        let here = |script: &str| project.ok(&format!("cd {folder}; {script}")).stdout;
        here("echo mine >staged; git add staged; mkdir -p .team/w; echo Works. >.team/w/identity.md");
        here("orchestrator task add --id one --title 'Rename a' --run 'mv a b; touch run.log; git status'");
        here("orchestrator task add --id two --run 'echo 2 >>b' --blocked-by one; teammate w --drain");
        assert_eq!(here("git log --format=%s"), "two: echo 2 >>b\none: Rename a\nbase\n");
        assert_eq!(here("git show --name-status --no-renames --format= HEAD~"), "D\ta\nA\tb\n");
        assert_eq!(here("git status --porcelain -uno"), "A  staged\n");
        assert_eq!(here("orchestrator task undo two >/dev/null; git log -1 --format=%s"), "Undo two: echo 2 >>b\n");
    }
}

#[test]
fn a_commit_made_in_a_view_is_not_kept_and_that_is_said() {
    let project = private(Project::default(), KINDS[0]);
    project.ok(INIT);
    project.add(json!({"id": "t", "run": "echo 2 >a; git commit -qam inside; git init -q new"}));
    project.drain().exits(0).says("commits made in a private view are not kept");
    assert_eq!(project.ok("git log --format=%s; cat a; git -C new rev-parse --git-dir").stdout, "base\n2\n.git\n");
}
