//! The harness's own cost around a model.

use std::time::{Duration, Instant};

use dawnboard_tests::fake::{Api, Fake, Reply, bash, say};
use dawnboard_tests::{Project, wait_until};
use serde_json::{Value, json};

use crate::{median, megabytes, seconds};

pub fn wide() {
    let turn = |reply: Reply| Reply::After(Duration::from_secs(1), Box::new(reply));
    let fake = Fake::scripted([turn(bash("true")), turn(bash("true")), turn(say("done"))]);
    let mut kept = Vec::new();
    for (count, sandbox) in [(200, "auto"), (200, "off"), (500, "auto")] {
        let times = [(); 3].map(|()| {
            kept.push(Project::with_model(&fake, Api::Messages));
            let project = kept.last().unwrap();
            project.settings(&format!("[sandbox]\nmode = '{sandbox}'"));
            project.write(
                "tasks.json",
                Value::from_iter((0..count).map(|id| json!({"id": id, "title": "work"}))).to_string(),
            );
            project.ok("sync");
            seconds(|| drop(project.ok(&format!("ulimit -Sn 1024; orchestrator fanout tasks.json --jobs {count}"))))
        });
        println!(
            "{count} at once, sandbox {sandbox}: {:.2} s, {:.2} times the ideal 3 s",
            median(&times),
            median(&times) / 3.0
        );
    }
}

pub fn start() {
    let fake = Fake::scripted([Reply::After(Duration::from_millis(60), Box::new(say("done")))]);
    let project = Project::with_model(&fake, Api::Chat);
    let (_front, tls) = project.serve_tls(fake.port);
    project.ok("echo task > task; cat /etc/ssl/certs/ca-certificates.crt ca.pem > all.pem");
    for (name, url, roots) in [
        ("HTTP", fake.url(Api::Chat), ""),
        ("TLS, one authority", tls.clone(), "ca.pem"),
        ("TLS, loading the system's too", tls, "all.pem"),
    ] {
        let once = |_| {
            let (mut command, before) = (project.command(dawnboard_tests::programs().join("subagent")), fake.count());
            command.args(["--base-url", &url]).env("SSL_CERT_FILE", roots).stdout(std::process::Stdio::null());
            let start = Instant::now();
            let mut child = command.stdin(std::fs::File::open(project.path("task")).unwrap()).spawn().unwrap();
            wait_until("the request arrives", || fake.count() > before);
            let resident = megabytes(child.id(), "VmHWM");
            assert!(child.wait().unwrap().success());
            ((fake.last().at - start).as_secs_f64() * 1000.0, resident)
        };
        let (times, sizes): (Vec<f64>, Vec<f64>) = (0..40).map(once).unzip();
        println!("{name}: {:.1} ms, {:.1} MB resident", median(&times), median(&sizes));
    }
}

pub fn context() {
    let task = |nth: usize| json!({"description": format!("Run regression A{nth} with estimate.py, and report beta, se and obs.")});
    let fake = Fake::start(move |request| match (request.is_main(), request.turn) {
        (true, 0) => Reply::Calls((1..=7).map(|nth| ("spawn_subagent".to_owned(), task(nth))).collect()),
        (false, 0) => bash("seq 5000 | head -c 15000"),
        _ => say("The coefficient is 0.0800 (0.0227), significant at 1%, on 4,360 observations of 545 men."),
    });
    Project::with_model(&fake, Api::Messages).ok("orchestrator run go");
    let (main, subagents): (Vec<_>, Vec<_>) = fake.requests().into_iter().partition(|request| request.is_main());
    let read: usize = subagents.iter().map(|request| request.last_result().len()).sum();
    let grown = main[1].body.to_string().len() - main[0].body.to_string().len();
    println!(
        "the subagents read {read} characters; the main request grew by {grown}: {:.1}%",
        grown as f64 / read as f64 * 100.0
    );
}

pub fn prompt() {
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
