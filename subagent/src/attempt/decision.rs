//! What follows from holding an attempt's view against the project. This is a pure function.

use std::collections::BTreeSet;
use std::path::PathBuf;

use landing::git;
use sandbox::{Reader, Review};

/// How often one attempt may run again, and how often one run may be checked again.
pub(super) const MOST_RERUNS: u32 = 3;
pub(super) const MOST_CHECKS: u32 = 5;

#[derive(Clone, Copy, Default)]
pub(super) struct Standing {
    pub has_check: bool,
    /// Its edits stand or fall by its check, whatever it read on the way.
    pub is_judged_by_check: bool,
    pub reruns: u32,
    pub checks: u32,
}

#[derive(Debug, PartialEq)]
pub(super) enum Decision {
    /// Another program must let go of a file first.
    Wait,
    Fail,
    /// These files have changed under it.
    RunAgain(BTreeSet<PathBuf>),
    /// The result is stale by the `misread` files, which kept changing.
    Land {
        misread: Vec<PathBuf>,
        must_check_again: bool,
    },
}

pub(super) fn decide(review: &Review, standing: Standing) -> Decision {
    if !review.in_use.is_empty() {
        return Decision::Wait;
    }
    if !review.obstacles.is_empty() {
        return Decision::Fail;
    }
    let is_misread = |reader: &Reader| *reader == Reader::Work && !standing.is_judged_by_check;
    let misread: Vec<PathBuf> = review
        .outdated
        .iter()
        .filter(|(_, reader)| is_misread(reader))
        .map(|(path, _)| path.clone())
        .collect();
    let wants_check =
        standing.has_check && (!review.merged.is_empty() || !review.outdated.is_empty());
    let may_check = standing.checks < MOST_CHECKS;

    let mut in_the_way: BTreeSet<PathBuf> = review.clashes.iter().cloned().collect();
    if wants_check && !may_check {
        in_the_way.extend(review.merged.iter().cloned());
    }
    // No commit may be made on a branch that has moved on.
    in_the_way.extend(
        review
            .outdated
            .iter()
            .map(|(path, _)| path.clone())
            .filter(|path| git::folder_of(path).is_some()),
    );
    if in_the_way.is_empty() && (misread.is_empty() || standing.reruns >= MOST_RERUNS) {
        return Decision::Land {
            misread,
            must_check_again: wants_check && may_check,
        };
    }
    Decision::RunAgain(in_the_way.into_iter().chain(misread).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outdated(name: &str, reader: Reader) -> Review {
        let mut review = Review::default();
        review.outdated.push((name.into(), reader));
        review
    }

    #[test]
    fn work_on_a_file_that_has_changed_runs_again_and_in_the_end_lands_stale() {
        let review = outdated("data", Reader::Work);
        assert_eq!(
            decide(&review, Standing::default()),
            Decision::RunAgain(["data".into()].into())
        );
        let last = Standing {
            reruns: MOST_RERUNS,
            ..Standing::default()
        };
        assert_eq!(
            decide(&review, last),
            Decision::Land {
                misread: vec!["data".into()],
                must_check_again: false
            }
        );
        assert!(matches!(
            decide(&outdated(".git/HEAD", Reader::Work), last),
            Decision::RunAgain(_)
        ));
    }

    #[test]
    fn a_merge_never_lands_unchecked() {
        let mut review = outdated("test.py", Reader::Check);
        review.merged.push("a.py".into());
        let standing = Standing {
            has_check: true,
            ..Standing::default()
        };
        assert_eq!(
            decide(&review, standing),
            Decision::Land {
                misread: Vec::new(),
                must_check_again: true
            }
        );
        let tired = Standing {
            checks: MOST_CHECKS,
            ..standing
        };
        assert_eq!(
            decide(&review, tired),
            Decision::RunAgain(["a.py".into()].into())
        );
    }
}
