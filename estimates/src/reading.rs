//! All that a text holds.

use crate::estimation::Estimation;
use crate::table::frame::Frame;

/// Each list is in the order of the text, but the columns of written tables come last. Lines count from 1, by `\n`.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Reading {
    pub estimations: Vec<Estimation>,
    /// The descriptive tables.
    pub frames: Vec<Frame>,
    /// The line of the last estimation command, if that printed no table.
    pub quiet_last: Option<u64>,
    /// The lines of the fits that did not converge.
    pub unconverged: Vec<std::ops::RangeInclusive<u64>>,
    pub left_out: Vec<LeftOut>,
    pub failures: Vec<Failure>,
    /// The one of them that ended the run, if any did.
    pub fatal_failure: Option<Failure>,
}

/// Something that could not be read for certain. An omitted or base term is understood, and so is
/// not listed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LeftOut {
    /// The row's line, or that of the table's heading.
    pub line: u64,
    pub part: Part,
    pub why: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    /// The estimations after it stand one place earlier in the list than in the text.
    Table,
    Row,
}

/// One of Stata's `r(###);` lines. Its repetitions at the end of each do-file are not counted.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    pub line: u64,
    pub code: u32,
    /// The command and its error message as plain text, a few lines at most.
    pub lines_before: String,
}
