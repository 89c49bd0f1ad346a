//! Standard output and lit-style diagnostics. A closed pipe ends the run quietly.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{LazyLock, OnceLock};

use clap::ValueEnum;
use litrun_config::{Level, Message};
use litrun_process::Control;
use regex::Regex;

static OUTPUT_ERROR: OnceLock<io::Error> = OnceLock::new();
static TO_STOP: OnceLock<Control> = OnceLock::new();
static IS_READ_BY_GITHUB: AtomicBool = AtomicBool::new(false);

/// When standard output cannot be written, nobody can see the results, so the tests may as well stop.
pub(crate) fn stop_if_output_fails(control: Control) {
    TO_STOP.get_or_init(|| control);
}

/// From now on, nothing that is printed can be a command to GitHub, except through
/// [`print_workflow_commands`].
pub(crate) fn expect_github_to_read() {
    IS_READ_BY_GITHUB.store(true, Ordering::Relaxed);
}

/// GitHub obeys a line that starts with `::` after any blanks, and its older `##[` anywhere. To it,
/// a carriage return ends a line too. A space in the mark makes such a line plain text.
fn as_plain_text(text: &str) -> Cow<'_, str> {
    static MARK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?mR)(^\s*:)(:)|(##)(\[)").expect("the pattern is valid"));
    match IS_READ_BY_GITHUB.load(Ordering::Relaxed) {
        true => MARK.replace_all(text, "$1$3 $2$4"),
        false => text.into(),
    }
}

/// Writes to standard output.
pub(crate) fn print(text: &str) {
    print_workflow_commands(&as_plain_text(text));
}

/// Writes to standard output text that GitHub is meant to obey.
pub(crate) fn print_workflow_commands(text: &str) {
    let mut out = io::stdout().lock();
    if let Err(error) = out.write_all(text.as_bytes()).and_then(|()| out.flush())
        && OUTPUT_ERROR.set(error).is_ok()
    {
        TO_STOP.get().inspect(|control| control.cancel());
    }
}

/// As [`print`], for text with colours, which are dropped where they are not wanted.
pub(crate) fn print_styled(text: &str) {
    match anstream::AutoStream::choice(&io::stdout()) {
        anstream::ColorChoice::Never => print(&anstream::adapter::strip_str(text).to_string()),
        _ => print(text),
    }
}

/// Writes a line to standard error, where a failure has nowhere left to be reported.
pub(crate) fn eprint_line(line: impl Display) {
    let _ = io::stderr().write_all(as_plain_text(&format!("{line}\n")).as_bytes());
}

/// Why standard output could not be written, if it could not.
pub(crate) fn output_error() -> Option<&'static io::Error> {
    OUTPUT_ERROR.get()
}

/// The least serious kind of message that is shown.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub(crate) enum DiagnosticLevel {
    Error,
    Warning,
    #[default]
    Note,
}

/// Prints notes, warnings and errors, and counts them for the exit status.
#[derive(Default)]
pub(crate) struct Diagnostics {
    /// `None` shows nothing.
    shown: Option<DiagnosticLevel>,
    warnings: AtomicUsize,
    errors: AtomicUsize,
}

impl Diagnostics {
    pub fn new(shown: DiagnosticLevel) -> Self {
        Self {
            shown: Some(shown),
            ..Self::default()
        }
    }

    pub fn silent() -> Self {
        Self::default()
    }

    pub fn debug(&self, text: impl Display) {
        self.say(Level::Debug, None, text);
    }

    pub fn note(&self, text: impl Display) {
        self.say(Level::Note, None, text);
    }

    pub fn warning(&self, text: impl Display) {
        self.say(Level::Warning, None, text);
    }

    /// A warning that `-q` does not hide.
    pub fn alert(&self, text: impl Display) {
        self.say(Level::Alert, None, text);
    }

    pub fn error(&self, text: impl Display) {
        self.say(Level::Error, None, text);
    }

    /// Passes on what a configuration said.
    pub fn relay(&self, message: &Message) {
        self.say(message.level, message.origin.as_deref(), &message.text);
    }

    pub fn warnings(&self) -> usize {
        self.warnings.load(Ordering::Relaxed)
    }

    pub fn errors(&self) -> usize {
        self.errors.load(Ordering::Relaxed)
    }

    fn say(&self, level: Level, origin: Option<&str>, text: impl Display) {
        let (word, needed) = match level {
            Level::Print if self.shown.is_none() => return,
            Level::Print => return print(&format!("{text}\n")),
            Level::Debug => ("debug", DiagnosticLevel::Error),
            Level::Note | Level::Summary => ("note", DiagnosticLevel::Note),
            Level::Omission | Level::Error => {
                self.errors.fetch_add(1, Ordering::Relaxed);
                ("error", DiagnosticLevel::Error)
            }
            Level::Alert => {
                self.warnings.fetch_add(1, Ordering::Relaxed);
                ("warning", DiagnosticLevel::Error)
            }
            Level::Warning => {
                self.warnings.fetch_add(1, Ordering::Relaxed);
                ("warning", DiagnosticLevel::Warning)
            }
        };
        if self.shown >= Some(needed) {
            let origin = origin.map(|at| format!("{at}: ")).unwrap_or_default();
            eprint_line(format_args!("litrun: {origin}{word}: {text}"));
        }
    }
}
