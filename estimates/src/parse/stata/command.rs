//! Which estimator printed a table. Its title decides, because an echoed command may be a
//! wrapper's, or a loop's last.

use std::collections::HashSet;
use std::sync::LazyLock;

use crate::estimation::{COEFFICIENT, Estimation};

/// How a title starts, and the estimators that print it, the usual one first.
pub(super) struct Title(&'static str, &'static [&'static str]);

/// For the ANOVA block, which has no title.
pub(super) static REGRESS: Title = Title("Linear regression", &["regress", "anova", "nl"]);

/// A title comes before any shorter one that it starts with.
static TITLES: &[Title] = &[
    Title("Linear regression, absorbing", &["areg"]),
    Title("Linear regression with endogenous", &["etregress"]),
    Title("Linear regression, correlated panels", &["xtpcse"]),
    Title("Linear regression", &["regress"]),
    Title("HDFE Linear regression", &["reghdfe"]),
    Title("HDFE PPML regression", &["ppmlhdfe"]),
    Title("Fixed-effects (within) IV regression", &["xtivreg"]),
    Title("Fixed-effects (within) regression", &["xtreg", "xtivreg"]),
    Title("Random-effects GLS regression", &["xtreg"]),
    Title("Random-effects ML regression", &["xtreg"]),
    Title("Between regression", &["xtreg"]),
    Title("Correlated random-effects regression", &["xtreg"]),
    Title("G2SLS random-effects IV regression", &["xtivreg"]),
    Title("EC2SLS random-effects IV regression", &["xtivreg"]),
    Title("First-differenced IV regression", &["xtivreg"]),
    Title("Instrumental variables", &["ivregress", "ivreg"]),
    Title("Instrumental-variables", &["ivregress"]),
    Title("IV (2SLS) estimation", IVREG2),
    Title("2-Step GMM estimation", IVREG2),
    Title("LIML estimation", IVREG2),
    Title("OLS estimation", IVREG2),
    Title("First-stage regression of", IVREG2),
    Title("First-stage regressions", &["ivregress", "ivreg"]),
    Title("Logistic regression", &["logit", "logistic"]),
    Title("Logit estimates", &["logit", "logistic"]),
    Title("Probit regression, reporting marginal", &["dprobit"]),
    Title("Probit regression", &["probit"]),
    Title("Probit model with endogenous", &["ivprobit"]),
    Title("Tobit regression", &["tobit"]),
    Title("Interval regression", &["intreg"]),
    Title("Truncated regression", &["truncreg"]),
    Title("Poisson regression", &["poisson"]),
    Title("Negative binomial regression", &["nbreg"]),
    Title("Zero-inflated Poisson", &["zip"]),
    Title("Zero-inflated negative binomial", &["zinb"]),
    Title("Ordered logistic regression", &["ologit"]),
    Title("Ordered probit regression", &["oprobit"]),
    Title("Multinomial logistic regression", &["mlogit"]),
    Title("Multinomial probit regression", &["mprobit"]),
    Title("Complementary log", &["cloglog"]),
    Title("Conditional (fixed-effects) logistic", &["clogit"]),
    Title("Conditional fixed-effects logistic", &["xtlogit"]),
    Title("Conditional fixed-effects Poisson", &["xtpoisson"]),
    Title("Random-effects logistic regression", &["xtlogit"]),
    Title("Random-effects probit regression", &["xtprobit"]),
    Title("Random-effects Poisson regression", &["xtpoisson"]),
    Title("Random-effects tobit regression", &["xttobit"]),
    Title("Mixed-effects ML regression", &["mixed", "xtmixed"]),
    Title("Mixed-effects REML regression", &["mixed", "xtmixed"]),
    Title("Mixed-effects regression", &["mixed", "xtmixed"]),
    Title(
        "Mixed-effects logistic regression",
        &["melogit", "meqrlogit", "xtmelogit"],
    ),
    Title(
        "GEE population-averaged model",
        &["xtgee", "xtreg", "xtlogit", "xtprobit", "xtpoisson"],
    ),
    Title("Generalized linear models", &["glm", "binreg"]),
    Title("Robust regression", &["rreg"]),
    Title("Median regression", &["qreg", "bsqreg"]),
    Title("Simultaneous quantile regression", &["sqreg"]),
    Title("Regression with Newey", &["newey"]),
    Title("Prais", &["prais"]),
    Title("Heckman selection model", &["heckman"]),
    Title("Seemingly unrelated regression", &["sureg", "reg3"]),
    Title("Three-stage least-squares", &["reg3"]),
    Title("Cox regression", &["stcox"]),
    Title("Stratified Cox regr", &["stcox"]),
    Title("Weibull ", &["streg"]),
    Title("ARIMA regression", &["arima"]),
    Title("Treatment-effects estimation", &["teffects"]),
    Title(
        "Difference-in-differences regression",
        &["didregress", "xtdidregress"],
    ),
    Title("Adjusted predictions", &["margins"]),
    Title("Predictive margins", &["margins"]),
    Title("Average marginal effects", &["margins"]),
    Title("Conditional marginal effects", &["margins"]),
    Title("Marginal effects after", &["mfx"]),
];

const IVREG2: &[&str] = &["ivreg2", "ivreghdfe", "xtivreg2"];

/// Commands that are known by their echo alone.
const WITHOUT_TITLE: &[&str] = &[
    "lincom", "nlcom", "mvreg", "gmm", "sem", "gsem", "suest", "var", "xtabond", "xtabond2",
    "xtdpdsys", "xtgls", "xtscc", "streg", "fracreg", "biprobit", "cnsreg", "rdrobust", "csdid",
    "dfuller",
];

impl Title {
    pub(super) fn of(line: &str) -> Option<&'static Title> {
        let line = line
            .strip_prefix("Survey: ")
            .unwrap_or(line)
            .trim_ascii_start();
        // `qreg` starts with the quantile: `.25 Quantile regression`.
        let is_quantile = line
            .split_once(' ')
            .is_some_and(|(_, rest)| rest.starts_with("Quantile regression"));
        let line = if is_quantile {
            "Median regression"
        } else {
            line
        };
        let first = line.bytes().next()?;
        TITLES
            .iter()
            .find(|title| title.0.as_bytes()[0] == first && line.starts_with(title.0))
    }

    pub(super) fn absorbs_group(&self) -> bool {
        self.0.starts_with("Fixed-effects") || self.0.starts_with("Conditional fixed-effects")
    }

    pub(super) fn may_head_anova(&self) -> bool {
        self.1.contains(&"ivregress") || self.1.contains(&"prais")
    }
}

static ESTIMATORS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    let titled = TITLES.iter().flat_map(|title| title.1);
    titled.chain(WITHOUT_TITLE).copied().collect()
});

