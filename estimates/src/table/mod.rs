//! A table as cells, whatever its format was.

pub(crate) mod frame;
pub(crate) mod grid;
pub(crate) mod labels;
pub(crate) mod value;
