//! Reads single keys from the terminal, and leaves the terminal as it was found.

use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use litrun_process::{Control, Interest};
use rustix::termios::{self, LocalModes, OptionalActions, SpecialCodeIndex, Termios};

use super::changes::Signal;

/// How often a job in the background looks whether it is in the foreground again.
const LOOK_INTERVAL: Duration = Duration::from_millis(200);
const CTRL_D: u8 = 4;

/// Which tests a key asks for. The greater includes the lesser.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rerun {
    Failing,
    All,
}

/// Reads keys until it is dropped.
pub(super) struct Keys {
    reading: Control,
    reader: Option<JoinHandle<()>>,
}

impl Keys {
    pub const HELP: &str = "Enter or r reruns all, f the failing; q quits";

    /// `None` if standard input is no terminal. The key to quit cancels `watching`.
    pub fn start(watching: &Control, signals: Sender<Signal>) -> Option<Self> {
        io::stdin().is_terminal().then_some(())?;
        let terminal = Arc::new(Mutex::new(TerminalModes::default()));
        lock(&terminal).take_over();
        let shared = Arc::clone(&terminal);
        watching.on_foreground_change(move |is_back| {
            let mut terminal = lock(&shared);
            terminal.is_stopping = !is_back;
            terminal.restore();
        });
        let (watching, reading) = (watching.clone(), watching.child());
        let control = reading.clone();
        let reader = thread::spawn(move || {
            while let Some(key) = next_key(&terminal, &control) {
                let signal = match key.to_ascii_lowercase() {
                    b'r' | b'\n' | b'\r' => Signal::Key(Rerun::All),
                    b'f' => Signal::Key(Rerun::Failing),
                    b'q' | CTRL_D => {
                        watching.cancel();
                        Signal::Wake
                    }
                    _ => continue,
                };
                let _ = signals.send(signal);
            }
            lock(&terminal).restore();
        });
        Some(Self {
            reading,
            reader: Some(reader),
        })
    }
}

impl Drop for Keys {
    fn drop(&mut self) {
        self.reading.cancel();
        self.reader.take().map(JoinHandle::join);
    }
}

#[derive(Default)]
struct TerminalModes {
    /// Its modes as they were, while they are changed.
    saved: Option<Termios>,
    /// The program is about to stop or end.
    is_stopping: bool,
}

impl TerminalModes {
    /// Has keys come one by one and unseen, if the terminal is ours now. Ctrl-C and Ctrl-Z still work.
    fn take_over(&mut self) -> bool {
        let is_ours = !self.is_stopping && is_in_foreground();
        if is_ours
            && self.saved.is_none()
            && let Ok(mut modes) = termios::tcgetattr(io::stdin())
        {
            self.saved = Some(modes.clone());
            modes.local_modes -= LocalModes::ICANON | LocalModes::ECHO;
            modes.special_codes[SpecialCodeIndex::VMIN] = 1;
            modes.special_codes[SpecialCodeIndex::VTIME] = 0;
            let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &modes);
        }
        is_ours
    }

    /// A job that has lost the terminal would be stopped for touching it.
    fn restore(&mut self) {
        if let Some(modes) = self.saved.take().filter(|_| is_in_foreground()) {
            let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &modes);
        }
    }
}

/// A terminal that does not control this process has no background for it.
fn is_in_foreground() -> bool {
    termios::tcgetpgrp(io::stdin()).map_or(true, |group| group == rustix::process::getpgrp())
}

/// `None` on cancellation, or when the terminal has gone.
fn next_key(terminal: &Mutex<TerminalModes>, control: &Control) -> Option<u8> {
    let stdin = io::stdin();
    while !control.is_cancelled() {
        if !lock(terminal).take_over() {
            control.sleep(LOOK_INTERVAL);
            continue;
        }
        let ready = control.wait(&[(stdin.as_fd(), Interest::Read)], Some(LOOK_INTERVAL));
        if ready.ok()?[0] && is_in_foreground() {
            let mut key = [0];
            match rustix::io::read(&stdin, &mut key) {
                Ok(1) => return Some(key[0]),
                Err(rustix::io::Errno::INTR | rustix::io::Errno::AGAIN) => {}
                _ => return None,
            }
        }
    }
    None
}

fn lock(terminal: &Mutex<TerminalModes>) -> MutexGuard<'_, TerminalModes> {
    terminal.lock().unwrap_or_else(PoisonError::into_inner)
}
