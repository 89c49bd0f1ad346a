//! The thread that acts on signals and reaps orphans, whatever the rest of the program is doing.

use std::io::{self, PipeReader, Read, Write};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use libc::{SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM, SIGTSTP, SIGXFSZ};

use super::descriptors::{self, Interest};
use super::{Control, Family, aliases, orphans, signals};

const ENDING_SIGNALS: [i32; 4] = [SIGINT, SIGTERM, SIGHUP, SIGQUIT];

const REAPING_INTERVAL: Duration = Duration::from_millis(50);
/// How long the program gets to end in good order after a signal. It may be stuck where it cannot
/// notice one, such as in a write to a pager that is not reading.
const WIND_DOWN_LIMIT: Duration = Duration::from_secs(5);
/// A second signal ends the program at once, unless it comes this soon after the first. `timeout`
/// and other wrappers send two.
const ECHO_WINDOW: Duration = Duration::from_secs(1);

struct Supervisor {
    control: Control,
    /// The handlers write each signal's number here.
    signals: PipeReader,
    /// Whether SIGTSTP came later than SIGCONT.
    wants_pause: Arc<AtomicBool>,
}

/// Catches the signals, and starts the thread that passes them on to `control`.
pub(crate) fn start(control: &Control) -> io::Result<()> {
    let (reader, writer) = io::pipe()?;
    descriptors::set_nonblocking(&reader)?;
    descriptors::set_nonblocking(&writer)?;
    let (writer, wants_pause) = (Arc::new(writer), Arc::new(AtomicBool::new(false)));

    // What the caller ignores stays ignored, as for `nohup` or a script's background job.
    let heeded = ENDING_SIGNALS.into_iter().chain([SIGTSTP, SIGCONT]);
    for signal in heeded.filter(|&signal| !signals::is_ignored(signal)) {
        let (job, writer, wants_pause) =
            (control.job().clone(), writer.clone(), wants_pause.clone());
        let handler = move || {
            match signal {
                SIGTSTP | SIGCONT => wants_pause.store(signal == SIGTSTP, SeqCst),
                _ => job.interrupt(signal),
            }
            // If the pipe is full, the thread has been woken already.
            let _ = (&*writer).write(&[signal as u8]);
        };
        // SAFETY: the handler only stores to atomics and calls `write`.
        unsafe { signal_hook::low_level::register(signal, handler) }?;
    }
    // A built-in tool's write past `ulimit -f` must fail, and not kill the runner. A handler is
    // used because children would inherit "ignore".
    // SAFETY: the handler does nothing.
    unsafe { signal_hook::low_level::register(SIGXFSZ, || ()) }?;
    // While this is ignored, no exit status is kept.
    signals::restore_default(SIGCHLD);

    let supervisor = Supervisor {
        control: control.clone(),
        signals: reader,
        wants_pause,
    };
    let thread = std::thread::Builder::new().name("supervisor".into());
    thread.spawn(move || supervisor.run()).map(drop)
}

impl Supervisor {
    fn run(self) {
        let mut reaper = orphans::Reaper::default();
        let mut interrupted_at = None;
        loop {
            let was_told_to_end = self.await_signals();
            if self.wants_pause.load(SeqCst) {
                let is_still_wanted = || self.wants_pause.swap(false, SeqCst);
                (self.control.job()).pause_during(|| signals::stop_self(is_still_wanted));
            }
            if let Some(signal) = self.control.interruption() {
                self.control.cancel();
                let first = *interrupted_at.get_or_insert_with(|| self.control.now());
                let waited = self.control.since(first);
                if waited > WIND_DOWN_LIMIT || (was_told_to_end && waited > ECHO_WINDOW) {
                    self.end_now(signal);
                }
            }
            reaper.reap();
        }
    }

    /// Waits for a signal or the next round of reaping. Says whether an ending signal came.
    fn await_signals(&self) -> bool {
        let watched = [(self.signals.as_fd(), Interest::Read)];
        let _ = descriptors::wait_for(&watched, Some(REAPING_INTERVAL));
        let mut numbers = [0; 64];
        let count = (&self.signals).read(&mut numbers).unwrap_or(0);
        (numbers[..count].iter()).any(|&number| ENDING_SIGNALS.contains(&number.into()))
    }

    fn end_now(&self, signal: i32) -> ! {
        self.control.job().signal_groups(SIGKILL);
        Family::of_all_orphans().end();
        aliases::remove();
        self.control.job().announce_foreground(false);
        signal_hook::low_level::exit(128 + signal)
    }
}
