//! Makes the same seeded calls in this interpreter and in CPython, and compares what they give:
//! a value's `repr` or an exception's class, and the files that are left.
//!
//! A call that this interpreter refuses as unsupported is no difference, since that is never
//! silent. Set `LITRUN_SEED` for other calls.

mod calls;
mod tree;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use litrun_python::host::PlainHost;
use litrun_python::{Dict, Vm};

/// Defines `outcome`, which evaluates one call in a folder. The folder's own path shows as `@`.
const PRELUDE: &str = r#"
import collections, copy, fnmatch, functools, glob, itertools, json, math, os, re, shlex, shutil
import platform, struct, subprocess, sys, tempfile, textwrap
from distutils.version import LooseVersion
from pathlib import Path
try:
    from packaging.version import Version
except ImportError:
    from pip._vendor.packaging.version import Version

def outcome(folder, call):
    os.chdir(folder)
    try:
        return repr(eval(call)).replace(folder, "@")
    except Exception as error:
        return "raises " + type(error).__name__

def using(manager, act):
    with manager as value:
        return act(value)

def after(value, act):
    return act(value), value

# Early releases of 3.11 list the folder before `**` even if there is none.
def existing(root, paths):
    return [path for path in paths if os.path.lexists(os.path.join(root, path))]

def failure(act):
    try:
        act()
    except OSError as error:
        return str(error), error.errno, error.strerror, error.filename, error.args
    except subprocess.CalledProcessError as error:
        return error.returncode, error.cmd, error.output

def found(match):
    return match and (match.span(), match.groups())
"#;

const CPYTHON_MAIN: &str = r#"
assert sys.version_info[:2] == (3, 11), "the evaluator follows Python 3.11; put one on PATH"
print(json.dumps([outcome(*case) for case in json.load(open(sys.argv[1]))]))
"#;

/// A folder to start in, and a call.
type Case = (String, String);

fn environment() -> BTreeMap<String, String> {
    let mut variables: BTreeMap<_, _> = std::env::vars().collect();
    variables.retain(|name, _| name == "PATH" || name.starts_with("PYENV"));
    variables.extend(
        [("a", "A"), ("EMPTY", ""), ("PYTHONUTF8", "1")]
            .map(|(name, value)| (name.into(), value.into())),
    );
    variables
}

/// `None` where the call is unsupported.
fn ours(cases: &[Case]) -> Vec<Option<String>> {
    let mut vm = Vm::new(Arc::new(PlainHost), &[], "/".into(), &environment());
    let globals = Dict::empty();
    if let Err(raised) = vm.run("prelude", PRELUDE, &globals) {
        panic!("{}", vm.report(&raised));
    }
    let outcome = globals.get("outcome").unwrap();
    let evaluate = |(folder, call): &Case| {
        vm.renew_limits();
        match vm.call(&outcome, [folder.as_str().into(), call.as_str().into()]) {
            Ok(text) => text.str().ok().map(String::from),
            Err(raised) if raised.is_unsupported() => None,
            Err(raised) => Some(vm.summary(&raised)),
        }
    };
    cases.iter().map(evaluate).collect()
}

fn cpythons(cases: &[Case], scratch: &Path) -> Vec<String> {
    let file = scratch.join("cases.json");
    std::fs::write(&file, serde_json::to_vec(cases).unwrap()).unwrap();
    let python = which::which("python3.11").or_else(|_| which::which("python3"));
    let output = Command::new(python.expect("this test needs Python 3.11"))
        .args(["-W", "ignore", "-c", &format!("{PRELUDE}{CPYTHON_MAIN}")])
        .arg(file)
        .env_clear()
        .envs(environment())
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    serde_json::from_slice(&output.stdout).unwrap()
}

/// Draws `draws` calls from each template. With `changes_files`, each call gets a tree of its own.
fn compare(templates: &str, draws: usize, changes_files: bool) {
    let seed = std::env::var("LITRUN_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(seed);
    let drawn = calls::draw(templates, draws, &mut random);
    let scratch = tempfile::tempdir().unwrap();
    let top = scratch.path().canonicalize().unwrap();
    let [our_cases, their_cases] = ["ours", "theirs"].map(|side| {
        let case = |(index, (_, call)): (usize, &(_, String))| {
            let folder = top.join(if changes_files {
                format!("{side}-{index}")
            } else {
                "shared".into()
            });
            if !folder.exists() {
                tree::plant(&folder);
            }
            (folder.display().to_string(), call.clone())
        };
        drawn.iter().enumerate().map(case).collect::<Vec<Case>>()
    });
    let outcomes = ours(&our_cases)
        .into_iter()
        .zip(cpythons(&their_cases, &top));

    // For each template: how many of its calls were compared and gave a value, and what differed.
    let mut tallies: BTreeMap<&str, (usize, Vec<String>)> = BTreeMap::new();
    for (index, (ours, mut theirs)) in outcomes.enumerate() {
        let (template, call) = &drawn[index];
        let (values, differences) = tallies.entry(template).or_default();
        let Some(mut ours) = ours else { continue };
        *values += usize::from(!ours.starts_with("raises "));
        if changes_files {
            ours += &tree::changes(Path::new(&our_cases[index].0));
            theirs += &tree::changes(Path::new(&their_cases[index].0));
        }
        if ours != theirs {
            differences.push(format!("{call}\n    ours {ours}\n  theirs {theirs}"));
        }
    }
    let mut report = String::new();
    for (template, (values, mut differences)) in tallies {
        if values == 0 {
            report += &format!("no call of `{template}` gave a value\n");
        }
        differences.sort_by_key(String::len);
        differences
            .iter()
            .take(3)
            .for_each(|text| report += &format!("{text}\n"));
    }
    assert!(report.is_empty(), "\n{report}");
}

#[test]
fn calls_on_values_agree() {
    compare(calls::ON_VALUES, 150, false);
}

#[test]
fn calls_that_read_files_agree() {
    compare(calls::READING_FILES, 150, false);
}

#[test]
fn calls_that_change_files_agree() {
    compare(calls::CHANGING_FILES, 30, true);
}

#[test]
fn calls_that_start_programs_agree() {
    compare(calls::STARTING_PROGRAMS, 12, false);
}
