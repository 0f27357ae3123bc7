//! The harness's own cost around a model.

use std::time::{Duration, Instant};

use dawnboard_tests::fake::{Api, Fake, Reply, bash, call, done, say};
use dawnboard_tests::{Project, wait_until};
use serde_json::{Value, json};

use crate::{median, megabytes, range, timed};

/// Turns of 1 s. The first two call a tool.
fn three_turns(tool: &Reply) -> Fake {
    let turn = |reply: Reply| Reply::After(Duration::from_secs(1), Box::new(reply));
    Fake::scripted([turn(tool.clone()), turn(tool.clone()), turn(done("done"))])
}

fn with_sandbox(fake: &Fake, mode: &str) -> Project {
    let project = Project::with_model(fake, Api::Messages);
    project.settings(&format!("[sandbox]\nmode = '{mode}'"));
    project
}

pub(crate) fn wide() {
    let (reads, runs) = (
        three_turns(&call("read_file", json!({"path": "dawnboard.toml"}))),
        three_turns(&bash("true")),
    );
    let rows = [
        (200, "reading a file", &reads, "auto"),
        (200, "running a command", &runs, "auto"),
        (200, "running a command", &runs, "off"),
        (500, "running a command", &runs, "auto"),
    ];
    let (mut times, mut kept) = (rows.map(|_| Vec::new()), Vec::new());
    for _ in 0..5 {
        for ((count, _, fake, mode), times) in rows.iter().zip(&mut times) {
            let project = with_sandbox(fake, mode);
            let tasks = Value::from_iter((0..*count).map(|id| json!({"id": id, "title": "work"})));
            project.write("tasks.json", tasks.to_string());
            let before = fake.count();
            times.push(timed(
                &project,
                &format!("ulimit -Sn 1024; orchestrator fanout tasks.json --jobs {count} &>log"),
            ));
            assert_eq!(
                fake.count() - before,
                3 * count,
                "the ideal is for three turns"
            );
            kept.push(project);
        }
    }
    for ((count, what, _, mode), times) in rows.iter().zip(&times) {
        println!(
            "{count} {what}, sandbox {mode}: {:.2} s ({}), {:.2} times the ideal",
            median(times),
            range(times),
            median(times) / 3.0
        );
    }
}

/// One agent whose model answers at once, with all its commands in one turn.
pub(crate) fn commands() {
    const COUNT: usize = 500;
    let all = Reply::Calls(vec![("bash".to_owned(), json!({"command": "true"})); COUNT]);
    let fake = Fake::scripted([all, say("done")]);
    let each = |project: &Project, line: &str| {
        median(&[(); 5].map(|()| timed(project, line))) * 1000.0 / COUNT as f64
    };
    println!(
        "xargs: {:.2} ms a command",
        each(
            &Project::default(),
            &format!("seq {COUNT} | xargs -n1 bash -c true")
        )
    );
    for mode in ["auto", "off"] {
        println!(
            "sandbox {mode}: {:.2} ms a command",
            each(&with_sandbox(&fake, mode), "echo t | subagent >/dev/null")
        );
    }
}

pub(crate) fn start() {
    let fake = Fake::scripted([Reply::After(
        Duration::from_millis(60),
        Box::new(say("done")),
    )]);
    let project = Project::with_model(&fake, Api::Chat);
    let (_front, tls) = project.serve_tls(fake.port, None);
    project.ok("echo task > task; cat /etc/ssl/certs/ca-certificates.crt ca.pem > all.pem");
    for (name, url, roots) in [
        ("HTTP", fake.url(Api::Chat), ""),
        ("TLS, one authority", tls.clone(), "ca.pem"),
        ("TLS, loading the system's too", tls, "all.pem"),
    ] {
        let once = |_| {
            let (mut command, before) = (
                project.command(dawnboard_tests::programs().join("subagent")),
                fake.count(),
            );
            command
                .args(["--base-url", &url])
                .env("SSL_CERT_FILE", roots)
                .stdout(std::process::Stdio::null());
            let start = Instant::now();
            let mut child = command
                .stdin(std::fs::File::open(project.path("task")).unwrap())
                .spawn()
                .unwrap();
            wait_until("the request arrives", || fake.count() > before);
            let resident = megabytes(child.id(), "VmHWM");
            assert!(child.wait().unwrap().success());
            ((fake.last().at - start).as_secs_f64() * 1000.0, resident)
        };
        let (times, sizes): (Vec<f64>, Vec<f64>) = (0..40).map(once).unzip();
        println!(
            "{name}: {:.1} ms, {:.1} MB resident",
            median(&times),
            median(&sizes)
        );
    }
}

pub(crate) fn context() {
    let task = |nth: usize| json!({"description": format!("Run regression A{nth} with estimate.py, and report beta, se and obs.")});
    let fake = Fake::start(move |request| match (request.is_main(), request.turn) {
        (true, 0) => Reply::Calls(
            (1..=7)
                .map(|nth| ("spawn_subagent".to_owned(), task(nth)))
                .collect(),
        ),
        (false, 0) => bash("seq 5000 | head -c 15000"),
        _ => say(
            "The coefficient is 0.0800 (0.0227), significant at 1%, on 4,360 observations of 545 \
             men.",
        ),
    });
    Project::with_model(&fake, Api::Messages).ok("orchestrator run go");
    let (main, subagents): (Vec<_>, Vec<_>) = fake
        .requests()
        .into_iter()
        .partition(|request| request.is_main());
    let read: usize = subagents
        .iter()
        .map(|request| request.last_result().len())
        .sum();
    let grown = main[1].body.to_string().len() - main[0].body.to_string().len();
    println!(
        "the subagents read {read} characters; the main request grew by {grown}: {:.1}%",
        grown as f64 / read as f64 * 100.0
    );
}

pub(crate) fn prompt() {
    let Ok(port) = std::env::var("LOCAL_MODEL_PORT") else {
        return println!("skipped: start scripts/local-model.sh PORT, and set LOCAL_MODEL_PORT");
    };
    let project = Project::default()
        .env("DAWNBOARD_PROVIDER", "llama.cpp")
        .env("DAWNBOARD_BASE_URL", &format!("http://127.0.0.1:{port}/v1"));
    let usage = &project.subagent(json!({"title": "hi", "token_limit": 1}))["usage"];
    println!(
        "{} tokens, with a one-word task",
        usage["input_tokens"].as_u64().unwrap() + usage["cache_read_tokens"].as_u64().unwrap()
    );
}
