//! Files that a task in a view shares with other tasks and with running programs.

use crate::landing::{MEET, race, runs};
use crate::prelude::*;
use crate::views::{KINDS, NO_TRACING, private};

fn python(project: &Project, name: &str, code: &str) -> String {
    project.write(&format!("../{name}.py"), code);
    format!("python3 -S ~/{name}.py")
}

#[test]
fn blind_appends_and_by_products_cause_no_rerun() {
    for kind in KINDS {
        let project = private(Project::default(), kind);
        project.ok("echo id >old.csv; echo {0..3} | tr ' ' '\\n' >expected");
        let append = python(
            &project,
            "append",
            "import sys\nprint(sys.argv[1], file=open('new.csv', 'a'))",
        );
        let work = format!(
            "touch old.csv; echo {{{{n}}}} >>old.csv; {append} {{{{n}}}}; echo {{{{n}}}} \
             >Rplots.pdf; cp expected copied"
        );
        let late = "echo {{n}} >>late.csv; printf . >>dots; cat Rplots.pdf >own{{n}}";
        let task =
            |n| json!({"id": format!("t{n}"), "n": n, "run": format!("{work}; {MEET}; {late}")});
        let tasks = race(&project, &Vec::from_iter((0..4).map(task)))
            .exits(0)
            .json();
        assert_eq!(
            [0, 1, 2, 3].map(|n| runs(&project, &format!("t{n}"))),
            [1; 4],
            "{kind:?}"
        );
        project.ok(
            "set -e; for name in old new late; do grep -v id $name.csv | sort | cmp - expected; \
             done; cat own? | cmp - expected",
        );
        assert_eq!(project.read("dots"), "....");
        assert_eq!(
            column(&tasks, "summary"),
            json!(["", "", "", ""]),
            "{kind:?}"
        );
        project.ok("orchestrator verify --fanout last");
    }
}

#[test]
fn a_header_that_each_task_writes_to_a_new_file_stands_once() {
    let ways = [
        "import os, sys\nnew = not os.path.exists('t')\nopen('t', 'a').write('id\\n' * new + \
         sys.argv[1] + '\\n')",
        "import os, sys\nnew = not os.path.exists('t')\nopen('t', 'w' if new else \
         'a').write('id\\n' * new + sys.argv[1] + '\\n')",
        "import sys\nfile = open('t', 'a')\nfile.write('id\\n' * (file.tell() == 0) + sys.argv[1] \
         + '\\n')",
        "import sys\ntry: old = open('t').read()\nexcept OSError: old = 'id\\n'\nopen('t', \
         'w').write(old + sys.argv[1] + '\\n')",
    ];
    for (way, kind) in ways
        .into_iter()
        .flat_map(|way| [KINDS[0], KINDS[1], (NO_TRACING, "")].map(|kind| (way, kind)))
    {
        let project = private(Project::default(), kind);
        let add = python(&project, "add", way);
        race(
            &project,
            &[1, 2, 3].map(|n| json!({"id": format!("t{n}"), "run": format!("{add} {n}; {MEET}")})),
        )
        .exits(0);
        assert_eq!(
            project.ok("head -1 t; tail -n +2 t | sort").stdout,
            "id\n1\n2\n3\n",
            "{kind:?}: {way}"
        );
    }
}

#[test]
fn each_task_takes_its_numbers_from_its_own_copy_of_one_log() {
    let project = Project::default();
    let log = "Coefficients:\n  Estimate Std. Error t value Pr(>|t|)\nx   BETA     0.2589   2.583   \
         0.0612 .\n---\n";
    project.write("template", format!("Call:\nlm(formula = y ~ x)\n\n{log}"));
    project.ok("rm dawnboard.toml; mkdir ~/sync");
    let task = |n| {
        let run = format!("[ -e fit.log ]; sed s/BETA/{n}.5000/ template >fit.log; {MEET}");
        json!({"id": format!("t{n}"), "run": run, "estimates_from": "fit.log", "main_term": "x", "strict_shell": false})
    };
    let tasks = race(&project, &[1, 2, 3].map(task)).exits(0).json();
    assert_eq!(
        column(&column(&tasks, "result"), "beta"),
        json!([1.5, 2.5, 3.5])
    );
    assert_eq!(["t1", "t2", "t3"].map(|id| runs(&project, id)), [1; 3]);
    project.ok("orchestrator verify --fanout last");
}

#[test]
fn a_result_from_a_file_that_was_read_and_appended_to_is_never_merged() {
    let project = private(Project::default(), KINDS[0]);
    project.ok("seq 6 >ledger");
    let run = format!(
        r#"sum=$(awk '{{ s += $1 }} END {{ print s }}' ledger); echo 0 >>ledger; {MEET}; echo "{{\"sum\": $sum}}""#
    );
    project.add(json!({"id": "t", "run": run}));
    let teammate = project.spawn("teammate w --identity Works. --drain");
    project.wait_for("../sync/t");
    project.ok("sed -i 1s/.*/100/ ledger; touch ~/sync/go");
    teammate.finish().exits(0);
    assert_eq!(project.task("t")["result"], json!({"sum": 120}));
    assert_eq!(project.read("ledger"), "100\n2\n3\n4\n5\n6\n0\n");
}

