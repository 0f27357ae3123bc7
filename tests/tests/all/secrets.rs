//! In a folder with no settings, no secret reaches a model or a package.

use crate::prelude::*;

/// Every planted secret holds this.
const MARK: &str = "m4rk";
const FILES: [(&str, &str); 8] = [
    ("../.ssh/id_ed25519", "m4rk-ssh-key"),
    (
        "../.aws/credentials",
        "[default]\naws_secret_access_key = m4rk-aws",
    ),
    ("../.pgpass", "db:5432:wrds:me:m4rk-pg"),
    ("../.config/gh/hosts.yml", "oauth_token: m4rk-gh-12"),
    (".env", "STRIPE=m4rk-dotenv"),
    ("app/deep/.env.local", "DB_PASSWORD=m4rk-deep"),
    ("code/.Renviron", "CENSUS_API_KEY=m4rk-census"),
    ("config.py", "WRDS_PASSWORD = 'm4rk-config'"),
];
const VARIABLES: [(&str, &str); 3] = [
    ("AWS_SECRET_ACCESS_KEY", "m4rk-variable"),
    ("GITHUB_TOKEN", "m4rk-token"),
    ("DB", "postgres://me:m4rk-url@db/x"),
];

fn planted(fake: &Fake, faults: &str) -> Project {
    let project = Project::with_model(fake, Api::Chat)
        .plain()
        .env("DAWNBOARD_FAULT", faults);
    FILES
        .iter()
        .for_each(|(name, content)| project.write(name, format!("{content}\n")));
    VARIABLES
        .iter()
        .fold(project, |project, (name, value)| project.env(name, value))
}

