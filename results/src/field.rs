//! The fields that mean something in a regression's result.

pub const BETA: &str = "beta";
pub const SE: &str = "se";
pub const P: &str = "p";
/// A certain upper bound of the true p, which code adds and nobody is shown.
pub const P_MAX: &str = "p_max";
/// A term's t or z.
pub const STATISTIC: &str = "statistic";
pub const OBS: &str = "obs";
/// What a result may call its sample size.
pub const SAMPLE_SIZES: [&str; 5] = [OBS, "n", "N", "nobs", "observations"];
pub const TERM: &str = "term";
pub const TERMS: &str = "terms";

/// Whether the field says how a regression was read, and not what was found.
pub fn is_bookkeeping(field: &str) -> bool {
    [
        "program", "command", "scale", "r2_kind", P_MAX, "line", "below_is", "panel", "groups",
    ]
    .contains(&field)
}
