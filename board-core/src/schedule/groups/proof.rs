//! How far a group's command has been proved, and so what the next row must do. Pure.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use system::{TaskId, text};
use task_core::solve_once::{Finding, Part, SharedCommand};

use super::row::{Row, Values};

/// The rows that a command must reproduce before any is replayed, its own agent's among them.
pub(super) const TO_ACCEPT: usize = 3;
const ONE_CHECK_IN: usize = 50;
/// After this many agents in a row have used the script, no independent result is to be had.
const MOST_SAW_SCRIPT: usize = 3;

#[derive(Debug, PartialEq)]
pub(super) enum Next {
    /// For an agent that is at work.
    Wait,
    Solve,
    /// The row that differs most from those checked so far.
    CheckAny,
    CheckThis,
    Replay,
    /// An agent does it, as if it were in no group.
    Alone,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Proof {
    /// The row whose agent was asked for the command, once that is done.
    pub author: Option<TaskId>,
    pub command: Option<SharedCommand>,
    /// Why agents do every row from now on.
    pub ended: Option<String>,
    /// The rows that are out to be solved or checked.
    pub working: BTreeMap<TaskId, Values>,
    agreed: BTreeMap<TaskId, Values>,
    /// Rows that were checked and showed nothing.
    tried: Vec<Values>,
    pub replays: usize,
    saw_script: usize,
    pub earlier_scripts: BTreeSet<String>,
}

/// The values that each key has had in some rows.
pub(super) struct Seen<'a> {
    rows: usize,
    by_key: BTreeMap<&'a str, (usize, BTreeSet<&'a str>)>,
}

impl<'a> Seen<'a> {
    pub(super) fn in_rows(rows: impl Iterator<Item = &'a Values>) -> Self {
        let mut seen = Self {
            rows: 0,
            by_key: BTreeMap::new(),
        };
        for row in rows {
            seen.rows += 1;
            for (key, value) in row {
                let (count, values) = seen.by_key.entry(key).or_default();
                *count += 1;
                values.insert(value);
            }
        }
        for (_, values) in seen
            .by_key
            .values_mut()
            .filter(|(count, _)| *count < seen.rows)
        {
            values.insert("");
        }
        seen
    }

    pub(super) fn values(&self) -> impl Iterator<Item = (&'a str, &BTreeSet<&'a str>)> {
        self.by_key.iter().map(|(key, (_, values))| (*key, values))
    }

    /// The keys in which the row has a new value, each with how many values it has had.
    fn new_in<'b>(&'b self, row: &'b Values) -> impl Iterator<Item = (&'b str, usize)> {
        let is_new = |key: &str, values: &BTreeSet<&str>| {
            !values.contains(row.get(key).map_or("", String::as_str))
        };
        let known = self
            .by_key
            .iter()
            .filter(move |(key, (_, values))| is_new(key, values));
        let unknown = row
            .keys()
            .filter(|key| !self.by_key.contains_key(key.as_str()));
        known
            .map(|(key, (_, values))| (*key, values.len()))
            .chain(unknown.map(|key| (key.as_str(), 1)))
    }

    /// How much checking this row would show. A key counts for less, the more of its values have
    /// been seen.
    pub(super) fn novelty(&self, row: &Values) -> usize {
        self.new_in(row).map(|(_, values)| 1_000_000 / values).sum()
    }
}

impl Proof {
    /// A proof with no command yet.
    pub(super) fn afresh(self) -> Self {
        let mut earlier_scripts = self.earlier_scripts;
        earlier_scripts.extend(
            self.command
                .iter()
                .flat_map(SharedCommand::scripts)
                .cloned(),
        );
        Self {
            earlier_scripts,
            ..Self::default()
        }
    }

    pub(super) fn is_accepted(&self) -> bool {
        self.agreed.len() >= TO_ACCEPT
    }

