//! Drawing, from the start of the program to the file on disk.

use dawnboard_tests::Project;
use serde_json::json;

use crate::{median, timed};

const SPECIFICATIONS: u32 = 1000;

pub(crate) fn curve() {
    let project = Project::default();
    let mut random = fastrand::Rng::with_seed(1);
    let task = |id: u32| {
        let beta = f64::from(id % 5) * 0.01 + random.f64() * 0.03;
        let term = |name: &str| json!({"term": name, "beta": beta, "se": 0.015});
        let result = json!({"term": "x", "terms": (["x", "a", "b", "c", "_cons"].map(term)), "obs": 4000, "df": 3995});
        json!({
            "id": id, "table": "t.csv", "run": format!("echo '{result}'"),
            "sample": id % 5, "controls": id / 5 % 5, "effects": id / 25 % 4, "cutoff": id / 100,
        })
    };
    project.add((0..SPECIFICATIONS).map(task).collect());
    project.drain().exits(0);
    for format in ["svg", "pdf", "png"] {
        let line = format!("orchestrator plot t.csv --kind curve -o curve.{format}");
        let seconds = median(&[(); 5].map(|()| timed(&project, &line)));
        let kilobytes = project
            .path(&format!("curve.{format}"))
            .metadata()
            .unwrap()
            .len()
            / 1000;
        println!(
            "a curve of {SPECIFICATIONS} specifications as {format}: {seconds:.2} s, {kilobytes} \
             kB"
        );
    }
    assert!(
        project
            .read("curve.svg")
            .contains(&format!(">{SPECIFICATIONS} specifications"))
    );
}
