//! `build` with nothing declared, beside GNU make with a full Makefile.

use std::fmt::Write;

use dawnboard_tests::Project;

use crate::{median, timed};

/// Half of the tasks each copy a source, and the other half each copy one of those copies.
fn project(tasks: usize) -> Project {
    let project = Project::default();
    let pairs = tasks / 2;
    let mut makefile = format!(
        "all:{}\n",
        String::from_iter((1..=pairs).map(|n| format!(" out/{n}")))
    );
    for n in 1..=pairs {
        project.write(&format!("src/{n}"), n.to_string());
        for (from, to) in [("src", "mid"), ("mid", "out")] {
            writeln!(makefile, "{to}/{n}: {from}/{n}\n\tcp {from}/{n} {to}/{n}").unwrap();
        }
    }
    project.write("Makefile", makefile);
    let entry = |from: &str, to: &str| {
        format!(
            "[[tasks]]\nid = '{to}{{{{n}}}}'\nrun = 'cp {from}/{{{{n}}}} {to}/{{{{n}}}}'\neach = {{ n = '1..{pairs}' }}\n"
        )
    };
    project.write("dawnboard.toml", entry("src", "mid") + &entry("mid", "out"));
    project.ok("mkdir mid out");
    project
}

pub(crate) fn beside_make() {
    for tasks in [1000, 10_000] {
        for command in ["make -s -j2", "orchestrator build --jobs 2 2>/dev/null"] {
            let project = project(tasks);
            let full = timed(&project, command);
            let idle = median(&[(); 7].map(|()| timed(&project, command)));
            let leaf =
                median(&[(); 5].map(|()| timed(&project, &format!("echo . >> src/1; {command}"))));
            assert_eq!(project.read("out/1"), project.read("src/1"));
            println!(
                "{tasks} tasks, {command}: full {full:.2} s, nothing to do {idle:.3} s, one edited source {leaf:.3} s"
            );
        }
    }
}
