//! What an attempt sees in its private view, what lands from it, and what is learned there, in each
//! kind of view.

use crate::prelude::*;

/// The faults and settings that give each kind.
pub const KINDS: [(&str, &str); 5] = [
    ("", ""),
    ("", "copy = true"),
    (BUBBLEWRAP, ""),
    (LANDLOCK, ""),
    (NO_SANDBOX, ""),
];
/// The fault that stands for a system where commands cannot be traced.
pub const NO_TRACING: &str = "no-tracing";
/// Lists the project's own files, with their kinds, modes and content.
pub const LISTING: &str = r"find . -mindepth 1 \( -name .runs -o -name .tasks -o -name .team \) -prune -o \
    -printf '%p %y %m %l\n' -type f -exec cat {} \; | cat -v | sort";

/// Commands can signal to the test through `~/sync`, which is outside the view.
pub fn private(project: Project, (faults, more): (&str, &str)) -> Project {
    project.settings(&format!(
        "strict_shell = true\n[sandbox]\nwritable = ['~/sync']\n[workspace]\nprivate = \
         true\n{more}"
    ));
    project.ok("mkdir -p ~/sync");
    project.env("DAWNBOARD_FAULT", faults)
}

const BEFORE: &str = "mkdir -p old/deep remade to-file; for f in a b gone old/deep/x remade/{x,y} \
                      to-file/x to-folder mode; do echo $f >$f; done; ln -s a link; ln -s nowhere \
                      dangling";
const EVERY_CHANGE: &str = r"echo more >>a; sed -i s/b/B/ b; rm -r gone dangling old remade to-file to-folder; mkdir remade to-folder; \
    echo new | tee remade/y to-file to-folder/x 'with space' $'not\xffutf8'; mkdir -p new/empty; chmod 755 mode; ln -sf b link";

#[test]
fn every_kind_of_change_lands_as_it_would_have_been_made_and_is_undone() {
    let plain = Project::default();
    let expected = plain
        .ok(&format!(
            "rm dawnboard.toml; {BEFORE}; {{ {EVERY_CHANGE}; }} >/dev/null; {LISTING}"
        ))
        .stdout;
    for kind in KINDS {
        let project = private(Project::named("a, b: c"), kind);
        let listing = || {
            project
                .ok(&format!(
                    "mv dawnboard.toml ..; {LISTING}; mv ../dawnboard.toml ."
                ))
                .stdout
        };
        project.ok(BEFORE);
        let before = listing();
        project.add(json!({"id": "fails", "run": format!("{EVERY_CHANGE}; false")}));
        project.drain().exits(1);
        assert_eq!(listing(), before, "{kind:?}");
        project
            .ok("orchestrator task diff fails")
            .says("did not land")
            .says("+more")
            .says("-gone");

        project.add(json!({"id": "passes", "run": format!("{EVERY_CHANGE}; mkdir __pycache__; touch __pycache__/x")}));
        project.drain();
        assert_eq!(listing(), expected, "{kind:?}");
        project
            .ok("orchestrator task undo passes")
            .says("restored gone");
        assert_eq!(listing(), before, "{kind:?}");
        assert_eq!(project.task("passes")["reason"], "undone by the user");
        project
            .sh("orchestrator task undo passes")
            .exits(2)
            .says("already undone");
        project.ok("[ -z \"$(ls .runs/views)\" ]");
    }
}

/// Some commands over a few names, so that files, folders and links keep taking each other's
/// places.
fn random_commands(random: &mut fastrand::Rng) -> String {
    let mut command = || {
        let [one, other] =
            [(); 2].map(|()| ["a", "b", "a/a", "a/b", "b/a", "a/b/a"][random.usize(..6)]);
        match random.u8(..9) {
            0 => format!("echo {} >{one}", random.u8(..3)),
            1 => format!("echo {} >>{one}", random.u8(..3)),
            2 | 3 => format!("mkdir -p {one}"),
            4 => format!("rm -rf {one}"),
            5 => format!("[[ {other}/ == {one}/* ]] || mv -T {one} {other}"),
            6 => format!(
                "[ -f {one} ] && chmod {} {one}",
                [600, 755][random.usize(..2)]
            ),
            7 => format!("[ -e {one} ] || ln -s missing/x {one}"),
            _ => format!("[ -f {one} ] && cp {one} {other}"),
        }
    };
    format!(
        "{{ {}; true; }} 2>/dev/null",
        [(); 8].map(|()| command()).join("; ")
    )
}

