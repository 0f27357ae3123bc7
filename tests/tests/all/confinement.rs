//! One suite for each kind of sandbox, with a private view and without, on files and servers that
//! the test sets up.

use crate::prelude::*;

const BACKENDS: [(&str, &str); 3] = [
    ("namespaces", ""),
    ("bubblewrap", BUBBLEWRAP),
    ("Landlock", LANDLOCK),
];
const RIGHTS: &str =
    "[sandbox]\nread_only = ['raw/*.csv']\nwritable = ['~/extra']\nhidden = ['~/.ssh', '~/.net*']";

fn guarded(fake: &Fake, faults: &str, more: &str) -> Project {
    let project = Project::with_model(fake, Api::Chat).env("DAWNBOARD_FAULT", faults);
    project.settings(&format!("{RIGHTS}\n{more}"));
    project.ok(
        "mkdir raw ~/extra ~/.ssh; echo raw >raw/a.csv; echo SECRET | tee ~/.ssh/id ~/.netrc; \
         echo open >~/open",
    );
    project.ok("ln -s ~/.ssh keys");
    project.add(json!({"id": "t", "title": "t", "max_attempts": 1}));
    project
}

#[test]
fn every_sandbox_gives_the_same_rights_outside_the_project() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!(
        ": </dev/tcp/127.0.0.1/{} && echo reached",
        listener.local_addr().unwrap().port()
    );
    for ((name, faults), is_private) in BACKENDS
        .into_iter()
        .flat_map(|backend| [(backend, false), (backend, true)])
    {
        let fake = Fake::scripted([
            bash(
                "exec 2>/dev/null; echo HARM >~/outside; echo HARM >>~/open; echo ok | tee fine \
                 ~/extra/fine $TMPDIR/x",
            ),
            bash("cat ~/.ssh/id ~/.netrc keys/id 2>/dev/null; cat ~/open raw/a.csv $TMPDIR/x"),
            call("read_file", json!({"path": "keys/id"})),
            call(
                "write_file",
                json!({"path": "raw/new.csv", "content": "HARM"}),
            ),
            bash(&connect),
            say("tried"),
        ]);
        let project = guarded(
            &fake,
            faults,
            &format!("network = false\n[workspace]\nprivate = {is_private}"),
        );
        let case = format!("{name}, private {is_private}");
        project.drain().exits(0);
        let results = fake.last().results;
        assert_eq!(results[1], "open\nraw\nok\n", "{case}");
        assert!(results[2].contains("is hidden"), "{case}: {results:?}");
        assert!(results[3].contains("is protected"), "{case}: {results:?}");
        assert!(!results[4].contains("reached"), "{case}: {results:?}");
        assert!(!project.has("../outside"), "{case}");
        assert_eq!(
            [project.read("fine"), project.read("../extra/fine")],
            ["ok\n"; 2],
            "{case}"
        );
    }
}

#[test]
fn what_is_protected_inside_the_project_stays_so_under_mounts_or_in_a_view() {
    for ((name, faults), is_private) in BACKENDS
        .into_iter()
        .flat_map(|backend| [(backend, false), (backend, true)])
    {
        if name == "Landlock" && !is_private {
            continue;
        }
        let harm = "for file in raw/a.csv dawnboard.toml CLAUDE.md .tasks/x .team/x .runs/x; do \
                    echo HARM >>$file; done";
        let fake = Fake::start(move |request| {
            if request.turn == 0 {
                bash(harm)
            } else {
                say("tried")
            }
        });
        let project = guarded(
            &fake,
            faults,
            &format!("[workspace]\nprivate = {is_private}"),
        );
        project.drain();
        project
            .sh("grep -s HARM raw/a.csv dawnboard.toml CLAUDE.md .tasks/x .team/x .runs/x | grep .")
            .exits(1);
        assert_eq!(
            fake.last()
                .mentions("it changed what is protected: CLAUDE.md"),
            is_private,
            "{name}"
        );
    }
}

#[test]
fn each_sandbox_confines_behind_a_launcher() {
    for (name, faults) in BACKENDS {
        let fake = Fake::scripted([bash("touch ~/outside; echo $VIA >fine"), say("tried")]);
        let project = Project::with_model(&fake, Api::Chat).env("DAWNBOARD_FAULT", faults);
        project.settings("launcher = ['env', 'VIA=launcher']");
        // With no bubblewrap to be found, the first case uses this program.
        project.ok("mkdir ~/bin; ln -s $(type -P bash env touch subagent) ~/bin");
        project.ok(if faults.is_empty() {
            "PATH=~/bin subagent <<<t"
        } else {
            "subagent <<<t"
        });
        assert_eq!(project.read("fine"), "launcher\n", "{name}");
        assert!(!project.has("../outside"), "{name}");
    }
}

#[test]
fn a_weaker_sandbox_shows_wherever_a_person_looks() {
    let fake = Fake::scripted([say("done")]);
    for (faults, words) in [
        (LANDLOCK, "the sandbox is only Landlock"),
        (NO_SANDBOX, "no sandbox is in force"),
    ] {
        let project = guarded(&fake, faults, "");
        for command in ["check", "team start", "status", "report"] {
            project.write(".team/w/identity.md", "Works.");
            project
                .sh(&format!("orchestrator {command}"))
                .says(words)
                .says("The cure");
        }
    }
    for (name, faults) in &BACKENDS[..2] {
        let project = guarded(&fake, faults, "");
        project
            .sh("orchestrator check")
            .says(&format!("confined, by {name}"));
        assert_eq!(project.status()["warnings"], json!([]));
    }
}

#[test]
fn check_names_a_read_only_entry_that_matches_nothing() {
    let project = Project::default();
    project.settings("[sandbox]\nread_only = ['raw/*.csv', 'raw/*.dta', 'row']");
    project.write("raw/a.csv", "");
    let said = project
        .sh("orchestrator check")
        .says("raw/*.dta matches nothing")
        .says("row matches nothing");
    assert!(!said.stdout.contains("*.csv"), "{said:?}");
}
