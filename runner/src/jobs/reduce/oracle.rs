//! Answers `llvm-reduce`'s question, whether a module is still of interest.
//!
//! `llvm-reduce` starts a program for each module. That program is litrun, which only hands the
//! module over a socket to the litrun that has the suite loaded and its tools warm.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use litrun_process::{Control, Interest};

/// The first argument of such a litrun. The socket and the module's file follow.
pub(super) const QUESTION: &str = "ask-the-reducing-litrun";

const YES: &[u8] = b"y";

/// Passes a question on, if this process was started for that.
pub(crate) fn answer_for_reducer() -> Option<ExitCode> {
    let words: [OsString; 3] = Vec::from_iter(std::env::args_os().skip(1).take(4))
        .try_into()
        .ok()?;
    let [first, socket, file] = words;
    let ask = || -> io::Result<bool> {
        let mut stream = UnixStream::connect(socket)?;
        stream.write_all(&std::fs::read(file)?)?;
        stream.shutdown(Shutdown::Write)?;
        let mut answer = Vec::new();
        stream.read_to_end(&mut answer)?;
        Ok(answer == YES)
    };
    (first == QUESTION).then(|| ExitCode::from(u8::from(!ask().unwrap_or(false))))
}

/// Answers questions with `decide`, on `workers` threads, for as long as `work` takes.
pub(super) fn serve<T>(
    folder: &Path,
    control: &Control,
    workers: usize,
    decide: &(dyn Fn(usize, &[u8]) -> bool + Sync),
    work: impl FnOnce(&Path) -> Result<T>,
) -> Result<T> {
    let socket = folder.join("socket");
    let listener = UnixListener::bind(&socket).with_context(|| {
        format!(
            "cannot listen at {}; try a shorter TMPDIR",
            socket.display()
        )
    })?;
    listener.set_nonblocking(true)?;
    let open = control.child();
    let answer = |worker: usize| -> io::Result<()> {
        open.wait(&[(listener.as_fd(), Interest::Read)], None)?;
        let (mut stream, _) = listener.accept()?;
        stream.set_nonblocking(false)?;
        let mut module = Vec::new();
        stream.read_to_end(&mut module)?;
        stream.write_all(if decide(worker, &module) { YES } else { b"n" })
    };
    let outcome = std::thread::scope(|scope| {
        for worker in 0..workers {
            let (open, answer) = (&open, &answer);
            let thread = std::thread::Builder::new().stack_size(8 << 20);
            // Another thread may take the question first, and an asker may be killed.
            let serve = move || {
                while !open.is_cancelled() {
                    _ = answer(worker)
                }
            };
            thread
                .spawn_scoped(scope, serve)
                .inspect_err(|_| open.cancel())?;
        }
        let outcome = work(&socket);
        open.cancel();
        outcome
    });
    std::fs::remove_file(&socket)?;
    outcome
}
