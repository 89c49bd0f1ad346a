//! One running Python with lit in it: starting it, calling it, and letting it finish.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, IoSlice, Read};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use rustix::process::Signal;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::TempDir;

use super::protocol::{Call, Hello, Outcome, is_readable};
use crate::{Host, Invocation, Level, Message, Options, Program, environment};

/// The package that Python runs.
const PACKAGE: &str = "litrun_host";
const MODULES: [(&str, &str); 7] = [
    ("__init__.py", include_str!("host/__init__.py")),
    ("channel.py", include_str!("host/channel.py")),
    ("loading.py", include_str!("host/loading.py")),
    ("messages.py", include_str!("host/messages.py")),
    ("plain.py", include_str!("host/plain.py")),
    ("running.py", include_str!("host/running.py")),
    ("start.py", include_str!("host/start.py")),
];
/// `-c` puts the working folder in `sys.path`, where lit would not have it.
const BOOTSTRAP: &str = "import sys; sys.path[:] = [sys.argv[1]] + [p for p in sys.path if p]; \
    import litrun_host.start; litrun_host.start.main()";

/// How long Python may take to start and import lit.
const START_LIMIT: Duration = Duration::from_secs(60);
/// How long a config or a listing may take. libc++'s run the compiler hundreds of times.
const CALL_LIMIT: Duration = Duration::from_secs(600);
/// How long `atexit` handlers get after a whole run, and after one that was cancelled.
const EXIT_LIMIT: Duration = Duration::from_secs(60);
const HURRIED_EXIT_LIMIT: Duration = Duration::from_secs(3);
const EXIT_CHECK_INTERVAL: Duration = Duration::from_millis(20);

/// Dropping it runs the configs' `atexit` handlers, and waits for them.
pub(super) struct Python {
    program: PathBuf,
    lit_version: String,
    host: Arc<dyn Host>,
    /// Python's standard input, over which each call's socket is passed.
    channel: UnixStream,
    state: Mutex<State>,
    /// Holds the package, and the files that Python's outputs go to.
    folder: TempDir,
}

struct State {
    process: Box<dyn Program>,
    status: Option<ExitStatus>,
    /// A call was given up on, and Python may still be in it.
    is_stuck: bool,
    /// Standard output and error, read as far as they have been passed on.
    outputs: [File; 2],
}

/// Why a Python gave no answer. The text goes on from the Python's name.
#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum CallError {
    #[error("{0}")]
    CannotStart(Arc<io::Error>),
    /// The exception that starting lit ended in.
    #[error("{0}")]
    NoLit(String),
    #[error("has not finished an earlier call")]
    Busy,
    #[error("gave no answer in {} seconds", .0.as_secs())]
    Silent(Duration),
    #[error("was interrupted")]
    Interrupted,
    #[error("could not be understood: {0}")]
    Garbled(Arc<io::Error>),
    #[error("ended ({0})")]
    Ended(ExitStatus),
    #[error("ended ({0}) after saying: {1}")]
    EndedSaying(ExitStatus, String),
}

impl Python {
    /// Starts `program`, with the lit in `lit_folder` or else its own.
    pub fn start(
        options: &Options,
        program: &Path,
        lit_folder: Option<&Path>,
    ) -> Result<Self, CallError> {
        let mut python =
            Self::spawn(options, program).map_err(|why| CallError::CannotStart(why.into()))?;
        let (stdout, stderr) = (io::stdout(), io::stderr());
        let greeted = python
            .open(
                &hello(options, lit_folder),
                &[stdout.as_fd(), stderr.as_fd()],
            )
            .and_then(|mut call| python.await_answer(&mut call, START_LIMIT));
        match greeted {
            Ok(Some(Outcome::Done(version))) => python.lit_version = version,
            Ok(Some(Outcome::Failed(why))) => return Err(CallError::NoLit(why)),
            Ok(None) => return Err(python.give_up(START_LIMIT)),
            Err(why) => return Err(python.explain(why)),
        }
        Ok(python)
    }

