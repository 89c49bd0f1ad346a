//! An evaluator for the Python that configs are written in.
//!
//! It walks the parser's tree. Modules are [`Table`]s: those of [`stdlib`], and any that are
//! handed to [`Vm::new`]. Whatever it lacks ends in [`unsupported`], which a config cannot
//! catch, so a gap here never turns into a different configuration.

mod attribute;
mod builtins;
mod call;
mod compare;
mod dict;
pub mod exception;
mod expression;
mod format;
mod import;
mod iterate;
mod message;
mod operator;
mod scope;
mod source;
mod statement;
pub mod stdlib;
mod subscript;
mod table;
mod text;
mod traces;
mod value;

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use builtins::{DICT, OBJECT};
pub use dict::Dict;
pub use exception::{Raised, Res, error, limit, os_error, unsupported};
pub use iterate::iterator;
pub use table::{Args, Gaps, Table};
pub use text::{bytes_of, decode, encode};
pub use value::{Gc, Object, Tuple, Value};

use crate::host::Host;
pub use message::{Level, Message, MissingModule, Place};
use source::Location;
pub use traces::{FirstRun, Traces, UndoError};

/// What one file, with everything it loads, may spend. LLVM's config takes about 10,000 steps.
const MAX_STEPS: usize = 5_000_000;
/// Catches loops whose steps are few but slow. Waiting for a program does not count.
const MAX_TIME: Duration = Duration::from_secs(30);
/// Calls, blocks and expressions inside each other: about Python's own 1,000 calls.
const MAX_DEPTH: usize = 4_000;
/// This much new text costs one step, so the step limit bounds memory too.
const BYTES_PER_STEP: usize = 32;

/// One Python process, as configs see it. Its folder and environment are its own.
pub struct Vm {
    /// What `os.getcwd()` returns.
    pub working_dir: PathBuf,
    /// `os.environ`.
    pub environment: Gc<Dict>,
    /// What has been printed or reported.
    pub messages: Vec<Message>,
    /// The imports that failed here and were caught, though a real Python might have the module.
    pub missing_modules: Vec<MissingModule>,
    /// What scripts have left outside, for the embedding program to take.
    pub traces: Traces,
    /// Another Python has run these scripts already, so they may not change a file that exists.
    pub is_second_run: bool,
    /// Gives `sys.executable`, if the embedding program knows better than `PATH`.
    pub named_executable: fn(&mut Self) -> Option<Value>,
    /// `sys.argv`.
    pub argv: Value,
    /// Raised inside the next generator that resumes.
    pub thrown: Option<Raised>,
    /// The exceptions whose handlers are running.
    pub handling: Vec<Raised>,
    host: Arc<dyn Host>,
    native_modules: Vec<&'static Table>,
    /// Those of them that the embedding program gave.
    own_modules: Vec<&'static Table>,
    /// State that native modules keep between calls.
    shared: HashMap<&'static str, Value>,
    calls: Vec<Location>,
    depth: usize,
    steps: usize,
    deadline: Instant,
}

impl Vm {
    pub fn new<'a>(
        host: Arc<dyn Host>,
        own_modules: &[&'static Table],
        working_dir: PathBuf,
        environment: impl IntoIterator<Item = (&'a String, &'a String)>,
    ) -> Self {
        Self {
            working_dir,
            environment: Dict::of_strings(environment),
            messages: Vec::new(),
            thrown: None,
            handling: Vec::new(),
            host,
            native_modules: [
                stdlib::MODULES,
                &stdlib::IMPORT_ONLY.each_ref(),
                own_modules,
            ]
            .concat(),
            own_modules: own_modules.to_vec(),
            is_second_run: false,
            missing_modules: Vec::new(),
            traces: Traces::default(),
            named_executable: |_| None,
            argv: Value::list([""]),
            shared: HashMap::new(),
            calls: Vec::new(),
            depth: 0,
            steps: 0,
            deadline: Instant::now() + MAX_TIME,
        }
    }