    pub(super) fn checked(&self) -> Seen<'_> {
        Seen::in_rows(
            self.agreed
                .values()
                .chain(self.working.values())
                .chain(&self.tried),
        )
    }

    /// Whether what has been proved speaks for this row. The command may meet a new value of a key
    /// that it uses once it has followed a change in that key. Of any other it knows nothing, and
    /// an agent might act on that.
    fn covers(&self, command: &SharedCommand, row: &Values) -> bool {
        let seen = Seen::in_rows(self.agreed.values());
        seen.new_in(row)
            .all(|(key, values)| values >= 2 && command.uses(key))
    }

    /// Whether it has a value of its own in a key that keeps changing, so that no check which is
    /// under way is likely to speak for it.
    fn is_one_of_a_kind(&self, command: &SharedCommand, row: &Values) -> bool {
        self.checked()
            .new_in(row)
            .any(|(key, values)| values >= TO_ACCEPT && !command.uses(key))
    }

    /// The checks fall in the middle of each stretch of rows, so that a short group has one too.
    fn is_check_due(&self) -> bool {
        let checks =
            (self.agreed.len() + self.tried.len() + self.working.len()).saturating_sub(TO_ACCEPT);
        self.replays >= checks * (ONE_CHECK_IN - 1) + ONE_CHECK_IN / 2
    }

    pub(super) fn next(&self, row: &Row) -> Next {
        let unless_waiting = |next| {
            if self.working.is_empty() {
                next
            } else {
                Next::Wait
            }
        };
        match &self.command {
            _ if self.ended.is_some() => Next::Alone,
            None => unless_waiting(Next::Solve),
            Some(_) if self.agreed.len() + self.working.len() < TO_ACCEPT => Next::CheckAny,
            Some(_) if !self.is_accepted() => Next::Wait,
            Some(_) if row.needs_agent => Next::Alone,
            Some(command) if self.is_one_of_a_kind(command, &row.values) => Next::CheckThis,
            Some(command) if !self.covers(command, &row.values) => unless_waiting(Next::CheckThis),
            Some(_) if self.is_check_due() => Next::CheckAny,
            Some(_) => Next::Replay,
        }
    }

    pub(super) fn begin(&mut self, id: &TaskId, row: &Row, part: &Part) {
        if matches!(part, Part::Replay(_)) {
            self.replays += 1;
        } else {
            self.working.insert(id.clone(), row.values.clone());
        }
    }

    /// Takes in how a row that was out has ended. With no finding it was not done, and another row
    /// takes its place.
    pub(super) fn learn(&mut self, id: &TaskId, finding: Option<&Finding>) {
        let (Some(values), Some(finding)) = (self.working.remove(id), finding) else {
            return;
        };
        self.saw_script = if *finding == Finding::SawScript {
            self.saw_script + 1
        } else {
            0
        };
        match finding {
            Finding::HandedOver(command) => {
                self.author = Some(id.clone());
                self.command = Some(command.clone());
                self.agreed.insert(id.clone(), values);
            }
            Finding::NoCommand(why) => {
                self.author = Some(id.clone());
                self.end(format!("on {id}, {why}"));
            }
            Finding::Agreed => drop(self.agreed.insert(id.clone(), values)),
            // Once it is accepted, a row on which it fails only goes to an agent.
            Finding::Failed(_) if self.is_accepted() => self.tried.push(values),
            Finding::Failed(why) => self.end(format!("on {id}, {why}")),
            Finding::SawScript if self.saw_script >= MOST_SAW_SCRIPT => self.end(format!(
                "{} in a row used or changed its script, so nothing could check it",
                text::count(MOST_SAW_SCRIPT, "agent")
            )),
            _ => {}
        }
    }

    /// A script has changed, so nothing that was shown of the command holds.
    pub(super) fn start_proof_again(&mut self, command: SharedCommand) {
        *self = Self {
            author: self.author.take(),
            command: Some(command),
            ..Self::default()
        };
    }

    pub(super) fn end(&mut self, why: String) {
        self.ended.get_or_insert(why);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn row(y: &str, note: &str) -> Row {
        let values = [("y", y), ("note", note)]
            .into_iter()
            .filter(|(_, value)| !value.is_empty());
        let values = values
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .collect();
        Row {
            name: String::new(),
            group: String::new(),
            values,
            needs_agent: false,
        }
    }

    fn command() -> SharedCommand {
        serde_json::from_value(json!({"text": "fit {{y}}", "folder": "", "scripts": {}})).unwrap()
    }

    fn conclude(proof: &mut Proof, id: usize, row: &Row, finding: Finding) {
        let id = id.to_string().parse().unwrap();
        proof.begin(&id, row, &Part::Check(command()));
        proof.learn(&id, Some(&finding));
    }

    fn proved_on(rows: [Row; 3]) -> Proof {
        let mut proof = Proof::default();
        for (nth, row) in rows.iter().enumerate() {
            assert_eq!(
                proof.next(row),
                if nth == 0 {
                    Next::Solve
                } else {
                    Next::CheckAny
                }
            );
            conclude(
                &mut proof,
                nth,
                row,
                if nth == 0 {
                    Finding::HandedOver(command())
                } else {
                    Finding::Agreed
                },
            );
        }
        proof
    }

    #[test]
    fn a_new_value_is_replayed_only_where_the_proof_has_varied_its_key() {
        let proof = proved_on([row("a", ""), row("b", "x"), row("c", "x")]);
        assert_eq!(
            [row("d", ""), row("d", "x"), row("d", "new")].map(|row| proof.next(&row)),
            [Next::Replay, Next::Replay, Next::CheckThis]
        );
        let proof = proved_on([row("a", "1"), row("a", "2"), row("a", "3")]);
        assert_eq!(
            [row("a", "4"), row("b", "1")].map(|row| proof.next(&row)),
            [Next::CheckThis, Next::CheckThis]
        );
    }

    #[test]
    fn a_key_that_has_not_varied_yet_counts_for_most() {
        let rows = [row("a", ""), row("b", "")];
        let seen = Seen::in_rows(rows.iter().map(|row| &row.values));
        let novelty = [row("a", ""), row("c", ""), row("a", "x"), row("c", "x")]
            .map(|row| seen.novelty(&row.values));
        assert!(novelty.is_sorted_by(|a, b| a < b), "{novelty:?}");
    }

    #[test]
    fn one_row_in_fifty_is_checked() {
        let mut proof = proved_on([row("a", ""), row("b", ""), row("c", "")]);
        let mut checked = Vec::new();
        for nth in 3..200 {
            let row = row("a", "");
            if proof.next(&row) == Next::Replay {
                proof.begin(&"r".parse().unwrap(), &row, &Part::Replay(command()));
            } else {
                checked.push(nth);
                conclude(&mut proof, nth, &row, Finding::Agreed);
            }
        }
        assert_eq!(checked, [28, 78, 128, 178]);
    }
}
