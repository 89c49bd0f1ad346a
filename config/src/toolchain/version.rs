//! Reads what `llc --version` says about its build.

use std::collections::BTreeSet;
use std::path::Path;

use super::ToolError;
use super::{Llvm, probe};
use crate::{Error, Options};

/// Each back end, and how the names of the architectures that it registers begin.
const BACK_ENDS: &[(&str, &[&str])] = &[
    ("AArch64", &["aarch64", "arm64"]),
    ("AMDGPU", &["amdgcn", "amdgpu", "r600"]),
    ("ARC", &["arc"]),
    ("ARM", &["arm", "thumb"]),
    ("AVR", &["avr"]),
    ("BPF", &["bpf"]),
    ("CSKY", &["csky"]),
    ("DirectX", &["dxil"]),
    ("Hexagon", &["hexagon"]),
    ("Lanai", &["lanai"]),
    ("LoongArch", &["loongarch"]),
    ("M68k", &["m68k"]),
    ("MSP430", &["msp430"]),
    ("Mips", &["mips"]),
    ("NVPTX", &["nvptx"]),
    ("PowerPC", &["ppc"]),
    ("RISCV", &["riscv"]),
    ("SPIRV", &["spirv"]),
    ("Sparc", &["sparc"]),
    ("SystemZ", &["systemz"]),
    ("VE", &["ve"]),
    ("WebAssembly", &["wasm"]),
    ("X86", &["x86"]),
    ("XCore", &["xcore"]),
    ("Xtensa", &["xtensa"]),
];

impl Llvm {
    /// Asks the `llc` in `bin_dir`.
    pub(super) fn in_folder(options: &Options, bin_dir: &Path) -> Result<Self, Error> {
        let llc = bin_dir.join("llc");
        let banner = probe::output(options, &llc, &["--version"]).map_err(ToolError::Probe)?;
        Ok(Self::from_banner(bin_dir, &banner).ok_or(ToolError::NotLlvm(llc))?)
    }

    fn from_banner(bin_dir: &Path, banner: &str) -> Option<Self> {
        let rest_of_line = |label| Some(banner.split_once(label)?.1.lines().next()?.trim());
        let listed = banner.split_once("Registered Targets:").unwrap_or_default();
        let targets: BTreeSet<&str> = (listed.1.lines())
            .filter_map(|line| line.split_once(" - "))
            .map(|(architecture, _)| back_end(architecture.trim()))
            .collect();
        Some(Self {
            bin_dir: bin_dir.into(),
            version: rest_of_line("LLVM version")?.split(' ').next()?.into(),
            default_triple: rest_of_line("Default target:").unwrap_or_default().into(),
            targets: targets.into_iter().map(String::from).collect(),
            asserts: banner.contains("with assertions"),
            debug: banner.contains("DEBUG build"),
        })
    }

    /// The version's numbers, which order as releases do.
    pub(crate) fn release(&self) -> Vec<u32> {
        (self.version.split(|c: char| !c.is_ascii_digit()))
            .map_while(|number| number.parse().ok())
            .collect()
    }
}

/// A back end from outside LLVM is taken to have its architecture's name.
fn back_end(architecture: &str) -> &str {
    (BACK_ENDS.iter())
        .find(|(_, starts)| starts.iter().any(|start| architecture.starts_with(start)))
        .map_or(architecture, |(name, _)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_developers_build_is_understood() {
        let banner = "LLVM (http://llvm.org/):\n  LLVM version 23.0.0git\n  DEBUG build with \
                      assertions.\n  Default target: \n  Host CPU: znver3\n\n  Registered \
                      Targets:\n    arm64 - ARM64\n    r600  - AMD\n    toy   - Toy\n";
        let llvm = Llvm::from_banner(Path::new("/bin"), banner).unwrap();
        assert_eq!(llvm.release(), [23, 0, 0]);
        assert_eq!(llvm.default_triple, "");
        assert_eq!(llvm.targets, ["AArch64", "AMDGPU", "toy"]);
        assert!(llvm.asserts && llvm.debug);
        assert!(Llvm::from_banner(Path::new("/bin"), "llc 1.0").is_none());
    }
}
