//! Released names that have since changed. They stay, so that programs written against them keep building.

#[deprecated(note = "renamed to `Session`")]
pub type Desk = crate::session::Session;

#[deprecated(note = "renamed to `MailReply`")]
pub type Talk<'a> = crate::attempt::MailReply<'a>;
