//! Finds one LLVM and a ptxas, and asks them what they can do.

pub(crate) mod clang;
pub(crate) mod commands;
mod error;
pub(crate) mod features;
pub(crate) mod overrides;
pub(crate) mod probe;
pub(crate) mod profile;
mod ptxas;
mod search;
mod switches;
#[cfg(test)]
pub(crate) mod tests;
mod version;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub(crate) use self::error::ToolError;
use crate::{Error, Message, Options};

/// What a tool prints for `--version`, without its list of targets. `None` if it gives no answer.
pub fn version_banner(options: &Options, program: &Path) -> Option<String> {
    let banner = probe::output(options, program, &["--version"]).ok()?;
    let lines = banner.lines().map(str::trim);
    let lines = lines.take_while(|line| !line.starts_with("Registered Targets"));
    Some(Vec::from_iter(lines).join("\n").trim().to_owned())
}

/// The tools of one LLVM.
#[derive(Debug, Clone)]
pub struct Llvm {
    /// The folder that holds the tools under their plain names.
    pub bin_dir: PathBuf,
    /// Such as `19.1.7`.
    pub version: String,
    /// The tools' default target triple.
    pub default_triple: String,
    /// The back ends, spelt as in `llvm-config --targets-built`.
    pub targets: Vec<String>,
    /// Whether the tools were built with assertions.
    pub asserts: bool,
    /// Whether the tools were built without optimisation.
    pub debug: bool,
}

/// NVIDIA's PTX assembler.
#[derive(Debug, Clone)]
pub struct Ptxas {
    /// The program.
    pub path: PathBuf,
    /// The CUDA release, such as `(12, 9)`.
    pub release: (u32, u32),
    /// `ptxas`, `ptxas-12.9`, `ptxas-sm_70` and the like.
    pub features: BTreeSet<String>,
}

/// Everything that the built-in profile would use.
#[derive(Debug, Clone)]
pub struct Toolchain {
    /// The LLVM, or why there is none and how to get one.
    pub llvm: Result<Llvm, Error>,
    /// The ptxas, if one is enabled.
    pub ptxas: Result<Option<Ptxas>, Error>,
    /// What the search has to say, such as why a ptxas was passed over.
    pub messages: Vec<Message>,
}

impl Toolchain {
    /// Searches in the documented order.
    pub fn find(options: &Options) -> Self {
        Self::search(options, ptxas::User::Profile)
    }

    /// The same, for a checkout whose own config says how ptxas is run.
    pub(crate) fn for_checkout(options: &Options) -> Self {
        Self::search(options, ptxas::User::Checkout)
    }

    fn search(options: &Options, user: ptxas::User) -> Self {
        let mut messages = Vec::new();
        Self {
            llvm: search::find(options, &mut messages),
            ptxas: ptxas::find(options, user, &mut messages),
            messages,
        }
    }
}
