//! Tests that need a back end which a build may lack, or a default target which it may not have.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use bstr::ByteSlice;
use litrun_filecheck::outline;
use litrun_shell::commands::{Call, Input, Output, Role};
use regex::{RegexSet, bytes};

use super::{TestFacts, is_listed};
use crate::lint::LintRule;
use crate::lint::run_lines::Slip;

/// Each back end as its feature names it, with the architectures that it serves.
const BACK_ENDS: [(&str, &str); 25] = [
    ("aarch64", "aarch64.*|arm64.*"),
    ("amdgpu", "amdgcn|r600"),
    ("arc", "arc"),
    ("arm", "(arm|thumb)(eb)?(v[0-9].*)?"),
    ("avr", "avr"),
    ("bpf", "bpfe[bl]"),
    ("csky", "csky"),
    ("directx", "dxil.*"),
    ("hexagon", "hexagon"),
    ("lanai", "lanai"),
    ("loongarch", "loongarch.*"),
    ("m68k", "m68k"),
    ("mips", "mips.*"),
    ("msp430", "msp430"),
    ("nvptx", "nvptx64"),
    ("powerpc", "powerpc.*|ppc.*"),
    ("riscv", "riscv.*"),
    ("sparc", "sparc.*"),
    ("spirv", "spirv.*"),
    ("systemz", "s390x"),
    ("ve", "ve"),
    ("webassembly", "wasm.*"),
    ("x86", "x86_64h?|i[3-6]86|amd64"),
    ("xcore", "xcore"),
    ("xtensa", "xtensa"),
];

/// The back end of a host, a triple for it, and what only its assembly has.
const HOST_ASSEMBLY: [(&str, &str, &str); 2] = [
    (
        "x86",
        "x86_64-unknown-linux-gnu",
        r"[%$]([er]([abcd]x|[sd]i|[sbi]p)|[xyz]mm[0-9]+)\b|\b(call|ret|mov|lea|push|pop)q\b",
    ),
    (
        "aarch64",
        "aarch64-unknown-linux-gnu",
        r"\b[a-z]+\s+[wx][0-9]{1,2}, (\[?[wx][0-9]|\[sp|#)",
    ),
];

/// These fail without the back end. `opt` does without it.
const PROGRAMS: &str = "llc llvm-mc llvm-mca";

fn back_end_of(architecture: &str) -> Option<&'static str> {
    static NAMES: LazyLock<RegexSet> = LazyLock::new(|| {
        let patterns = BACK_ENDS
            .map(|(name, others)| format!("(?i-u)^({name}|{})$", others.replace('.', r"\w")));
        RegexSet::new(patterns).expect("they are valid")
    });
    Some(BACK_ENDS[NAMES.matches(architecture).iter().next()?].0)
}

/// Whether a word of the text is the back end, or one of its architectures.
fn names(text: &str, back_end: &str) -> bool {
    let mut words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.any(|word| !word.is_empty() && back_end_of(word) == Some(back_end))
}

