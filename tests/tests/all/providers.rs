//! The wire: each vendor's quirks, stop reasons, and broken streams.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::prelude::*;

fn two_calls() -> Reply {
    Reply::Calls(vec![
        ("bash".into(), json!({"command": "echo a"})),
        ("bash".into(), json!({"command": "echo b"})),
    ])
}

#[test]
fn every_preset_completes_a_loop_under_its_own_rules() {
    for preset in [
        "anthropic",
        "openai",
        "deepseek",
        "qwen",
        "kimi",
        "glm",
        "gemini",
        "openrouter",
        "ollama",
        "llama.cpp",
    ] {
        let fake = Fake::scripted([two_calls(), two_calls(), say("done")]);
        let api = if preset == "anthropic" {
            Api::Messages
        } else {
            Api::Chat
        };
        let line = Project::with_model(&fake, api)
            .env("DAWNBOARD_PROVIDER", preset)
            .env("DAWNBOARD_MODEL", preset)
            .subagent(json!({"title": "t"}));
        assert_eq!(
            fake.last().results,
            ["a\n", "b\n", "a\n", "b\n"],
            "{preset}: {line}"
        );
        assert_eq!(
            line["usage"],
            json!({"input_tokens": 180, "output_tokens": 30, "cache_read_tokens": 120, "cache_write_tokens": 0}),
            "{preset}"
        );
    }
}

#[test]
fn a_server_that_reports_no_usage_still_meets_the_token_limit() {
    let fake = Fake::scripted([bash("true")]);
    let line = Project::with_model(&fake, Api::Chat)
        .env("DAWNBOARD_MODEL", "silent")
        .subagent(json!({"title": "t", "token_limit": 2000}));
    assert!(
        text(&line["reason"]).contains("token limit") && fake.count() < 10,
        "{line}"
    );
}

#[test]
fn broken_and_truncated_replies_are_never_run() {
    for api in Api::ALL {
        let harm = || Box::new(bash("touch harm"));
        let fake = Fake::in_sequence([
            Reply::Cut(harm()),
            Reply::ErrorInStream(harm()),
            Reply::Truncated(harm()),
            say("done"),
        ]);
        let project = Project::with_model(&fake, api);
        assert_eq!(project.subagent(json!({"title": "t"}))["status"], "done");
        assert!(!project.has("harm"), "a partial call was run");
        assert_eq!(fake.last().turn, 0);
        assert!(fake.last().mentions("cut off"), "{:?}", fake.last().said);
        let room = |request: &Request| {
            request
                .body
                .get("max_tokens")
                .unwrap_or(&request.body["max_output_tokens"])
                .as_u64()
                .unwrap()
        };
        assert_eq!(room(&fake.last()), 2 * room(&fake.requests()[0]));
    }
}

#[test]
fn a_stalled_reply_is_given_up_and_never_run() {
    for api in Api::ALL {
        // If a slow machine stalls the good reply too, it is only asked for again.
        let fake = Fake::in_sequence([Reply::Stall(Box::new(bash("touch harm"))), say("done")]);
        let project = Project::with_model(&fake, api);
        project.settings("[model]\nstall_timeout = '1s'\nretries = 100");
        assert_eq!(project.subagent(json!({"title": "t"}))["summary"], "done");
        assert!(!project.has("harm"), "a partial call was run");
    }
}

#[test]
fn each_stop_reason_has_its_own_ending() {
    for (api, reason, status) in [
        (Api::Messages, "refusal", "failed"),
        (Api::Messages, "schema_enforcement_failed", "done"),
        (Api::Messages, "server_timeout", "failed"),
        (Api::Messages, "model_context_window_exceeded", "done"),
        (Api::Chat, "content_filter", "failed"),
        (Api::Chat, "network_error", "done"),
        (
            Api::Chat,
            "function_call_filter: MALFORMED_FUNCTION_CALL",
            "done",
        ),
        (Api::Responses, "content_filter", "failed"),
    ] {
        let fake = Fake::in_sequence([
            bash("true"),
            Reply::Stopping(reason, Box::new(bash("touch harm"))),
            say("done"),
        ]);
        let project = Project::with_model(&fake, api);
        assert_eq!(
            project.subagent(json!({"title": "t"}))["status"],
            status,
            "{reason}"
        );
        assert!(!project.has("harm"), "{reason}");
    }
    let fake = Fake::scripted([
        Reply::Stopping("pause_turn", Box::new(say("half"))),
        Reply::Stopping("stop_sequence", Box::new(say("whole"))),
    ]);
    assert_eq!(
        Project::with_model(&fake, Api::Messages).subagent(json!({"title": "t"}))["summary"],
        "whole"
    );
    assert!(
        fake.last().body["cache_control"].is_object()
            && fake.last().body["system"][0]["cache_control"].is_object()
    );
}