#[test]
fn random_changes_land_as_they_would_have_been_made_and_are_undone() {
    for kind in [KINDS[0], KINDS[3]] {
        let mut random = fastrand::Rng::with_seed(1);
        let (plain, project) = (Project::default(), private(Project::default(), kind));
        let listing = |project: &Project| {
            project
                .ok(&LISTING.replace("-name .runs", "-name '*.toml' -o -name .runs"))
                .stdout
        };
        let mut earlier = Vec::new();
        for nth in 0..20 {
            let (before, commands) = (listing(&project), random_commands(&mut random));
            plain.ok(&commands);
            project.add(json!({"id": nth, "run": commands, "strict_shell": false}));
            project.drain().exits(0);
            assert_eq!(
                listing(&project),
                listing(&plain),
                "{kind:?}: {commands}, on {before}"
            );
            earlier.push(before);
        }
        for (nth, before) in earlier.iter().enumerate().rev() {
            let undone = project.sh(&format!("orchestrator task undo {nth}"));
            assert_eq!(listing(&project), *before, "{kind:?}: {undone:?}");
        }
    }
}

#[test]
fn tools_commands_and_the_check_share_one_view_which_nobody_else_sees() {
    for kind in KINDS {
        let project = private(Project::default(), kind);
        let real = project.root().to_owned();
        let fake = Fake::start(move |request| match request.turn {
            0 => call(
                "write_file",
                json!({"path": "out/a", "content": "by tool\n"}),
            ),
            1 => bash("cat out/a; echo by command >>data; pwd"),
            2 => call(
                "edit_file",
                json!({"path": real.join("absolute"), "old_text": "command", "new_text": "both"}),
            ),
            3 => call("read_file", json!({"path": "data"})),
            _ => say(&format!(
                "{} {:?}",
                real.join("out").exists(),
                std::fs::read_to_string(real.join("data")).unwrap()
            )),
        });
        let project = project.model(&fake, Api::Chat);
        project.ok("echo data >data; ln -s $PWD/data absolute");
        project.add(json!({"id": "t", "title": "t", "outputs": ["out/a"], "check": "grep both data && test -e out/a"}));
        project.drain().exits(0);
        let results = fake.last().results;
        let is_at_own_path = results[1] == format!("by tool\n{}\n", project.root().display());
        assert_eq!(
            is_at_own_path,
            !kind.0.contains(LANDLOCK),
            "{kind:?}: {results:?}"
        );
        assert_eq!(results[3], "data\nby both\n", "{kind:?}");
        assert_eq!(
            project.task("t")["summary"],
            r#"false "data\n""#,
            "{kind:?}"
        );
        assert_eq!(
            [project.read("data"), project.read("out/a")],
            ["data\nby both\n", "by tool\n"],
            "{kind:?}"
        );
        project.ok("orchestrator verify");
    }
}

#[test]
fn check_names_the_kind_of_view_and_what_cannot_go_through_one() {
    let project = Project::default();
    project.settings("[workspace]\nprivate = false");
    project.sh("orchestrator check").says("switched off");
    project.ok("rm dawnboard.toml");
    project.sh("orchestrator check").says("each is an overlay");
    project
        .sh(&format!("DAWNBOARD_FAULT={LANDLOCK} orchestrator check"))
        .says("a private copy")
        .says("another path");
    project.write(
        ".mcp.json",
        json!({"mcpServers": {"db": {"url": "http://127.0.0.1:9/mcp"}}}).to_string(),
    );
    project
        .sh("orchestrator check")
        .says("the MCP server db cannot go through a private view");

    project.settings("launcher = ['env']\n[workspace]\nprivate = true");
    project.add(json!([{"id": "a", "run": "touch a; false"}, {"id": "b", "run": "touch b", "may_change": "b"}]));
    project
        .sh("orchestrator check")
        .exits(1)
        .says("since a `launcher`")
        .says("b would fail");
    project
        .drain()
        .exits(1)
        .says("`may_change` needs a private view");
    assert_eq!([project.has("a"), project.has("b")], [true, false]);
}

#[test]
fn a_task_overrides_the_setting_also_with_a_field_that_it_mentions() {
    for is_private in [false, true] {
        let project = Project::default();
        project.settings(&format!("[workspace]\nprivate = {is_private}"));
        project.add(json!([
            {"id": "set", "run": "touch set; false", "private_view": !is_private},
            {"id": "own", "run": "touch own; : {{private_view}}; false", "private_view": !is_private},
        ]));
        project.drain().exits(1);
        assert_eq!(
            [project.has("set"), project.has("own")],
            [is_private, is_private]
        );
    }
}