/// The architecture that a command compiles for, such as `amdgcn`, if its flags or the `text` of the
/// test `file` say so.
pub fn architecture<'a>(call: &'a Call, file: &Path, text: &'a [u8]) -> Option<&'a str> {
    static TRIPLE: LazyLock<bytes::Regex> = LazyLock::new(|| {
        bytes::Regex::new(r#"(?m-u)^[ \t]*target triple *= *"(\w+)"#).expect("it is valid")
    });
    let flag = |names: &[&str]| call.options(names).last();
    let of_module = || {
        let reads_it = call.name() == "llc" && reads(call, file);
        let found = TRIPLE.captures(if reads_it { text } else { &[] })?;
        found.get(1)?.as_bytes().to_str().ok()
    };
    let triple = flag(&["march", "arch"]).or_else(|| flag(&["mtriple", "triple"]));
    triple.or_else(of_module)?.split('-').next()
}

fn reads(call: &Call, file: &Path) -> bool {
    matches!(&call.input, Input::File(input) if input == file)
        || call.args.iter().any(|arg| file == Path::new(arg))
}

/// One finding for each back end that nothing guarantees.
pub(super) fn unguarded(test: &TestFacts<'_>) -> Vec<Slip> {
    let folder = test.file.parent().unwrap_or(test.file);
    let is_guaranteed = |back_end: &str| {
        let is_named = |name: &std::ffi::OsStr| names(&name.to_string_lossy(), back_end);
        names(test.local_configs, back_end)
            || (test.trusts_folder_names && folder.iter().any(is_named))
    };
    let mut slips = Vec::new();
    let mut settled = BTreeSet::new();
    // A command that is meant to fail may be there to show that the triple is refused.
    let compilers = test
        .calls()
        .filter(|(_, call)| is_listed(PROGRAMS, call.name()) && !call.is_negated());
    for (line, call) in compilers.filter(|_| test.has_target_features) {
        let written = architecture(call, test.file, test.text).unwrap_or_default();
        let Some(back_end) = back_end_of(written).filter(|it| !settled.contains(it)) else {
            continue;
        };
        // Nor can it be the default target or the host there.
        let without_it = |feature: &str| names(feature, back_end).then_some(false);
        if is_guaranteed(back_end) {
            settled.insert(back_end);
        } else if test.runs_on(line, &without_it) && !test.allows(line, LintRule::NeedsTarget) {
            settled.insert(back_end);
            let message = format!(
                "{} fails in a build that lacks the back end for {written}; add '{}'",
                call.name(),
                test.requires(line, &format!("{back_end}-registered-target"))
            );
            slips.push(line.slip(LintRule::NeedsTarget, written, message));
        }
    }
    slips
}

/// One finding at most: the first line that compiles for the default target, and checks a host's assembly.
pub(super) fn default_triple(test: &TestFacts<'_>) -> Option<Slip> {
    static ASSEMBLY: LazyLock<bytes::RegexSet> = LazyLock::new(|| {
        let patterns = HOST_ASSEMBLY.map(|(_, _, pattern)| format!("(?-u){pattern}"));
        bytes::RegexSet::new(patterns).expect("they are valid")
    });
    let pipelines = (test.lines.iter())
        .flat_map(|line| (line.commands.pipelines.iter()).map(move |it| (line, &it.calls)));
    pipelines.into_iter().find_map(|(line, calls)| {
        let is_compiler = |call: &&Call| matches!(call.name(), "llc" | "llvm-mc");
        let compiler = calls.iter().find(is_compiler)?;
        let may_name_target = |call: &Call| {
            (["mtriple", "march", "triple", "arch", "target"].iter()).any(|it| call.has_flag(it))
        };
        if compiler.output != Output::Pipe
            || !reads(&calls[0], test.file)
            || !matches!(
                calls[0].name(),
                "llc" | "llvm-mc" | "opt" | "llvm-as" | "sed" | "cat"
            )
            || calls.iter().any(may_name_target)
            || test.text.contains_str("target triple")
        {
            return None;
        }
        let checker = calls.iter().find(|call| call.role == Role::FileCheck)?;
        let usage = checker.filecheck_usage(None)?;
        let checks = outline::directives(test.text, &usage.check_prefixes, &usage.comment_prefixes);
        let mut wanted = (checks.iter())
            .filter(|check| !matches!(check.kind, outline::Kind::Not | outline::Kind::Comment));
        let host =
            wanted.find_map(|it| ASSEMBLY.matches(&test.text[it.body.clone()]).iter().next())?;
        let (back_end, triple, _) = HOST_ASSEMBLY[host];
        let other_default = |feature: &str| {
            let is_of_default = feature.starts_with("target")
                || (names(feature, back_end) && !feature.ends_with("-registered-target"));
            is_of_default.then_some(false)
        };
        let configs = test.local_configs;
        let is_limited = (configs.contains("triple") || configs.contains("host_arch"))
            && names(configs, back_end);
        let (name, flag) = match compiler.name() {
            "llc" => ("llc", "-mtriple"),
            name => (name, "-triple"),
        };
        (!is_limited
            && test.runs_on(line, &other_default)
            && !test.allows(line, LintRule::NoTriple))
        .then(|| {
            let message = format!(
                "the checks are {back_end} assembly, so this fails wherever the default target is \
                 another; write '{name} {flag}={triple}'"
            );
            line.slip(LintRule::NoTriple, name, message)
        })
    })
}
