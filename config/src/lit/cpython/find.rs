//! Which Pythons to try for a suite, and whether it has a lit of its own.
//!
//! The site config is read as text, since the evaluator may have stopped before it got far.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::Options;
use crate::environment::{find_program, variable};
use crate::lit::evaluated::Start;

/// Set by the launcher to the Python that ran it, or by the user.
const CHOSEN_PYTHON: &str = "LITRUN_PYTHON";
/// Where a checkout has its lit: from the top of LLVM's repository, from its `llvm` folder, and
/// from a folder that holds a copy, as Alive2's tests do.
const LIT_FOLDERS: [&str; 3] = ["llvm/utils/lit", "utils/lit", "lit"];

/// A setting whose name ends thus, and the first string of its value.
const PYTHON_SETTING: &str =
    r#"(?im)^\s*config\.\w*python3?(?:_exe\w*|_path)?\s*=[^"'\n]*["']([^"'\n]+)"#;
const SOURCE_SETTING: &str =
    r#"(?im)^\s*config\.\w*(?:src|source)_(?:root|dir)\s*=[^"'\n]*["']([^"'\n]+)"#;
/// The first string in a call that adds to `sys.path`, as in libc++'s site configs.
const MODULE_FOLDER: &str = r#"(?:addsitedir|sys\.path\.\w+)\([^"'\n]*["']([^"'\n]+)"#;
/// A string that names another config.
const LOADED_CONFIG: &str = r#"["']([^"'\n]+\.(?:cfg|cfg\.py|configured))["']"#;

pub(super) struct Candidates {
    /// The best first.
    pub programs: Vec<PathBuf>,
    /// The folder that holds the `lit` package of the suite's checkout.
    pub lit_folder: Option<PathBuf>,
}

/// For the suite that `start` begins. `known` are files that belong to it.
pub(super) fn candidates(options: &Options, start: &Start, known: &[&Path]) -> Candidates {
    let read = || String::from_utf8_lossy(&fs::read(&start.file).unwrap_or_default()).into_owned();
    let site_config = start.text.clone().unwrap_or_else(read);
    Candidates {
        programs: programs(options, &site_config),
        lit_folder: lit_folder(&start.file, &site_config, known),
    }
}

fn programs(options: &Options, site_config: &str) -> Vec<PathBuf> {
    let find = |name: &str| find_program(name, &options.environment, &options.working_dir);
    let named = variable(options, CHOSEN_PYTHON)
        .into_iter()
        .chain(strings(PYTHON_SETTING, site_config))
        .filter_map(find);
    let on_path = ["python3", "python"].into_iter().flat_map(|name| {
        let found = which::which_in_all(name, variable(options, "PATH"), &options.working_dir);
        found.into_iter().flatten()
    });
    // pipx and uv put `lit` on PATH, but not its Python.
    let behind_lit = find("lit").and_then(|script| interpreter_of(&script));
    let mut programs: Vec<PathBuf> = Vec::new();
    for program in named.chain(on_path).chain(behind_lit) {
        let program = options.working_dir.join(program);
        if !programs.iter().any(|known| is_same_python(known, &program)) {
            programs.push(program);
        }
    }
    programs
}

/// A virtual environment's Python is a link to the system's, and is told apart by its folder.
fn is_same_python(one: &Path, other: &Path) -> bool {
    let identity = |program: &Path| {
        let folder = program
            .parent()
            .and_then(|folder| folder.canonicalize().ok());
        (folder, program.canonicalize().ok())
    };
    identity(one) == identity(other)
}

/// The Python that a script's `#!` line names by its path.
fn interpreter_of(script: &Path) -> Option<PathBuf> {
    let text = fs::read_to_string(script).ok()?;
    let program = Path::new(text.strip_prefix("#!")?.split_whitespace().next()?);
    let is_python = program.file_name()?.to_str()?.starts_with("python");
    (is_python && program.is_file()).then(|| program.to_owned())
}

fn lit_folder(site_file: &Path, site_config: &str, known: &[&Path]) -> Option<PathBuf> {
    let site_folder = site_file.parent()?;
    let named = [SOURCE_SETTING, LOADED_CONFIG, MODULE_FOLDER]
        .into_iter()
        .flat_map(|pattern| strings(pattern, site_config));
    named
        .map(Path::new)
        .chain(known.iter().copied())
        .map(|path| site_folder.join(path))
        .filter_map(|path| path.canonicalize().ok())
        .find_map(|path| {
            path.ancestors()
                .flat_map(|above| LIT_FOLDERS.map(|folder| above.join(folder)))
                .find(|folder| folder.join("lit/main.py").is_file())
        })
}

/// The first group of each match.
fn strings<'t>(pattern: &str, text: &'t str) -> Vec<&'t str> {
    let pattern = Regex::new(pattern).expect("the patterns are constants");
    let groups = pattern.captures_iter(text).filter_map(|found| found.get(1));
    groups.map(|group| group.as_str()).collect()
}
