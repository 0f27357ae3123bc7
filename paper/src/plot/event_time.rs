//! Reading an event time from a term's name, as the usual packages and habits write it.

use std::collections::{HashMap, HashSet};

const BEFORE: [&str; 9] = [
    "m", "minus", "neg", "lead", "leads", "pre", "before", "f", "b",
];
const AFTER: [&str; 8] = ["p", "plus", "lag", "lags", "post", "after", "l", "a"];

/// A time, and the name without it, which the terms of one event study share.
type Reading = (f64, String);

/// The time of each name that has one. Of a name's several numbers, as in `1.treat#2002.year`, the
/// time is the one in which it differs from the most others.
pub(super) fn read_all(names: &[&str]) -> Vec<Option<Reading>> {
    let known = HashSet::<&str>::from_iter(names.iter().copied());
    let all = Vec::from_iter(names.iter().map(|name| readings(name, &known)));
    let mut times: HashMap<&String, HashSet<u64>> = HashMap::new();
    for (time, family) in all.iter().flatten() {
        times.entry(family).or_default().insert(time.to_bits());
    }
    let best = |own: &Vec<Reading>| {
        let last_first = own.iter().rev();
        last_first
            .max_by_key(|(_, family)| times[family].len())
            .cloned()
    };
    all.iter().map(best).collect()
}

fn readings(name: &str, known: &HashSet<&str>) -> Vec<Reading> {
    let is_digit = |c: char| c.is_ascii_digit();
    // In `year::82:x` and `C(k, Treatment(-1))[T.-3]` the level is what counts, whatever other
    // digits there are.
    let from = name.find("::").or(name.rfind('[')).unwrap_or(0);
    let starts = (name.match_indices(is_digit).map(|(start, _)| start))
        .filter(|start| *start >= from && !name[..*start].ends_with(is_digit));
    starts
        .filter_map(|start| read_at(name, start, known))
        .collect()
}

fn read_at(name: &str, start: usize, known: &HashSet<&str>) -> Option<Reading> {
    let end = name[start..]
        .find(|c: char| !c.is_ascii_digit())
        .map_or(name.len(), |length| start + length);
    let size: f64 = name[start..end].parse().ok()?;
    let before = &name[..start];
    let after = &name[end..];
    // Stata's names can have no minus, so beside `g0` or `g1` the name `g_2` is a lead.
    let has_lags = |stem: &&str| (0..2).any(|lag| known.contains(&*format!("{stem}{lag}{after}")));
    let unsigned = before.strip_suffix(['-', '−']);
    if let Some(stem) = unsigned.or(before.strip_suffix('_').filter(has_lags)) {
        return Some((
            0.0 - size,
            format!("{}|{after}", stem.trim_end_matches('_')),
        ));
    }
    let before = before.trim_end_matches(['_', '+']);
    let word = before
        .rsplit(|c: char| !c.is_ascii_alphabetic())
        .next()
        .unwrap_or_default();
    // `Tm3` and `Dp2` have one capital before their sign.
    let is_capital_and_sign =
        word.len() == 2 && word.starts_with(char::is_uppercase) && word.ends_with(['m', 'p']);
    let word = if is_capital_and_sign {
        &word[1..]
    } else {
        word
    };
    let stem = before[..before.len() - word.len()].trim_end_matches('_');
    match word.to_lowercase().as_str() {
        word if BEFORE.contains(&word) => Some((0.0 - size, format!("{stem}|{after}"))),
        word if AFTER.contains(&word) => Some((size, format!("{stem}|{after}"))),
        _ => Some((size, format!("{before}|{after}"))),
    }
}

/// The period that has no estimate: −1 if it can be that, or else the only gap between whole
/// periods.
pub(super) fn reference(times: &[f64]) -> Option<f64> {
    let mut times = times.to_vec();
    times.sort_by(f64::total_cmp);
    times.dedup();
    if !times.contains(&-1.0) && (times.contains(&0.0) || times.contains(&-2.0)) && times[0] < 0.0 {
        return Some(-1.0);
    }
    let mut gaps = times.windows(2).filter(|pair| pair[1] - pair[0] != 1.0);
    gaps.next()
        .filter(|pair| pair[1] - pair[0] == 2.0 && gaps.next().is_none())
        .map(|pair| pair[0] + 1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(name: &str) -> Option<Reading> {
        read_all(&[name]).remove(0)
    }

    fn times(names: &[&str]) -> Vec<f64> {
        let all = read_all(names).into_iter().flatten();
        all.map(|(time, _)| time).collect()
    }

    #[test]
    fn the_other_names_tell_which_number_is_the_time_and_its_sign() {
        assert_eq!(
            times(&["1.treat#2002.year", "1.treat#2003.year"]),
            [2002.0, 2003.0]
        );
        assert_eq!(times(&["1.rel#1.treat", "2.rel#1.treat"]), [1.0, 2.0]);
        assert_eq!(times(&["g_3", "g_2", "g0", "g1"]), [-3.0, -2.0, 0.0, 1.0]);
        assert_eq!(times(&["g_0", "g_1"]), [0.0, 1.0]);
    }

    #[test]
    fn leads_and_lags_of_one_study_share_a_family() {
        for (lead, lag) in [
            ("_k_eq_m3", "_k_eq_p2"),
            ("rel::-3:treat", "rel::2:treat"),
            ("C(k, Treatment(-1))[T.-3]", "C(k, Treatment(-1))[T.2]"),
            ("lead3", "lag2"),
            ("F3.x", "L2.x"),
            ("pre_3", "post_2"),
            ("Tm3", "Tp2"),
            ("event_m3", "event_2"),
            ("t-3", "t+2"),
        ] {
            let lead = read(lead).unwrap();
            let lag = read(lag).unwrap();
            assert_eq!((lead.0, lag.0), (-3.0, 2.0), "{}", lead.1);
            assert_eq!(lead.1, lag.1);
        }
        assert_eq!(read("married"), None);
        assert_eq!(read("form3").unwrap().0, 3.0);
    }

    #[test]
    fn the_reference_is_the_period_that_is_missing() {
        assert_eq!(reference(&[-3.0, -2.0, 0.0, 1.0]), Some(-1.0));
        assert_eq!(reference(&[80.0, 82.0, 83.0]), Some(81.0));
        assert_eq!(reference(&[-1.0, 0.0, 1.0]), None);
        assert_eq!(reference(&[2.0, 4.0, 6.0]), None);
    }
}
