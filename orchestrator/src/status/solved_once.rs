//! What came of a `solve_once` group, in a sentence or two.

use board_core::GroupSummary;
use paper::Language;
use system::text;

pub fn describe(group: &GroupSummary, language: Language) -> String {
    let GroupSummary {
        name,
        tasks,
        replayed,
        by_agents,
        saved,
        ..
    } = group;
    let tokens = saved.tokens();
    let cost = saved
        .cost
        .map(|cost| language.pick(format!(", cost {cost:.4}"), format!("，费用 {cost:.4}")))
        .unwrap_or_default();
    let saving = match tokens {
        0 => String::new(),
        _ => language.pick(
            format!(" That saved about {tokens} tokens{cost}."),
            format!("约节省 {tokens} 个 token{cost}。"),
        ),
    };
    let counts = language.pick(
        format!(
            "{replayed} of {} replayed, and {by_agents} done by agents.{saving}",
            text::count(*tasks, "task")
        ),
        format!("{tasks} 项任务中重放 {replayed} 项，智能体完成 {by_agents} 项。{saving}"),
    );
    let why = group.stopped.as_deref().map(text::cause);
    let words = match why {
        None => counts,
        Some(why) if group.accepted => language.pick(
            format!("the replays were stopped: {why}. {counts}"),
            format!("重放已停止：{why}。{counts}"),
        ),
        Some(why) => language.pick(
            format!("no command was accepted, so agents do every task: {why}."),
            format!("没有命令通过核对，每项任务都由智能体完成：{why}。"),
        ),
    };
    format!("{name}{}{words}", language.pick(": ", "："))
}

/// How to read the group's command, if it has one.
pub fn command_to_read(group: &GroupSummary) -> Option<String> {
    group
        .command
        .as_ref()
        .map(|file| format!("cat {}", text::shell_word(file)))
}