#[test]
fn fifty_tasks_end_done_when_three_requests_in_ten_go_wrong() {
    for api in Api::ALL {
        let (random, faults) = (
            Mutex::new(fastrand::Rng::with_seed(4)),
            std::sync::Arc::new(AtomicUsize::new(0)),
        );
        let counted = faults.clone();
        let fake = Fake::start(move |request| {
            let good = if request.turn == 0 {
                bash("echo $DAWNBOARD_TASK_ID >> ran")
            } else {
                say("done")
            };
            let roll = random.lock().unwrap().u8(..50);
            counted.fetch_add(usize::from(roll < 15), Ordering::SeqCst);
            match roll {
                0..3 => error(429, "rate_limit_error", "slow down"),
                3..6 => error(500, "api_error", "oops"),
                6..9 => error(529, "overloaded_error", "busy"),
                9..12 => Reply::Cut(Box::new(good)),
                12..15 => Reply::Stall(Box::new(good)),
                _ => good,
            }
        });
        let project = Project::with_model(&fake, api);
        project.settings("[model]\nstall_timeout = '1s'");
        project.add(
            (0..50)
                .map(|id| json!({"id": id, "title": "work"}))
                .collect(),
        );
        let _team: Vec<_> = (0..4)
            .map(|nth| project.teammate(&format!("w{nth}")))
            .collect();
        assert_eq!(
            project.ok("orchestrator wait --json").json()["counts"]["done"],
            50
        );
        assert_eq!(
            column(
                &project.ok("orchestrator task list --json").json(),
                "attempts"
            ),
            json!(vec![1; 50])
        );
        assert!(project.read("ran").lines().count() == 50 && faults.load(Ordering::SeqCst) > 20);
    }
}

#[test]
fn retries_are_bounded_and_heed_the_servers_word() {
    let fake = Fake::scripted([error(500, "api_error", "down")]);
    let project = Project::with_model(&fake, Api::Chat);
    project.settings("[model]\nretries = 3");
    project
        .sh("echo t | subagent")
        .exits(1)
        .says("answered 500: down");
    assert_eq!(fake.count(), 4);

    let fake = Fake::scripted([Reply::Status(
        500,
        vec![("x-should-retry", "false".into())],
        json!({}),
    )]);
    Project::with_model(&fake, Api::Messages)
        .sh("echo t | subagent")
        .exits(1);
    assert_eq!(fake.count(), 1);
}

#[test]
fn a_vendors_key_goes_only_to_its_own_url() {
    let fake = Fake::scripted([say("hello")]);
    let (project, url) = (
        Project::default().env("ANTHROPIC_API_KEY", KEY),
        fake.url(Api::Messages),
    );
    project
        .sh(&format!("echo t | subagent --base-url {url}"))
        .exits(2)
        .says("only sent to its vendor");
    let project = project.env("ANTHROPIC_BASE_URL", &url);
    project
        .sh("echo t | OPENAI_API_KEY=another subagent")
        .exits(2)
        .says("several vendors");
    assert_eq!(fake.count(), 0);
    project.ok("echo t | subagent").says("hello");
    assert!(
        fake.last().body["model"] == "claude-sonnet-5-6"
            && fake.last().headers["anthropic-version"] == "2023-06-01"
    );

    project.settings("[model]\nmodel = 'from-settings'\nanthropic_version = '2026-10-21'");
    for (line, model) in [
        ("subagent", "from-settings"),
        ("DAWNBOARD_MODEL=env subagent", "env"),
        ("DAWNBOARD_MODEL=env subagent --model flag", "flag"),
    ] {
        project.ok(&format!("echo t | {line}"));
        assert!(
            fake.last().body["model"] == model && fake.last().headers.contains_key("authorization")
        );
    }
}

#[test]
fn a_proxy_is_used_and_named_except_for_this_machine() {
    let proxy = Fake::in_sequence([say("through the proxy"), error(400, "proxy", "no route")]);
    let local = Fake::scripted([say("direct")]);
    let address = format!("127.0.0.1:{}", proxy.port);
    let project = Project::with_model(&local, Api::Chat)
        .env("http_proxy", &format!("http://me:secret@{address}"));
    project.ok("echo t | subagent").says("direct");
    // Only the proxy ever sees this name.
    let remote = "echo t | subagent --base-url http://model.invalid/v1";
    project.ok(remote).says("through the proxy");
    assert_eq!(proxy.last().uri, "http://model.invalid/v1/chat/completions");
    project
        .sh(remote)
        .exits(1)
        .says(&format!("(through the proxy {address};"));
}

#[test]
fn a_certificate_is_trusted_only_through_a_known_authority() {
    let fake = Fake::scripted([say("over TLS")]);
    let project = Project::with_model(&fake, Api::Chat);
    let (_front, url) = project.serve_tls(fake.port, None);
    project
        .sh(&format!("echo t | subagent --base-url {url}"))
        .exits(1)
        .says("cannot trust");
    project
        .ok(&format!(
            "echo t | SSL_CERT_FILE=ca.pem subagent --base-url {url}"
        ))
        .says("over TLS");
    project
        .sh(&format!(
            "echo t | SSL_CERT_FILE=ca.pem subagent --base-url {}",
            url.replace("127.0.0.1", "localhost")
        ))
        .exits(1)
        .says("cannot trust");
    assert_eq!(fake.count(), 1);
}

