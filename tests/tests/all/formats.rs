//! What earlier releases stored opens whole.

use crate::prelude::*;

/// Leaves out what the migration takes anew or moves: digests, and where a finding is kept.
fn as_promised(mut printed: Value) -> Value {
    for task in printed.as_array_mut().into_iter().flatten() {
        let Some(own) = task.get_mut("dawnboard").and_then(Value::as_object_mut) else {
            continue;
        };
        own.remove("format");
        if let Some(record) = own.get_mut("record").and_then(Value::as_object_mut) {
            record.retain(|key, _| {
                !["basis", "citations", "estimation", "finding"].contains(&key.as_str())
            });
        }
    }
    printed
}

#[test]
fn format_1_opens_whole_and_a_newer_format_is_refused() {
    let project = Project::default();
    let fixture = repository().join("tests/fixtures/format-1");
    project.ok(&format!("cp -R '{}'/project/. .", fixture.display()));
    let stored: Value =
        serde_json::from_slice(&std::fs::read(fixture.join("tasks.json")).unwrap()).unwrap();
    let listed = project.ok("orchestrator task list --json").json();
    assert_eq!(as_promised(listed), as_promised(stored));
    assert_eq!(project.read(".tasks/.version"), "2\n");
    project
        .ok("orchestrator verify && orchestrator inbox && orchestrator status")
        .says("I remember")
        .says("tokens");
    project.ok(
        "orchestrator task answer decision yes && orchestrator task retry failed cancelled && \
         orchestrator task remove question && touch go",
    );
    project.ok("teammate 回归员 --drain");
    assert_eq!(
        project.status()["counts"],
        json!({"pending": 0, "in_progress": 0, "done": 8, "blocked": 0})
    );
    assert!(!project.ok("ls").stdout.contains(".bak"));

    project.write(".tasks/.version", "3\n");
    project
        .sh("orchestrator status")
        .exits(2)
        .says("upgrade Dawnboard");
    project.drain().exits(2).says("upgrade Dawnboard");
}

fn night_in_views() -> Project {
    let project = Project::default();
    let archive = repository().join("tests/fixtures/format-1-views/project.tar.gz");
    project.ok(&format!("tar -xpzf '{}'", archive.display()));
    project
}

fn assert_prints_as_then(project: &Project) {
    let printed = repository().join("tests/fixtures/format-1-views/printed.json");
    let printed: serde_json::Map<String, Value> =
        serde_json::from_slice(&std::fs::read(printed).unwrap()).unwrap();
    for (command, then) in printed {
        let now = project.ok(&format!("orchestrator {command}"));
        let mut now = if then.is_string() {
            json!(now.stdout)
        } else {
            now.json()
        };
        // A diff has one more field than it had, since several can be shown at once.
        if let ["task", "diff", id, "--json"] = Vec::from_iter(command.split(' '))[..] {
            assert_eq!(now.as_object_mut().unwrap().remove("id"), Some(json!(id)));
        }
        assert_eq!(as_promised(now), as_promised(then), "{command}");
    }
}

#[test]
fn a_migration_that_crashed_is_repeated_with_the_same_end() {
    let project = night_in_views();
    for _ in 0..3 {
        project
            .sh("DAWNBOARD_FAULT=migrated:task orchestrator status")
            .exits(137);
        assert_eq!(project.read(".tasks/.version"), "1\n");
    }
    assert_prints_as_then(&project);
    assert_eq!(project.read(".tasks/.version"), "2\n");
    assert_eq!(project.status()["stale"].as_object().unwrap().len(), 2);
}

#[test]
fn a_night_of_format_1_reads_as_it_did() {
    let project = night_in_views();
    assert_prints_as_then(&project);
    project
        .ok("orchestrator task show ols")
        .says("output.log:12");
    let stale = json!({"after": ["it rests on stale, which is stale"], "stale": ["the input moving.txt changed"]});
    assert_eq!(project.status()["stale"], stale);
    project.ok("orchestrator verify ols logged y1 y2 --rerun");
    project
        .ok("orchestrator report")
        .says("9 of 12 tasks replayed");
}

#[test]
fn a_night_of_format_1_can_be_undone_and_carried_on() {
    let project = night_in_views();
    project.ok("orchestrator task undo edit && orchestrator task undo append");
    let restored = ["notes.txt", "old/draft.txt", "ledger.txt"].map(|name| project.read(name));
    assert_eq!(restored, ["one\ntwo\nthree\n", "a draft\n", "start\n"]);
    assert_eq!(
        std::fs::read(project.path("image.bin")).unwrap(),
        Vec::from_iter(0..=255)
    );
    assert!(!project.has("new") && !project.has("link"));
    project.ok("orchestrator task --fanout last undo n1");
    assert_eq!(
        [project.has("part1.txt"), project.has("part2.txt")],
        [false, true]
    );

    project.ok(
        "sed -i s/0.6686/0.5686/ lm.txt; orchestrator task answer decision all; orchestrator task \
         retry --stale",
    );
    project.ok(
        "orchestrator task add --id more --run 'cat lm.txt' --estimates-from output --table \
         wages.csv",
    );
    project.drain();
    assert_eq!(project.task("stale")["result"], json!({"n": 22}));
    assert_eq!(project.read("later.txt"), "later\n");
    assert!(
        project.read("paper/wages.tex").contains("0.569"),
        "{}",
        project.read("paper/wages.tex")
    );
}
