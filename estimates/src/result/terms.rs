//! Tables of coefficients under the names of broom, statsmodels, linearmodels and pyfixest, in any
//! orientation.

use serde_json::{Map, Value};

use crate::printed::is_digits;

type Object = Map<String, Value>;

const NAME: &[&str] = &[
    "term",
    "Coefficient",
    "_row",
    "index",
    "variable",
    "Unnamed: 0",
    "",
];
const BETA: &[&str] = &[
    "beta",
    "estimate",
    "Estimate",
    "Coef.",
    "coef",
    "params",
    "parameter",
];
const SE: &[&str] = &[
    "se",
    "std.error",
    "Std. Error",
    "Std.Err.",
    "std err",
    "bse",
    "std_errors",
    "std_error",
];
const P: &[&str] = &[
    "p", "p.value", "Pr(>|t|)", "Pr(>|z|)", "P>|t|", "P>|z|", "pvalues", "pvalue", "p_value",
];
const LOW: &[&str] = &["ci_low", "conf.low", "[0.025", "2.5%", "2.5 %"];
const HIGH: &[&str] = &["ci_high", "conf.high", "0.975]", "97.5%", "97.5 %"];
const STATISTIC: &[&str] = &[
    "statistic",
    "t",
    "z",
    "t value",
    "z value",
    "tvalues",
    "tstats",
];

pub(super) fn from_any(value: &Value) -> Option<Value> {
    match value {
        Value::Array(rows) => from_list(rows),
        Value::Object(map) => match split_frame(map) {
            Some(rows) => from_list(&rows),
            None => from_index(map).or_else(|| {
                from_columns(map)
                    .filter(|(_, used)| used.len() == map.len())
                    .map(|(terms, _)| terms)
            }),
        },
        _ => None,
    }
}

/// `[{"term": "x", "estimate": 1}]`
pub(super) fn from_list(rows: &[Value]) -> Option<Value> {
    let rows: Vec<_> = rows.iter().map(Value::as_object).collect::<Option<_>>()?;
    // jsonlite drops the fields that are NA, so some rows may have no estimate at all.
    if !rows.iter().any(|row| get(row, BETA).is_some()) {
        return None;
    }
    collect(rows.into_iter().map(|row| Some((name(row)?, row))))
}

/// `{"x": {"Coef.": 1, "Std.Err.": 2}}`. With keys of the user's own, the rows could as well be models.
pub(super) fn from_index(map: &Object) -> Option<Value> {
    let rows: Vec<_> = map.values().map(Value::as_object).collect::<Option<_>>()?;
    let is_row = |row: &&Object| {
        is_foreign(row) && get(row, BETA).is_some_and(|beta| !beta.is_object() && !beta.is_array())
    };
    if rows.is_empty() || !rows.iter().all(is_row) {
        return None;
    }
    collect(
        map.keys()
            .zip(rows)
            .map(|(label, row)| Some((name(row).or(named_by(label))?, row))),
    )
}

/// `{"params": {"x": 1}, "bse": {"x": 2}}` or `{"term": ["x", "y"], "estimate": [1, 2]}`, and the keys that it takes.
pub(super) fn from_columns(map: &Object) -> Option<(Value, Vec<String>)> {
    let beta = get(map, BETA)
        .filter(|_| is_foreign(map) || BETA[1..].iter().any(|key| map.contains_key(*key)))?;
    let is_column = |column: &Value| match (beta, column) {
        (Value::Object(_), Value::Object(_)) => true,
        (Value::Array(beta), Value::Array(column)) => beta.len() == column.len(),
        _ => false,
    };
    let columns: Vec<_> = map
        .iter()
        .filter(|(key, column)| is_known(key) && is_column(column))
        .collect();
    let row = |cell: &dyn Fn(&Value) -> Option<&Value>| -> Object {
        columns
            .iter()
            .filter_map(|(key, column)| Some(((*key).clone(), cell(column)?.clone())))
            .collect()
    };
    let rows: Vec<(Option<&str>, Object)> = match beta {
        Value::Object(beta) => beta
            .keys()
            .map(|label| (named_by(label), row(&|column| column.get(label))))
            .collect(),
        Value::Array(beta) => (0..beta.len())
            .map(|at| (None, row(&|column| column.get(at))))
            .collect(),
        _ => return None,
    };
    if columns.len() < 2 {
        return None;
    }
    let terms = collect(
        rows.iter()
            .map(|(label, row)| Some((name(row).or(*label)?, row))),
    )?;
    Some((
        terms,
        columns.into_iter().map(|(key, _)| key.clone()).collect(),
    ))
}

/// The rows of pandas' `{"columns": [..], "index": [..], "data": [[..]]}`.
pub(super) fn split_frame(map: &Object) -> Option<Vec<Value>> {
    let columns = map
        .get("columns")?
        .as_array()
        .filter(|_| map.len() == 2 + usize::from(map.contains_key("index")))?;
    let row = |(at, cells): (usize, &Value)| {
        let cells = cells
            .as_array()
            .filter(|cells| cells.len() == columns.len())?;
        let label = map
            .get("index")
            .and_then(|index| index.get(at))
            .filter(|label| label.is_string());
        let cells = columns
            .iter()
            .zip(cells)
            .map(|(column, cell)| Some((column.as_str()?.to_owned(), cell.clone())));
        label
            .map(|label| Some(("index".to_owned(), label.clone())))
            .into_iter()
            .chain(cells)
            .collect::<Option<Object>>()
            .map(Value::Object)
    };
    map.get("data")?
        .as_array()?
        .iter()
        .enumerate()
        .map(row)
        .collect()
}

fn get<'a>(row: &'a Object, keys: &[&str]) -> Option<&'a Value> {
    keys.iter().find_map(|key| row.get(*key))
}

fn is_known(key: &str) -> bool {
    [NAME, BETA, SE, P, LOW, HIGH, STATISTIC]
        .iter()
        .any(|keys| keys.contains(&key))
}

fn name(row: &Object) -> Option<&str> {
    NAME.iter().find_map(|key| row.get(*key)?.as_str())
}

/// A label of digits is a row's number.
fn named_by(label: &str) -> Option<&str> {
    Some(label).filter(|label| !is_digits(label))
}

/// Whether a library's name for the standard error or for p is among the keys.
fn is_foreign(row: &Object) -> bool {
    get(row, &SE[1..]).or_else(|| get(row, &P[1..])).is_some()
}

/// `None` if any row has no name.
fn collect<'a>(rows: impl Iterator<Item = Option<(&'a str, &'a Object)>>) -> Option<Value> {
    let rows: Vec<_> = rows.collect::<Option<_>>()?;
    Some(
        rows.into_iter()
            .filter_map(|(name, row)| term(name, row))
            .collect(),
    )
}

/// Other keys stay, since one such as `response` may be all that tells two rows apart.
fn term(name: &str, row: &Object) -> Option<Value> {
    let beta = get(row, BETA).filter(|beta| !beta.is_null())?;
    let mut term = Object::new();
    term.insert("term".to_owned(), name.into());
    term.insert("beta".to_owned(), beta.clone());
    for keys in [SE, P] {
        term.insert(
            keys[0].to_owned(),
            get(row, keys).cloned().unwrap_or(Value::Null),
        );
    }
    for keys in [LOW, HIGH, STATISTIC] {
        term.extend(get(row, keys).map(|end| (keys[0].to_owned(), end.clone())));
    }
    term.extend(
        row.iter()
            .filter(|(key, _)| !is_known(key))
            .map(|(key, value)| (key.clone(), value.clone())),
    );
    Some(Value::Object(term))
}
