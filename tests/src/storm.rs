//! Teammates working through a graph of tasks while they are killed and stopped, and an editor
//! saves over their files. The verdict comes from what the commands themselves record, not from the
//! board.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::{Process, Project};

/// An executor holds its task's lock file, and so does everything that it starts. Every fourth
/// leaves a process behind in a session of its own, with an empty environment, which lives until it
/// is killed or the storm ends. They keep their record beside the project, where a view hides none
/// of it.
const COMMAND: &str = r#"cd ..; exec 9>>"held/$DAWNBOARD_TASK_ID"
flock -n 9 || echo "overlap $DAWNBOARD_TASK_ID" >>record
after={{after}}; for id in $after; do [ -e "ended/$id" ] || echo "early $DAWNBOARD_TASK_ID" >>record; done
[ {{lingers}} = false ] || { env -i "$(command -v setsid)" "$(command -v flock)" -s gate true & }
sleep {{seconds}}; while [ -e behind ]; do sleep 0.01; done
: >"ended/$DAWNBOARD_TASK_ID"; echo "end $DAWNBOARD_TASK_ID" >>record"#;

#[derive(Clone, Copy, Debug)]
pub struct Storm {
    pub seed: u64,
    pub teammates: usize,
    /// How many tasks each works on at once.
    pub jobs: usize,
    pub tasks: usize,
    /// Kills, stops and editor saves.
    pub blows: [usize; 3],
    pub purge: bool,
}

#[derive(Debug, Default, PartialEq)]
pub struct Damage {
    pub lost: usize,
    pub overlapping: usize,
    pub early: usize,
    pub orphans: usize,
    pub recorded_twice: usize,
}

#[derive(Debug)]
pub struct Verdict {
    pub damage: Damage,
    pub blows: [usize; 3],
    pub recovered: usize,
    pub set_aside: usize,
}

impl Storm {
    pub fn run(self) -> Verdict {
        let mut random = fastrand::Rng::with_seed(self.seed);
        let project =
            Project::default().env("DAWNBOARD_FAULT", if self.purge { "" } else { "no-purge" });
        project.ok("cd .. && mkdir held ended && touch gate record");
        let gate = std::fs::File::open(project.path("../gate")).unwrap();
        gate.lock().unwrap();
        let task = |nth: usize| {
            let after: Vec<String> = (0..random.usize(..3).min(nth))
                .map(|_| format!("t{}", random.usize(nth.saturating_sub(200)..nth)))
                .collect();
            json!({"id": format!("t{nth}"), "run": COMMAND, "after": after.join(" "), "blocked_by": after, "max_attempts": 1000,
                "lingers": nth.is_multiple_of(4), "seconds": format!("0.0{}", random.u8(1..8))})
        };
        project.add((0..self.tasks).map(task).collect());

        let start = |nth: usize| {
            project.spawn(&format!(
                "teammate w{nth} --jobs {} --identity 'Works in a storm.'",
                self.jobs
            ))
        };
        let mut team: Vec<Process> = (0..self.teammates).map(start).collect();
        let (mut blows, mut stopped, mut open) =
            ([0; 3], Vec::<(usize, Instant)>::new(), Vec::new());
        let (mut done, mut moved) = (0, Instant::now());
        while done < self.tasks && moved.elapsed() < crate::PATIENCE {
            // Paced by the work, and the work waits for it, so that the blows fall all through it
            // at any speed.
            let ended = std::fs::read_dir(project.path("../ended")).unwrap().count();
            let due = |kind: usize| self.blows[kind] * (ended + ended / 8 + 5) / self.tasks;
            match blows[0] + 3 < due(0) {
                true => std::fs::write(project.path("../behind"), "").unwrap(),
                false => drop(std::fs::remove_file(project.path("../behind"))),
            }
            let victim = random.usize(..self.teammates);
            if blows[0] < due(0) {
                if random.bool() {
                    team[victim].kill_with_guard()
                } else {
                    team[victim].kill()
                }
                blows[0] += 1;
            } else if blows[1] < due(1) {
                team[victim].signal(Signal::SIGSTOP);
                stopped.push((
                    victim,
                    Instant::now() + Duration::from_millis(random.u64(5..600)),
                ));
                blows[1] += 1;
            }
            // An editor opens a task that is about to be claimed, and saves it a moment later,
            // whatever has happened.
            if blows[2] + open.len() < due(2) {
                let mut names = (done..self.tasks)
                    .chain(0..done)
                    .skip(random.usize(..10))
                    .map(|nth| format!(".tasks/pending-t{nth}.json"));
                let file = names.find_map(|name| {
                    Some((
                        serde_json::from_str::<Value>(&project.read(&name)).ok()?,
                        name,
                    ))
                });
                open.extend(file.map(|file| {
                    (
                        file,
                        Instant::now() + Duration::from_millis(random.u64(..150)),
                    )
                }));
            }
            for ((mut task, name), _) in
                open.extract_if(.., |(_, save_at)| *save_at <= Instant::now())
            {
                task["note"] = format!("edit {}", blows[2]).into();
                project.write(&name, task.to_string());
                blows[2] += 1;
            }
            stopped
                .extract_if(.., |(_, until)| *until <= Instant::now())
                .for_each(|(nth, _)| team[nth].signal(Signal::SIGCONT));
            for (nth, teammate) in team.iter_mut().enumerate() {
                if teammate.has_ended() {
                    stopped.retain(|(other, _)| *other != nth);
                    *teammate = start(nth);
                }
            }
            std::thread::sleep(Duration::from_millis(random.u64(..8)));
            while done < self.tasks && project.has(&format!("../ended/t{done}")) {
                (done, moved) = (done + 1, Instant::now());
            }
        }
        team.iter()
            .for_each(|teammate| teammate.signal(Signal::SIGCONT));
        project.sh("rm -f ../behind; orchestrator wait --timeout 100s");
        drop(team);
        self.judge(&project, blows)
    }

    fn judge(self, project: &Project, blows: [usize; 3]) -> Verdict {
        let (ids, record) = (
            (0..self.tasks).map(|nth| format!("t{nth}")),
            project.read("../record"),
        );
        let lines = |kind: &str| {
            record
                .lines()
                .filter_map(|line| line.strip_prefix(kind))
                .collect::<Vec<_>>()
        };
        let ended: HashSet<&str> = lines("end ").into_iter().collect();
        let count = |id: &str, event: &str| {
            project
                .events(id)
                .iter()
                .filter(|name| *name == event)
                .count()
        };
        let damage = Damage {
            lost: ids
                .clone()
                .filter(|id| {
                    !ended.contains(id.as_str()) || !project.has(&format!(".tasks/done-{id}.json"))
                })
                .count(),
            overlapping: lines("overlap ").len(),
            early: lines("early ").len(),
            orphans: ids
                .clone()
                .filter(|id| project.is_locked(&format!("../held/{id}")))
                .count(),
            recorded_twice: ids.clone().filter(|id| count(id, "done") > 1).count(),
        };
        let set_aside =
            std::fs::read_dir(project.path(".tasks/.set-aside")).map_or(0, Iterator::count);
        Verdict {
            damage,
            blows,
            recovered: ids.map(|id| count(&id, "recovered")).sum(),
            set_aside,
        }
    }
}
