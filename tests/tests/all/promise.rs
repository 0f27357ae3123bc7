//! The whole promise, as a property: whenever nothing is stale and `verify` passes, every result
//! equals that of a run from scratch. No task declares an input or an output. `SEQUENCES=2000` tries more than the default few, and `SEED`
//! gives the first one's seed.

use std::io::BufRead;
use std::process::Stdio;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use fastrand::Rng;

use crate::prelude::*;

const SOURCES: usize = 3;

/// One task, which adds up what it reads, in each of the ways that a task can come to rest on
/// something.
struct Node {
    title: u8,
    /// Source files: one in the project, and one beside it.
    inside: Option<usize>,
    outside: Option<usize>,
    has_glob: bool,
    /// Whether it reads a file if that is there, and another through a link.
    has_option: bool,
    has_link: bool,
    has_cache: bool,
    blocked_by: Vec<usize>,
    /// Earlier tasks whose outputs it reads: its dependencies, and perhaps one of theirs.
    reads: Vec<usize>,
}

struct Sequence {
    random: Rng,
    project: Project,
    nodes: Vec<Node>,
    done_so_far: Vec<String>,
}

impl Sequence {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut nodes = Vec::<Node>::new();
        for at in 0..random.usize(2..=5) {
            let blocked_by: Vec<usize> = (0..at).filter(|_| random.bool()).collect();
            let mut reads = blocked_by.clone();
            reads.extend(
                random.choice(Vec::from_iter(
                    blocked_by
                        .iter()
                        .flat_map(|other| nodes[*other].blocked_by.clone()),
                )),
            );
            let mut source = || random.bool().then(|| random.usize(..SOURCES));
            nodes.push(Node {
                title: 0,
                inside: source(),
                outside: source(),
                has_glob: random.bool(),
                has_option: random.bool(),
                has_link: random.bool(),
                has_cache: random.bool(),
                blocked_by,
                reads,
            });
        }
        let mut sequence = Self {
            random,
            project: Project::default(),
            nodes,
            done_so_far: Vec::new(),
        };
        for source in 0..SOURCES {
            sequence.project.write(&format!("data/{source}"), "0\n");
            sequence
                .project
                .write(&format!("../outside/{source}"), "0\n");
        }
        sequence.project.ok("ln -s data/0 current");
        if seed % 3 == 2 {
            sequence
                .project
                .write("dawnboard.toml", "[workspace]\ncopy = true\n");
        }
        sequence.project.write("parts/first.txt", "0\n");
        for at in 0..sequence.nodes.len() {
            sequence.write_script(at);
        }
        sequence.add_tasks();
        sequence
    }

    /// Values are few, so that an edit often brings back an earlier state.
    fn small(&mut self) -> u8 {
        self.random.u8(..3)
    }

    fn write_script(&mut self, at: usize) {
        let start = self.small();
        let node = &self.nodes[at];
        let mut files = Vec::from_iter(node.inside.map(|source| format!("data/{source}")));
        files.extend(node.outside.map(|source| format!("../outside/{source}")));
        files.extend(
            node.reads
                .iter()
                .map(|other| format!("out/{other} shards/{other}/*")),
        );
        files.extend(node.has_glob.then(|| "parts/*.txt".into()));
        files.extend(node.has_link.then(|| "current".into()));
        files.extend(
            node.has_option
                .then(|| "$([ ! -e data/option ] || echo data/option)".into()),
        );
        let script = format!(
            r#"set -e; v=$(({start} + 3 * $1))
            pause() {{ if [ -e ../.hold-{at}-$1 ]; then : > ../.held; while [ -e ../.hold-{at}-$1 ]; do sleep 0.01; done; fi; }}
            pause early
            if [ -e cache-{at} ]; then read -r v < cache-{at}; else
              for file in {}; do read -r n < "$file"; v=$(((v * 31 + n) % 1000003)); done
              if {}; then echo $v > cache-{at}; fi
            fi
            pause late
            mkdir -p out shards/{at}; echo $v > out/{at}
            for ((n = 0; n <= v % 3; n++)); do echo $n > shards/{at}/$n; done
            echo "{{\"v\": $v}}""#,
            files.join(" "),
            node.has_cache,
        );
        self.project.write(&format!("code/{at}.sh"), script);
    }

    fn add_tasks(&self) {
        let task = |(at, node): (usize, &Node)| json!({"id": at, "title": node.title, "run": "bash code/{{id}}.sh {{title}}", "blocked_by": node.blocked_by});
        self.project.write(
            "../tasks.json",
            Value::from_iter(self.nodes.iter().enumerate().map(task)).to_string(),
        );
        self.project
            .ok("orchestrator task add ../tasks.json --update");
    }

    /// Something that a person might do at any time, even under a running task.
    fn meddle(&mut self) {
        let at = self.random.usize(..self.nodes.len());
        let value = self.small();
        let source = self.random.usize(..SOURCES);
        let line = match self.random.u8(..14) {
            0..2 => format!("echo {value} > data/{source}"),
            2 => format!("echo {value} > ../outside/{source}"),
            10 => format!("ln -sfn data/{source} current"),
            11 => format!("rm data/option || echo {value} > data/option"),
            12 => format!("[ ! -e cache-{at} ] || echo {value} > cache-{at}"),
            3 => format!(
                "if [ -e parts/more.txt ]; then rm parts/more.txt; else echo {value} > \
                 parts/more.txt; fi"
            ),
            4 => {
                self.write_script(at);
                format!(": script {at} is edited")
            }
            5 => format!("rm -f out/{at}"),
            6 => format!("mkdir -p out; echo {value} > out/{at}"),
            7 => format!("orchestrator task retry {at}"),
            _ => "orchestrator task retry --stale".to_owned(),
        };
        self.project.sh(&line);
        self.done_so_far.push(line);
    }

    fn interrupt_a_retry(&self) {
        let mut retry = self.project.command("orchestrator");
        let mut retry = retry
            .args(["task", "retry", "--stale"])
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        std::io::BufReader::new(retry.stdout.take().unwrap())
            .read_line(&mut String::new())
            .unwrap();
        retry.kill().unwrap();
        retry.wait().unwrap();
    }

    fn meddle_under_a_task(&mut self) {
        let at = self.random.usize(..self.nodes.len());
        let hold = format!(
            "../.hold-{at}-{}",
            if self.random.bool() { "early" } else { "late" }
        );
        self.project.ok(&format!(
            "rm -f ../.held; touch {hold}; orchestrator task retry {at}"
        ));
        let mut teammate = self.project.spawn("teammate worker --identity x --drain");
        wait_until("the task is running, or cannot", || {
            self.project.has("../.held") || teammate.has_ended()
        });
        self.meddle();
        self.meddle();
        let is_killed = self.random.u8(..4) == 0;
        if is_killed {
            teammate.kill();
        }
        std::fs::remove_file(self.project.path(&hold)).unwrap();
        teammate.finish();
        self.done_so_far
            .push(format!("(the last two under {hold}; killed: {is_killed})"));
    }

    fn step(&mut self) {
        match self.random.u8(..10) {
            0..4 => return self.meddle(),
            4..6 => return self.meddle_under_a_task(),
            6 => {
                let at = self.random.usize(..self.nodes.len());
                self.nodes[at].title = self.small();
                self.add_tasks();
                self.done_so_far.push(format!("retitle {at}"));
            }
            7 => {
                self.interrupt_a_retry();
                self.done_so_far
                    .push("retry --stale, interrupted".to_owned());
            }
            _ => self.done_so_far.push("nothing".to_owned()),
        }
        self.project.drain();
        self.done_so_far.push("drain".to_owned());
    }

    /// Runs the commands in order, without Dawnboard, on today's sources alone.
    fn values_from_scratch(&self) -> Vec<Value> {
        let commands = self
            .nodes
            .iter()
            .enumerate()
            .map(|(at, node)| format!("bash code/{at}.sh {}", node.title));
        let script = format!(
            "cd $(mktemp -d -p ..) && ln -s $OLDPWD/{{code,data,parts,current}} . && {}",
            Vec::from_iter(commands).join(" && ")
        );
        self.project
            .ok(&script)
            .stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// Returns whether `verify` passed, on a board with every task done.
    fn check(&self, seed: u64) -> bool {
        let stored = |at| {
            serde_json::from_str::<Value>(&self.project.read(&format!(".tasks/done-{at}.json")))
                .ok()
        };
        let Some(results) = (0..self.nodes.len())
            .map(|at| Some(stored(at)?["result"].take()))
            .collect::<Option<Vec<_>>>()
        else {
            return false;
        };
        let holds = self.project.sh("orchestrator verify").code == 0;
        if holds {
            assert_eq!(
                results,
                self.values_from_scratch(),
                "seed {seed}, after {:#?}",
                self.done_so_far
            );
        }
        holds
    }

    /// What the morning's advice says to do must be enough, the first time.
    fn recover(&self, seed: u64) {
        self.project.drain();
        let changed = self.project.status()["changed_outputs"]
            .as_object()
            .unwrap()
            .keys()
            .cloned()
            .collect::<Vec<_>>();
        if !changed.is_empty() {
            self.project
                .ok(&format!("orchestrator task retry {}", changed.join(" ")));
        }
        self.project.ok("orchestrator task retry --stale --failed");
        self.project.drain().exits(0);
        assert!(
            self.check(seed),
            "seed {seed} does not hold, after {:#?}: {:?} {}",
            self.done_so_far,
            self.project.sh("orchestrator verify"),
            self.project.status()
        );
    }
}

#[test]
fn results_that_hold_equal_those_of_a_run_from_scratch() {
    let sequences: u64 = std::env::var("SEQUENCES").map_or(20, |count| count.parse().unwrap());
    let first: u64 = std::env::var("SEED").map_or(0, |seed| seed.parse().unwrap());
    let next = AtomicU64::new(first);
    let held = AtomicUsize::new(0);
    let try_seeds = || {
        for seed in std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
            .take_while(|seed| *seed < first + sequences)
        {
            let mut sequence = Sequence::new(seed);
            sequence.project.drain().exits(0);
            for _ in 0..5 {
                sequence.step();
                held.fetch_add(sequence.check(seed).into(), Ordering::Relaxed);
            }
            sequence.recover(seed);
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(try_seeds);
        }
    });
    let held = held.into_inner();
    println!(
        "{sequences} sequences; verify passed after {held} of their steps, and at the end of each"
    );
    assert!(
        held as u64 >= sequences / 2,
        "the property was hardly put to the test"
    );
}
