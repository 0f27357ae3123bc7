//! The end of an attempt in a view: its changes land, or it checks again, or it runs again, or they
//! are set aside.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use landing::git::Repository;
use landing::{Change, Changes, Finished, History, Landing};
use model::Event;
use sandbox::{Entry, Moment, Review, Seen, Terms, TimeLimit, Turn, View};
use system::{Result, text};
use task_core::{Outcome, Reviewed, Status};

use super::bounds::from_root;
use super::decision::{Decision, MOST_CHECKS, MOST_RERUNS, Standing, decide};
use super::gates::run_check;
use super::verdict::Refusal;
use super::{Work, privacy, products};
use crate::session::Author;

/// How long a landing waits for another program to let go of a database.
const IN_USE_PATIENCE: Duration = Duration::from_secs(10);

/// What an attempt keeps from one run to the next.
#[derive(Default)]
pub(super) struct Reruns {
    count: u32,
    turn: Option<Turn>,
    /// Why the work is now done again.
    pub cause: Option<String>,
    /// The folder with the work so far, if its agent is to go on with that.
    pub shelf: Option<PathBuf>,
}

/// How a run in a view ends.
pub(super) enum Ending {
    Final(Outcome),
    /// The project changed under it. The outcome is what it would have been.
    Again(Outcome),
}

fn names<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> String {
    text::clip(
        &text::join(paths.into_iter().map(|path| path.display()), ", "),
        300,
    )
    .into_owned()
}

fn written(entries: &[Entry]) -> Vec<&Path> {
    entries
        .iter()
        .filter(|entry| entry.new.is_none_or(|new| !new.is_folder()))
        .map(|entry| &*entry.path)
        .collect()
}

/// What the attempt spent and said still counts.
fn not_done(earlier: Outcome, status: Status, why: String) -> Outcome {
    let mut outcome = Outcome {
        summary: earlier.summary,
        usage: earlier.usage,
        transcript: earlier.transcript,
        ..Outcome::not_done(status, why)
    };
    outcome.record.agent_stepped_in = earlier.record.agent_stepped_in;
    outcome
}

/// For accepted changes that cannot land as they are.
pub(super) fn outdated(why: String) -> Outcome {
    Outcome {
        review: Some(Reviewed::Outdated),
        ..Outcome::not_done(Status::Failed, why)
    }
}

fn note_doubts(outcome: &mut Outcome, spoilt: &BTreeSet<PathBuf>, overwritten: &[PathBuf]) {
    if let Some(basis) = outcome.record.basis.as_mut()
        && !spoilt.is_empty()
    {
        for path in spoilt {
            basis.mark_stale(&system::path::to_name(path));
        }
        outcome.add_note(&format!(
            "{} kept changing while it was read, so this is stale",
            names(spoilt)
        ));
    }
    if !overwritten.is_empty() {
        let names = names(overwritten);
        outcome.add_note(&format!(
            "this replaced {names}, which somebody had just changed; `task undo` brings that back"
        ));
    }
}

/// Names the view as the cause, with the cure.
fn blame_view(what: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    let what = text::join(what.into_iter().take(3), "; ");
    format!(
        "it ran in a private view, and {what}; give the task `private_view: false` to run it in \
         the project itself"
    )
}