    fn spawn(options: &Options, program: &Path) -> io::Result<Self> {
        let folder = TempDir::with_prefix("litrun-python-")?;
        let package = folder.path().join(PACKAGE);
        fs::create_dir(&package)?;
        for (name, text) in MODULES {
            fs::write(package.join(name), text)?;
        }
        let capture = |name: &str| -> io::Result<(File, File)> {
            let path = folder.path().join(name);
            let writer = File::options().create(true).append(true).open(&path)?;
            Ok((File::open(path)?, writer))
        };
        let ((stdout, its_stdout), (stderr, its_stderr)) = (capture("stdout")?, capture("stderr")?);
        let (channel, its_stdin) = UnixStream::pair()?;
        let invocation = Invocation {
            program: program.to_owned(),
            args: vec![
                program.into(),
                "-c".into(),
                BOOTSTRAP.into(),
                folder.path().into(),
            ],
            environment: environment::for_configs(options),
            working_dir: options.working_dir.clone(),
        };
        let host = options.host();
        let stdio = [its_stdin.as_fd(), its_stdout.as_fd(), its_stderr.as_fd()];
        let state = State {
            process: host.start(&invocation, stdio)?,
            status: None,
            is_stuck: false,
            outputs: [stdout, stderr],
        };
        Ok(Self {
            program: program.to_owned(),
            lit_version: String::new(),
            host,
            channel,
            state: Mutex::new(state),
            folder,
        })
    }

    /// A folder for files that Python needs for as long as it runs.
    pub fn scratch(&self) -> &Path {
        self.folder.path()
    }