    /// Gives the next file a full allowance of steps and time.
    pub fn renew_limits(&mut self) {
        self.steps = 0;
        self.deadline = Instant::now() + MAX_TIME;
    }

    pub fn spend(&mut self, steps: usize) -> Res<()> {
        let before = self.steps;
        self.steps = before.saturating_add(steps);
        if self.steps > MAX_STEPS {
            return Err(limit(format!(
                "the config took more than {MAX_STEPS} steps; does it loop or grow without end?"
            )));
        }
        if before / 64 == self.steps / 64 {
            return Ok(());
        }
        if self.host.is_cancelled() {
            return Err(exception::cancelled());
        }
        if Instant::now() > self.deadline {
            return Err(limit(format!(
                "the config computed for more than {MAX_TIME:?}"
            )));
        }
        Ok(())
    }

    /// Pays for text before it is made.
    pub fn spend_bytes(&mut self, bytes: usize) -> Res<()> {
        self.spend(bytes / BYTES_PER_STEP)
    }

    /// Pays for a value that an operation has just made.
    fn account(&mut self, value: Value) -> Res {
        self.spend_bytes(value.unshared_size())?;
        Ok(value)
    }

    /// Waits for something outside, with the clock stopped. `None` if `patience` ran out.
    fn wait_until<T>(
        &mut self,
        patience: Duration,
        attempt: impl FnMut(Duration) -> io::Result<Option<T>>,
    ) -> Res<Option<T>> {
        let start = Instant::now();
        let result = self.host.wait_until(patience, attempt);
        self.deadline += start.elapsed();
        result.map_err(exception::stream_error)
    }

    /// Runs one level of anything recursive: counts it, and makes room for it on the stack.
    pub fn nested<T>(&mut self, run: impl FnOnce(&mut Self) -> Res<T>) -> Res<T> {
        self.spend(1)?;
        if self.depth >= MAX_DEPTH {
            return Err(limit(
                "maximum recursion depth exceeded; does the config recurse without end?",
            ));
        }
        self.depth += 1;
        let result = stacker::maybe_grow(512 << 10, 4 << 20, || run(self));
        self.depth -= 1;
        result
    }

    /// The state kept under `name`, which starts as `initial()`.
    pub fn shared(&mut self, name: &'static str, initial: impl FnOnce() -> Value) -> Value {
        self.shared.entry(name).or_insert_with(initial).clone()
    }

    /// Replaces the state kept under `name`, and returns what it was.
    pub fn share(&mut self, name: &'static str, value: Value) -> Value {
        self.shared.insert(name, value).unwrap_or(Value::None)
    }

    /// The statement that is running.
    pub fn place(&self) -> Option<Place> {
        self.calls.last().map(Location::place)
    }

    /// Records a message from the line that is running.
    pub fn say(&mut self, level: Level, text: impl Into<String>) {
        let origin = self.calls.last().map(Location::to_string);
        self.messages.push(Message {
            level,
            origin,
            text: text.into(),
        });
    }

    /// Records what a config, or a program it ran, wrote to the terminal.
    pub fn print_as(&mut self, level: Level, text: &str) -> Res<()> {
        if !text.is_empty() {
            self.spend_bytes(text.len() + 20_000)?;
            self.say(level, text.strip_suffix('\n').unwrap_or(text));
        }
        Ok(())
    }

    /// Where a config's path is on disk. The empty path stays empty, and so never exists.
    pub fn on_disk(&self, path: &str) -> PathBuf {
        if path.is_empty() {
            PathBuf::new()
        } else {
            self.working_dir.join(path)
        }
    }

    /// A variable of `os.environ` that is set and not empty.
    pub fn variable(&self, name: &str) -> Option<String> {
        Some(
            self.environment
                .get(name)
                .filter(Value::truth)?
                .str()
                .ok()?
                .to_owned(),
        )
    }
}
