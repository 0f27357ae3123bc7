//! The prompt and the live board, typed at on a terminal.

use crate::prelude::*;

#[test]
fn the_user_answers_a_decision_with_tab_and_leaves_with_exit() {
    let fake = Fake::scripted([say("**Bold** and `code`")]);
    let project = Project::with_model(&fake, Api::Chat);
    project.add(json!({"id": "main measure", "title": "Which?", "owner_pool": "user", "answer_choices": "wage,hours"}));
    project.write("specifications.md", "");
    let mut terminal = Terminal::open(&project, "exec orchestrator");
    terminal.expect("waiting for your /answer: main measure");
    terminal.at_prompt("/answer main measure no\r");
    terminal.expect("choose one of: wage, hours");
    terminal.at_prompt("/an\t\th\t\r");
    terminal.expect("Answered main measure.");
    terminal.at_prompt("请看spec\t\r");
    terminal.expect("\x1b[1mBold\x1b[22m and \x1b[36mcode");
    terminal.at_prompt("exit\r");
    assert_eq!(terminal.exit_code(), Some(0));
    assert_eq!(
        (&project.task("main measure")["summary"], fake.count()),
        (&json!("hours"), 1)
    );

    let mut terminal = Terminal::open(&project, "NO_COLOR=1 exec orchestrator --resume");
    terminal.expect("> 请看specifications.md");
    terminal.expect("Bold and code");
}

#[test]
fn with_ask_nothing_is_changed_until_the_user_says_yes() {
    let spawn = call("spawn_subagent", json!({"run": "touch third"}));
    let read = call("read_file", json!({"path": "first"}));
    let fake = Fake::scripted([
        bash("touch first"),
        read,
        bash("touch second"),
        spawn,
        say("over"),
    ]);
    let project = Project::with_model(&fake, Api::Chat);
    let mut terminal = Terminal::open(&project, "exec orchestrator run --ask go");
    for (shown, answer) in [
        ("command: touch first", "y\r"),
        ("command: touch second", "\r"),
        ("run: touch third", "later\r"),
    ] {
        terminal.expect(shown);
        terminal.expect("Allow this?");
        terminal.press(answer);
    }
    assert_eq!(terminal.exit_code(), Some(0));
    assert_eq!(
        ["first", "second", "third"].map(|name| project.has(name)),
        [true, false, false]
    );
    assert!(fake.last().last_result().contains("and said: later"));
    project.ok("rm first && orchestrator run --ask go");
    assert!(!project.has("first"), "with nobody there, the answer is no");
}

#[test]
fn watch_filters_scrolls_and_shows_an_untitled_command() {
    let project = Project::default();
    project
        .add(json!([{"id": "quick", "run": "true"}, {"id": "long", "run": format!("seq -f 'line-%g.' 200; {HOLD}")}]));
    let _teammate = project.teammate("w");
    project.wait_for("started-long");
    let tmux = |line: &str| project.ok(&format!("tmux -S ../tmux {line}")).stdout;
    let _server = project.spawn("exec tmux -S ../tmux -D");
    project.wait_for("../tmux");
    tmux("new-session -d -x 120 -y 30 orchestrator watch");
    let shows = |has: &str, lacks: &str| {
        wait_until(&format!("{has} shows without {lacks}"), || {
            let screen = tmux("capture-pane -p");
            screen.contains(has) && !screen.contains(lacks)
        });
    };
    shows("line-200.", "s left");
    shows("seq -f", "line-165.");
    tmux("send-keys Left Left");
    shows("line-165.", "line-200.");
    tmux("send-keys / Q U I Enter");
    shows("Tasks with \"QUI\": 1", "seq -f");
    tmux("send-keys Escape");
    shows("seq -f", "Tasks with");
    tmux("kill-server");
}
