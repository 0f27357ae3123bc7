//! What a batch is worth: how its results agree with ones that people coded, and what the rest will cost.

pub mod agreement;
pub mod gold;
pub mod methods;
pub mod projection;
