//! Flags that only a build with assertions has.

use std::sync::LazyLock;

use bstr::ByteSlice;
use litrun_shell::commands::Call;
use regex::bytes::Regex;

use super::{TestFacts, is_listed};
use crate::lint::LintRule;
use crate::lint::run_lines::Slip;

/// Any other build rejects these, in whichever program.
const FLAGS: &str = "debug-only debug-buffer-size aa-trace attributor-function-seed-allow-list \
    attributor-seed-allow-list ipt-expensive-asserts loop-fusion-verbose-debug misched-cutoff \
    misched-detail-resource-booking misched-dump-reserved-cycles misched-only-block misched-only-func \
    misched-print-dags pipeliner-max precompute-phys-liveness stress-ivchain stress-sched \
    verify-legalizer-debug-locs";

/// In these, `-debug` and `-stats` are LLVM's. A linker or a dumper has its own.
const PROGRAMS: &str = "llc lli llvm-lto llvm-lto2 llvm-mc llvm-mca mlir-opt opt";

/// A build that has one of these has assertions, or else counts statistics without them.
const FEATURES: &str =
    "asserts debug expensive_checks abi-breaking-checks abi_breaking_checks stats";

/// One finding at most, since one line mends them all.
pub(super) fn examine(test: &TestFacts<'_>) -> Option<Slip> {
    if test.local_configs.contains("asserts") {
        return None;
    }
    let release_build = |feature: &str| is_listed(FEATURES, feature).then_some(false);
    test.calls().find_map(|(line, call)| {
        let (flag, outcome) = needy_flag(call, test.text).filter(|_| {
            test.runs_on(line, &release_build) && !test.allows(line, LintRule::NeedsAsserts)
        })?;
        let message = format!(
            "a build without assertions {outcome} -{flag}; add '{}'",
            test.requires(line, "asserts")
        );
        Some(line.slip(LintRule::NeedsAsserts, &format!("-{flag}"), message))
    })
}

/// The flag, and what a build without assertions does with it.
fn needy_flag<'a>(call: &'a Call, text: &[u8]) -> Option<(&'a str, &'static str)> {
    let takes_flags = call.is_llvm_tool() || is_listed(PROGRAMS, call.name());
    let mut is_passed_on = false;
    call.args.iter().find_map(|arg| {
        let is_passed_on = std::mem::replace(&mut is_passed_on, arg == "-mllvm");
        let flag = arg.strip_prefix('-')?.trim_start_matches('-');
        let name = flag.split('=').next()?;
        // A driver under `-###` only prints its flags.
        let is_read = (takes_flags || is_passed_on) && !call.has_flag("##") && !call.is_negated();
        let is_llvms = is_passed_on || is_listed(PROGRAMS, call.name());
        match name {
            _ if !is_read => None,
            "debug" if is_llvms => Some((name, "rejects")),
            "stats" if is_llvms && wants_statistic(text) => Some((name, "counts nothing for")),
            _ => is_listed(FLAGS, name).then_some((name, "rejects")),
        }
    })
}

/// Every build takes `-stats`, so it matters only to a check such as `3 licm - Number of loads hoisted`.
fn wants_statistic(text: &[u8]) -> bool {
    static STATISTIC: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?-u)Statistics Collected|[0-9}\]] +[a-z][\w-]* +- [A-Z#]| - Number of";
        Regex::new(pattern).expect("it is valid")
    });
    (text.lines()).any(|line| STATISTIC.is_match(line) && !line.contains_str("-NOT:"))
}
