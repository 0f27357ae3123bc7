//! What is allowed, but probably not what was meant.

pub(crate) mod blank_columns;
pub(crate) mod safeguards;
pub(crate) mod slips;

pub fn print(warnings: impl IntoIterator<Item: std::fmt::Display>) {
    for warning in warnings {
        system::note!("warning: {warning}");
    }
}
