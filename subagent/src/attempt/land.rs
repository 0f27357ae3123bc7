//! The end of an attempt in a view: its changes land, or it checks again, or it runs again, or they are set aside.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use task_core::changes::{Change, Changes, Finished, Landing};
use task_core::{Outcome, Repository, Result, Status, text};

use super::gates::run_check;
use super::verdict::Refusal;
use super::{Work, privacy};
use crate::events::Event;
use crate::session::Author;
use crate::time_limit::TimeLimit;
use crate::workspace::{Entry, Moment, Reader, Review, Seen, Turn, View};

/// How often one attempt may run again, and how often one run may be checked again.
const MOST_RERUNS: u32 = 3;
const MOST_CHECKS: u32 = 5;

/// What an attempt keeps from one run to the next.
#[derive(Default)]
pub(super) struct Reruns {
    count: u32,
    turn: Option<Turn>,
    /// Files that somebody else changed under an earlier run.
    clashes: BTreeSet<PathBuf>,
    /// Why the work is now done again.
    pub cause: Option<String>,
}

/// How a run in a view ends.
pub(super) enum Ending {
    Final(Outcome),
    /// The project changed under it. The outcome is what it would have been.
    Again(Outcome),
}

fn names<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> String {
    text::clip(&text::join(paths.into_iter().map(|path| path.display()), ", "), 300).into_owned()
}

fn written(entries: &[Entry]) -> Vec<&Path> {
    entries.iter().filter(|entry| entry.new.is_none_or(|new| !new.is_folder())).map(|entry| &*entry.path).collect()
}

/// What the attempt spent and said still counts.
fn not_done(outcome: Outcome, status: Status, why: String) -> Outcome {
    let Outcome { summary, usage, transcript, record, .. } = outcome;
    let mut outcome = Outcome { summary, usage, transcript, ..Outcome::not_done(status, why) };
    outcome.record.agent_stepped_in = record.agent_stepped_in;
    outcome
}

