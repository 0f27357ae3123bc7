//! Teammates that are killed while their tasks, each of which writes several files, work in private
//! views and land, and then `task undo` killed as it takes them back. The verdict comes from the
//! project's files, and not from the board or the record of a landing.

use std::time::{Duration, Instant};

use landing::Landing;
use serde_json::{Value, json};

use crate::{PATIENCE, Process, Project};

const TASKS: usize = 40;
const LEDGERS: usize = 4;
/// It adds a file and a folder, replaces a file, writes through a hard link, deletes a file and
/// appends to one that it shares. Each run has a mark of its own, so that a mixture of two would
/// show.
const COMMAND: &str = r#"id=$DAWNBOARD_TASK_ID; mark="$id $RANDOM$RANDOM"
echo "$mark" >"added/$id"; mkdir -p "made/$id"; echo "$mark" >"made/$id/file"; sleep 0.0$((RANDOM % 3))
echo "$mark" | tee "replaced/$id" >"linked/$id"; rm "deleted/$id"; echo "$mark" >>ledger-{{ledger}}; [ {{passes}} = true ]"#;

#[derive(Clone, Copy, Debug)]
pub struct LandingStorm {
    pub seed: u64,
    pub teammates: usize,
    pub kills: usize,
    pub is_copy: bool,
}

#[derive(Debug, Default)]
pub struct Verdict {
    pub tasks: usize,
    pub kills: usize,
    /// Kills that left a landing open, for another process to finish.
    pub in_landings: usize,
    /// Kills of `task undo`, and those of them that left it half done.
    pub of_undos: usize,
    pub in_undos: usize,
    /// Times that the project was looked at under the landing lock.
    pub looks: usize,
    /// A line for each task that was seen partly landed, landed twice, lost, or landed although it
    /// failed.
    pub damage: Vec<String>,
}

fn passes(nth: usize) -> bool {
    nth % 8 != 7
}

/// Whether all of the task's changes are there, or none. The error says what is.
fn has_landed(project: &Project, nth: usize) -> Result<bool, String> {
    let ledger = project.read(&format!("ledger-{}", nth % LEDGERS));
    let lines = ledger
        .split_inclusive('\n')
        .filter(|line| line.starts_with(&format!("t{nth} ")))
        .collect();
    let read = |name: &str| project.read(&name.replace("ID", &format!("t{nth}")));
    let found = [
        read("added/ID"),
        read("made/ID/file"),
        read("replaced/ID"),
        read("twins/ID"),
        read("deleted/ID"),
        lines,
    ];
    let mark = found[0].as_str();
    if found == ["", "", "old\n", "old\n", "old\n", ""] && !project.has(&format!("made/t{nth}")) {
        Ok(false)
    } else if !mark.is_empty() && found == [mark, mark, mark, mark, "", mark] {
        Ok(true)
    } else {
        Err(format!("t{nth} is partly there: {found:?}"))
    }
}

/// The teammate that is landing just now, if one comes to within a moment.
fn lander(project: &Project) -> Option<usize> {
    let start = Instant::now();
    while start.elapsed() < Duration::from_millis(300) {
        if let Some(id) = project.read(".runs/landing.lock").split('/').nth(2) {
            let task: Value =
                serde_json::from_str(&project.read(&format!(".tasks/in_progress-{id}.json")))
                    .ok()?;
            return task["owner"].as_str()?.strip_prefix('w')?.parse().ok();
        }
        std::thread::sleep(Duration::from_micros(100));
    }
    None
}

impl LandingStorm {
    pub fn run(self) -> Verdict {
        let (mut random, mut verdict) = (fastrand::Rng::with_seed(self.seed), Verdict::default());
        while verdict.kills < self.kills {
            self.round(&mut random, &mut verdict);
        }
        verdict
    }

    fn project(self) -> Project {
        // In a debug build, this chooses the kind of sandbox and view.
        let project = Project::default().env(
            "DAWNBOARD_FAULT",
            &std::env::var("DAWNBOARD_FAULT").unwrap_or_default(),
        );
        project.settings(&format!(
            "strict_shell = true\n[workspace]\ncopy = {}",
            self.is_copy
        ));
        project.ok(&format!(
            "mkdir added made replaced linked deleted; for n in $(seq 0 {}); do echo old | tee \
             {{replaced,linked,deleted}}/t$n; done; cp -al linked twins; for n in $(seq 0 {}); do \
             echo start >ledger-$n; done",
            TASKS - 1,
            LEDGERS - 1
        ));
        let task = |nth: usize| {
            let attempts = if passes(nth) { 1000 } else { 1 };
            json!({"id": format!("t{nth}"), "run": COMMAND, "ledger": nth % LEDGERS, "passes": passes(nth), "max_attempts": attempts})
        };
        project.add((0..TASKS).map(task).collect());
        project
    }

