//! Released names that have since changed. They stay, so that programs written against them keep building.

#[deprecated(note = "renamed to `OpenTask`")]
pub type Card = crate::open_task::OpenTask;

#[deprecated(note = "renamed to `TeammateLock`")]
pub type Seat = crate::team::TeammateLock;