    /// Sends a request on a socket of its own, along with the `attached` descriptors.
    pub fn open(&self, request: &impl Serialize, attached: &[BorrowedFd<'_>]) -> io::Result<Call> {
        let (ours, theirs) = UnixStream::pair()?;
        let descriptors = [&[theirs.as_fd()], attached].concat();
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
        let mut attachments = SendAncillaryBuffer::new(&mut space);
        attachments.push(SendAncillaryMessage::ScmRights(&descriptors));
        let byte = [IoSlice::new(b"\n")];
        rustix::io::retry_on_intr(|| {
            rustix::net::sendmsg(&self.channel, &byte, &mut attachments, SendFlags::empty())
        })?;
        let mut call = Call::new(ours);
        call.send(request)?;
        Ok(call)
    }

    /// Makes a call that has one answer.
    pub fn ask<T: DeserializeOwned>(&self, request: &impl Serialize) -> Result<T, CallError> {
        if self.state().is_stuck {
            return Err(CallError::Busy);
        }
        let asked = self.open(request, &[]);
        match asked.and_then(|mut call| self.await_answer(&mut call, CALL_LIMIT)) {
            Ok(Some(answer)) => Ok(answer),
            Ok(None) => Err(self.give_up(CALL_LIMIT)),
            Err(why) => Err(self.explain(why)),
        }
    }

    fn await_answer<T: DeserializeOwned>(
        &self,
        call: &mut Call,
        limit: Duration,
    ) -> io::Result<Option<T>> {
        self.host.wait_until(limit, |slice| {
            let answer = call.receive(slice)?;
            // A process that a config forked can keep the socket open after Python has gone.
            if answer.is_none()
                && !self.host.is_cancelled()
                && self.status(Duration::ZERO).is_some()
            {
                let last_words = call.receive(Duration::ZERO)?;
                return last_words
                    .map(Some)
                    .ok_or(io::ErrorKind::UnexpectedEof.into());
            }
            Ok(answer)
        })
    }

    fn give_up(&self, limit: Duration) -> CallError {
        self.state().is_stuck = true;
        CallError::Silent(limit)
    }

    /// Why a call broke off.
    fn explain(&self, why: io::Error) -> CallError {
        if why.kind() == io::ErrorKind::Interrupted {
            self.state().is_stuck = true;
            return CallError::Interrupted;
        }
        let Some(status) = self.status(HURRIED_EXIT_LIMIT) else {
            return CallError::Garbled(why.into());
        };
        let [_, complaint] = self.take_outputs();
        match complaint.trim().lines().last() {
            Some(line) => CallError::EndedSaying(status, line.to_owned()),
            None => CallError::Ended(status),
        }
    }

    /// How Python ended, if it does within `patience`.
    fn status(&self, patience: Duration) -> Option<ExitStatus> {
        let mut state = self.state();
        if state.status.is_none() {
            state.status = state.process.wait(patience).ok().flatten();
        }
        state.status
    }

    /// What has been printed since the last call, a message for each line.
    pub fn take_printed(&self) -> Vec<Message> {
        let [stdout, stderr] = self.take_outputs();
        let printed = stdout.lines().map(|line| Message::new(Level::Print, line));
        let complained = stderr.lines().map(|line| Message::new(Level::Note, line));
        printed.chain(complained).collect()
    }

    fn take_outputs(&self) -> [String; 2] {
        self.state().outputs.each_mut().map(|file| {
            let mut bytes = Vec::new();
            // These are our own files, and a failure costs only some of a config's chatter.
            let _ = file.read_to_end(&mut bytes);
            String::from_utf8_lossy(&bytes).into_owned()
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Python {
    fn drop(&mut self) {
        let _ = self.channel.shutdown(Shutdown::Write);
        let mut state = self.state();
        if state.status.is_some() {
            return;
        }
        if state.is_stuck {
            state.process.signal(Signal::INT.as_raw());
        }
        // Python's end of the channel closes after its last handler. Waiting for the process
        // itself would not do, since a host that is cancelled kills what it waits for.
        let started = Instant::now();
        while is_readable(&self.channel, EXIT_CHECK_INTERVAL).is_ok_and(|has_closed| !has_closed) {
            let is_hurried = state.is_stuck || self.host.is_cancelled();
            if started.elapsed()
                > if is_hurried {
                    HURRIED_EXIT_LIMIT
                } else {
                    EXIT_LIMIT
                }
            {
                state.process.signal(Signal::KILL.as_raw());
                break;
            }
        }
        let _ = state.process.wait(HURRIED_EXIT_LIMIT);
    }
}

impl fmt::Display for Python {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} (lit {})", self.program.display(), self.lit_version)
    }
}

impl fmt::Debug for Python {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

/// The command line, for Python. The flags are those that every lit since 15 has.
fn hello<'a>(options: &'a Options, lit_folder: Option<&'a Path>) -> Hello<'a> {
    let switches = [
        ("--vg", options.valgrind),
        ("--vg-leak", options.valgrind_leak_check),
        ("--no-execute", options.no_execute),
        ("--debug", options.debug),
    ];
    let switches = switches.iter().filter(|(_, is_on)| *is_on);
    let mut flags: Vec<String> = switches.map(|(flag, _)| (*flag).to_owned()).collect();
    let folders = options.extra_path.iter();
    flags
        .extend(folders.map(|path| format!("--path={}", options.working_dir.join(path).display())));
    flags.extend((options.config_prefix.iter()).map(|prefix| format!("--config-prefix={prefix}")));
    flags
        .extend((options.timeout).map(|limit| format!("--timeout={}", limit.as_secs_f64().ceil())));
    Hello {
        lit_folder,
        flags,
        params: &options.params,
        argv: &options.argv,
        passed_variables: (options.pass_env.iter())
            .filter_map(|name| Some((name.as_str(), environment::variable(options, name)?)))
            .collect(),
        features: &options.features,
        substitutions: &options.substitutions,
        max_retries: options.max_retries,
        per_test_coverage: options.per_test_coverage,
    }
}
