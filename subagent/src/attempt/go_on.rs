//! Going on with work that has passed and has not landed, so that an agent is not paid twice. Its
//! changes are put on the project as that is now, and it is told what differs.

use std::path::{Path, PathBuf};

use landing::{Change, Changes, History, Shelf, git};
use sandbox::{Moment, Reader, Review, Terms, View, lock_landing};
use system::{Project, Result, text};
use task_core::model_scripts::is_code;
use task_core::{Plan, Task};

use super::privacy;
use super::start::Carried;
use crate::session::Session;

const MOST_DIFF_BYTES: usize = 6000;

pub(super) struct GoingOn {
    pub carried: Carried,
    /// What the agent is told.
    pub news: String,
}

fn diffs(changes: &Changes, paths: &[PathBuf]) -> String {
    let diff = |change: &Change| {
        let hunks = changes.hunks(change)?;
        Some(format!(
            "--- {}\n{}",
            change.path.display(),
            text::lossy(&hunks)
        ))
    };
    changes
        .list
        .iter()
        .filter(|change| paths.contains(&change.path))
        .filter_map(diff)
        .collect()
}

/// What other tasks have landed on these files since the view began.
fn others_diffs(project: &Project, view: &View, paths: &[PathBuf]) -> Result<String> {
    let attempts = History::attempts_since(project, view.since.position)?.into_iter();
    let landed = attempts.filter_map(|(attempt, _)| Changes::load(&project.path(attempt)).ok()?);
    Ok(landed
        .filter(|it| it.stage == landing::Stage::Landed)
        .map(|it| diffs(&it, paths))
        .collect())
}

fn names(paths: &[PathBuf]) -> String {
    text::list_first(paths.iter().map(|path| path.display()), 20)
}

/// Gives the session a fresh view with all of the kept changes that still hold. Returns what the agent
/// must know, which is nothing if the project has not changed under it, or `None` if no change could
/// be kept.
async fn rebase(
    session: &Session,
    spec: &Plan,
    task: &Task,
    folder: &Path,
    shelf: &Shelf,
) -> Result<Option<Vec<String>>> {
    let project = &session.runtime.project;
    let Some(view) = privacy::reopen(session, spec, folder).await? else {
        return Ok(None);
    };
    let (entries, seen) = (view.entries()?, view.seen());
    let tables = Vec::from_iter(task.tables().into_iter().map(PathBuf::from));
    let terms = Terms {
        outputs: &[],
        log: &[],
        tables: &tables,
        may_merge: shelf.is_only_edits,
    };
    let landing = lock_landing(project).await?;
    let since = Moment::now(project, &landing)?;
    let review = Review::of(&view, &entries, &seen, &terms)?;
    let (outdated, clashes) = (review.outdated.clone(), review.clashes.clone());
    let misread = outdated
        .iter()
        .filter(|(_, reader)| *reader == Reader::Work)
        .map(|(path, _)| path);
    let changed = Vec::from_iter(clashes.iter().chain(&review.merged).chain(misread).cloned());
    // Half of a commit is no use, and nor is one on a branch that has moved.
    if changed.iter().any(|path| git::folder_of(path).is_some()) {
        return Ok(None);
    }
    let mut list = review.into_changes(&view, &entries, &seen)?;
    // Only its scripts are sure to hold nothing that came of the old data.
    let is_outdated = !changed.is_empty() && !shelf.is_only_edits;
    let is_script =
        |change: &Change| change.has_content() && is_code(&view.files().join(&change.path));
    let is_derived =
        |change: &mut Change| is_outdated && !change.is_of_folder() && !is_script(change);
    let dropped = Vec::from_iter(list.extract_if(.., is_derived).map(|change| change.path));
    let mut known = view.rebase(&list, &outdated)?;
    drop(landing);
    clashes
        .iter()
        .chain(&dropped)
        .for_each(|path| known.forget(path));
    let fresh = View::open(project, &privacy::wants(session, spec, &list), since).await?;
    if fresh.carry_over(&list, view.files(), known).is_err() {
        return Ok(None);
    }
    session.set_view(Some(fresh));

    let mut news = Vec::new();
    if !changed.is_empty() {
        let diffs = others_diffs(project, &view, &changed)?;
        news.push(format!(
            "Others have since changed {}.\n{}",
            names(&changed),
            text::clip(&diffs, MOST_DIFF_BYTES)
        ));
    }
    if !clashes.is_empty() {
        let kept = Changes::load(folder)?
            .map(|it| session.name_for_agent(&project.relative(&it.kept_files())));
        news.push(format!(
            "Your changes to {} could not be merged, so you now see the others' version. Read it, and make your change again \
             without undoing theirs. Your own version is under {}.",
            names(&clashes),
            kept.unwrap_or_default()
        ));
    }
    if is_outdated {
        news.push(
            "Your scripts are kept, but not what they wrote or printed. Run them again.".to_owned(),
        );
    }
    Ok(Some(news))
}

/// Readies the session to go on with the work in `folder`. `cause` is why that did not land, unless a
/// person sent it back.
pub(super) async fn take_up(
    session: &Session,
    spec: &Plan,
    task: &Task,
    folder: &Path,
    cause: Option<&str>,
) -> Result<GoingOn> {
    let shelf = Shelf::load(folder)?;
    privacy::drop_unlanded(&session.folder)?;
    session.resume()?;
    let (carried, mut parts) = match rebase(session, spec, task, folder, &shelf).await? {
        Some(news) if news.is_empty() => (Carried::All(folder.to_owned()), news),
        Some(news) => (Carried::Reads(folder.to_owned()), news),
        None => {
            session
                .open_view(&privacy::wants(session, spec, &[]))
                .await?;
            (Carried::Nothing, Vec::new())
        }
    };
    if !matches!(carried, Carried::All(_)) {
        session.void_printouts()?;
    }
    let files = match carried {
        Carried::Nothing => {
            "The project has changed, and none of your changes could be kept. Make them again."
        }
        _ => "The files hold your changes as you last handed them in. Nothing has landed yet.",
    };
    parts.insert(0, files.to_owned());
    parts.extend(cause.map(|cause| format!("It did not land, since {}", text::clip(cause, 3000))));
    let notes = task.progress.meta.answers.iter().skip(shelf.answers);
    parts.extend(notes.map(|note| {
        format!(
            "The user has looked at your work, and says:\n{}",
            note.answer
        )
    }));
    parts.push("Go on from there, then call finish.".to_owned());
    Ok(GoingOn {
        carried,
        news: parts.join("\n\n"),
    })
}
