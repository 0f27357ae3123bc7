//! The board's own cost, with commands that do nothing.

use std::time::{Duration, SystemTime};

use dawnboard_tests::fake::{Api, Fake, say};
use dawnboard_tests::{Project, children};
use serde_json::{Value, json};

use crate::{median, megabytes, quantile, seconds, timed};

const ROUNDS: usize = 3;
const TWO_JOBS: &str = "teammate a --identity x --jobs 2 --drain 2>a.log";
const TWO_TEAMMATES: &str =
    "for name in a b; do teammate $name --identity x --drain 2>$name.log & done; wait";

const IN_MANY_FOLDERS: &str = "mkdir -p {1..100}/{1..100}";
const IN_PLACE: &str = r"printf '[workspace]\nprivate = false\n' >dawnboard.toml";

fn no_ops(ids: std::ops::Range<usize>, shape: &str) -> Value {
    let task = |id: usize| match shape {
        "chain" => {
            json!({"id": id, "run": "true", "blocked_by": Vec::from_iter(id.checked_sub(1))})
        }
        "table" => json!({"id": id, "run": "echo '{\"n\": 1}'", "table": "t.csv"}),
        _ => json!({"id": id, "run": "true"}),
    };
    ids.map(task).collect()
}

/// The seconds to add the tasks, and for `team` to do them.
fn drain(project: &Project, team: &str, count: usize, shape: &str) -> (f64, f64) {
    project.write("tasks.json", no_ops(0..count, shape).to_string());
    let adding = timed(project, "orchestrator task add tasks.json >/dev/null 2>&1");
    let working = timed(project, team);
    assert_eq!(project.status()["counts"]["done"], count);
    (adding, working)
}

pub(crate) fn throughput() {
    let peers = [
        ("xargs -P2", "seq 2000 | xargs -P2 -n1 bash -c true"),
        (
            "task-spooler",
            "export TS_SOCKET=$PWD/socket TMPDIR=$PWD TS_SLOTS=2; for _ in $(seq 2000); do tsp \
             bash -c true; done >/dev/null; tsp -w; tsp -K",
        ),
        (
            "GNU parallel",
            "seq 2000 | PARALLEL_SHELL=bash parallel --will-cite -j2 --joblog log true",
        ),
    ];
    // Kept to the end: ext4 makes new files slowly just after many are deleted.
    let (mut times, mut kept) = (vec![Vec::new(); 8], Vec::new());
    for _ in 0..5 {
        kept.push(Project::default());
        let project = kept.last().unwrap();
        peers
            .iter()
            .enumerate()
            .for_each(|(nth, (_, line))| times[nth].push(timed(project, line)));
        let (adding, working) = drain(project, TWO_JOBS, 2000, "flat");
        times[3].push(working);
        times[4].push(adding + working);
        kept.push(Project::default());
        times[5].push(drain(kept.last().unwrap(), TWO_TEAMMATES, 2000, "flat").1);
        for (nth, setup) in [(6, IN_MANY_FOLDERS), (7, IN_PLACE)] {
            kept.push(Project::default());
            kept.last().unwrap().ok(setup);
            times[nth].push(drain(kept.last().unwrap(), TWO_JOBS, 2000, "flat").1);
        }
    }
    let names = peers.iter().map(|(name, _)| *name).chain([
        "teammate --jobs 2",
        "the same, with adding",
        "two teammates",
        "--jobs 2, 10,000 folders",
        "--jobs 2, views off",
    ]);
    for (name, own) in names.zip(&times) {
        println!(
            "{name:24} {:5.0} tasks/s, {:.2} of xargs",
            2000.0 / median(own),
            median(&times[0]) / median(own)
        );
    }
}

pub(crate) fn scale() {
    let mut kept = Vec::new();
    for shape in ["flat", "chain", "table"] {
        let mut each = |count: usize| {
            kept.push(Project::default());
            drain(kept.last().unwrap(), TWO_TEAMMATES, count, shape).1 * 1000.0 / count as f64
        };
        // In turn, so that a slow spell of the machine falls on both sizes.
        let (small, large): (Vec<f64>, Vec<f64>) =
            (0..ROUNDS).map(|_| (each(2000), each(20_000))).unzip();
        let (small, large) = (median(&small), median(&large));
        println!(
            "{shape:6} {small:.3} ms a task at 2,000, {large:.3} at 20,000: {:.2} times",
            large / small
        );
    }
}