impl Work<'_> {
    pub(super) async fn end_in_view(
        &self,
        outcome: Outcome,
        reruns: &mut Reruns,
    ) -> Result<Ending> {
        self.session.end_processes().await;
        let ended = tokio::select! {
            biased;
            ended = self.settle(outcome.clone(), reruns) => ended,
            () = self.cancel.cancelled() => Ok(Ending::Final(not_done(outcome.clone(), Status::Cancelled, "cancelled".into()))),
        };
        let ending = ended.unwrap_or_else(|error| {
            Ending::Final(not_done(outcome, Status::Failed, error.to_string()))
        });
        let outcome = match &ending {
            Ending::Final(outcome) if outcome.status == Status::Done => return Ok(ending),
            // Its changes are on a shelf already.
            Ending::Final(outcome) | Ending::Again(outcome)
                if outcome.review.is_some()
                    || reruns.shelf.is_some()
                    || self.task.is_accepted() =>
            {
                return Ok(ending);
            }
            Ending::Final(outcome) | Ending::Again(outcome) => outcome,
        };
        self.session.end_processes().await;
        // An error past the commit point leaves a record, which the board carries through.
        if let Some(view) = self.session.view()
            && Changes::load(&self.session.folder)?.is_none()
        {
            let seen = view.set_aside(&self.session.folder, outcome.pause.is_some())?;
            if outcome.pause.is_some() {
                privacy::save_for_later(&view, &self.session.folder, seen)?;
            }
        }
        Ok(ending)
    }

    fn review(
        &self,
        view: &View,
        entries: &[Entry],
        seen: &Seen,
        may_merge: bool,
    ) -> Result<Review> {
        let tables: Vec<PathBuf> = self.task.tables().into_iter().map(Into::into).collect();
        let outputs = from_root(self.session, &self.spec.outputs);
        let log = from_root(self.session, self.spec.log());
        Review::of(
            view,
            entries,
            seen,
            &Terms {
                outputs: &outputs,
                log: &log,
                tables: &tables,
                may_merge,
            },
        )
    }

    async fn settle(&self, mut outcome: Outcome, reruns: &mut Reruns) -> Result<Ending> {
        let Some(view) = self.session.view() else {
            return Ok(Ending::Final(outcome));
        };
        let seen = view.seen();
        if outcome.status == Status::Done {
            // An agent has seen what its commands were refused, and a script may have gone on
            // regardless.
            if !seen.obstacles.is_empty() && !self.is_by_agent(&outcome) {
                return Ok(Ending::Final(not_done(
                    outcome,
                    Status::Failed,
                    blame_view(&seen.obstacles),
                )));
            }
            drop(view);
            return self.land(outcome, reruns).await;
        }
        // A command may have failed on files that changed as it read them. An agent has further
        // attempts for that.
        if outcome.status == Status::Failed
            && !self.is_by_agent(&outcome)
            && reruns.count < MOST_RERUNS
        {
            let entries = view.entries()?;
            let Review { outdated, .. } = self.review(&view, &entries, &seen, false)?;
            if !outdated.is_empty() {
                return self
                    .again(
                        outcome,
                        names(outdated.iter().map(|(path, _)| path)),
                        &entries,
                        &seen,
                        reruns,
                    )
                    .await;
            }
        }
        let unseen = view.unseen_file(&self.gates.bounds.outputs);
        let unseen = unseen.map(|path| {
            format!(
                "{} was written outside it, as by a running service",
                path.display()
            )
        });
        let causes = Vec::from_iter(seen.obstacles.iter().chain(&unseen).chain(&seen.hindrances));
        if matches!(outcome.status, Status::Failed | Status::Timeout) && !causes.is_empty() {
            outcome.reason = Some(format!("{}\n{}", outcome.why(), blame_view(causes)));
        }
        Ok(Ending::Final(outcome))
    }

    /// Whether it is an agent's work, and all that it gives is edits.
    pub(super) fn is_only_edits(&self, outcome: &Outcome, changes: &[Change]) -> bool {
        let has_product = outcome.result.is_some() || !self.spec.outputs.is_empty();
        self.is_by_agent(outcome)
            && !has_product
            && changes.iter().any(|change| !change.is_of_folder())
    }

    async fn land(&self, mut outcome: Outcome, reruns: &mut Reruns) -> Result<Ending> {
        let project = &self.session.runtime.project;
        let fail = |outcome, why| Ok(Ending::Final(not_done(outcome, Status::Failed, why)));
        let mut spoilt = BTreeSet::new();
        let mut checks = 0;
        let mut has_waited = false;
        let mut in_use_since = None;
        while let Some(view) = self.session.view() {
            let shortfalls = self.gates.bounds.shortfalls()?;
            if !shortfalls.is_empty() {
                return fail(outcome, Refusal(shortfalls).to_string());
            }
            let entries = view.entries()?;
            let seen = view.seen();
            let changes = view.changes(&entries)?;
            // Such edits stand or fall by their check, whatever the agent read on the way.
            let is_only_edits = self.is_only_edits(&outcome, &changes);
            // So do those that a person reviews.
            let is_for_review = self.is_for_review(&outcome, &changes);
            let is_judged = self.spec.check.is_some() || is_for_review || self.task.is_accepted();
            let is_judged_by_check = is_only_edits && is_judged;
            // The hashes are taken first, so that the review shows them to be of what was read.
            let mut passed = self.with_basis(outcome.clone(), &changes, is_judged_by_check);
            self.gates.keep_estimations(&mut passed.record)?;
            view.sync(&entries)?;
            let landing = self.wait_to_land(&entries, reruns).await?;
            // A view for another check dates from before the review, so that no edit falls between
            // the two.
            let has_had_turn = (self.spec.check.is_some() || is_for_review)
                && (has_waited || reruns.turn.is_some());
            let since = has_had_turn
                .then(|| Moment::now(project, &landing))
                .transpose()?;
            let may_merge = is_judged_by_check || (is_only_edits && changes.len() == 1);
            let review = self.review(&view, &entries, &seen, may_merge)?;
            let standing = Standing {
                has_check: self.spec.check.is_some(),
                is_judged_by_check,
                reruns: reruns.count,
                checks,
            };
            let must_check_again = match decide(&review, standing) {
                Decision::Wait => {
                    drop(landing);
                    let start = *in_use_since.get_or_insert_with(Instant::now);
                    if start.elapsed() > IN_USE_PATIENCE.min(self.spec.time_limit() / 2) {
                        let why = format!(
                            "nothing could land while another program used {}",
                            names(&review.in_use)
                        );
                        return fail(outcome, blame_view([why]));
                    }
                    self.wait(start).await;
                    continue;
                }
                Decision::Fail => return fail(outcome, blame_view(&review.obstacles)),
                Decision::RunAgain(changed) => {
                    drop(landing);
                    let changed = format!("{} changed meanwhile", names(&changed));
                    return self.go_on(outcome, changed, &view, reruns).await;
                }
                Decision::Land {
                    misread,
                    must_check_again,
                } => {
                    spoilt.extend(misread);
                    // What a person reviews must not seem to undo another's edit.
                    must_check_again
                        || (is_for_review && !review.merged.is_empty() && checks < MOST_CHECKS)
                }
            };
            if !must_check_again && is_for_review {
                drop(landing);
                outcome.record.provenance = passed.record.provenance;
                return self.propose(&view, &outcome).map(Ending::Final);
            }
            if !must_check_again {
                let is_edit = |name: &&PathBuf| {
                    project.path(name).is_file() && !History::has_left(project, name)
                };
                for name in review.overwritten.iter().filter(is_edit) {
                    products::keep_edit(project, name)?;
                }
                note_doubts(&mut passed, &spoilt, &review.overwritten);
                let list = review.into_changes(&view, &entries, &seen)?;
                return match self.commit(landing, &view, list, passed)? {
                    Ok(landed) => {
                        if entries.is_empty() {
                            view.pass_on();
                        }
                        Ok(Ending::Final(landed))
                    }
                    Err(landing::Refusal::Edited(name)) => {
                        self.again(outcome, name, &entries, &seen, reruns).await
                    }
                    Err(landing::Refusal::Error(why)) => {
                        fail(outcome, blame_view([format!("nothing landed: {why}")]))
                    }
                };
            }
            let Some(since) = since else {
                drop(landing);
                self.take_turn(&entries, &seen, reruns).await?;
                has_waited = true;
                continue;
            };

            checks += 1;
            let outdated = review.outdated.clone();
            let changed = names(
                review
                    .merged
                    .iter()
                    .chain(outdated.iter().map(|(path, _)| path)),
            );
            if self.spec.check.is_some() {
                self.tell(&format!(
                    "{changed} changed meanwhile, so the check runs again"
                ))?;
            }
            let list = review.into_changes(&view, &entries, &seen)?;
            let known = view.rebase(&list, &outdated)?;
            drop(landing);
            let wants = privacy::wants(self.session, self.spec, &list);
            let fresh = View::open(project, &wants, since).await?;
            if fresh.carry_over(&list, view.files(), known).is_err() {
                return self.again(outcome, changed, &entries, &seen, reruns).await;
            }
            self.session.set_view(Some(fresh));
            if let Some((failure, view)) =
                self.check_again(&outcome).await?.zip(self.session.view())
            {
                let cause = format!("{changed} changed meanwhile, and now {failure}");
                return self.go_on(outcome, cause, &view, reruns).await;
            }
        }
        Ok(Ending::Final(outcome))
    }

    /// How the check fails, if it does.
    async fn check_again(&self, outcome: &Outcome) -> Result<Option<String>> {
        let Some(check) = &self.spec.check else {
            return Ok(None);
        };
        self.session.scope.scratch.renew();
        let checked = run_check(
            self.session,
            check,
            Author::of(self.task),
            outcome.result.as_ref(),
        );
        let failure = TimeLimit::new(self.spec.time_limit())
            .run(checked)
            .await
            .transpose()?;
        self.session.end_processes().await;
        self.session.scope.scratch.renew();
        Ok(failure.unwrap_or_else(|| Some("the check timed out".to_owned())))
    }

    fn with_basis(
        &self,
        mut outcome: Outcome,
        changes: &[Change],
        is_judged_by_check: bool,
    ) -> Outcome {
        let basis = outcome.record.basis.get_or_insert_default();
        self.learn(basis, changes);
        if is_judged_by_check {
            let commands = self.session.commands();
            let scripts = Vec::from_iter(
                commands
                    .iter()
                    .flat_map(|command| task_core::scripts_run_by(command)),
            );
            basis.read.retain(|name, _| {
                scripts
                    .iter()
                    .any(|script| Path::new(name).ends_with(script))
            });
            basis.looks.clear();
        }
        outcome
    }

    /// The inner error says why nothing landed after all.
    fn commit(
        &self,
        landing: Landing,
        view: &View,
        list: Vec<Change>,
        mut outcome: Outcome,
    ) -> Result<Result<Outcome, landing::Refusal>> {
        outcome.record.landed_at = (!list.is_empty()).then(jiff::Timestamp::now);
        let runtime = &self.session.runtime;
        let is_committed =
            runtime.settings().workspace.commit && Repository::of(&runtime.project).is_some();
        let message = is_committed.then(|| {
            let label = if self.spec.instruction().is_empty() {
                self.spec.run.clone().unwrap_or_default()
            } else {
                self.task.label()
            };
            runtime
                .keys
                .mask(&format!(
                    "{}: {}",
                    self.task.id,
                    text::clip(&text::line(&label), 200)
                ))
                .into_owned()
        });
        let agent = self.is_by_agent(&outcome).then(|| {
            let commands = self.session.commands();
            (
                self.start.time,
                commands
                    .iter()
                    .map(|command| runtime.keys.mask(command).into_owned())
                    .collect(),
            )
        });
        let finished = Finished::new(runtime.keys.masked_outcome(outcome), agent);
        self.session
            .note_landing(view, &list, &self.session.folder)?;
        let mut changes = view.record(&self.session.folder, list);
        changes.commit = message;
        let landed = if changes.list.is_empty() {
            Ok(finished)
        } else {
            landing.land(&mut changes, view.files(), finished)?
        };
        drop(landing);
        let outcome = landed.map(|finished| finished.seal(&runtime.project, self.task));
        changes.shrink(&runtime.project);
        Ok(outcome)
    }

    fn tell(&self, what: &str) -> Result<()> {
        (self.observer)(Event::Notice(what));
        self.session.remark(&format!("[{what}]"))
    }

    /// Readies another run from the start. `changed` names the files that are the cause.
    async fn again(
        &self,
        outcome: Outcome,
        changed: String,
        entries: &[Entry],
        seen: &Seen,
        reruns: &mut Reruns,
    ) -> Result<Ending> {
        self.another_run(
            outcome,
            format!("{changed} changed meanwhile"),
            entries,
            seen,
            reruns,
        )
        .await
    }

    /// The same for work that has passed. An agent keeps its conversation and its changes.
    async fn go_on(
        &self,
        outcome: Outcome,
        cause: String,
        view: &View,
        reruns: &mut Reruns,
    ) -> Result<Ending> {
        let ending = self
            .another_run(outcome, cause, &view.entries()?, &view.seen(), reruns)
            .await?;
        if let Ending::Again(outcome) = &ending
            && outcome.transcript.is_some()
        {
            let folder = privacy::next_earlier(&self.session.folder)?;
            self.shelve(view, outcome, &folder)?;
            reruns.shelf = Some(folder);
        }
        Ok(ending)
    }

    /// It fails the attempt if that has had all its runs.
    async fn another_run(
        &self,
        outcome: Outcome,
        cause: String,
        entries: &[Entry],
        seen: &Seen,
        reruns: &mut Reruns,
    ) -> Result<Ending> {
        if self.task.is_accepted() {
            return Ok(Ending::Final(outdated(cause)));
        }
        let first_line = cause.lines().next().unwrap_or_default();
        if reruns.count == MOST_RERUNS {
            let why = format!(
                "{first_line}, as in each of {} runs, so nothing landed from its private view; retry it when nobody else is \
                 changing that, or give it `private_view: false`",
                MOST_RERUNS + 1
            );
            return Ok(Ending::Final(not_done(outcome, Status::Failed, why)));
        }
        reruns.count += 1;
        let notice = format!("{first_line}, so this runs again on a fresh view");
        (self.observer)(Event::Notice(&notice));
        reruns.cause = Some(if outcome.transcript.is_some() {
            cause
        } else {
            notice
        });
        self.take_turn(entries, seen, reruns).await?;
        Ok(Ending::Again(outcome))
    }

    /// Waits a little, and lets an orchestrator know that this is no hang.
    async fn wait(&self, since: Instant) {
        self.session.scope.scratch.renew();
        tokio::time::sleep(
            (since.elapsed() / 8).clamp(Duration::from_millis(2), Duration::from_millis(200)),
        )
        .await;
    }

    /// The attempts ahead of this one may be suspended, so it waits no longer than its own work may
    /// take.
    fn is_patient(&self, since: Instant) -> bool {
        since.elapsed() < self.spec.time_limit().max(Duration::from_secs(600))
    }

    async fn take_turn(&self, entries: &[Entry], seen: &Seen, reruns: &mut Reruns) -> Result<()> {
        let start = Instant::now();
        let read = Vec::from_iter(seen.reads().map(|(path, _)| path));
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
        let project = &self.session.runtime.project;
        let start = Instant::now();
        let written = written(entries);
        loop {
            if let Some(landing) = Landing::try_take(project)? {
                let may_go_first =
                    reruns.turn.is_some() || written.is_empty() || !self.is_patient(start);
                if may_go_first || Turn::try_take(project, &[], &written)?.is_some() {
                    return Ok(landing);
                }
            }
            self.wait(start).await;
        }
    }
}