#[test]
fn an_mcp_server_that_starts_with_the_task_is_in_its_view() {
    for kind in KINDS {
        let fake = Fake::scripted([bash("cat started"), say("done")]);
        let project = private(Project::with_model(&fake, Api::Chat), kind);
        let server = repository().join("tests/helpers/old_mcp_server.py");
        let entry = json!({"command": "bash", "args": ["-c", "echo yes >started; exec python3 \"$0\" plain", server]});
        project.write(".mcp.json", json!({"mcpServers": {"s": entry}}).to_string());
        project.add(json!({"title": "t", "check": "false", "max_attempts": 1}));
        project.drain().exits(1);
        assert_eq!(fake.last().results[0], "yes\n", "{kind:?}");
        assert!(!project.has("started"), "{kind:?}");
    }
}

#[test]
fn a_copy_shares_large_files_and_never_lets_them_be_written() {
    for kind in &KINDS[1..4] {
        let project = private(Project::default(), *kind);
        project.ok("head -c 17M /dev/zero | tee big >output; echo near >../near");
        let absolute = format!("echo x >{}/absolute; false", project.root().display());
        project.add(json!([
            {"id": "harms", "run": "echo x >>big; false"},
            {"id": "absolute", "run": absolute},
            {"id": "works", "run": "cp -a big twin; cat ../near >>output", "outputs": ["output"]},
        ]));
        project.drain().exits(1);
        assert_eq!(project.task("works")["state"], "done", "{kind:?}");
        let sizes = project.ok("stat -c '%s %F' big twin output").stdout;
        assert_eq!(
            sizes, "17825792 regular file\n17825792 regular file\n17825797 regular file\n",
            "{kind:?}"
        );
        assert!(!project.has("absolute"), "{kind:?}");
    }
}

#[test]
fn moving_a_folder_never_loses_a_large_file_or_a_repository_in_it() {
    for kind in KINDS {
        let project = private(Project::default(), kind);
        project.ok("mkdir data; head -c 17M /dev/zero >data/big; git init -q vendor");
        project.add(
            json!([{"id": "file", "run": "mv data old"}, {"id": "git", "run": "mv vendor lib"}]),
        );
        project.drain();
        for (id, folders, kept) in [
            ("file", ["data", "old"], "-s FOLDER/big"),
            ("git", ["vendor", "lib"], "-f FOLDER/.git/HEAD"),
        ] {
            let task = project.task(id);
            let has_moved = task["state"] == "done";
            assert!(
                has_moved || text(&task["reason"]).contains("the view only shares that"),
                "{kind:?}: {task}"
            );
            project.ok(&format!(
                "[ {} ]",
                kept.replace("FOLDER", folders[usize::from(has_moved)])
            ));
        }
    }
}

#[test]
fn may_change_refuses_other_changes_and_tells_the_agent() {
    for kind in &KINDS[..2] {
        let fake = Fake::scripted([
            bash("echo new >src/a.py; echo true >test.sh"),
            say("done"),
            bash("echo 'grep new src/a.py' >test.sh"),
            say("mended"),
        ]);
        let project = private(Project::with_model(&fake, Api::Chat), *kind);
        project.ok("mkdir src; echo old >src/a.py; echo 'grep new src/a.py' >test.sh; touch notes");
        project.add(json!([
            {"id": "agent", "title": "t", "may_change": ["src/*.py"], "check": "sh test.sh"},
            {"id": "command", "run": "touch src/b.py; rm notes", "may_change": "src"},
        ]));
        project
            .drain()
            .exits(1)
            .says("it changed notes, but `may_change` allows only src");
        assert!(
            fake.last()
                .mentions("it changed test.sh, but `may_change` allows only src/*.py")
        );
        assert_eq!(
            project.task("agent")["dawnboard"]["files"]["changed"],
            json!(["src/a.py"])
        );
        assert_eq!(
            [project.has("notes"), project.has("src/b.py")],
            [true, false]
        );
    }
}

