//! Lines that give ptxas code which it will refuse: it is too old, or was not told the GPU.
//!
//! LLVM has guarded such lines in two styles. `ptxas-11.8` names a CUDA release, and `ptxas-sm_90` and
//! `ptxas-isa-7.8` name what it must know. Both are judged by trying each release in turn.

use litrun_shell::commands::{Call, Role};

use super::{GuardedLine, TestFacts};
use crate::lint::LintRule;
use crate::lint::run_lines::Slip;

/// Major and minor.
type CudaRelease = (u32, u32);

/// The newest GPU that ptxas may take for granted. LLVM's `%ptxas-verify` has named this one, or none.
const DEFAULT_GPU: u32 = 60;

/// Each CUDA release that LLVM's config accepts, oldest first, with the newest PTX version that it reads.
fn releases() -> impl Iterator<Item = (CudaRelease, CudaRelease)> {
    // The major release, its last minor one, and the PTX version of its first.
    let majors = [
        (9, 2, (6, 0)),
        (10, 2, (6, 3)),
        (11, 8, (7, 0)),
        (12, 9, (8, 0)),
        (13, 9, (9, 0)),
    ];
    majors.into_iter().flat_map(|(major, last, first)| {
        (0..=last).map(move |minor| {
            // CUDA 12.6 brought no new PTX version.
            let behind = u32::from(major == 12 && minor >= 6);
            ((major, minor), (first.0, first.1 + minor - behind))
        })
    })
}

/// The first PTX version that has a GPU, if the oldest ptxas lacks it.
fn first_ptx(gpu: &str) -> Option<CudaRelease> {
    Some(match gpu.strip_prefix("sm_")? {
        "72" => (6, 1),
        "75" => (6, 3),
        "80" => (7, 0),
        "86" => (7, 1),
        "87" => (7, 4),
        "89" | "90" => (7, 8),
        "90a" => (8, 0),
        "100" | "100a" | "101" | "101a" => (8, 6),
        "120" | "120a" => (8, 7),
        "100f" | "101f" | "120f" | "103" | "103a" | "103f" | "121" | "121a" | "121f" => (8, 8),
        "88" | "110" | "110a" | "110f" => (9, 0),
        _ => return None,
    })
}

fn gpu_number(gpu: &str) -> Option<u32> {
    gpu.strip_prefix("sm_")?
        .trim_end_matches(['a', 'f'])
        .parse()
        .ok()
}

fn release_after(prefix: &str, feature: &str) -> Option<CudaRelease> {
    let (major, minor) = feature.strip_prefix(prefix)?.split_once('.')?;
    Some((major.parse().ok()?, minor.parse().ok()?))
}

/// Whether a machine with this CUDA release has a feature.
fn has(feature: &str, cuda: CudaRelease, ptx: CudaRelease) -> Option<bool> {
    let gpu = || first_ptx(feature.strip_prefix("ptxas-")?);
    let by_ptx = release_after("ptxas-isa-", feature).or_else(gpu);
    (by_ptx.map(|needed| needed <= ptx))
        .or_else(|| Some(release_after("ptxas-", feature)? <= cuda))
        .or((feature == "ptxas").then_some(true))
}

pub(super) fn examine(test: &TestFacts<'_>) -> Vec<Slip> {
    let mut slips = Vec::new();
    for line in test.lines {
        for calls in line.commands.pipelines.iter().map(|it| &it.calls) {
            let is_ptxas = |call: &&Call| call.role == Role::Ptxas && !call.is_negated();
            let Some(ptxas) = calls.iter().find(is_ptxas) else {
                continue;
            };
            let llc = calls.iter().find(|call| call.name() == "llc");
            let llc = llc.or_else(|| writer_of_input(test, line, ptxas));
            let compiled_for = llc.and_then(|llc| llc.option("mcpu"));
            let assembled_for = ptxas.options(&["arch", "gpu-name"]).last();
            slips.extend(compiled_for.and_then(|gpu| wrong_gpu(line, gpu, assembled_for)));
            let gpus = compiled_for.into_iter().chain(assembled_for);
            let gpu = gpus.max_by_key(|gpu| first_ptx(gpu));
            let weak = weak_guard(test, line, gpu, llc.and_then(asked_ptx));
            slips.extend(weak.or_else(|| no_guard(test, line)));
        }
    }
    slips
}

/// The last `llc` up to this line that wrote a file which ptxas reads.
fn writer_of_input<'a>(
    test: &'a TestFacts<'_>,
    line: &GuardedLine,
    ptxas: &Call,
) -> Option<&'a Call> {
    let writes_it = |call: &Call| {
        call.writes
            .named
            .iter()
            .any(|it| ptxas.reads.named.contains(it))
    };
    let writers = (test.calls()).filter(|(earlier, call)| {
        earlier.number <= line.number && call.name() == "llc" && writes_it(call)
    });
    Some(writers.max_by_key(|(earlier, _)| earlier.number)?.1)
}

