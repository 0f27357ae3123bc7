use std::time::Duration;

use serde::{Deserialize, Serialize};
use system::Span;

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    TimedOut(Duration),
}

impl Exit {
    pub fn of(code: Option<i32>, signal: Option<i32>) -> Self {
        code.map_or(Self::Signal(signal.unwrap_or(0)), Self::Code)
    }
}

impl std::fmt::Display for Exit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exited with status {code}"),
            Self::Signal(signal) => write!(f, "was killed by signal {signal}"),
            Self::TimedOut(limit) => write!(f, "timed out after {} and was killed", Span(*limit)),
        }
    }
}
