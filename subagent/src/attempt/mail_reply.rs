//! An agent's answer to a message. It has tools and limits as a task does, but no result and so no
//! gates.

use std::sync::Arc;
use std::time::Duration;

use model::Observer;
use sandbox::Scope;
use system::{Result, Span, files};
use task_core::Pause;

use super::external::ask_program;
use super::{finish, prompt};
use crate::agent::{Agent, Stop};
use crate::conversation::Conversation;
use crate::runtime::Runtime;
use crate::session::Session;
use crate::tools::{Subsets, Tool, Toolbox};

const MAX_TURNS: u32 = 30;
const TIME_LIMIT: Duration = Duration::from_secs(30 * 60);

pub struct MailReply<'a> {
    pub role: task_core::Role,
    pub message: String,
    pub observer: Observer<'a>,
    pub team_tools: Vec<Box<dyn Tool>>,
    /// Another agent's command line, to use in place of the model.
    pub program: Option<&'a str>,
}

impl MailReply<'_> {
    /// The reply, which may only say why there is none. If this is dropped, the caller must sweep.
    pub async fn run(self, runtime: &Arc<Runtime>) -> Result<String, Pause> {
        let scope = runtime.scopes.open();
        let reply = tokio::time::timeout(TIME_LIMIT, self.reply(runtime, &scope)).await;
        runtime.scopes.close(&scope).await;
        let reply = match reply {
            Ok(Ok(Stop::Said(reply))) => reply,
            Ok(Ok(Stop::Finish(call))) => {
                system::text::of_value(&call.input["summary"]).into_owned()
            }
            Ok(Ok(Stop::Paused(pause))) => return Err(pause),
            Ok(Ok(Stop::Limit(why) | Stop::Failed(why))) => format!("I could not answer: {why}"),
            Ok(Err(error)) => format!("I could not answer: {error}"),
            Err(_) => format!("I could not answer within {}", Span(TIME_LIMIT)),
        };
        Ok(runtime.keys.mask(&reply).into_owned())
    }

    async fn reply(self, runtime: &Arc<Runtime>, scope: &Arc<Scope>) -> Result<Stop> {
        let Self {
            role,
            message,
            observer,
            team_tools,
            program,
        } = self;
        let folder =
            runtime
                .project
                .runs()
                .join(format!("replies/{}/{}", role.who, files::unique_name()));
        let session = Arc::new(Session::in_scope(runtime, scope, folder, "mail")?);
        if let Some(program) = program {
            let system = prompt::system(
                &session,
                &role,
                "You are a resident teammate, and mail has come. Print your reply.",
            )?;
            return ask_program(&session, program, &format!("{system}\n\n{message}\n"))
                .await
                .map(Stop::Said);
        }
        let model = runtime.model(role.model.as_deref())?;
        let system = prompt::system(&session, &role, prompt::TALK)?;
        let subsets = Subsets(role.tools.iter().cloned().collect());
        let tools = Toolbox::limited(
            &session,
            team_tools,
            &subsets,
            Some(finish::spec(false, false, &[])),
        )
        .await;
        let mut conversation = Conversation::open(
            &session.folder,
            &model,
            system + tools.instructions(),
            tools.specs(),
        )?;
        conversation.say(&message)?;
        let mut agent = Agent::new(&model, &tools, &role.who, None, observer);
        agent.max_turns = MAX_TURNS;
        let stop = agent.run(&mut conversation).await;
        tools.close().await;
        Ok(stop)
    }
}
