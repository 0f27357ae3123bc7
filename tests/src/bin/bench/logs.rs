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
