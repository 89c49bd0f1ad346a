//! Features in conditions that look misspelt. Such a feature is false on every machine.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use bstr::ByteSlice;

use super::finding::{Finding, LintRule};
use super::wording::is_slip_for;

/// Features of LLVM's suites that this machine may lack.
const COMMON: &str = "asserts backtrace can-execute debug debug_frame default_triple \
    expensive_checks host-byteorder-big-endian host-byteorder-little-endian hwasan libxml2 \
    llvm-64-bits native non-root-user object-emission plugins ptxas ptxas-ptr32 shell symlinks \
    thread_support ubsan valgrind x86_64-linux";
const SYSTEMS: &str = "aix cygwin darwin freebsd linux netbsd openbsd solaris windows zos";
const TARGETS: &str = "aarch64 amdgpu arc arm avr bpf csky directx hexagon lanai loongarch m68k \
    mips msp430 nvptx powerpc riscv sparc spirv systemz ve webassembly x86 xcore xtensa";
/// Each is followed by a version.
const VERSIONED: [&str; 3] = ["ptxas-", "ptxas-sm_", "ptxas-isa-"];

static WELL_KNOWN: LazyLock<Vec<String>> = LazyLock::new(|| {
    let systems = SYSTEMS.split(' ').map(|name| format!("system-{name}"));
    let targets = (TARGETS.split(' ')).map(|name| format!("{name}-registered-target"));
    let common = COMMON.split(' ').map(String::from);
    common.chain(systems).chain(targets).collect()
});

/// `named` has each feature in the test's conditions, with the line that its directive starts on.
/// `features` are the suite's, and `configs` gives the text of the files that define them.
pub fn examine(
    text: &[u8],
    named: &[(usize, String)],
    features: &BTreeSet<String>,
    configs: &dyn Fn() -> Vec<Vec<u8>>,
) -> Vec<Finding> {
    let mut verdicts = HashMap::new();
    let mut slips = Vec::new();
    for (line, name) in named {
        let verdict = verdicts.entry(name);
        if let Some(meant) = verdict.or_insert_with(|| intended(name, features, configs)) {
            slips.push((*line, name.clone(), meant.clone()));
        }
    }
    if slips.is_empty() {
        return Vec::new();
    }
    slips.sort();
    slips.dedup();
    let lines = Vec::from_iter(text.lines());
    let finding = |(first, name, meant): (usize, String, String)| {
        let (line, column) = locate(&lines, first, &name).unwrap_or((first, 1));
        Finding {
            line,
            column,
            rule: LintRule::MisspeltFeature,
            message: format!("'{name}' is not a known feature, so it is false; write '{meant}'"),
        }
    };
    slips.into_iter().map(finding).collect()
}

/// Where the word `name` stands in the directive that starts at line `first`.
fn locate(lines: &[&[u8]], first: usize, name: &str) -> Option<(usize, usize)> {
    for (number, line) in (first..).zip(lines.get(first - 1..)?) {
        let in_word = |at: usize| line.get(at).is_some_and(u8::is_ascii_alphanumeric);
        let is_whole = |&at: &usize| !in_word(at.wrapping_sub(1)) && !in_word(at + name.len());
        if let Some(at) = line.find_iter(name).find(is_whole) {
            return Some((number, at + 1));
        }
        if !line.trim_ascii_end().ends_with(b"\\") {
            break;
        }
    }
    None
}

/// The known feature that `name` is a slip for.
fn intended(
    name: &str,
    features: &BTreeSet<String>,
    configs: &dyn Fn() -> Vec<Vec<u8>>,
) -> Option<String> {
    let version = name.find(|c: char| c.is_ascii_digit());
    let versioned = Vec::from_iter(
        (version.iter()).flat_map(|&at| VERSIONED.map(|stem| format!("{stem}{}", &name[at..]))),
    );
    let known = || (features.iter()).chain(&*WELL_KNOWN).chain(&versioned);
    if name.contains(['{', '=']) || known().any(|feature| feature == name) {
        return None;
    }
    let meant = known().find(|feature| is_slip_for(name, feature))?;
    // A configuration may add the feature on other machines only.
    let quoted = [format!("\"{name}\""), format!("'{name}'")];
    let is_defined = configs()
        .iter()
        .any(|source| quoted.iter().any(|it| source.contains_str(it)));
    (!is_defined).then(|| meant.clone())
}
