//! The file of `--save-profile`. Every later release must go on reading each version of it.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::run::timing::timers::PassTimes;

const FORMAT: &str = "litrun-profile";
const VERSION: u64 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Profile {
    format: String,
    version: u64,
    /// The seconds that the machine typically took over a fixed piece of work.
    pub pace: f64,
    pub commands: Vec<SavedCommand>,
}

/// Which command this is, in terms that hold no folder and no line number.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Identity {
    /// The test's path in its suite.
    pub test: String,
    /// The RUN line before substitution.
    pub run: String,
    pub tool: String,
    /// How many earlier commands of the test have the same RUN line and tool.
    pub repeat: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct SavedCommand {
    pub suite: String,
    #[serde(flatten)]
    pub identity: Identity,
    pub exit_code: i32,
    /// Seconds, for each run. Never empty.
    pub cpu: Vec<f64>,
    /// Peak bytes, for each run in which they are known.
    pub memory: Vec<f64>,
    /// Empty for a command that was measured as a whole.
    pub passes: PassTimes,
}

impl Profile {
    pub fn new(pace: f64, commands: Vec<SavedCommand>) -> Self {
        Self {
            format: FORMAT.into(),
            version: VERSION,
            pace,
            commands,
        }
    }

    pub fn read(file: &Path) -> Result<Self> {
        Self::parse(&std::fs::read(file)?)
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format: String,
            version: u64,
        }
        const DAMAGED: &str = "it is damaged, or was not written by --save-profile";
        let damaged = |error| anyhow::anyhow!("{DAMAGED} ({error})");
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let Versioned { format, version } = serde_json::from_slice(bytes).map_err(damaged)?;
        ensure!(format == FORMAT && version > 0, DAMAGED);
        if version > VERSION {
            bail!(
                "it has format version {version}, and this litrun reads up to {VERSION}; update litrun"
            );
        }
        let profile: Self = serde_json::from_slice(bytes).map_err(damaged)?;
        ensure!(profile.pace > 0.0, "{DAMAGED} (its pace is not above zero)");
        for command in &profile.commands {
            let mut figures =
                (command.cpu.iter().chain(&command.memory)).chain(command.passes.0.values());
            ensure!(
                !command.cpu.is_empty() && figures.all(|figure| *figure >= 0.0),
                "{DAMAGED} (a figure of {} is missing or negative)",
                command.identity.test
            );
        }
        Ok(profile)
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        serde_json::to_writer(&mut *out, self)?;
        out.write_all(b"\n")
    }
}