/// The estimator in an echoed command, after prefixes such as `noisily` and `eststo m1:`.
pub(super) fn echoed(line: &str) -> Option<&'static str> {
    let is_prefix = |word: &&str| {
        ["capture", "noisily", "quietly"]
            .iter()
            .any(|prefix| prefix.starts_with(word))
    };
    let estimator = |part: &str| {
        let word = part
            .split([' ', '\t', ','])
            .find(|word| !is_prefix(word) && *word != "xi")?;
        let word = if word.len() >= 3 && "regress".starts_with(word) {
            "regress"
        } else {
            word
        };
        ESTIMATORS.get(word).copied()
    };
    line.strip_prefix(". ")
        .filter(|command| !command.trim_ascii_start().starts_with(['*', '/']))?
        .split(':')
        .find_map(estimator)
}

pub(super) fn name(
    title: Option<&Title>,
    echoed: Option<&'static str>,
    estimation: &Estimation,
) -> Option<&'static str> {
    let Some(Title(_, estimators)) = title else {
        return echoed;
    };
    let usual = match estimators[0] {
        "logit" if estimation.scale != COEFFICIENT => "logistic",
        "ivreg2" if !estimation.absorbed.is_empty() => "ivreghdfe",
        usual => usual,
    };
    Some(
        echoed
            .filter(|echoed| estimators.contains(echoed))
            .unwrap_or(usual),
    )
}