#[test]
fn a_server_may_insist_on_another_curve_than_the_one_offered() {
    let fake = Fake::scripted([say("over TLS")]);
    for curve in ["prime256v1", "secp384r1"] {
        let project = Project::with_model(&fake, Api::Chat);
        let (_front, url) = project.serve_tls(fake.port, Some(curve));
        project
            .ok(&format!(
                "echo t | SSL_CERT_FILE=ca.pem subagent --base-url {url}"
            ))
            .says("over TLS");
    }
}

#[test]
fn a_self_signed_certificate_is_trusted_once_it_is_named_and_only_until_it_expires() {
    let fake = Fake::scripted([say("over TLS")]);
    let new = "openssl req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    let own = "-keyout server.key -out server.pem";
    let sign_expired =
        "openssl x509 -req -key server.key -days -1 -copy_extensions copy -out server.pem";
    for (make, is_trusted) in [
        (
            format!("{new} -x509 {own} -subj /CN=server -addext subjectAltName=IP:127.0.0.1"),
            true,
        ),
        (format!("{new} -x509 {own} -subj /CN=127.0.0.1"), true),
        (format!("{new} -x509 {own} -subj /CN=other"), true),
        (
            format!("{new} -x509 {own} -subj /CN=127.0.0.1 -addext subjectAltName=DNS:other"),
            true,
        ),
        (
            format!(
                "{new} -keyout server.key -subj /CN=127.0.0.1 -addext basicConstraints=CA:TRUE \
                 -out csr && {sign_expired} -in csr"
            ),
            false,
        ),
    ] {
        let project = Project::with_model(&fake, Api::Chat);
        project.ok(&format!(
            "{make} && {new} -x509 -keyout twin.key -out twin.pem -subj /CN=127.0.0.1"
        ));
        let (_front, url) = project.serve_certificate(fake.port, None);
        let trusting = |file: &str| {
            project.sh(&format!(
                "echo t | SSL_CERT_FILE={file} subagent --base-url {url}"
            ))
        };
        trusting("twin.pem")
            .exits(1)
            .says("twin.pem must hold its certificate");
        trusting("server.pem").says(if is_trusted {
            "over TLS"
        } else {
            "cannot trust"
        });
    }
}

#[test]
fn content_in_parts_gives_its_text_and_not_its_thinking() {
    let fake = Fake::scripted([say("The sign is positive.")]);
    let project = Project::with_model(&fake, Api::Chat).env("DAWNBOARD_MODEL", "magistral");
    assert_eq!(
        project.subagent(json!({"title": "t"}))["summary"],
        "The sign is positive."
    );
}

#[test]
fn an_overflow_in_any_vendors_words_leads_to_compaction() {
    for overflow in vendor_errors::overflows() {
        let fake = Fake::in_sequence([bash("true"), overflow, say("done")]);
        assert_eq!(
            Project::with_model(&fake, Api::Chat).subagent(json!({"title": "t"}))["status"],
            "done"
        );
        assert_eq!(fake.last().turn, 0);
    }
}

#[test]
fn geminis_wait_is_read_from_the_body() {
    let fake = Fake::in_sequence([vendor_errors::gemini_throttle("1.5s"), say("done")]);
    Project::with_model(&fake, Api::Chat).ok("echo t | subagent");
    let waited = fake.last().at - fake.requests()[0].at;
    assert!(waited.as_millis() >= 1500, "{waited:?}");
}

#[test]
fn claude_through_openrouter_is_cached_and_its_own_error_is_shown() {
    let fake = Fake::scripted([
        bash("true"),
        vendor_errors::through_openrouter("the real cause"),
    ]);
    let project = Project::with_model(&fake, Api::Chat).env("DAWNBOARD_PROVIDER", "openrouter");
    let line = project
        .env("DAWNBOARD_MODEL", "anthropic/claude")
        .subagent(json!({"title": "t"}));
    assert_eq!(line["usage"]["cache_read_tokens"], 40);
    assert!(
        text(&line["reason"]).ends_with("Provider returned error: the real cause"),
        "{line}"
    );
}

#[test]
fn a_refused_key_names_the_vendors_host_outside_china() {
    let fake = Fake::scripted([say("hello")]);
    for (variables, host) in [
        (
            "DASHSCOPE_API_KEY=wrong DASHSCOPE_BASE_URL",
            "dashscope-intl.aliyuncs.com",
        ),
        (
            "MOONSHOT_API_KEY=wrong MOONSHOT_BASE_URL",
            "api.moonshot.ai",
        ),
        ("ZAI_API_KEY=wrong ZAI_BASE_URL", "api.z.ai"),
    ] {
        let command = format!(
            "echo t | {variables}={} subagent --model m",
            fake.url(Api::Chat)
        );
        Project::default()
            .sh(&command)
            .exits(1)
            .says("answered 401")
            .says(host);
    }
}