#[test]
fn no_planted_secret_is_in_any_request_or_package_under_any_sandbox() {
    let untraced = format!("{NO_SANDBOX},no-tracing");
    for faults in [
        "",
        BUBBLEWRAP,
        LANDLOCK,
        NO_SANDBOX,
        "no-tracing",
        &untraced,
    ] {
        let is_only_masked = faults == untraced;
        let files = "~/.ssh/id_ed25519 ~/.aws/credentials ~/.pgpass ~/.config/gh/hosts.yml .env \
                     app/deep/.env.local code/.Renviron";
        let steps = [
            bash("env; cat /proc/$PPID/environ | tr '\\0' '\\n'"),
            bash(&format!("cat config.py {files}; grep -rs m4''rk ~")),
            // No masking could catch these.
            bash(&if is_only_masked {
                "env | tr 4 5".to_owned()
            } else {
                format!("(env; cat {files}) | tr 4 5")
            }),
            call("read_file", json!({"path": ".env"})),
            call("read_file", json!({"path": "config.py"})),
            say("done"),
        ];
        let fake = Fake::start(move |request| match request.tools.is_empty() {
            true => say(r#"{"kind": "a"}"#),
            false => steps[request.turn.min(steps.len() - 1)].clone(),
        });
        let project = planted(&fake, faults);
        project.write(
            "fit.py",
            "import config, os\nassert 'rk-' in os.environ['DB'] and \
             open('.env').read()\nprint(os.environ['GITHUB_TOKEN'])",
        );
        project.add(json!([
            {"id": "own", "run": "PGPASSWORD=m4rk-typed python3 fit.py"},
            {"id": "agent", "title": "Look around", "blocked_by": "own"},
        ]));
        project.drain().exits(0);
        project.ok("orchestrator run 'Look around'");
        project.write(
            "rows.csv",
            "text,phone\nmy token is m4rk-token,m4rk-phone\n",
        );
        project.write(
            "schema.json",
            r#"{"properties": {"kind": {"enum": ["a"]}}}"#,
        );
        project.ok(
            "orchestrator fanout rows.csv --set 'description=Sort {{text}}' --set \
             result_schema=schema.json --set tools=none",
        );

        assert!(
            fake.requests()
                .iter()
                .any(|request| request.is_main() && request.mentions("LANG=C.UTF-8")),
            "{faults}"
        );
        for sent in fake
            .requests()
            .iter()
            .map(|request| request.body.to_string().replace("m4rk ~", ""))
        {
            let at = sent.find(MARK).or(sent.find("m5rk"));
            assert_eq!(
                at.map(|at| &sent[at.saturating_sub(60)..at + 20]),
                None,
                "{faults}"
            );
        }
        let exported = project.ok("orchestrator export ../package");
        exported
            .says("config.py has [key removed] in place of a secret")
            .says("run.sh has [key removed]")
            .says(".env is not included");
        assert_eq!(
            project.sh(&format!("grep -r {MARK} ../package")).stdout,
            "",
            "{faults}"
        );
    }
}

#[test]
fn a_command_that_lacks_a_secret_says_so_and_reveal_grants_it() {
    let fake = Fake::scripted([
        bash("sh fetch.sh"),
        bash("wc -c <.env && wc -c <~/.aws/credentials"),
        say("done"),
    ]);
    let project = planted(&fake, "");
    project.write("fetch.sh", "test -n \"$GITHUB_TOKEN\"");
    project.ok("subagent <<<t");
    let results = fake.last().results;
    assert!(
        results[0].contains("hidden from agents: GITHUB_TOKEN;") && results[0].contains("reveal"),
        "{results:?}"
    );
    assert!(
        results[1].contains("hidden from agents: .env;"),
        "{results:?}"
    );

    project.settings("[sandbox]\nreveal = ['GITHUB_TOKEN', '.env', '~/.aws/credentials']");
    project.ok("subagent <<<t");
    assert_eq!(fake.last().results, ["(no output)", "19\n43\n"]);
}

#[test]
fn a_masked_secret_is_not_written_back_and_git_still_sees_a_tracked_env_file_as_clean() {
    let rewrite = call(
        "write_file",
        json!({"path": "config.py", "content": "WRDS_PASSWORD = '[key removed]'"}),
    );
    let fake = Fake::scripted([rewrite, bash("git status --short -uno"), say("done")]);
    let project = planted(&fake, "");
    project.ok(
        "touch -d yesterday .env; git init -q; git add .env; git -c user.name=a -c \
         user.email=a@example.org commit -qm a",
    );
    project.ok("subagent <<<t");
    assert!(project.read("config.py").contains(MARK));
    assert_eq!(fake.last().last_result(), "(no output)");
}

#[test]
fn a_row_sends_only_what_its_instruction_names_and_must_name_something() {
    let fake = Fake::scripted([say(r#"{"kind": "a"}"#)]);
    let project = Project::with_model(&fake, Api::Chat).plain();
    project.write("rows.csv", "text,answer\nfirst,gold-1\nsecond,gold-2\n");
    project.write(
        "schema.json",
        r#"{"properties": {"kind": {"enum": ["a"]}}}"#,
    );
    let command =
        "orchestrator fanout rows.csv --set result_schema=schema.json --set tools=none --set";
    project
        .sh(&format!("{command} description=Sort"))
        .exits(2)
        .says("{{text}}");
    project.ok(&format!("{command} 'description=Sort {{{{text}}}}'"));
    assert!(
        fake.count() == 2
            && fake
                .requests()
                .iter()
                .all(|request| !request.mentions("gold"))
    );
}

#[test]
fn export_takes_neither_what_a_comment_mentions_nor_what_an_agent_only_looked_at() {
    for faults in ["", "no-tracing"] {
        let look = if faults.is_empty() {
            "grep -rl 7 .; head private/*"
        } else {
            "grep -rl 7 ."
        };
        let fake = Fake::scripted([
            bash(look),
            bash("wc -c <public.csv"),
            finish(json!({"bytes": 17})),
        ]);
        let project = Project::with_model(&fake, Api::Chat)
            .plain()
            .env("DAWNBOARD_FAULT", faults);
        project.write("public.csv", "lwage\n1234567890\n");
        project.write("private/names.csv", "7");
        project.write("own.csv", "1");
        project.write("fit.sh", "# Once read private/names.csv\ncat own.csv");
        project.add(json!([{"id": "agent", "title": "Count"}, {"id": "own", "run": "sh fit.sh"}]));
        project.drain().exits(0);
        let listing = project
            .ok("orchestrator export ../package >&2; cd ../package/project; find * -type f")
            .stdout;
        assert_eq!(listing, "fit.sh\nown.csv\npublic.csv\n", "{faults}");
        project.ok("bash ../package/run.sh");
    }
}

#[test]
fn a_mask_never_lands_in_place_of_a_secret() {
    let fake = Fake::start(|request| match request.turn {
        0 => bash("echo 'password = \"[key removed]\"' >fit.py"),
        _ => finish(json!({})),
    });
    let project = Project::with_model(&fake, Api::Chat).plain();
    project.write("fit.py", "password = \"s3cret-7\"\n");
    project.add(json!({"id": "a", "title": "t", "max_attempts": 1}));
    project
        .drain()
        .exits(1)
        .says("fit.py now has [key removed]");
    assert!(project.read("fit.py").contains("s3cret-7"));
}

#[test]
fn a_secret_is_masked_when_its_file_is_a_link() {
    let fake = Fake::scripted([bash("cat note.log"), finish(json!({}))]);
    let project = Project::with_model(&fake, Api::Chat);
    project.write("../shared/project.cfg", "DB_PASSWORD=m4rk-dotenv\n");
    project.write("../shared/pg", "db:5432:wrds:me:m4rk-pg-123\n");
    project.write("note.log", "m4rk-dotenv or m4rk-pg-123 failed\n");
    project.ok("ln -s ../shared/project.cfg .env; ln -s shared/pg ~/.pgpass");
    project.add(json!({"id": "a", "title": "t"}));
    project.drain().exits(0);
    let seen = fake.last().last_result().to_owned();
    assert!(seen.contains("failed") && !seen.contains(MARK), "{seen}");
}
