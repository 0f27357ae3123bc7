//! A project in a temporary folder. Its commands see none of the machine's environment but PATH.

use std::fs;
use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::fake::{Api, Fake, KEY};
use crate::{PATIENCE, children, program_name, programs, signal, wait_until};

const IN_PLACE: &str = "\n[workspace]\nprivate = false\n";

pub struct Project {
    home: tempfile::TempDir,
    root: PathBuf,
    environment: Vec<(String, String)>,
    is_in_place: bool,
    /// Who runs its commands, if not this process's user.
    user: Option<u32>,
}

#[derive(Debug)]
pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self:#?}");
        self
    }

    /// Asserts that stdout or stderr holds the text.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "{text:?} is not in {self:#?}"
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON: {self:#?}"))
    }
}

/// A running command, killed when this is dropped.
pub struct Process {
    child: Child,
    stdout: tempfile::NamedTempFile,
    stderr: tempfile::NamedTempFile,
}

fn contents(file: &tempfile::NamedTempFile) -> String {
    let (mut reader, mut bytes) = (file.reopen().unwrap(), Vec::new());
    reader
        .rewind()
        .and_then(|()| reader.read_to_end(&mut bytes))
        .unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}

impl Process {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, which: Signal) {
        signal(self.pid(), which);
    }

    /// The worst crash: nothing is left to clean up after it but the board's own purge.
    pub fn kill_with_guard(&mut self) {
        self.signal(Signal::SIGSTOP);
        let guards = children(self.pid())
            .into_iter()
            .filter(|pid| program_name(*pid) == "dawnboard-guard");
        guards.for_each(|guard| signal(guard, Signal::SIGKILL));
        self.kill();
    }

    pub fn kill(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn stdout(&self) -> String {
        contents(&self.stdout)
    }

    pub fn stderr(&self) -> String {
        contents(&self.stderr)
    }

    #[track_caller]
    pub fn finish(self) -> Output {
        self.finish_within(PATIENCE)
    }

    #[track_caller]
    pub fn finish_within(mut self, patience: Duration) -> Output {
        let start = Instant::now();
        while !self.has_ended() {
            assert!(
                start.elapsed() < patience,
                "it did not end; stderr:\n{}",
                self.stderr()
            );
            std::thread::sleep(Duration::from_millis(2));
        }
        let output = Output {
            code: self.child.wait().unwrap().code().unwrap_or(-1),
            stdout: self.stdout(),
            stderr: self.stderr(),
        };
        assert!(!output.stderr.contains("panicked at"), "{output:#?}");
        output
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Default for Project {
    fn default() -> Self {
        Self::named("project")
    }
}

impl Project {
    pub fn named(name: &str) -> Self {
        let home = tempfile::tempdir().unwrap();
        let root = home.path().canonicalize().unwrap().join(name);
        fs::create_dir_all(&root).unwrap();
        let path = format!(
            "{}:/usr/local/bin:/usr/bin:/bin:{}",
            programs().display(),
            std::env::var("PATH").unwrap()
        );
        let environment = [
            ("PATH", path),
            ("HOME", home.path().display().to_string()),
            ("LANG", "C.UTF-8".to_owned()),
        ];
        let project = Self {
            environment: environment
                .map(|(name, value)| (name.to_owned(), value))
                .into(),
            home,
            root,
            is_in_place: false,
            user: None,
        };
        project.settings("");
        project
    }

    /// A project whose model is the fake, on this API.
    pub fn with_model(fake: &Fake, api: Api) -> Self {
        Self::default().model(fake, api)
    }

    /// For a fake that must know the project's folder before it starts.
    pub fn model(self, fake: &Fake, api: Api) -> Self {
        let project = self
            .env("DAWNBOARD_PROVIDER", api.provider())
            .env("DAWNBOARD_BASE_URL", &fake.url(api));
        project
            .env("DAWNBOARD_MODEL", "fake")
            .env("DAWNBOARD_API_KEY", KEY)
    }

    /// Leaves the project with no settings file.
    pub fn plain(self) -> Self {
        fs::remove_file(self.path("dawnboard.toml")).unwrap();
        self
    }

    /// Switches private views off, here and in any later settings.
    pub fn in_place(mut self) -> Self {
        self.is_in_place = true;
        self.write("dawnboard.toml", self.read("dawnboard.toml") + IN_PLACE);
        self
    }

    /// Has an ordinary user own the project and run its commands, if the tests run as root.
    pub fn of_ordinary_user(self) -> Self {
        const NOBODY: u32 = 65534;
        if !nix::unistd::geteuid().is_root() {
            return self;
        }
        // The checkout may be in a folder that only root can enter.
        let programs = format!(
            "'{}'/{{orchestrator,teammate,subagent}}",
            programs().display()
        );
        self.ok(&format!(
            "mkdir ~/bin; chown -R {NOBODY}:{NOBODY} ~; ln {programs} ~/bin || cp {programs} ~/bin"
        ));
        let path = format!(
            "{}/bin:/usr/local/bin:/usr/bin:/bin",
            self.home.path().display()
        );
        let mut project = self.env("PATH", &path);
        project.user = Some(NOBODY);
        project
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.environment.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Writes the settings. They end in a `[model]` table with short delays, which `more` may not
    /// repeat.
    pub fn settings(&self, more: &str) {
        let (tables, model) = more.split_once("[model]").unwrap_or((more, ""));
        let views = if self.is_in_place { IN_PLACE } else { "" };
        self.write(
            "dawnboard.toml",
            format!("{tables}\n[model]\nretry_delay = \"10ms\"\n{model}{views}"),
        );
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.join(relative)
    }

    /// Writes by rename, as editors do, so that nobody sees half a file.
    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) {
        let (path, draft) = (
            self.path(relative),
            tempfile::NamedTempFile::new_in(self.home.path()).unwrap(),
        );
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&draft, content).unwrap();
        draft.persist(path).unwrap();
    }

    /// Empty if the file is missing.
    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap_or_default()
    }

    pub fn has(&self, relative: &str) -> bool {
        self.path(relative).exists()
    }

    /// The project's folder, and those that hold what each running task has written in its view.
    pub fn places(&self) -> Vec<PathBuf> {
        let views = fs::read_dir(self.path(".runs/views"))
            .into_iter()
            .flatten()
            .flatten();
        views
            .map(|view| view.path().join("layer"))
            .chain([self.root.clone()])
            .collect()
    }

    /// Waits until the file is in the project, or in the view of a running task.
    #[track_caller]
    pub fn wait_for(&self, relative: &str) {
        wait_until(&format!("{relative} exists"), || {
            self.places()
                .iter()
                .any(|place| place.join(relative).exists())
        });
    }

    /// Whether some process holds an `flock` on the file. Commands show with it that they are
    /// alive, even from inside a sandbox.
    pub fn is_locked(&self, relative: &str) -> bool {
        File::open(self.path(relative)).is_ok_and(|file| file.try_lock_shared().is_err())
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(self.environment.iter().cloned())
            .current_dir(&self.root)
            .stdin(Stdio::null());
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command
    }

    /// Starts a line of shell. A single command replaces the shell, so the process is that command.
    pub fn spawn(&self, script: &str) -> Process {
        let [stdout, stderr] =
            [(); 2].map(|()| tempfile::NamedTempFile::new_in(self.home.path()).unwrap());
        let mut command = self.command("bash");
        command
            .args(["-c", script])
            .stdout(stdout.reopen().unwrap())
            .stderr(stderr.reopen().unwrap());
        Process {
            child: command.spawn().unwrap(),
            stdout,
            stderr,
        }
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> Output {
        self.spawn(script).finish()
    }

    #[track_caller]
    pub fn ok(&self, script: &str) -> Output {
        self.sh(script).exits(0)
    }

    #[track_caller]
    pub fn add(&self, tasks: Value) {
        self.write("../added.json", tasks.to_string());
        self.ok("orchestrator task add ../added.json");
    }

    #[track_caller]
    pub fn task(&self, id: &str) -> Value {
        self.ok(&format!("orchestrator task show '{id}' --json"))
            .json()
    }

    /// The names of the events in a task's history.
    pub fn events(&self, id: &str) -> Vec<String> {
        let log = self.read(&format!(".tasks/.log/{}", id.to_lowercase()));
        let entries = log
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok());
        entries
            .map(|entry| entry["event"].as_str().unwrap().to_owned())
            .collect()
    }

    #[track_caller]
    pub fn status(&self) -> Value {
        self.ok("orchestrator status --json").json()
    }

    /// Starts a resident teammate, and returns once it is up.
    pub fn teammate(&self, name: &str) -> Process {
        let process = self.spawn(&format!(
            "teammate '{name}' --identity 'Does what it is given.'"
        ));
        wait_until("the teammate is up", || {
            self.read(&format!(".team/{name}/.presence"))
                .contains(&format!(":{},", process.pid()))
        });
        process
    }

    #[track_caller]
    pub fn drain(&self) -> Output {
        self.sh("teammate worker --identity 'Does what it is given.' --drain")
    }

    /// Runs `subagent --json` on the task, and returns its line.
    #[track_caller]
    pub fn subagent(&self, task: Value) -> Value {
        self.write("../task.json", format!("{task:#}"));
        let output = self.sh("subagent --json < ../task.json");
        let line = output.json();
        assert_eq!(
            (output.code == 0, output.stdout.lines().count()),
            (line["status"] == "done", 1),
            "{output:#?}"
        );
        line
    }

    /// Puts TLS in front of a port, with a certificate from the authority in `ca.pem`. Returns the
    /// base URL.
    pub fn serve_tls(&self, port: u16, only_curve: Option<&str>) -> (Process, String) {
        let new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1";
        let leaf = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE -CA \
                    ca.pem -CAkey ca.key";
        self.ok(&format!(
            "{new} -subj /CN=authority -keyout ca.key -out ca.pem && {new} -subj /CN=server \
             -keyout server.key -out server.pem {leaf}"
        ));
        self.serve_certificate(port, only_curve)
    }

    /// The same with the certificate that is in `server.pem` already.
    pub fn serve_certificate(&self, port: u16, only_curve: Option<&str>) -> (Process, String) {
        let helper = crate::repository().join("tests/helpers/tls_front.py");
        let front = self.spawn(&format!(
            "python3 '{}' {port} {}",
            helper.display(),
            only_curve.unwrap_or_default()
        ));
        wait_until("TLS is served", || front.stdout().ends_with('\n'));
        let url = format!("https://127.0.0.1:{}/v1", front.stdout().trim());
        (front, url)
    }

    /// A CSV table's rows.
    pub fn table(&self, relative: &str) -> Vec<Vec<String>> {
        let text = self.read(relative);
        let reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .from_reader(text.strip_prefix('\u{feff}').unwrap().as_bytes());
        reader
            .into_records()
            .map(|row| row.unwrap().iter().map(str::to_owned).collect())
            .collect()
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        if self.has(".team") {
            let _ = self.command("orchestrator").args(["team", "stop"]).output();
        }
    }
}
