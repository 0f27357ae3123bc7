//! What the gates decide. Callers branch on these types; the sentences are only for whoever can
//! mend the fault.

use std::fmt;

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
pub(super) struct Refusal(pub Vec<Shortfall>);

pub(super) enum Shortfall {
    UnreadableResult(String),
    MissingFields(Vec<String>),
    /// There are terms, but nothing says which is `beta`.
    NoMainTerm,
    Estimation(Lack),
    ResultTooLarge {
        limit: u64,
    },
    /// Each as `path = value`, with why.
    NoEvidence(Vec<String>),
    /// Each way in which the result departs from `result_schema`.
    OffSchema(Vec<String>),
    /// Each as `path = value`, from a model with no tools.
    NotGiven(Vec<String>),
    MissingOutput(String),
    /// The log that the task names, and the one that is there.
    LogElsewhere(String, String),
    OldOutput(String),
    CheckFailed(String),
    /// Files that changed, and the globs that they are outside of.
    NotAllowed(Vec<String>, Vec<String>),
    Protected(Vec<String>),
    /// A file in which the mask has taken the place of a secret.
    Masked(String),
}

impl Refusal {
    pub(crate) fn lacks_fields(&self) -> bool {
        self.0
            .iter()
            .any(|shortfall| matches!(shortfall, Shortfall::MissingFields(_)))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text::join(&self.0, "; "))
    }
}

impl fmt::Display for Shortfall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnreadableResult(why) | Self::CheckFailed(why) => f.write_str(why),
            Self::MissingFields(fields) => write!(f, "the result lacks {}", fields.join(", ")),
            Self::NoMainTerm => {
                f.write_str("the result lacks beta; name one of its terms in `main_term`")
            }
            Self::Estimation(lack) => lack.fmt(f),
            Self::ResultTooLarge { limit } => {
                write!(
                    f,
                    "the result is larger than {limit} bytes; put data in an output file, or \
                     absorb a long list of dummies"
                )
            }
            Self::NoEvidence(claims) => write!(
                f,
                "no evidence for {}",
                text::clip(&claims.join(", "), 1500)
            ),
            Self::OffSchema(faults) => write!(
                f,
                "the result does not fit its schema: {}",
                faults.join("; ")
            ),
            Self::NotGiven(claims) => write!(
                f,
                "no evidence for {}: a number must stand in the task's text, unless the schema \
                 bounds it or `unverified` names it",
                text::clip(&claims.join(", "), 1500)
            ),
            Self::NotAllowed(names, globs) => write!(
                f,
                "it changed {}, but `may_change` allows only {}; put that back as it was",
                text::clip(&names.join(", "), 500),
                globs.join(", ")
            ),
            Self::Protected(names) => {
                write!(
                    f,
                    "it changed what is protected: {}; put that back as it was",
                    text::clip(&names.join(", "), 500)
                )
            }
            Self::Masked(name) => {
                write!(
                    f,
                    "{name} now has {MASK} where the user had a secret; leave that line as it was"
                )
            }
            Self::MissingOutput(name) => write!(f, "the output {name} does not exist"),
            Self::LogElsewhere(name, other) => write!(
                f,
                "the output {name} does not exist, but {other} does; Stata writes its log in the \
                 folder that it starts in"
            ),
            Self::OldOutput(name) => {
                write!(f, "the output {name} is left over from before this attempt")
            }
        }
    }
}
