//! The resident teammate: its loop, identity, mail, memory and notices.

pub(crate) mod availability;
pub(crate) mod console;
pub(crate) mod inbox;
pub(crate) mod job;
pub(crate) mod mail;
pub(crate) mod memory;
pub(crate) mod notify;
pub(crate) mod pause;
pub(crate) mod pool;
pub(crate) mod profile;
pub(crate) mod reply_observer;
pub(crate) mod review;
pub(crate) mod start;
pub(crate) mod worker;
