//! What the gates decide. Callers branch on these types; the sentences are only for whoever can
//! mend the fault.

use system::text;
use task_core::Outcome;
use task_core::secrets::MASK;

use crate::estimation::Lack;

#[expect(clippy::large_enum_variant, reason = "matched at once, never stored")]
pub(super) enum Verdict {
    Passed(Outcome),
    Refused(Refusal),
}

/// Every way in which a submission falls short.
#[derive(Debug, thiserror::Error)]
#[error("{}", text::join(.0, "; "))]
pub(super) struct Refusal(pub Vec<Shortfall>);

#[derive(Debug, thiserror::Error)]
pub(super) enum Shortfall {
    #[error("{0}")]
    UnreadableResult(String),
    #[error("the result lacks {}", .0.join(", "))]
    MissingFields(Vec<String>),
    /// There are terms, but nothing says which is `beta`.
    #[error("the result lacks beta; name one of its terms in `main_term`")]
    NoMainTerm,
    #[error("{0}")]
    Estimation(Lack),
    #[error(
        "the result is larger than {limit} bytes; put data in an output file, or absorb a long \
         list of dummies"
    )]
    ResultTooLarge { limit: u64 },
    /// Each as `path = value`, with why.
    #[error("no evidence for {}", listed(.0, 1500))]
    NoEvidence(Vec<String>),
    /// Each way in which the result departs from `result_schema`.
    #[error("the result does not fit its schema: {}", .0.join("; "))]
    OffSchema(Vec<String>),
    /// Each as `path = value`, from a model with no tools.
    #[error(
        "no evidence for {}: a number must stand in the task's text, unless the schema bounds it \
         or `unverified` names it",
        listed(.0, 1500)
    )]
    NotGiven(Vec<String>),
    #[error("the output {0} does not exist")]
    MissingOutput(String),
    /// The log that the task names, and the one that is there.
    #[error(
        "the output {0} does not exist, but {1} does; Stata writes its log in the folder that it \
         starts in"
    )]
    LogElsewhere(String, String),
    #[error("the output {0} is left over from before this attempt")]
    OldOutput(String),
    #[error("{0}")]
    CheckFailed(String),
    /// Files that changed, and the globs that they are outside of.
    #[error(
        "it changed {}, but `may_change` allows only {}; put that back as it was",
        listed(.0, 500),
        .1.join(", ")
    )]
    NotAllowed(Vec<String>, Vec<String>),
    #[error("it changed what is protected: {}; put that back as it was", listed(.0, 500))]
    Protected(Vec<String>),
    /// A file in which the mask has taken the place of a secret.
    #[error("{0} now has {MASK} where the user had a secret; leave that line as it was")]
    Masked(String),
}

fn listed(items: &[String], max_bytes: usize) -> String {
    text::clip(&items.join(", "), max_bytes).into_owned()
}

impl Refusal {
    pub(crate) fn lacks_fields(&self) -> bool {
        self.0
            .iter()
            .any(|shortfall| matches!(shortfall, Shortfall::MissingFields(_)))
    }
}