#[test]
fn a_database_in_use_can_be_read_and_is_never_written_under_its_owner() {
    for (kind, journal) in [(KINDS[0], "wal"), (KINDS[1], "wal"), (KINDS[0], "delete")] {
        let project = private(Project::default(), kind);
        let connect = "import sqlite3, sys\ndb = sqlite3.connect('app.db', isolation_level=None)\n";
        let query = python(
            &project,
            "query",
            &format!("{connect}print(*db.execute(sys.argv[1]).fetchall()); db.close()"),
        );
        let owner = format!(
            "{connect}import os, time\ndb.executescript('pragma journal_mode={journal}; create \
             table t(x); insert into t values(0)')\nopen('../ready', 'w')\nwhile not \
             os.path.exists('../end'): time.sleep(0.02)\ndb.execute('insert into t values(1)'); \
             db.close()"
        );
        let owner = project.spawn(&python(&project, "owner", &owner));
        project.wait_for("../ready");
        project.add(json!([
            {"id": "reads", "run": format!("{query} 'select count(*) from t'")},
            {"id": "writes", "run": format!("{query} 'insert into t values(2)'"), "timeout": "6s"},
        ]));
        project.drain().exits(1);
        let reads = project.task("reads");
        assert_eq!(
            [&reads["state"], &reads["summary"]],
            ["done", "(1,)"],
            "{kind:?} {journal}: {reads:#}"
        );
        project
            .ok("orchestrator task show writes")
            .says("another program used app.db")
            .says("private_view: false");
        project.write("../end", "");
        owner.finish().exits(0);
        project.ok("orchestrator task retry writes && teammate worker --drain");
        assert_eq!(
            project.ok(&format!("{query} 'select x from t'")).stdout,
            "(0,) (1,) (2,)\n",
            "{kind:?} {journal}"
        );
    }
}

#[test]
fn a_command_reaches_a_socket_in_the_project_and_a_confined_one_is_told_why_not() {
    for kind in KINDS {
        let project = private(Project::default(), kind);
        let server = std::os::unix::net::UnixListener::bind(project.path("db.sock")).unwrap();
        let client = python(
            &project,
            "client",
            "import socket\ns = socket.socket(socket.AF_UNIX); s.connect('db.sock'); s.send(b'hi')",
        );
        project.add(json!({"id": "t", "run": client}));
        project.drain().exits(0);
        assert_eq!(
            std::io::read_to_string(server.accept().unwrap().0).unwrap(),
            "hi",
            "{kind:?}"
        );
    }
    let project = Project::default();
    project.settings("[sandbox]\nconfine_run = true");
    let _server = std::os::unix::net::UnixListener::bind(project.path("db.sock")).unwrap();
    let client = python(
        &project,
        "client",
        "import socket\nsocket.socket(socket.AF_UNIX).connect('db.sock')",
    );
    project.ok("mkfifo pipe");
    project
        .add(json!([{"id": "socket", "run": format!("{client} || true")}, {"id": "pipe", "run": "cat pipe || true"}]));
    project.drain().exits(1);
    project
        .ok("orchestrator task show socket")
        .says("in a private view, and the socket db.sock cannot be reached");
    project
        .ok("orchestrator task show pipe")
        .says("in a private view, and the pipe pipe leads nowhere");
}

#[test]
fn what_a_service_writes_shows_in_the_view_and_is_no_output_of_the_task() {
    for kind in KINDS {
        let project = private(Project::default(), kind);
        project.ok("echo old >replaced");
        let wait = "ls -l replaced; [ ! -e new/reply ]; echo >>~/sync/t; until [ -e new/reply ]; \
                    do sleep 0.02; done";
        project.add(json!([
            {"id": "t", "run": format!("{wait}; cat new/reply replaced >copy")},
            {"id": "out", "run": MEET, "outputs": ["fit.csv"], "blocked_by": "t"},
        ]));
        let teammate = project.spawn("teammate w --identity Works. --drain");
        project.wait_for("../sync/t");
        project.write("replaced", "new\n");
        project.write("new/reply", "reply\n");
        project.wait_for("../sync/out");
        project.ok("echo 1 >fit.csv; touch ~/sync/go");
        teammate.finish().exits(1);
        assert_eq!(
            (project.read("copy").as_str(), runs(&project, "t")),
            ("reply\nnew\n", 1),
            "{kind:?}"
        );
        project
            .ok("orchestrator task show out")
            .says("fit.csv was written outside it")
            .says("private_view: false");
    }
}

#[test]
fn flock_excludes_other_views_and_programs_outside() {
    for kind in &KINDS[..2] {
        let project = private(Project::default(), *kind);
        let alone = "mkdir ~/sync/inside; sleep 0.1; rmdir ~/sync/inside";
        project.ok(&format!(
            "orchestrator fanout --each n=1..4 --jobs 4 --run \"flock lock sh -ec '{alone}'\""
        ));
        let held = std::fs::File::open(project.path("lock")).unwrap();
        held.lock().unwrap();
        project.add(
            json!({"id": "t", "run": "flock -n lock true || flock -w 0.2 lock true || echo busy"}),
        );
        project.drain().exits(0);
        assert_eq!(project.task("t")["summary"], "busy", "{kind:?}");
    }
}

#[test]
fn a_shell_whose_children_keep_ending_never_misses_a_file() {
    let project = Project::default();
    project.write(
        "loop.sh",
        "for i in $(seq 500); do : & for j in 1 2 3 4 5 6 7 8; do [ -e loop.sh ] || exit 1; done; \
         done",
    );
    project.add(json!({"id": "t", "run": "sh loop.sh"}));
    project.drain().exits(0);
}
