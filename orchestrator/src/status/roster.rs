//! A teammate as `status`, `team list` and `watch` show it.

use board_core::Member;
use model::Spending;
use serde::Serialize;
use system::{Name, TaskId, text};
use task_core::{Pause, Task, Usage};

use crate::screen;

#[derive(Serialize)]
pub struct Teammate {
    pub name: Name,
    pub state: &'static str,
    /// The latest of its `tasks`.
    pub task: Option<TaskId>,
    pub tasks: Vec<TaskId>,
    pub pid: Option<u32>,
    pub pause: Option<Pause>,
    /// What keeps it from some or all tasks.
    pub note: Option<String>,
    pub usage: Usage,
}

impl Teammate {
    pub fn of(
        member: &Member,
        running: &[&Task],
        spending: &Spending,
        is_team_paused: bool,
    ) -> Self {
        let name = member.name.clone();
        let presence = member.presence.as_ref();
        let is_held = |task: &&&Task| {
            presence.is_some() && task.progress.owner.as_deref() == Some(name.as_str())
        };
        let mut held: Vec<_> = running.iter().filter(is_held).collect();
        held.sort_by_key(|task| task.progress.started_at);
        let task = held.last();
        let pause = presence.and_then(|presence| presence.pause.clone());
        let state = match (presence, task, &pause) {
            (None, ..) => "stopped",
            (_, Some(_), _) => "working",
            (.., Some(_)) => "paused",
            _ if is_team_paused => "paused",
            _ => "idle",
        };
        let no_model = presence
            .is_some_and(|presence| !presence.has_model)
            .then(|| "no model, so only `run` tasks".to_owned());
        let note = member.identity.clone().err().or(no_model);
        let usage = spending.by.get(name.as_str()).copied().unwrap_or_default();
        Self {
            name,
            state,
            task: task.map(|task| task.id.clone()),
            tasks: held.iter().map(|task| task.id.clone()).collect(),
            pid: presence.and_then(|presence| presence.pid),
            pause,
            note,
            usage,
        }
    }

    pub fn lines(team: &[Self]) -> Vec<String> {
        let row = |teammate: &Self| {
            let details = [
                Some(text::list_first(&teammate.tasks, 4)).filter(|ids| !ids.is_empty()),
                teammate.pid.map(|pid| format!("pid {pid}")),
                (!teammate.usage.is_zero()).then(|| teammate.usage.to_string()),
                teammate.pause.as_ref().map(|pause| pause.detail.clone()),
                teammate.note.clone(),
            ];
            vec![
                teammate.name.to_string(),
                teammate.state.to_owned(),
                text::line(&text::join(details.into_iter().flatten(), "; ")),
            ]
        };
        screen::align(&team.iter().map(row).collect::<Vec<_>>(), 3)
    }
}

#[cfg(test)]
mod tests {
    use board_core::{Identity, Presence};
    use serde_json::json;

    use super::*;

    fn shown(presence: Option<Presence>, running: &[&Task]) -> (&'static str, Option<String>) {
        let member = Member::new("a".parse().unwrap(), Ok(Identity::default()), presence);
        let teammate = Teammate::of(&member, running, &Spending::default(), false);
        (teammate.state, teammate.task.map(|id| id.to_string()))
    }

    #[test]
    fn a_teammate_is_shown_at_its_present_task_while_earlier_ones_are_synced() {
        let held = |id: &str, owner: &str, second: u8| -> Task {
            let started_at = format!("2026-01-01T00:00:0{second}Z");
            serde_json::from_value(
                json!({"id": id, "run": ":", "owner": owner, "started_at": started_at}),
            )
            .unwrap()
        };
        let running = [
            &held("quick", "a", 1),
            &held("long", "a", 3),
            &held("quicker", "a", 2),
            &held("other", "b", 4),
        ];
        let alive = Presence {
            pid: Some(1),
            has_model: true,
            pause: None,
        };
        assert_eq!(
            shown(Some(alive.clone()), &running),
            ("working", Some("long".to_owned()))
        );
        assert_eq!(shown(Some(alive), &running[3..]), ("idle", None));
        assert_eq!(shown(None, &running), ("stopped", None));
    }
}
