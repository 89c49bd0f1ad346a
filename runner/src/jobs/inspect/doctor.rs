//! `--doctor`: the tools that were found, and what is missing.

use litrun_config::{Level, Llvm, Options, Ptxas, Toolchain};

use super::config::Fields;
use crate::jobs::Exit;
use crate::support::console;

const USUAL_TOOLS: [&str; 8] = [
    "llc",
    "opt",
    "llvm-as",
    "llvm-dis",
    "llvm-mc",
    "llvm-objdump",
    "llvm-readobj",
    "llvm-readelf",
];

/// Fails when there is no LLVM, or a tool that was named cannot be used.
pub(crate) fn doctor(options: &Options) -> Exit {
    let toolchain = Toolchain::find(options);
    let mut fields = Fields::default();
    let mut missing = Vec::new();
    match &toolchain.llvm {
        Ok(llvm) => describe_llvm(llvm, &mut fields, &mut missing),
        Err(error) => missing.push(error.to_string()),
    }
    match &toolchain.ptxas {
        Ok(Some(ptxas)) => describe_ptxas(ptxas, &mut fields),
        Ok(None) => missing.push(
            "ptxas, so `%if ptxas` branches are skipped. It needs no GPU: install CUDA 12's \
             (`pip install nvidia-cuda-nvcc-cu12`) and pass --ptxas PATH"
                .into(),
        ),
        Err(error) => missing.push(error.to_string()),
    }
    fields.list("Built in", ["FileCheck not count split-file"]);
    for (name, need) in [
        ("bash", "suites that ask for an external shell"),
        ("python3", "tests that name %python"),
    ] {
        match which::which(name) {
            Ok(path) => fields.list(name, [path.display()]),
            Err(_) => missing.push(format!("{name}, which only {need} need")),
        }
    }
    fields.list("Cores", [crate::support::cores()]);
    let remarks = toolchain
        .messages
        .iter()
        .filter(|message| message.level != Level::Note);
    fields.list("Notes", remarks.map(|message| &message.text));
    match missing.is_empty() {
        true => fields.list("Missing", ["nothing"]),
        false => fields.list("Missing", missing),
    }
    console::print(&format!(
        "litrun {}\n{}",
        env!("CARGO_PKG_VERSION"),
        fields.0
    ));
    if toolchain.llvm.is_ok() && toolchain.ptxas.is_ok() {
        Exit::Success
    } else {
        Exit::Failure
    }
}

fn describe_llvm(llvm: &Llvm, fields: &mut Fields, missing: &mut Vec<String>) {
    fields.list(
        "LLVM",
        [format!("{} in {}", llvm.version, llvm.bin_dir.display())],
    );
    fields.list("Default target", [&llvm.default_triple]);
    fields.words("Targets", &llvm.targets);
    fields.list(
        "Assertions",
        [if llvm.asserts {
            "on"
        } else {
            "off, so `REQUIRES: asserts` tests are unsupported"
        }],
    );
    let (found, absent): (Vec<&str>, Vec<&str>) = USUAL_TOOLS
        .iter()
        .partition(|name| llvm.bin_dir.join(name).is_file());
    fields.words("Tools", found);
    missing.extend(absent.iter().map(|name| format!("{name}, in this LLVM")));
    let has_target = |name: &&str| llvm.targets.iter().any(|target| target == name);
    let absent = ["NVPTX", "AMDGPU"]
        .into_iter()
        .filter(|name| !has_target(name));
    missing.extend(absent.map(|name| format!("the {name} target, in this LLVM")));
}

fn describe_ptxas(ptxas: &Ptxas, fields: &mut Fields) {
    let (major, minor) = ptxas.release;
    fields.list(
        "ptxas",
        [format!("CUDA {major}.{minor} at {}", ptxas.path.display())],
    );
    let gpus = ptxas
        .features
        .iter()
        .filter_map(|feature| feature.strip_prefix("ptxas-"));
    fields.words("GPUs", gpus.filter(|name| name.starts_with("sm_")));
}
