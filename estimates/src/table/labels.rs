//! What the usual labels of rows and columns mean, however they are spelt.

use crate::estimation::R2Kind;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Statistic {
    Obs,
    Clusters,
    R2(R2Kind),
    Other,
}

const OTHER_STARTS: [&str; 4] = ["meanofdep", "depvarmean", "kleibergenpaap", "craggdonald"];

/// Its letters and digits, in lower case.
pub(crate) fn key(label: &str) -> String {
    let label = label.to_lowercase().replace('²', "2");
    label.chars().filter(|c| c.is_alphanumeric()).collect()
}

pub(crate) fn statistic(label: &str) -> Option<Statistic> {
    let key = key(label)
        .replace("rsquared", "r2")
        .replace("rsquare", "r2")
        .replace("rsq", "r2");
    let counted = ["numberof", "num", "noof", "nof", "no", "total"]
        .iter()
        .find_map(|start| key.strip_prefix(start))
        .unwrap_or(&key);
    Some(match (key.as_str(), counted) {
        (_, "n" | "obs" | "nobs" | "observations" | "observation" | "samplesize")
        | ("观测值" | "观测数" | "观察值" | "样本量" | "样本数" | "样本容量", _) => {
            Statistic::Obs
        }
        (_, "clusters" | "nclust" | "nclusters") | ("聚类数", _) => Statistic::Clusters,
        ("r2" | "拟合优度", _) => Statistic::R2(R2Kind::Plain),
        ("adjr2" | "adjustedr2" | "r2adj" | "r2a" | "调整r2" | "调整后r2" | "调整的r2", _) => {
            Statistic::R2(R2Kind::Adjusted)
        }
        ("withinr2" | "r2within" | "r2w" | "组内r2", _) => Statistic::R2(R2Kind::Within),
        ("pseudor2" | "r2p" | "r2pseudo" | "伪r2", _) => Statistic::R2(R2Kind::Pseudo),
        ("aic" | "bic" | "rmse" | "loglik" | "loglikelihood" | "fstatistic" | "fstat", _)
        | ("residualstderror" | "akaikeinfcrit" | "deviance" | "controlmean", _) => {
            Statistic::Other
        }
        _ if OTHER_STARTS.iter().any(|start| key.starts_with(start)) => Statistic::Other,
        _ => return None,
    })
}

pub(crate) fn is_error(label: &str) -> bool {
    let names = [
        "se",
        "stderr",
        "stderror",
        "standarderror",
        "standarderrors",
        "robustse",
        "bse",
        "标准误",
    ];
    names.contains(&key(label).as_str())
}

/// Whether a row with this label names each column's dependent variable.
pub(crate) fn is_outcome(label: &str) -> bool {
    let key = key(label);
    let names = [
        "dependentvar",
        "dependentvariable",
        "dependentvariables",
        "depvar",
        "depvariable",
        "被解释变量",
        "因变量",
    ];
    names.contains(&key.as_str()) || label == "VARIABLES"
}

pub(crate) fn is_panel(title: &str) -> bool {
    let is_lettered = matches!(
        title.as_bytes(),
        [b'A'..=b'H', b'.' | b':' | b')', b' ', ..]
    );
    is_lettered || title.to_lowercase().starts_with("panel") || title.starts_with("面板")
}

pub(crate) fn is_note(title: &str) -> bool {
    let key = key(title);
    key.starts_with("note")
        || title.starts_with("注")
        || key.contains("parenthes")
        || (title.contains('*') && title.contains('<'))
}

/// The 2 of `(2)` or `[2]`.
pub(crate) fn column_number(heading: &str) -> Option<u32> {
    let inside = heading
        .strip_prefix(['(', '[', '（'])?
        .strip_suffix([')', ']', '）'])?;
    inside.trim().parse().ok()
}
