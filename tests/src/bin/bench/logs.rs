//! Reading estimates out of a long log, from the start of the program to its JSON.

use dawnboard_tests::Project;

use crate::{median, timed};

const BYTES: usize = 100_000_000;
const OTHER_LINES: &str =
    ". replace wage = wage / 1.08 if year == 1984\n(545 real changes made)\n\n";

pub(crate) fn long_logs() {
    let project = Project::default();
    let tables = include_str!("../../../fixtures/two-models.log");
    for (kind, part) in [
        ("a table in 1,000 lines", OTHER_LINES.repeat(660) + tables),
        ("nothing but tables", tables.to_owned()),
    ] {
        project.write("long.log", part.repeat(BYTES / part.len()));
        let seconds = median(&[(); 5].map(|()| {
            timed(
                &project,
                "orchestrator estimates long.log --json > /dev/null",
            )
        }));
        let found = project
            .ok("orchestrator estimates long.log | grep -c '^#'")
            .stdout;
        assert_eq!(found.trim().parse(), Ok(BYTES / part.len() * 2));
        println!(
            "100 MB of Stata, {kind}: {seconds:.2} s, {:.0} MB/s",
            BYTES as f64 / 1e6 / seconds
        );
    }
}

/// Every regression differs, and the draft has 20 tables of them among 30,000 words.
pub(crate) fn audit() {
    let project = Project::default();
    let mut rng = fastrand::Rng::with_seed(1);
    let rule = "-".repeat(78);
    let (mut log, mut models) = (String::new(), Vec::new());
    while log.len() < BYTES {
        let obs = rng.u32(1000..50_000);
        let terms = [(); 8].map(|()| (rng.f64() - 0.5, 0.01 + rng.f64() / 10.0));
        let row = |(nth, (beta, se)): (usize, &(f64, f64))| {
            let (t, low, high) = (beta / se, beta - 2.0 * se, beta + 2.0 * se);
            format!(
                "{:>12} | {beta:>10.6} {se:>10.6} {t:>8.2}   0.500 {low:>12.6} {high:>11.6}\n",
                format!("x{nth}")
            )
        };
        let rows = String::from_iter(terms.iter().enumerate().map(row));
        log += &format!(
            "{}. regress y x*\n\nLinear regression          Number of obs = {obs}\n\n{rule}\n           \
             y | Coefficient  std. err.      t    P>|t|     [95% conf. interval]\n-------------+{}\n{rows}{rule}\n\n",
            OTHER_LINES.repeat(30),
            &rule[14..]
        );
        models.push((obs, terms));
    }
    let table = |columns: &[(u32, [(f64, f64); 8])]| {
        let cells = |cell: &dyn Fn(usize) -> String| {
            String::from_iter((0..6).map(|at| format!(" & {}", cell(at))))
        };
        let term = |nth: usize| {
            let (betas, errors) = (
                cells(&|at| format!("{:.3}", columns[at].1[nth].0)),
                cells(&|at| format!("({:.3})", columns[at].1[nth].1)),
            );
            format!("Term {nth}{betas} \\\\\n{errors} \\\\\n")
        };
        let prose = format!(
            "The effect is {:.3}, {}\n\n",
            columns[0].1[0].0,
            "and so on for a while ".repeat(10)
        )
        .repeat(24);
        let (heading, rows) = (
            cells(&|at| format!("({})", at + 1)),
            String::from_iter((0..8).map(term)),
        );
        format!(
            "{prose}\\begin{{tabular}}{{lcccccc}}\n{heading} \\\\\n{rows}N{} \\\\\n\\end{{tabular}}\n",
            cells(&|at| columns[at].0.to_string())
        )
    };
    project.write("long.log", log);
    project.write(
        "draft.tex",
        String::from_iter(models.chunks(models.len() / 20).take(20).map(table)),
    );
    let seconds = median(
        &[(); 3].map(|()| timed(&project, "orchestrator audit draft.tex long.log > counts")),
    );
    println!(
        "{} regressions in 100 MB: {seconds:.1} s\n{}",
        models.len(),
        project.read("counts")
    );
}
