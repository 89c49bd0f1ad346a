//! The search, the probes and the profile.
//!
//! The installed tools show that real answers are understood. Scripts that print a version stand
//! for the installations that one machine cannot be expected to have side by side.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use super::*;
use crate::{Level, SuiteConfig, compile_python_regex, scratch};

/// A temporary working folder that also receives everything litrun stores.
pub(crate) struct Sandbox {
    _folder: tempfile::TempDir,
    pub options: Options,
}

impl Sandbox {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self {
            options: scratch::options_storing_in(&folder.path().canonicalize().unwrap()),
            _folder: folder,
        }
    }

    /// A sandbox whose `PATH` is its own `bin` alone.
    fn isolated() -> Self {
        let mut sandbox = Self::new();
        sandbox.set("PATH", "bin");
        sandbox.set("LLVM_PTXAS_EXECUTABLE", "");
        sandbox
    }

    /// A path whose folder exists.
    pub fn path(&self, name: &str) -> PathBuf {
        let path = self.options.working_dir.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub fn set(&mut self, variable: &str, value: &str) {
        let environment = &mut self.options.environment;
        environment.insert(variable.into(), value.into());
    }

    /// Writes a program that prints `output`.
    pub fn script(&self, name: &str, output: &str) {
        let draft = self.path("draft");
        fs::write(&draft, format!("#!/bin/sh\necho '{output}'\n")).unwrap();
        self.install(&draft, name);
    }

    /// Another process copies, since a file that any of our threads has open cannot be run.
    fn install(&self, program: &Path, name: &str) {
        let mut install = Command::new("install");
        install.arg(program).arg(self.path(name));
        assert!(install.status().unwrap().success());
    }

    /// Installs an LLVM under `prefix`, with links to its `llc` in `bin`.
    fn llvm(&self, prefix: &str, version: &str, links: &[&str]) {
        let llc = format!("{prefix}/llc");
        self.script(&llc, &format!("LLVM version {version}"));
        for link in links {
            symlink(format!("../{llc}"), self.path(&format!("bin/{link}"))).unwrap();
        }
    }

    fn chosen(&self) -> String {
        let llvm = Toolchain::find(&self.options).llvm;
        llvm.map_or_else(|error| error.to_string(), |llvm| llvm.version)
    }

    fn profile(&self) -> SuiteConfig {
        profile::config(&self.options, &[], &mut Vec::new()).unwrap()
    }
}

/// `line` after the configuration's substitutions.
pub(crate) fn expand(config: &SuiteConfig, line: &str) -> String {
    // The runner puts a label in front.
    const LABEL: &str = "\u{1} ";
    let mut line = format!("{LABEL}{line}");
    for substitution in &config.substitutions {
        let regex = compile_python_regex(&substitution.pattern).unwrap();
        let replaced = regex.replace_all(&line, |found: &fancy_regex::Captures| {
            if substitution.captures {
                fancy_regex::Expander::python().expansion(&substitution.replacement, found)
            } else {
                substitution.replacement.clone()
            }
        });
        line = replaced.into_owned();
    }
    line.replacen(LABEL, "", 1)
}

#[test]
fn the_installed_tools_give_their_features() {
    let config = Sandbox::new().profile();
    let wanted = "nvptx-registered-target amdgpu-registered-target x86-registered-target native \
                  default_triple ptxas ptxas-9.0 ptxas-11.8 ptxas-12.0 ptxas-sm_70 ptxas-isa-7.8";
    for feature in wanted.split(' ') {
        assert!(config.features.contains(feature), "{feature} is missing");
    }
    for feature in ["ptxas-13.0", "ptxas-sm_20", "ptxas-isa-9.0", "target="] {
        assert!(!config.features.contains(feature), "{feature} is present");
    }
    assert!(expand(&config, "%ptxas-verify").ends_with(" -arch=sm_60 -c -"));
}

#[test]
fn each_step_of_the_search_outranks_the_next() {
    let mut sandbox = Sandbox::isolated();
    assert!(sandbox.chosen().contains("apt-get install llvm"));
    sandbox.llvm("nine", "9.0.1", &["llc-9"]);
    sandbox.llvm("nineteen", "19.1.7", &["llc-19"]);
    assert_eq!(sandbox.chosen(), "19.1.7");
    sandbox.llvm("twenty", "20.1.0", &[]);
    sandbox.script("bin/llvm-config", sandbox.path("twenty").to_str().unwrap());
    assert_eq!(sandbox.chosen(), "20.1.0");
    sandbox.script("bin/llc-21", "LLVM version 21.1.0");
    sandbox.script("bin/llc-99", "broken");
    assert_eq!(sandbox.chosen(), "21.1.0");
    sandbox.llvm("eighteen", "18.1.0", &["llc", "llc-18"]);
    assert_eq!(sandbox.chosen(), "18.1.0");
    sandbox.options.llvm_bin = Some("nine".into());
    assert_eq!(sandbox.chosen(), "9.0.1");
    sandbox.options.llvm_bin = Some("nowhere".into());
    assert!(sandbox.chosen().contains("nowhere: there is no llc"));
}

#[test]
fn an_obsolete_system_default_gives_way_but_a_chosen_one_does_not() {
    let mut sandbox = Sandbox::isolated();
    sandbox.llvm("fourteen", "14.0.6", &["llc", "llc-14"]);
    assert_eq!(sandbox.chosen(), "14.0.6");
    sandbox.llvm("nineteen", "19.1.7", &["llc-19"]);
    assert_eq!(sandbox.chosen(), "19.1.7");
    sandbox.set("PATH", "fourteen:bin");
    assert_eq!(sandbox.chosen(), "14.0.6");
}

