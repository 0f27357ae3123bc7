//! What a private view and tracing add to an attempt, in a large project and to real analyses.

use dawnboard_tests::Project;
use serde_json::json;

use crate::{median, timed};

const FILES: usize = 10_000;

fn large_project(folders: usize) -> Project {
    let project = Project::default();
    for nth in 0..FILES {
        project.write(
            &format!("code/{}/{}/{nth}.txt", nth % folders % 10, nth % folders),
            [b'x'; 2000],
        );
    }
    project.ok("mkdir out; head -c 1G /dev/zero >data.bin");
    project
}

/// Milliseconds for each of `count` attempts, one after another.
fn each(project: &Project, workspace: &str, command: &str, count: usize) -> f64 {
    project.ok("rm -rf .tasks out/*");
    project.settings(&format!("[workspace]\n{workspace}"));
    project.add(
        (0..count)
            .map(|id| json!({"id": id, "run": command}))
            .collect(),
    );
    timed(project, "teammate w --identity Works. --drain &>../log") * 1000.0 / count as f64
}

pub(crate) fn views() {
    let (reads, writes) = (": <dawnboard.toml", "echo 1 >out/{{id}}");
    for folders in [100, 1000] {
        let project = large_project(folders);
        for (what, command) in [("changes nothing", reads), ("writes a file", writes)] {
            let rounds = [(); 5].map(|()| {
                ["private = false", ""].map(|workspace| each(&project, workspace, command, 100))
            });
            let [plain, overlay] = [0, 1].map(|nth| median(&rounds.map(|round| round[nth])));
            println!(
                "{folders} folders, {what}: {plain:.1} ms with no view, and an overlay adds {:.1} \
                 ms",
                overlay - plain
            );
        }
        println!(
            "{folders} folders, a copy: {:.0} ms",
            each(&project, "copy = true", writes, 5)
        );
    }
}

/// The example's fixed-effects regression, as a task with default settings and in a plain shell.
pub(crate) fn analyses() {
    const COUNT: usize = 5;
    const MODEL: &str = "lwage ~ union + married + expersq";
    let project = Project::default();
    project.ok("orchestrator -C example init --example && cp example/wage_panel.csv panel.csv");
    project.write(
        "fit.R",
        format!("fit <- lm({MODEL} + factor(nr) + factor(year), read.csv('panel.csv'))\nprint(coef(fit)[2])"),
    );
    project.write(
        "fit.py",
        format!(
            "import pandas, statsmodels.formula.api as smf\n\
             fit = smf.ols('{MODEL} + C(nr) + C(year)', pandas.read_csv('panel.csv')).fit()\n\
             print(fit.params['union'])"
        ),
    );
    project.ok("mkdir out");
    for command in ["Rscript fit.R", "/usr/bin/python3 fit.py"] {
        let in_shell = format!("for _ in $(seq {COUNT}); do {command} >/dev/null; done");
        let rounds = [(); 7].map(|()| {
            let plain = timed(&project, &in_shell) * 1000.0 / COUNT as f64;
            [plain, each(&project, "", command, COUNT) / plain]
        });
        assert_eq!(project.status()["counts"]["done"], COUNT);
        let [plain, ratio] = [0, 1].map(|nth| median(&rounds.map(|round| round[nth])));
        println!("{command}: {plain:.0} ms in a shell, and {ratio:.3} times that as a task");
    }
}
