//! `subagent`: one task on stdin, one summary on stdout.

use std::io::{IsTerminal, Read};
use std::process::ExitCode;

use clap::Parser;
use model::{Event, Keys};
use sandbox::Signals;
use subagent::exchange::{Input, Request};
use subagent::{Attempt, Cli, Runtime, exchange};
use system::{Context, Project, Result, exit, invalid, note, say, text};
use task_core::{Assignment, Outcome, Role, Status, Task};

const MAX_INPUT_BYTES: u64 = 64 << 20;

fn main() -> ExitCode {
    let keys = subagent::start();
    let cli = Cli::parse();
    let code = run(&cli, keys).unwrap_or_else(|error| {
        note!("subagent: {}", text::line(&error.to_string()));
        if cli.json {
            say!(
                "{}",
                exchange::reply_line(Outcome::not_done(Status::Failed, error.to_string()))
            );
        }
        exit::USAGE
    });
    code.into()
}

fn read_task(cli: &Cli) -> Result<Input> {
    if std::io::stdin().is_terminal() {
        note!("subagent: type the task, then Ctrl-D");
    }
    let mut bytes = Vec::new();
    std::io::stdin()
        .take(MAX_INPUT_BYTES + 1)
        .read_to_end(&mut bytes)
        .at("read", "stdin".as_ref())?;
    if bytes.len() as u64 > MAX_INPUT_BYTES {
        return Err(invalid!("stdin is longer than {MAX_INPUT_BYTES} bytes"));
    }
    let input = system::files::decode(&bytes, "stdin")?;
    if input.trim().is_empty() {
        return Err(invalid!(
            "the task is empty; give it on stdin, as in: echo 'count the files here' | subagent"
        ));
    }
    if cli.json {
        exchange::read_input(&input)
    } else {
        Ok(Input::Task(
            Task::from_text("task".parse()?, input.trim()).into(),
        ))
    }
}

fn assign(cli: &Cli, mut task: Task) -> Result<Assignment> {
    if task.is_decision() {
        return Err(invalid!(
            "this task's pool is `user`, so only a person may settle it"
        ));
    }
    task.spec.token_limit = cli
        .token_limit
        .into_iter()
        .chain(task.spec.token_limit)
        .min();
    subagent::check_tool_names(cli.tools.iter().chain(&task.spec.tools))?;
    Ok(Assignment::new(
        task,
        Role {
            tools: cli.tools.clone(),
            ..Role::named("subagent")
        },
    ))
}

fn run(cli: &Cli, keys: Keys) -> Result<u8> {
    let (assignment, request): (_, Option<Box<Request>>) = match read_task(cli)? {
        Input::Task(task) => (assign(cli, *task)?, None),
        Input::Request(request) => (request.assignment.clone(), Some(request)),
    };
    let project = Project::find(cli.project.as_deref())?;
    let runtime = Runtime::new(
        project,
        keys,
        cli.model.clone(),
        request.as_ref().map(|request| request.tag),
    )?;
    if let Some(request) = &request {
        request.apply(&runtime);
    }
    let is_assigned = request.is_some();
    let task = &assignment.task;
    if task.needs_agent() {
        runtime.model(assignment.role.model.as_deref())?;
        runtime.require_sandbox()?;
    }

    let shows_progress = is_assigned || std::io::stderr().is_terminal();
    let observer = |event: Event| match event {
        Event::Call(what) | Event::Notice(what) if shows_progress => {
            note!("{}", exchange::progress_line(what))
        }
        Event::Warning(what) => note!("subagent: {what}"),
        _ => {}
    };
    let outcome = subagent::block_on(async {
        let cancel = Signals::token();
        // An orchestrator holds the slots for its subagents.
        let uses = if is_assigned {
            Vec::new()
        } else {
            task.slot_names()
        };
        let _slots = cancel
            .run_until_cancelled(runtime.wait_for_slots(&uses))
            .await
            .transpose()?;
        let outcome = Attempt::new(&assignment, &observer)
            .run(&runtime, &cancel)
            .await;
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
    Ok(if status == Status::Done {
        exit::OK
    } else {
        exit::FAILED
    })
}