#[test]
fn a_tool_that_the_llvm_lacks_never_comes_from_path() {
    let mut sandbox = Sandbox::isolated();
    sandbox.llvm("my llvm", "19.1.7", &["llc"]);
    sandbox.script("bin/opt", "");
    let config = sandbox.profile();
    let pinned = format!("'{}'/opt", sandbox.path("my llvm").display());
    // `@` is where the tool is a command.
    let lines = [
        "@ -S",
        "llc -O2|@|@>out",
        "not --crash @ && env -u A B=c @; timeout 5 @",
        "sh -c \"@ -S\"",
        "grep opt a.opt opt-viewer | not grep opt | FileCheck -check-prefix opt",
    ];
    for line in lines {
        let expanded = expand(&config, &line.replace('@', "opt"));
        assert_eq!(expanded, line.replace('@', &pinned));
    }
    sandbox.options.extra_path = vec!["bin".into()];
    assert_eq!(expand(&sandbox.profile(), "opt -S"), "opt -S");
}

#[test]
fn each_way_to_name_a_ptxas_outranks_the_next() {
    let mut sandbox = Sandbox::isolated();
    for (name, release) in [("bin/ptxas", "13.0"), ("old", "12.8"), ("older", "12.4")] {
        sandbox.script(
            name,
            &format!("Cuda compilation tools, release {release}, V1"),
        );
    }
    let release = |sandbox: &Sandbox| {
        Toolchain::find(&sandbox.options)
            .ptxas
            .map(|it| it.unwrap().release)
    };
    assert_eq!(release(&sandbox).unwrap(), (13, 0));
    sandbox.set("LLVM_PTXAS_EXECUTABLE", "./old");
    assert_eq!(release(&sandbox).unwrap(), (12, 8));
    sandbox.options.ptxas = Some("./older".into());
    assert_eq!(release(&sandbox).unwrap(), (12, 4));
    sandbox.options.ptxas = Some("./missing".into());
    let error = release(&sandbox).unwrap_err();
    assert!(error.to_string().contains("no program at ./missing"));
}

#[test]
fn a_checkout_gets_cuda_13_only_when_it_is_named() {
    let mut sandbox = Sandbox::isolated();
    sandbox.script("bin/ptxas", "release 13.0, V13.0.48");
    let outcome = |sandbox: &Sandbox| {
        let toolchain = Toolchain::for_checkout(&sandbox.options);
        (
            toolchain.ptxas.unwrap().is_some(),
            toolchain.messages[0].level,
        )
    };
    assert_eq!(outcome(&sandbox), (false, Level::Summary));
    sandbox.set("LLVM_PTXAS_EXECUTABLE", "bin/ptxas");
    assert_eq!(outcome(&sandbox), (true, Level::Warning));
}

#[test]
fn cuda_13_refuses_only_the_lines_whose_last_gpu_is_retired() {
    let mut sandbox = Sandbox::isolated();
    sandbox.llvm("llvm", "19.1.7", &["llc"]);
    sandbox.script("bin/ptxas", "release 12.9, V12.9.86");
    assert_eq!(sandbox.profile().ptxas_limits, None);
    sandbox.script("new cuda/ptxas", "release 13.0, V13.0.48");
    sandbox.set("PATH", "new cuda:bin");
    let config = sandbox.profile();
    for (line, refused) in [
        ("llc -mcpu=sm_60 | %ptxas-verify", None),
        ("llc | %ptxas-verify -arch=sm_70", Some("sm_70")),
        ("llc | %ptxas-verify -arch sm_53 && true", Some("sm_53")),
        ("%ptxas --gpu-name='compute_60' a.ptx", Some("compute_60")),
        ("%ptxas -arch=sm_70 -arch=sm_80 a.ptx", None),
        ("%ptxas-verify; %ptxas -arch=sm_101a a.ptx", Some("sm_101a")),
        ("%ptxas-verify | other -arch=sm_70", None),
        ("%ptxas-verify -arch=sm_7", None),
        ("%ptxas-verify -arch=sm_999", None),
    ] {
        let expanded = expand(&config, line);
        assert_eq!(
            config.ptxas_limits.as_ref().unwrap().refused_gpu(&expanded),
            refused,
            "{line}"
        );
    }
}

#[test]
fn a_probe_is_repeated_only_when_the_program_or_its_library_changes() {
    let sandbox = Sandbox::new();
    // Every run of this program gives a new answer.
    let mktemp = which::which("mktemp").unwrap();
    let (program, template) = (sandbox.path("bin/mktemp"), sandbox.path("XXXXXX"));
    let ask = || probe::output(&sandbox.options, &program, &[template.to_str().unwrap()]).unwrap();

    sandbox.install(&mktemp, "bin/mktemp");
    let first = ask();
    assert_eq!(ask(), first);
    fs::write(sandbox.path("lib/libLLVM.so.19"), "rebuilt").unwrap();
    let second = ask();
    assert_ne!(second, first);

    let stored = fs::read_dir(sandbox.path("litrun/probes")).unwrap();
    let stored: Vec<_> = stored.map(|entry| entry.unwrap().path()).collect();
    assert_eq!(stored.len(), 1);
    fs::write(&stored[0], "{torn").unwrap();
    fs::remove_file(&program).unwrap();
    sandbox.install(&mktemp, "bin/mktemp");
    let third = ask();
    assert_ne!(third, second);
    assert!(
        fs::read_to_string(&stored[0])
            .unwrap()
            .contains(third.trim())
    );
}
