//! The main conversation, headless or at the prompt.

use std::io::Read;

use model::Event;
use sandbox::Signals;
use system::{Context, Result, exit, invalid, note, say, text};

use super::as_tools;
use crate::app::App;
use crate::lead;
use crate::lead::{Lead, Options};

/// Give the main conversation one request, and print its final answer
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  orchestrator run 'Run the seven specifications in specs.md in \
                  parallel, and compare them'"
)]
pub struct Args {
    /// The request; - for stdin
    prompt: String,
    #[command(flatten)]
    options: Options,
}

impl Args {
    /// `before` holds the options given before the command's name.
    pub fn run(self, app: &App, before: Options) -> Result<u8> {
        let Options {
            resume,
            jobs,
            timeout,
            ask,
            is_at_prompt,
        } = self.options;
        let options = Options {
            resume: resume || before.resume,
            jobs: jobs.or(before.jobs),
            timeout: timeout.or(before.timeout),
            ask: ask || before.ask,
            is_at_prompt,
        };
        let mut bytes = self.prompt.into_bytes();
        if bytes == b"-" {
            if options.ask {
                return Err(invalid!(
                    "--ask reads your answers from stdin, so give the request as an argument"
                ));
            }
            bytes.clear();
            std::io::stdin()
                .take(16 << 20)
                .read_to_end(&mut bytes)
                .at("read", "stdin".as_ref())?;
        }
        let prompt = Some(system::files::decode(&bytes, "stdin")?)
            .filter(|prompt| !prompt.trim().is_empty());
        let prompt =
            prompt.ok_or_else(|| invalid!("the prompt is empty; say what you want done"))?;
        let observer = |event: Event| match event {
            Event::Call(what) => note!("· {what}"),
            Event::Warning(what) => note!("warning: {what}"),
            _ => {}
        };
        subagent::block_on(async {
            let cancel = Signals::token();
            let mut lead = Lead::open(app, options, as_tools::all).await?;
            let answer = cancel
                .run_until_cancelled(lead.ask(prompt.trim(), &observer))
                .await;
            if let Ok(Some((files, id))) = lead.journal.latest() {
                note!("changed {files}; `orchestrator undo {id}` takes that back");
            }
            lead.close().await;
            match answer.unwrap_or_else(|| {
                Err("interrupted; `orchestrator run --resume` continues".to_owned())
            }) {
                Ok(answer) => say!("{answer}"),
                Err(why) => {
                    note!("orchestrator: {}", text::line(&why));
                    return Ok(exit::FAILED);
                }
            }
            Ok(exit::OK)
        })?
    }
}

pub fn interactive(app: &App, options: Options) -> Result<u8> {
    let options = Options {
        is_at_prompt: true,
        ..options
    };
    subagent::block_on(async {
        let mut lead = Lead::open(app, options, as_tools::all).await?;
        let ended = lead::prompt(app, &mut lead).await;
        lead.close().await;
        ended.and(Ok(exit::OK))
    })?
}
