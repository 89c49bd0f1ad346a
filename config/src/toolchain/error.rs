//! Why a tool that the tests need cannot be used.

use std::path::PathBuf;

use super::probe::ProbeError;
use super::ptxas::{self, PtxasError};

const HOW_TO_GET_LLVM: &str = "Install LLVM (on Debian or Ubuntu, `sudo apt-get install llvm-19`), \
                               or pass the folder that holds llc as --llvm-bin DIR";

#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum ToolError {
    #[error("cannot find llc on PATH. {HOW_TO_GET_LLVM}")]
    NoLlcOnPath,
    #[error("--llvm-bin {}: there is no llc in that folder. {HOW_TO_GET_LLVM}", .0.display())]
    NoLlcInFolder(PathBuf),
    #[error("this launcher tests the build in {}, which has no bin/llc yet; build that first", .0.display())]
    NoLlcInBuild(PathBuf),
    #[error("`{} --version` names no LLVM version; pass LLVM's folder as --llvm-bin DIR", .0.display())]
    NotLlvm(PathBuf),
    #[error(transparent)]
    Probe(ProbeError),
    #[error("{named_by}: {cause}. {}", ptxas::HOW_TO_GET_ONE)]
    Ptxas {
        named_by: &'static str,
        cause: PtxasError,
    },
    #[error("{name} must be 1 or 0, not '{value}'")]
    NotASwitch { name: String, value: String },
    #[error("{0} is not a number")]
    NotANumber(&'static str),
    #[error("Could not turn '{triple}' into {abi} ABI triple")]
    ShortTriple { triple: String, abi: &'static str },
}
