//! A replication package runs by itself, and says what it lacks.

use crate::prelude::*;

/// Runs the package from another place, with the project gone and no program of ours on the path.
const REPLICATE: &str = "mv ../package '../a copy' && find . -mindepth 1 -delete && \
                         PATH=${PATH#*:} bash '../a copy/run.sh'";

#[test]
fn commands_steps_and_answers_give_their_numbers_again_with_the_project_gone() {
    let project = Project::default();
    let root = project.root().display().to_string();
    let script =
        "import sys\nfrom lib.stats import mean\nprint('mean', mean('clean.txt') + ofset)\n";
    let fake = Fake::scripted([
        call(
            "write_file",
            json!({"path": "fit it.py", "content": script}),
        ),
        bash("python3 'fit it.py'"),
        call(
            "edit_file",
            json!({"path": "fit it.py", "old_text": " + ofset)", "new_text": ")  # it's & so"}),
        ),
        bash(&format!("cd \"{root}\" && python3 'fit it.py' > out/mean")),
        call("read_file", json!({"path": "out/mean"})),
        finish(json!({"mean": 2.33})),
    ]);
    let project = project.model(&fake, Api::Chat);
    project.write("raw/数据.txt", "1\n2\n4\nx\n");
    project.write("clean.sh", "grep -v \"$1\" raw/数据.txt > clean.txt");
    project.write(
        "lib/stats.py",
        "def mean(path):\n    xs = [int(x) for x in open(path)]\n    return sum(xs) / len(xs)\n",
    );
    project.write("stata", include_str!("../../fixtures/two-models.log"));
    project.write("unrelated.txt", "");
    project.add(json!([
        {"id": "agent", "title": "Take the mean", "blocked_by": "clean", "table": "t.csv"},
        {"id": "clean", "run": "sh clean.sh {{answer:drop}}", "outputs": "clean.txt", "check": "test -s clean.txt"},
        {"id": "drop", "title": "Drop what?\n$(exit 1)", "owner_pool": "user"},
        {"id": "表1", "run": "cp stata {{id}}.log", "estimates_from": "{{id}}.log#2", "table": "t.csv"},
    ]));
    project.ok("mkdir out && orchestrator task answer drop x");
    project.drain().exits(0);
    project.ok("orchestrator table t.csv -o paper/t.tex --save");
    assert!(
        !project
            .ok("orchestrator export ../package")
            .stderr
            .contains("warning")
    );
    insta::assert_snapshot!(
        project
            .ok("cd ../package && find . -type f | LC_ALL=C sort && tail -n 12 README.md")
            .stdout
    );
    project.ok("cd ../package && sha256sum -c SHA256SUMS");
    project.sh(&format!("grep -r '{root}' ../package")).exits(1);

    project.ok(REPLICATE).says("3 of 3 tasks reproduced");
    let edit =
        "cd '../a copy/project' && echo 9 >> raw/数据.txt && sed -i s/4410952/4420952/ stata";
    let changed = project
        .sh(&format!("{edit} && bash ../run.sh"))
        .exits(1)
        .says("not as they were exported");
    changed
        .says("no longer gives mean = 2.33")
        .says("terms[1].beta = 0.4410952")
        .says("clean.txt differs")
        .says("0 of 3 tasks");
}

#[test]
fn what_is_left_out_is_named_and_no_folder_is_overwritten() {
    let project = Project::default();
    project
        .sh("orchestrator export ../package")
        .exits(2)
        .says("no task is done");
    project.write("../outside.csv", "1");
    project.write(".env", "KEY=secret");
    project.write("fit.sh", ". ./.env\n");
    project.add(json!([
        {"id": "a", "run": "sh fit.sh", "inputs": "../outside.csv"},
        {"id": "b", "run": "false"},
    ]));
    project.drain().exits(1);
    project
        .sh("echo : >> fit.sh && orchestrator export ../package")
        .exits(1)
        .says("not done: b")
        .says("stale: a")
        .says("a reads ../outside.csv, which is outside the project");
    assert!(!project.has("../package"));

    project.ok("orchestrator task remove b && orchestrator build");
    project
        .ok("orchestrator export ../package --withhold ../outside.csv")
        .says(".env");
    let hash = project.ok("sha256sum ../outside.csv").stdout;
    let readme = project.read("../package/README.md");
    assert!(
        readme.contains(&hash[..64]) && readme.contains(".env"),
        "{readme}"
    );
    project.sh("grep -r secret ../package").exits(1);
    project
        .sh("orchestrator export ../package --withhold ../outside.csv")
        .exits(2)
        .says("is not empty");
}

#[test]
fn a_mistyped_glob_is_refused_even_beside_one_that_matches() {
    let project = Project::default().plain();
    project.write("firms.csv", "1\n");
    project.write("patients.csv", "2\n");
    project.add(json!({"id": "a", "run": "cat firms.csv patients.csv > both.csv"}));
    project.drain().exits(0);
    project
        .sh("orchestrator export ../package --withhold firms.csv --withhold 'pateints*'")
        .exits(1)
        .says("--withhold 'pateints*' matches no file");
    assert!(!project.has("../package"));
}

#[test]
fn raw_data_beside_a_declared_output_is_in_the_package() {
    for outputs in ["data", "data/*.csv"] {
        let project = Project::default().plain();
        project.write("data/raw.csv", "2\n1\n");
        let run = "mkdir -p data && sort data/raw.csv > data/clean.csv";
        project.add(json!({"id": "a", "run": run, "outputs": outputs}));
        project.drain().exits(0);
        project.ok("orchestrator export ../package");
        assert!(project.has("../package/project/data/raw.csv"), "{outputs}");
        assert!(
            !project.has("../package/project/data/clean.csv"),
            "{outputs}"
        );
        project.ok("cd ../package && bash run.sh");
    }
}

#[test]
fn work_that_is_about_tokens_or_secrets_is_no_credential() {
    let project = Project::default().plain();
    let ballots = "id,story\n1,sk-hynix-posts-record-profit-in-the-third-quarter\n";
    project.write("secret_ballot.csv", ballots);
    project.write("fred_token.sh", "fred=abcdef\n");
    project.write(
        "02_token_counts.sh",
        ". ./fred_token.sh; wc -w < secret_ballot.csv > counts.txt\n",
    );
    project.add(json!({"id": "a", "run": "sh 02_token_counts.sh"}));
    project.drain().exits(0);
    project.ok("orchestrator export ../package");
    assert_eq!(
        project.read("../package/project/secret_ballot.csv"),
        ballots
    );
    assert!(project.has("../package/project/02_token_counts.sh"));
    assert!(!project.has("../package/project/fred_token.sh"));
}
