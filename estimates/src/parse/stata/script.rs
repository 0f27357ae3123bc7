//! What the echoed commands say of the tables: what they are called, and which ran quietly.

use super::command;
use super::joined::Joined;
use crate::estimation::Program;
use crate::parse::lines::Cursor;
use crate::reading::Reading;

/// These print a table, and leave the stored estimates as they are.
const AFTERWARDS: &[&str] = &["margins", "mfx", "lincom", "nlcom", "dfuller"];

/// These estimate nothing. Any other command that runs quietly may.
const HARMLESS: &str = "summarize tabulate tabstat count correlate pwcorr ttest testparm testnl \
    estadd estimates eststo esttab estout estat outreg2 coefplot marginsplot predict generate egen \
    replace recode rename label drop keep sort gsort order merge append reshape collapse compress \
    destring tostring encode levelsof use save import export preserve restore clear erase mkdir cd \
    log set xtset tsset local global scalar matrix display list describe file putexcel graph \
    twoway histogram scatter timer";

/// A command after its prompt, and whether it is a numbered line of a loop.
fn echo(text: &str) -> Option<(&str, bool)> {
    let (prompt, command) = text
        .split_once(". ")
        .filter(|_| crate::echo::is_stata_echo(text))?;
    Some((command.trim().trim_end_matches(';'), !prompt.is_empty()))
}

fn words(command: &str) -> impl Iterator<Item = &str> {
    command
        .split([' ', '\t', ',', ':'])
        .filter(|word| !word.is_empty())
}

fn is_quietly(word: &str) -> bool {
    word.len() >= 3 && "quietly".starts_with(word)
}

fn is_prefix(word: &&str) -> bool {
    is_quietly(word) || "capture".starts_with(word) || "noisily".starts_with(word)
}

fn is_harmless(command: &str) -> bool {
    let is_grouped = words(command)
        .take(3)
        .any(|word| ["by", "bys", "bysort"].contains(&word));
    let own = command
        .split_once(':')
        .filter(|_| is_grouped)
        .map_or(command, |(_, own)| own);
    let name = words(own).find(|word| !is_prefix(word)).unwrap_or_default();
    let runs_another = name == "eststo" && command.contains(':');
    !runs_another && HARMLESS.split(' ').any(|known| known.starts_with(name))
}

/// Whether it puts other results in place of those that Stata holds, and prints no model.
fn replaces_estimates(command: &str) -> bool {
    match Vec::from_iter(words(command).skip_while(is_prefix).take(2))[..] {
        ["estpost", ..] | ["ereturn", "post"] => true,
        [estimates, "restore" | "res" | "use"] => "estimates".starts_with(estimates),
        _ => false,
    }
}

/// The name in `eststo NAME`, `eststo NAME: …` or `estimates store NAME`.
fn stored_name(command: &str) -> Option<&str> {
    let head = command
        .split([',', ':'])
        .find(|part| part.contains("est"))?;
    let name = match Vec::from_iter(words(head).skip_while(is_prefix))[..] {
        ["eststo" | "_eststo", name] if !matches!(name, "clear" | "dir") => name,
        [estimates, store, name, ..]
            if estimates.len() >= 3
                && "estimates".starts_with(estimates)
                && store.len() >= 3
                && "store".starts_with(store) =>
        {
            name
        }
        _ => return None,
    };
    name.chars()
        .all(|c| c.is_alphanumeric() || c == '_')
        .then_some(name)
}

pub(in crate::parse) fn follow(text: &str, reading: &mut Reading) {
    if !reading
        .estimations
        .iter()
        .any(|it| it.program == Program::Stata)
    {
        return;
    }
    let mut cursor = Cursor::new(text);
    // The table whose estimates Stata holds.
    let mut held: Option<usize> = None;
    let mut next = 0;
    while let Some(line) = cursor.peek() {
        if let Some(table) = reading
            .estimations
            .get(next)
            .filter(|it| *it.lines.start() <= line.number)
        {
            let end = *table.lines.end();
            cursor.find(|line| line.number >= end);
            next += 1;
            continue;
        }
        let Some(line) = Joined::next(&mut cursor) else {
            break;
        };
        let Some((command, is_in_loop)) = echo(&line.text) else {
            continue;
        };
        let estimator = command::echoed(&format!(". {command}"));
        let is_storing = words(command).any(|word| word == "eststo") && command.contains(':');
        let is_new =
            estimator.is_none_or(|it| !AFTERWARDS.contains(&it)) || command.contains("post");
        let mut ahead = cursor;
        let mut later = std::iter::from_fn(|| Joined::next(&mut ahead));
        let end = later
            .find(|line| echo(&line.text).is_some())
            .map_or(u64::MAX, |line| line.number);
        let printed =
            next..next + reading.estimations[next..].partition_point(|it| *it.lines.start() < end);
        let is_quiet = words(command).take(5).any(is_quietly);
        let may_estimate = is_quiet && !is_harmless(command) && !replaces_estimates(command);
        if may_estimate || (estimator.is_some() && (!is_in_loop || is_quiet)) {
            let has_table = !printed.is_empty()
                || reading
                    .left_out
                    .iter()
                    .any(|part| (line.number..end).contains(&part.line));
            reading.quiet_last = (!has_table && is_new).then_some(line.number);
        } else if estimator.is_some() || (!printed.is_empty() && !is_in_loop) {
            reading.quiet_last = None;
        }
        if is_in_loop {
            held = None;
            continue;
        }
        if is_new && (estimator.is_some() || is_storing || !printed.is_empty()) {
            // A do-file or a loop prints many tables, and an estimator its first stages too.
            held = printed
                .clone()
                .last()
                .filter(|_| estimator.is_some() || printed.len() == 1);
        } else if (may_estimate && is_new) || replaces_estimates(command) {
            held = None;
        }
        if let Some(name) = stored_name(command)
            && let Some(at) = held
        {
            reading.estimations[at]
                .own_name
                .get_or_insert_with(|| name.to_owned());
        }
        if let Some(estimator) = estimator {
            let call = command
                .split(':')
                .find(|part| command::echoed(&format!(". {}", part.trim())) == Some(estimator));
            for table in &mut reading.estimations[printed] {
                table.call = Vec::from_iter(words(call.unwrap_or(command))).join(" ");
            }
        }
    }
}
