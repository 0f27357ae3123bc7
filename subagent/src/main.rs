//! `subagent`: one task on stdin, one summary on stdout.

use std::io::{IsTerminal, Read};
use std::process::ExitCode;

use clap::Parser;
use subagent::exchange::{self, Assignment};
use subagent::{Attempt, Brief, Cli, Event, Keys, Runtime, Signals};
use task_core::{Context, Outcome, Project, Result, Status, Task, exit, invalid, note, say, text};

const MAX_INPUT_BYTES: u64 = 64 << 20;

fn main() -> ExitCode {
    let keys = subagent::start();
    let cli = Cli::parse();
    let code = run(&cli, keys).unwrap_or_else(|error| {
        note!("subagent: {}", text::line(&error.to_string()));
        if cli.json {
            say!("{}", exchange::reply_line(Outcome::not_done(Status::Failed, error.to_string())));
        }
        exit::USAGE
    });
    code.into()
}

fn read_task(cli: &Cli) -> Result<(Task, Option<Assignment>)> {
    if std::io::stdin().is_terminal() {
        note!("subagent: type the task, then Ctrl-D");
    }
    let mut bytes = Vec::new();
    std::io::stdin().take(MAX_INPUT_BYTES + 1).read_to_end(&mut bytes).at("read", "stdin".as_ref())?;
    let input = text::decode(&bytes).filter(|_| bytes.len() as u64 <= MAX_INPUT_BYTES);
    let input = input.ok_or_else(|| invalid!("stdin is not text, or is longer than {MAX_INPUT_BYTES} bytes"))?;
    if input.trim().is_empty() {
        return Err(invalid!("the task is empty; give it on stdin, as in: echo 'count the files here' | subagent"));
    }
    let (mut task, assignment) =
        if cli.json { exchange::read_request(&input)? } else { (Task::from_text("task".parse()?, input.trim()), None) };
    if task.is_decision() {
        return Err(invalid!("this task's pool is `user`, so only a person may settle it"));
    }
    task.spec.token_limit = cli.token_limit.into_iter().chain(task.spec.token_limit).min();
    cli.tools.iter().chain(&task.spec.tools).try_for_each(|names| subagent::check_tool_names(names))?;
    Ok((task, assignment))
}

fn run(cli: &Cli, keys: Keys) -> Result<u8> {
    let (task, assignment) = read_task(cli)?;
    let project = Project::find(cli.project.as_deref())?;
    let runtime = Runtime::new(project, keys, cli.model.clone(), assignment.as_ref().map(|assignment| assignment.tag))?;
    if let Some(assignment) = &assignment {
        assignment.apply(&runtime);
    }
    let is_assigned = assignment.is_some();
    let alone = || Brief { who: "subagent".to_owned(), tools: cli.tools.clone(), ..Brief::default() };
    let brief = assignment.map_or_else(alone, |assignment| assignment.brief);
    if task.needs_agent() {
        runtime.model(brief.model.as_deref())?;
        runtime.require_sandbox()?;
    }

    let shows_progress = is_assigned || std::io::stderr().is_terminal();
    let observer = |event: Event| match event {
        Event::Call(what) | Event::Notice(what) if shows_progress => note!("{}", exchange::progress_line(what)),
        Event::Warning(what) => note!("subagent: {what}"),
        _ => {}
    };
    let outcome = subagent::block_on(async {
        let cancel = Signals::token();
        // An orchestrator holds the slots for its subagents.
        let uses = if is_assigned { Vec::new() } else { task.slot_names() };
        let _slots = cancel.run_until_cancelled(runtime.wait_for_slots(&uses)).await.transpose()?;
        let outcome = Attempt::new(&task, brief, &observer).run(&runtime, &cancel).await;
        runtime.close().await;
        Result::<_>::Ok(outcome)
    })??;

    let status = outcome.status;
    if status != Status::Done && !is_assigned {
        note!("subagent: {status}: {}", text::line(outcome.why()));
    }
    if cli.json {
        say!("{}", exchange::reply_line(outcome));
    } else if !outcome.summary.is_empty() {
        say!("{}", outcome.summary);
    }
    Ok(if status == Status::Done { exit::OK } else { exit::FAILED })
}