    fn round(self, random: &mut fastrand::Rng, verdict: &mut Verdict) {
        let project = self.project();
        let own = system::Project::find(Some(project.root())).unwrap();
        let start =
            |nth: usize| project.spawn(&format!("teammate w{nth} --identity 'Works in a storm.'"));
        let mut team: Vec<Process> = (0..self.teammates).map(start).collect();
        let count = |state: &str| {
            let names = std::fs::read_dir(project.path(".tasks")).unwrap().flatten();
            names
                .filter(|entry| entry.file_name().to_string_lossy().starts_with(state))
                .count()
        };
        let began = Instant::now();
        while count("done-") + count("blocked-") < TASKS - self.teammates
            && began.elapsed() < PATIENCE
        {
            std::thread::sleep(Duration::from_millis(random.u64(..40)));
            if count("in_progress-") == 0 {
                continue;
            }
            let aimed = (random.u8(..4) > 0).then(|| lander(&project)).flatten();
            let victim = aimed.unwrap_or_else(|| random.usize(..self.teammates));
            std::thread::sleep(Duration::from_micros(random.u64(..3000)));
            let open =
                || Some(project.read(".runs/landing.lock")).filter(|attempt| !attempt.is_empty());
            if random.bool() {
                team[victim].kill_with_guard();
            } else {
                team[victim].kill();
            }
            verdict.kills += 1;
            verdict.in_landings += usize::from(aimed.is_some() && open().is_some());
            // Taking the lock finishes an open landing, so most are left for the team to find.
            if random.u8(..3) == 0 {
                let _lock = Landing::take(&own).unwrap();
                verdict
                    .damage
                    .extend((0..TASKS).filter_map(|nth| has_landed(&project, nth).err()));
                verdict.looks += 1;
            }
            for (nth, teammate) in team.iter_mut().enumerate() {
                if teammate.has_ended() {
                    *teammate = start(nth);
                }
            }
        }
        project.sh("orchestrator wait --timeout 100s");
        drop(team);
        verdict.tasks += TASKS;
        for nth in 0..TASKS {
            let is_done = project.has(&format!(".tasks/done-t{nth}.json"));
            match has_landed(&project, nth) {
                Ok(has_landed) if has_landed == passes(nth) && is_done == passes(nth) => {}
                Ok(has_landed) => verdict.damage.push(format!(
                    "t{nth}: passes {}, landed {has_landed}, done {is_done}, after {:?}",
                    passes(nth),
                    project.events(&format!("t{nth}"))
                )),
                Err(partly) => verdict.damage.push(partly),
            }
        }
        let mut done: Vec<usize> = (0..TASKS).filter(|nth| passes(*nth)).collect();
        random.shuffle(&mut done);
        done.into_iter()
            .take(TASKS / 4)
            .for_each(|nth| kill_undo(&project, nth, random, verdict));
    }
}

/// Whoever next looks at the board must find the task done with all its files, or undone with none.
fn kill_undo(project: &Project, nth: usize, random: &mut fastrand::Rng, verdict: &mut Verdict) {
    let is_open = || !project.read(".runs/landing.lock").is_empty();
    let mut undo = project.spawn(&format!("orchestrator task undo t{nth}"));
    while !is_open() && !undo.has_ended() {
        std::thread::sleep(Duration::from_micros(50));
    }
    std::thread::sleep(Duration::from_micros(random.u64(..4000)));
    let is_killed = !undo.has_ended();
    undo.kill();
    verdict.kills += usize::from(is_killed);
    verdict.of_undos += usize::from(is_killed);
    verdict.in_undos += usize::from(is_open());
    let is_done = project.task(&format!("t{nth}"))["state"] == "done";
    match has_landed(project, nth) {
        Ok(has_landed) if has_landed == is_done && (is_killed || !is_done) => {}
        Ok(has_landed) => verdict.damage.push(format!(
            "t{nth}, after its undo: landed {has_landed}, done {is_done}"
        )),
        Err(partly) => verdict.damage.push(partly),
    }
    verdict
        .damage
        .extend((0..TASKS).filter_map(|other| has_landed(project, other).err()));
}