#[test]
fn a_result_goes_stale_by_what_was_read_with_no_inputs_declared() {
    for kind in KINDS {
        let project = private(Project::default(), kind);
        project.write(
            "fit.py",
            "import lib\nopen('scratch', 'w')\nprint('{\"n\": %d}' % len(open(lib.NAME).read()))",
        );
        project.ok(
            "mkdir data; echo 12 | tee data/used data/unused; echo 'NAME = \"data/used\"' >lib.py",
        );
        project.ok("touch -d yesterday lib.py; python3 -c 'import lib'");
        project.add(json!({"id": "fit", "run": "python3 fit.py"}));
        project.drain().exits(0);
        project
            .ok("orchestrator task show fit")
            .says("also read: data/used, fit.py, lib.py\n");
        project.ok("echo 3 | tee data/unused scratch; touch data/used");
        assert_eq!(project.status()["stale"], json!({}), "{kind:?}");
        project.write("data/used", "345");
        assert_eq!(
            project.status()["stale"],
            json!({"fit": ["the file data/used changed"]}),
            "{kind:?}"
        );
    }
}

#[test]
fn a_file_that_is_opened_for_writing_and_only_read_is_learned() {
    let project = private(Project::default(), KINDS[0]);
    project.write("query.py", "print(open('data.db', 'r+').read())");
    project.write("data.db", "1");
    project.add(json!({"id": "t", "run": "python3 query.py"}));
    project.drain().exits(0);
    project.write("data.db", "22");
    assert_eq!(
        project.status()["stale"],
        json!({"t": ["the file data.db changed"]})
    );
}

#[test]
fn an_agents_new_repository_lands_only_with_no_hook_or_setting_that_runs_a_program() {
    for (more, refused) in [
        ("git config user.name a", None),
        ("touch .git/hooks/pre-commit", Some(".git/hooks/pre-commit")),
        ("git config core.fsmonitor x", Some(".git/config")),
    ] {
        let fake = Fake::start(move |request| {
            if request.turn == 0 {
                bash(&format!("git init -q; {more}"))
            } else {
                say("done")
            }
        });
        let project = private(Project::with_model(&fake, Api::Chat), KINDS[0]);
        project.add(json!({"title": "t", "max_attempts": 1}));
        let output = project.drain();
        assert_eq!(project.has(".git"), refused.is_none(), "{more}: {output:?}");
        assert!(refused.is_none_or(|name| {
            fake.last()
                .mentions(&format!("it changed what is protected: {name}"))
        }));
    }
}

#[test]
fn reads_that_cannot_be_learned_are_said_to_be_unknown() {
    for faults in ["", NO_TRACING] {
        let project = private(Project::default(), (faults, "copy = true"));
        project.ok("head -c 17M /dev/zero >big");
        project.add(json!({"id": "t", "run": "cat $(echo gib | rev) | wc -c"}));
        project.drain().exits(0);
        project
            .ok("orchestrator task show t")
            .says(if faults.is_empty() {
                "also read: big"
            } else {
                "reads not all known"
            });
    }
}

#[test]
fn a_paused_agent_finds_its_files_again_and_nobody_else_does() {
    for kind in &KINDS[..2] {
        let fake = Fake::scripted([
            bash("echo half >out; rm old"),
            bash("cat out; ls; echo whole >>out"),
            say("done"),
        ]);
        let project = private(Project::with_model(&fake, Api::Chat), *kind);
        project
            .ok("touch old; cp dawnboard.toml ..; printf '[budget]\ntokens = 1' >>dawnboard.toml");
        project.add(json!({"id": "t", "title": "t", "outputs": ["out"]}));
        project.drain().exits(1).says("the budget is spent");
        assert_eq!([project.has("out"), project.has("old")], [false, true]);
        project.ok("cp ../dawnboard.toml .");
        project.drain().exits(0);
        assert_eq!(fake.last().results[1], "half\ndawnboard.toml\nout\n");
        assert_eq!(
            (project.read("out").as_str(), project.has("old")),
            ("half\nwhole\n", false)
        );
    }
}

#[test]
fn a_rerun_is_thrown_away() {
    for (faults, _) in KINDS {
        let project = Project::default().env("DAWNBOARD_FAULT", faults);
        project.add(json!({"id": "t", "run": "echo x >>undeclared; rm -f notes; echo '{\"n\": 1}' | tee out", "outputs": ["out"]}));
        project.drain().exits(0);
        let before = project
            .ok(&format!(
                "touch notes; {LISTING}; stat out | grep -v Access"
            ))
            .stdout;
        project.ok("orchestrator verify --rerun");
        assert_eq!(
            project
                .ok(&format!("{LISTING}; stat out | grep -v Access"))
                .stdout,
            before,
            "{faults}"
        );
    }
}

