//! A program on a pseudo-terminal, typed at as a person would.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;
use std::sync::{Arc, Mutex};

use nix::pty::{Winsize, openpty};

use crate::{PATIENCE, Project, wait_until};

pub struct Terminal {
    child: Child,
    keyboard: File,
    screen: Arc<Mutex<Vec<u8>>>,
    /// How much of the output earlier expectations have used up.
    seen: usize,
}

impl Terminal {
    pub fn open(project: &Project, script: &str) -> Self {
        let pair = openpty(
            &Winsize {
                ws_row: 40,
                ws_col: 120,
                ws_xpixel: 0,
                ws_ypixel: 0,
            },
            None,
        )
        .unwrap();
        let end = || pair.slave.try_clone().unwrap();
        let mut command = project.command("setsid");
        command
            .args(["--ctty", "bash", "-c", script])
            .env("TERM", "xterm")
            .stdin(end())
            .stdout(end())
            .stderr(end());
        let (keyboard, screen) = (File::from(pair.master), Arc::new(Mutex::new(Vec::new())));
        let (mut reader, shared) = (keyboard.try_clone().unwrap(), screen.clone());
        std::thread::spawn(move || {
            let mut block = [0; 4096];
            while let Ok(length @ 1..) = reader.read(&mut block) {
                shared.lock().unwrap().extend(&block[..length]);
            }
        });
        Self {
            child: command.spawn().unwrap(),
            keyboard,
            screen,
            seen: 0,
        }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn output(&self) -> String {
        String::from_utf8_lossy(&self.screen.lock().unwrap()).into_owned()
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Waits for the text to appear after whatever was last expected.
    #[track_caller]
    pub fn expect(&mut self, text: &str) {
        let start = std::time::Instant::now();
        loop {
            let found = self.screen.lock().unwrap()[self.seen..]
                .windows(text.len())
                .position(|window| window == text.as_bytes());
            if let Some(at) = found {
                self.seen += at + text.len();
                return;
            }
            assert!(
                start.elapsed() < PATIENCE,
                "{text:?} never came; the terminal has:\n{}",
                self.output()
            );
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
    }

    /// Waits for the prompt, then types the keys.
    #[track_caller]
    pub fn at_prompt(&mut self, keys: &str) {
        // The editor switches on bracketed paste once it has the terminal.
        self.expect("\x1b[?2004h");
        self.expect("> ");
        self.press(keys);
    }

    #[track_caller]
    pub fn exit_code(&mut self) -> Option<i32> {
        wait_until("the program ends", || {
            self.child.try_wait().unwrap().is_some()
        });
        self.child.wait().unwrap().code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}
