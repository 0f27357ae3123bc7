//! The report's sentences, in English and Chinese.

use paper::Language;
use system::text;
use task_core::Usage;

use super::Flag;
use crate::screen;

pub(super) struct Sentences(pub Language);

impl Sentences {
    pub(super) fn more(self, count: usize) -> String {
        self.0
            .pick(format!("and {count} more"), format!("另有 {count} 项"))
    }

    pub(super) fn other_wordings(self, others: usize) -> String {
        match others + 1 {
            1 => String::new(),
            ways => self.0.pick(
                format!(", worded in {ways} ways"),
                format!("，共 {ways} 种问法"),
            ),
        }
    }

    pub(super) fn headline(
        self,
        done: usize,
        total: usize,
        open: usize,
        elapsed: f64,
        work: f64,
        usage: Usage,
    ) -> String {
        let elapsed = screen::duration(elapsed);
        let work = screen::duration(work);
        let tokens = usage.tokens();
        let open = if open == 0 {
            String::new()
        } else {
            self.0.pick(
                format!(", {open} still to run"),
                format!("，还有 {open} 项未运行完"),
            )
        };
        let spent = match (tokens, usage.cost) {
            (0, _) => self
                .0
                .pick("No model was called.", "未调用模型。")
                .to_owned(),
            (_, None) => self.0.pick(
                format!("{tokens} tokens; no price is set."),
                format!("共 {tokens} 个 token，未设置单价。"),
            ),
            (_, Some(cost)) => self.0.pick(
                format!("{tokens} tokens, cost {cost:.4}."),
                format!("共 {tokens} 个 token，费用 {cost:.4}。"),
            ),
        };
        self.0.pick(
            format!("{done} of {total} tasks done{open}, in {elapsed} ({work} of work). {spent}"),
            format!(
                "{total} 项任务已完成 {done} 项{open}，历时 {elapsed}（累计运行 {work}）。{spent}"
            ),
        )
    }

    pub(super) fn flag(self, flag: &Flag) -> String {
        let ids = text::list_first(&flag.columns, 6);
        let first = &flag.first;
        let verb = if flag.columns.len() == 1 {
            "has"
        } else {
            "have"
        };
        match flag
            .observations
            .map(|more| (more.unsigned_abs(), more < 0))
        {
            None => self.0.pick(
                format!("{ids} {verb} the opposite sign to {first}."),
                format!("{ids} 的符号与 {first} 相反。"),
            ),
            Some((count, is_fewer)) => self.0.pick(
                format!(
                    "{ids} {verb} {count} {} observations than {first}.",
                    if is_fewer { "fewer" } else { "more" }
                ),
                format!(
                    "{ids} 的观测值比 {first} {} {count} 个。",
                    if is_fewer { "少" } else { "多" }
                ),
            ),
        }
    }
}