/// The version in `-mattr=+ptx78`.
fn asked_ptx(llc: &Call) -> Option<CudaRelease> {
    let attributes = llc.options(&["mattr"]).flat_map(|list| list.split(','));
    let number = |it: &str| {
        it.trim_start_matches('+')
            .strip_prefix("ptx")?
            .parse::<u32>()
            .ok()
    };
    attributes
        .filter_map(number)
        .max()
        .map(|it| (it / 10, it % 10))
}

fn wrong_gpu(line: &GuardedLine, compiled_for: &str, assembled_for: Option<&str>) -> Option<Slip> {
    let limit = assembled_for.map_or(Some(DEFAULT_GPU), gpu_number)?;
    // Code for `sm_90a` runs on that GPU alone.
    let is_refused = gpu_number(compiled_for)? > limit
        || (compiled_for.ends_with('a') && assembled_for != Some(compiled_for));
    let told = assembled_for.map_or("has no -arch".into(), |gpu| format!("assembles for {gpu}"));
    let message = format!(
        "llc compiles for {compiled_for} and ptxas {told}, so this fails on any machine that has a \
         ptxas; give ptxas '-arch={compiled_for}'"
    );
    is_refused.then(|| line.slip(LintRule::MissingArch, "%ptxas", message))
}

fn weak_guard(
    test: &TestFacts<'_>,
    line: &GuardedLine,
    gpu: Option<&str>,
    ptx: Option<CudaRelease>,
) -> Option<Slip> {
    let of_gpu = gpu.and_then(first_ptx);
    let needed = of_gpu.max(ptx)?;
    // A suite that guards nothing has just the one ptxas.
    let guards = line.branches.iter().chain(test.guards);
    let guard =
        (guards.filter(|guard| guard.must_hold)).find(|it| it.condition.contains("ptxas"))?;
    let mut too_old = releases().filter(|(_, ptx)| *ptx < needed);
    too_old.find(|&(cuda, ptx)| test.runs_on(line, &|feature| has(feature, cuda, ptx)))?;
    let ((major, minor), _) = releases().find(|(_, ptx)| *ptx >= needed)?;

    let gpu = gpu.filter(|_| of_gpu.is_some());
    let mut terms = Vec::new();
    if names_releases(test) {
        terms.push(format!("ptxas-{major}.{minor}"));
    } else {
        terms.extend(gpu.map(|gpu| format!("ptxas-{gpu}")));
        let ptx = ptx.filter(|ptx| *ptx > (6, 0));
        terms.extend(ptx.map(|(major, minor)| format!("ptxas-isa-{major}.{minor}")));
    }
    match guard.condition.contains(['|', '(']) {
        true => terms.push(format!("({})", guard.condition)),
        false => {
            let old = guard.condition.split("&&").map(str::trim);
            let is_replaced = |term: &&str| has(term, (0, 0), (0, 0)).is_some();
            terms.extend(old.filter(|term| !is_replaced(term)).map(String::from));
        }
    }
    let condition = terms.join(" && ");
    let fix = match line.branches.contains(guard) {
        true => format!("%if {condition} %{{"),
        false => test.requires(line, &condition),
    };
    let what = match gpu {
        Some(gpu) if of_gpu == Some(needed) => gpu.to_owned(),
        _ => format!("PTX {}.{}", needed.0, needed.1),
    };
    let message = format!(
        "a ptxas from before CUDA {major}.{minor} passes this guard, and does not know {what}; write '{fix}'"
    );
    Some(line.slip(LintRule::WeakPtxasGuard, "%if", message))
}

/// Only a suite whose config makes `ptxas` a feature expects machines without one.
fn no_guard(test: &TestFacts<'_>, line: &GuardedLine) -> Option<Slip> {
    let without_it = |feature: &str| feature.starts_with("ptxas").then_some(false);
    if !test.runs_on(line, &without_it) || test.local_configs.contains("ptxas") {
        return None;
    }
    let configs = (test.suite_configs)();
    let is_optional = (configs.lines()).any(|it| it.contains("features") && it.contains("ptxas"));
    let message = "this fails on a machine that has no ptxas; put it inside '%if ptxas %{ … %}'";
    is_optional.then(|| line.slip(LintRule::WeakPtxasGuard, "%ptxas", message.into()))
}

/// Whether the suite's config, or else the test, has the older style.
fn names_releases(test: &TestFacts<'_>) -> bool {
    let configs = (test.suite_configs)();
    if configs.contains("ptxas-") {
        return !configs.contains("ptxas-isa");
    }
    let guards = (test.lines.iter().flat_map(|line| &line.branches)).chain(test.guards);
    let mut words = guards.flat_map(|guard| guard.condition.split([' ', '!', '&', '|', '(', ')']));
    words.any(|word| release_after("ptxas-", word).is_some())
}