pub(crate) fn latency() {
    let project = Project::default();
    let _team = ["a", "b"].map(|name| project.teammate(name));
    let time = |path: &str| project.read(path).trim().parse::<f64>().unwrap();
    let after_adding = (0..300).map(|id| {
        std::thread::sleep(Duration::from_millis(20));
        let mut add = project.command("orchestrator");
        add.args([
            "task",
            "add",
            "--id",
            &format!("n{id}"),
            "--run",
            "echo $EPOCHREALTIME > {{id}}",
        ]);
        let before = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
        add.output().unwrap();
        project.wait_for(&format!(".tasks/done-n{id}.json"));
        (time(&format!("n{id}")) - before) * 1000.0
    });
    let after_adding: Vec<f64> = after_adding.collect();
    let run = "echo $EPOCHREALTIME > start{{id}}; sleep 0.02; echo $EPOCHREALTIME > end{{id}}";
    let link = |id: usize| json!({"id": id, "run": run, "owner_pool": (["a", "b"][id % 2]), "blocked_by": Vec::from_iter(id.checked_sub(1))});
    project.add((0..=300).map(link).collect());
    project.wait_for(".tasks/done-300.json");
    let after_dependency: Vec<f64> = (0..300)
        .map(|id| (time(&format!("start{}", id + 1)) - time(&format!("end{id}"))) * 1000.0)
        .collect();
    for (name, samples) in [
        ("from starting `task add`", after_adding),
        ("from another teammate's command ending", after_dependency),
    ] {
        println!(
            "{name}: median {:.1} ms, p99 {:.1} ms",
            median(&samples),
            quantile(&samples, 0.99)
        );
    }
}

pub(crate) fn idle() {
    let fake = Fake::scripted([say("never")]);
    let project = Project::with_model(&fake, Api::Messages);
    let teammate = project.teammate("a");
    let work = |ids| {
        project.add(no_ops(ids, "flat"));
        project.ok("orchestrator wait");
        std::thread::sleep(Duration::from_secs(3));
        megabytes(teammate.pid(), "VmRSS")
    };
    let first = work(0..10_000);
    let busy = || {
        let nanos = |pid: u32| {
            project
                .read(&format!("/proc/{pid}/schedstat"))
                .split(' ')
                .next()
                .unwrap()
                .parse::<f64>()
                .unwrap()
        };
        children(teammate.pid())
            .into_iter()
            .chain([teammate.pid()])
            .map(nanos)
            .sum::<f64>()
            / 1e9
    };
    let before = busy();
    let waited = seconds(|| std::thread::sleep(Duration::from_secs(60)));
    let (share, guard) = (
        (busy() - before) / waited * 100.0,
        megabytes(children(teammate.pid())[0], "RssAnon"),
    );
    println!(
        "10,000 done: {share:.3}% of a core, {} model calls, {first:.1} MB resident (and \
         {guard:.1} MB private to its guard)",
        fake.count()
    );
    println!(
        "after 10,000 more: {:.1} MB; after 20,000 more: {:.1} MB",
        work(10_000..20_000),
        work(20_000..30_000)
    );
}

pub(crate) fn large() {
    let (project, small) = (Project::default(), Project::default());
    let add_one = |project: &Project| {
        median(
            &[(); 15].map(|()| timed(project, "orchestrator task add --run true >/dev/null 2>&1")),
        ) * 1000.0
    };
    let compare = |state: &str| {
        let read = median(&[(); 5].map(|()| {
            timed(
                &project,
                "find .tasks -maxdepth 1 -name '*.json' -exec cat {} + >/dev/null",
            )
        }));
        let status = median(&[(); 5].map(|()| timed(&project, "orchestrator status >/dev/null")));
        println!(
            "100,000 {state}: status {status:.2} s, reading every file {read:.2} s: {:.2} times",
            status / read
        );
    };
    project.add(no_ops(0..100_000, "flat"));
    compare("pending");
    println!(
        "adding one task: {:.1} ms there, {:.1} ms on an empty board",
        add_one(&project),
        add_one(&small)
    );
    timed(
        &project,
        "for name in a b; do teammate $name --identity x --drain 2>/dev/null & done; wait",
    );
    compare("done");
}

pub(crate) fn shared_inputs() {
    let project = Project::default();
    timed(
        &project,
        "mkdir data && cd data && for n in $(seq 10000); do echo $n > $n.csv; done",
    );
    project.add(
        (0..200)
            .map(|id| serde_json::json!({"id": id, "run": "true", "inputs": ["data"]}))
            .collect(),
    );
    timed(&project, "teammate a --identity x --drain 2>/dev/null");
    let lines = [
        "find data",
        "find data -newer dawnboard.toml",
        "orchestrator status",
    ];
    let rounds = [(); 21]
        .map(|()| lines.map(|line| timed(&project, &format!("{line} >/dev/null")) * 1000.0));
    let [names, times, status] = [0, 1, 2].map(|at| median(&rounds.map(|round| round[at])));
    println!("200 done tasks that share 10,000 files: status {status:.1} ms");
    println!(
        "find {names:.1} ms: {:.2} times; find -newer {times:.1} ms: {:.2} times",
        status / names,
        status / times
    );
}