impl Work<'_> {
    pub(super) async fn end_in_view(&self, outcome: Outcome, reruns: &mut Reruns) -> Result<Ending> {
        self.session.end_processes().await;
        let ended = tokio::select! {
            biased;
            ended = self.settle(outcome.clone(), reruns) => ended,
            () = self.cancel.cancelled() => Ok(Ending::Final(not_done(outcome.clone(), Status::Cancelled, "cancelled".into()))),
        };
        let ending = ended.unwrap_or_else(|error| Ending::Final(not_done(outcome, Status::Failed, error.to_string())));
        let outcome = match &ending {
            Ending::Final(outcome) if outcome.status == Status::Done => return Ok(ending),
            Ending::Final(outcome) | Ending::Again(outcome) => outcome,
        };
        self.session.end_processes().await;
        // An error past the commit point leaves a record, which the board carries through.
        if let Some(view) = self.session.view()
            && Changes::load(&self.session.folder)?.is_none()
        {
            view.set_aside(&self.session.folder)?;
            if outcome.pause.is_some() {
                privacy::save_for_later(&view, &self.session.folder)?;
            }
        }
        Ok(ending)
    }

    fn review(&self, view: &View, entries: &[Entry], seen: &Seen) -> Result<Review> {
        let tables: Vec<PathBuf> = self.task.tables().into_iter().map(Into::into).collect();
        Review::of(view, entries, seen, &self.gates.bounds.outputs, &tables)
    }

    async fn settle(&self, outcome: Outcome, reruns: &mut Reruns) -> Result<Ending> {
        if outcome.status == Status::Done {
            return self.land(outcome, reruns).await;
        }
        // A command may have failed on files that changed as it read them. An agent has further attempts for that.
        if outcome.status == Status::Failed
            && !self.is_by_agent(&outcome)
            && reruns.count < MOST_RERUNS
            && let Some(view) = self.session.view()
        {
            let (entries, seen) = (view.entries()?, view.seen());
            let Review { outdated, .. } = self.review(&view, &entries, &seen)?;
            if !outdated.is_empty() {
                return self
                    .again(outcome, names(outdated.iter().map(|(path, _)| path)), &entries, &seen, reruns)
                    .await;
            }
        }
        Ok(Ending::Final(outcome))
    }

    /// An agent's edits with no result and no output stand or fall by their check, whatever it read on the way.
    fn is_judged_by_check(&self, outcome: &Outcome, changes: &[Change]) -> bool {
        let has_product = outcome.result.is_some() || !self.spec.outputs.is_empty();
        let has_edits = changes.iter().any(|change| !change.is_of_folder());
        self.is_by_agent(outcome) && self.spec.check.is_some() && !has_product && has_edits
    }

    async fn land(&self, outcome: Outcome, reruns: &mut Reruns) -> Result<Ending> {
        let project = &self.session.runtime.project;
        let mut spoilt = BTreeSet::new();
        let (mut checks, mut has_waited) = (0, false);
        while let Some(view) = self.session.view() {
            let shortfalls = self.gates.bounds.shortfalls()?;
            if !shortfalls.is_empty() {
                return Ok(Ending::Final(not_done(outcome, Status::Failed, Refusal(shortfalls).to_string())));
            }
            let (entries, seen) = (view.entries()?, view.seen());
            // An overlay also holds what was opened for writing and only read, such as a database.
            let changes = view.changes(&entries);
            let is_judged_by_check = self.is_judged_by_check(&outcome, &changes);
            // The hashes are taken first, so that the review shows them to be of what was read.
            let mut passed = self.with_basis(outcome.clone(), &changes, &seen, is_judged_by_check);
            view.sync(&entries)?;
            let landing = self.wait_to_land(&entries, reruns).await?;
            // A view for another check dates from before the review, so that no edit falls between the two.
            let has_had_turn = self.spec.check.is_some() && (has_waited || reruns.turn.is_some());
            let since = has_had_turn.then(|| Moment::now(project, &landing)).transpose()?;
            let review = self.review(&view, &entries, &seen)?;

            let misread = review.outdated.iter().filter(|(_, reader)| *reader == Reader::Work && !is_judged_by_check);
            let misread: Vec<&PathBuf> = misread.map(|(path, _)| path).collect();
            let merged = || review.merged.iter().map(|(path, _)| path);
            let wants_check = self.spec.check.is_some() && (!review.merged.is_empty() || !review.outdated.is_empty());
            let may_check = checks < MOST_CHECKS;
            let unchecked = merged().filter(|_| wants_check && !may_check);
            let in_the_way: Vec<&PathBuf> = review.clashes.iter().chain(unchecked).collect();
            if !in_the_way.is_empty() || (!misread.is_empty() && reruns.count < MOST_RERUNS) {
                drop(landing);
                reruns.clashes.extend(review.clashes.iter().cloned());
                return self
                    .again(outcome, names(in_the_way.into_iter().chain(misread)), &entries, &seen, reruns)
                    .await;
            }
            spoilt.extend(misread.into_iter().cloned());
            if !wants_check || !may_check {
                let list = review.into_changes(&view)?;
                self.note_doubts(&mut passed, &view, &spoilt);
                self.note_overwritten(&mut passed, &view, &list, &seen, &reruns.clashes);
                return self.commit(landing, &view, list, passed).map(Ending::Final);
            }
            let Some(since) = since else {
                drop(landing);
                self.take_turn(&entries, &seen, reruns).await?;
                has_waited = true;
                continue;
            };

            checks += 1;
            let changed = names(merged().chain(review.outdated.iter().map(|(path, _)| path)));
            self.tell(&format!("{changed} changed meanwhile, so the check runs again"))?;
            let list = review.into_changes(&view)?;
            drop(landing);
            let wants = privacy::wants(self.session, self.spec, &self.start.options, &list);
            let fresh = View::open(project, &wants, since).await?;
            let is_carried = fresh.carry_over(&list, view.files(), seen.clone()).is_ok();
            if is_carried {
                self.session.set_view(Some(fresh));
            }
            if !is_carried || !self.passes_check(&outcome).await? {
                return self.again(outcome, changed, &entries, &seen, reruns).await;
            }
        }
        Ok(Ending::Final(outcome))
    }

    async fn passes_check(&self, outcome: &Outcome) -> Result<bool> {
        let check = self.spec.check.as_deref().unwrap_or_default();
        self.session.scope.scratch.renew();
        let checked = run_check(self.session, check, Author::of(self.task), outcome.result.as_ref());
        let failure = TimeLimit::new(self.spec.time_limit()).run(checked).await.transpose()?;
        self.session.end_processes().await;
        self.session.scope.scratch.renew();
        Ok(failure == Some(None))
    }

    fn with_basis(&self, mut outcome: Outcome, changes: &[Change], seen: &Seen, is_judged_by_check: bool) -> Outcome {
        let basis = outcome.record.basis.get_or_insert_default();
        if !is_judged_by_check {
            let written: BTreeSet<&Path> = changes.iter().map(|change| &*change.path).collect();
            let read =
                seen.read.iter().filter(|(path, reader)| **reader == Reader::Work && !written.contains(&***path));
            basis.learn(
                &self.session.runtime.project,
                self.task,
                self.spec,
                read.filter_map(|(path, _)| path.to_str()),
            );
            if let Some(why) = &seen.gap {
                basis.set_unknown_reads(why);
            }
        }
        outcome
    }

    fn note_doubts(&self, outcome: &mut Outcome, view: &View, spoilt: &BTreeSet<PathBuf>) {
        if let Some(basis) = outcome.record.basis.as_mut().filter(|_| !spoilt.is_empty()) {
            for path in spoilt {
                basis.spoil_read(&path.to_string_lossy());
            }
            outcome.add_note(&format!("{} kept changing while it was read, so this is stale", names(spoilt)));
        }
        if view.has_commits() {
            outcome.add_note("git commits made in a private view are not kept; `[workspace] commit` makes one a task");
        }
    }

    /// Running again builds on the other change only if the work reads the file, or appends to it.
    fn note_overwritten(
        &self,
        outcome: &mut Outcome,
        view: &View,
        list: &[Change],
        seen: &Seen,
        clashes: &BTreeSet<PathBuf>,
    ) {
        let is_appended = |path: &Path| {
            let old = Changes::read_text(&self.session.runtime.project.path(path));
            old.zip(Changes::read_text(&view.files().join(path))).is_some_and(|(old, new)| new.starts_with(&old))
        };
        let replaced = list.iter().filter(|change| change.old.is_some() && !change.is_touch).map(|change| &change.path);
        let lost = names(
            replaced.filter(|path| clashes.contains(*path) && !seen.read.contains_key(*path) && !is_appended(path)),
        );
        if !lost.is_empty() {
            outcome.add_note(&format!(
                "this replaced {lost}, which somebody had just changed; `task undo` brings that back"
            ));
        }
    }

    fn commit(&self, landing: Landing, view: &View, list: Vec<Change>, outcome: Outcome) -> Result<Outcome> {
        let runtime = &self.session.runtime;
        let is_committed = runtime.all_settings().workspace.commit && Repository::of(&runtime.project).is_some();
        let message = is_committed.then(|| {
            let label = if self.spec.instruction().is_empty() {
                self.spec.run.clone().unwrap_or_default()
            } else {
                self.task.label()
            };
            runtime.keys.mask(&format!("{}: {}", self.task.id, text::clip(&text::line(&label), 200))).into_owned()
        });
        let agent = self.is_by_agent(&outcome).then(|| {
            let commands = self.session.commands();
            (self.start.time, commands.iter().map(|command| runtime.keys.mask(command).into_owned()).collect())
        });
        let finished = Finished::new(runtime.keys.masked_outcome(outcome), agent);
        let finished = view.land(&landing, &self.session.folder, list, message, finished)?;
        drop(landing);
        Ok(finished.seal(&runtime.project, self.task))
    }

    fn tell(&self, what: &str) -> Result<()> {
        (self.observer)(Event::Notice(what));
        self.session.remark(&format!("[{what}]"))
    }

    /// Readies another run, or fails the attempt if it has had them all. `changed` names the files that are the cause.
    async fn again(
        &self,
        outcome: Outcome,
        changed: String,
        entries: &[Entry],
        seen: &Seen,
        reruns: &mut Reruns,
    ) -> Result<Ending> {
        if reruns.count == MOST_RERUNS {
            let why = format!(
                "{changed} changed while it worked, in each of {} runs, so nothing landed; retry it when nobody else \
                 is changing that",
                MOST_RERUNS + 1
            );
            return Ok(Ending::Final(not_done(outcome, Status::Failed, why)));
        }
        reruns.count += 1;
        let cause = format!("{changed} changed meanwhile, so this runs again on a fresh view");
        (self.observer)(Event::Notice(&cause));
        reruns.cause = Some(cause);
        self.take_turn(entries, seen, reruns).await?;
        Ok(Ending::Again(outcome))
    }

    /// Waits a little, and lets an orchestrator know that this is no hang.
    async fn wait(&self, since: Instant) {
        self.session.scope.scratch.renew();
        tokio::time::sleep((since.elapsed() / 8).clamp(Duration::from_millis(2), Duration::from_millis(200))).await;
    }

    /// Those before it may be stopped, so it goes on without once it has waited as long as its own work may take.
    fn is_patient(&self, since: Instant) -> bool {
        since.elapsed() < self.spec.time_limit().max(Duration::from_secs(600))
    }

    async fn take_turn(&self, entries: &[Entry], seen: &Seen, reruns: &mut Reruns) -> Result<()> {
        let (start, read) = (Instant::now(), Vec::from_iter(seen.read.keys().map(PathBuf::as_path)));
        reruns.turn = None;
        while self.is_patient(start) {
            reruns.turn = Turn::try_take(&self.session.runtime.project, &read, &written(entries))?;
            if reruns.turn.is_some() {
                break;
            }
            self.wait(start).await;
        }
        self.session.scope.scratch.renew();
        Ok(())
    }

    /// Takes the landing lock, once no other task has its turn on a file that this one wrote.
    async fn wait_to_land(&self, entries: &[Entry], reruns: &Reruns) -> Result<Landing> {
        let (project, start, written) = (&self.session.runtime.project, Instant::now(), written(entries));
        loop {
            if let Some(landing) = Landing::try_take(project)? {
                let may_go_first = reruns.turn.is_some() || written.is_empty() || !self.is_patient(start);
                if may_go_first || Turn::try_take(project, &[], &written)?.is_some() {
                    return Ok(landing);
                }
            }
            self.wait(start).await;
        }
    }
}