#[test]
fn a_number_that_comes_out_without_the_data_fails() {
    let commands = [
        ("honest", "wc -l <data.csv"),
        (
            "kept",
            "[ -s data.csv ] && wc -l <data.csv >count; cat count",
        ),
        ("outside", "wc -l <../far.csv"),
        ("sum", "echo $((4000 + 360))"),
        ("notes", "cat notes.txt"),
        (
            "written",
            r#"echo "{\"obs\": $((4000 + 360))}" >$DAWNBOARD_RESULT"#,
        ),
    ];
    let fake = Fake::start(move |request| {
        match commands
            .iter()
            .find(|(id, _)| request.said[0].starts_with(id))
        {
            Some((_, command)) if request.turn == 0 => bash(command),
            _ => finish(json!({"obs": 4360})),
        }
    });
    for kind in [KINDS[0], KINDS[2], KINDS[3]] {
        let project = private(Project::with_model(&fake, Api::Chat), kind);
        project.ok("seq 4360 | tee data.csv >../far.csv; echo 'we had 4360 rows' >notes.txt");
        let task = |(id, _)| json!({"id": id, "title": id, "report": ["obs"], "inputs": ["data.csv", "../far.csv"]});
        project.add(commands.map(task).into());
        project.add(json!({"id": "command", "run": "true"}));
        project.drain().exits(0);
        project.ok("orchestrator verify --rerun");
        let verdicts = project
            .sh("orchestrator verify --without-inputs --json")
            .exits(1)
            .json();
        assert_eq!(
            column(&verdicts, "ok"),
            json!([true, true, true, false, false, false, true]),
            "{kind:?} {verdicts:#}"
        );
        assert!(
            text(&verdicts[3]["problems"][0]).contains("still comes out"),
            "{verdicts:#}"
        );
        project
            .ok("orchestrator verify command --without-inputs")
            .says("not tried without inputs");
        assert_eq!(project.read("data.csv").lines().count(), 4360);
    }
}

#[test]
fn clean_keeps_the_evidence_of_a_current_result_and_young_undo_data() {
    let fake = Fake::scripted([bash("cat data; rm -f notes"), finish(json!({"obs": 4360}))]);
    let project = private(Project::with_model(&fake, Api::Chat), KINDS[0]);
    project.ok("echo 4360 >data; echo mine >notes; mkdir -p .runs/views/7/layer");
    project.add(json!([
        {"id": "agent", "title": "t", "report": ["obs"]},
        {"id": "twice", "run": "echo try | tee out; [ $DAWNBOARD_ATTEMPT = 2 ]", "max_attempts": 2},
        {"id": "failed", "run": "echo why | tee failed; false"},
    ]));
    project.drain().exits(1);
    let removed = |flags: &str| {
        column(
            &project
                .ok(&format!("orchestrator clean --json {flags}"))
                .json()["removed"],
            "what",
        )
    };
    let before = project.ok("find .runs .tasks | sort").stdout;
    assert_eq!(removed("--dry-run"), json!(["view", "attempt"]));
    assert_eq!(project.ok("find .runs .tasks | sort").stdout, before);
    assert_eq!(removed(""), json!(["view", "attempt"]));
    project
        .ok("orchestrator clean")
        .says("nothing to remove")
        .says("--older-than 0");
    assert_eq!(
        removed("--older-than 0"),
        json!([
            "undo data",
            "diff data",
            "unlanded files",
            "diff data",
            "diff data"
        ])
    );
    project
        .ok("orchestrator task logs failed; orchestrator task diff agent")
        .says("why")
        .says("deleted notes: 5 -> 0 bytes");
    project.ok("orchestrator verify");
    project
        .sh("orchestrator task undo agent")
        .exits(2)
        .says("no longer kept");
}

#[test]
fn clean_leaves_a_rerun_that_is_running() {
    let project = Project::default();
    project
        .add(json!({"id": "t", "run": "[ ! -e ~/.hold ] || { touch ~/held; until [ -e ~/go ]; do sleep 0.05; done; }"}));
    project.drain().exits(0);
    project
        .ok(
            "touch ~/.hold; orchestrator verify --rerun & until [ -e ~/held ]; do sleep 0.05; done
        orchestrator clean --older-than 0; touch ~/go; wait $!",
        )
        .says("nothing to remove");
    project
        .ok("orchestrator clean --older-than 0")
        .says("rerun");
}
