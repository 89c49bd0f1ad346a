//! Asks a program about itself, and remembers the answer.
//!
//! Starting an LLVM tool costs as much as running a small test. Answers are kept in memory and on
//! disk until the program, or an LLVM library that it may load, changes.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use crate::environment::variable;
use crate::{Options, scratch};

/// The only variables that a probe sees, besides `PATH`.
const LOADER_VARIABLES: [&str; 2] = ["LD_LIBRARY_PATH", "LD_PRELOAD"];

/// What a program said.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Answer {
    /// The exit status.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    key: String,
    answer: Answer,
}

/// Runs `program`, an absolute path, unless its answer is known.
///
/// Only for questions whose answer depends on nothing but the program, such as `--version`.
pub(crate) fn ask(options: &Options, program: &Path, arguments: &[&str]) -> io::Result<Answer> {
    static KNOWN: Mutex<BTreeMap<String, Answer>> = Mutex::new(BTreeMap::new());
    let known = || KNOWN.lock().unwrap_or_else(PoisonError::into_inner);

    let loader = LOADER_VARIABLES.map(|name| variable(options, name));
    let question = format!("{program:?} {arguments:?} {loader:?}");
    let key = format!("{question} {}", fingerprint(options, program)?);
    if let Some(answer) = known().get(&key) {
        return Ok(answer.clone());
    }
    // Named for the question alone, so that a rebuilt program replaces its old answer.
    let file = scratch::user_folder(options)
        .ok()
        .filter(|_| !is_script(program))
        .map(|folder| folder.join("probes"))
        .map(|folder| folder.join(scratch::stable_hash(question.as_bytes())));
    let answer = match file.as_deref().and_then(|file| recall(file, &key)) {
        Some(answer) => answer,
        None => {
            let answer = run(options, program, arguments)?;
            if let Some(file) = file {
                // An answer that cannot be stored is only asked for again.
                let _ = store(&file, key.clone(), answer.clone());
            }
            answer
        }
    };
    known().insert(key, answer.clone());
    Ok(answer)
}

/// The standard output of a question that must succeed, or why there is none.
pub(crate) fn output(
    options: &Options,
    program: &Path,
    arguments: &[&str],
) -> Result<String, String> {
    let why = match ask(options, program, arguments) {
        Ok(answer) if answer.status == 0 => return Ok(answer.stdout),
        Ok(answer) => format!("exit status {} {}", answer.status, answer.stderr),
        Err(error) => error.to_string(),
    };
    let (program, arguments) = (program.display(), arguments.join(" "));
    Err(format!("`{program} {arguments}` failed: {}", why.trim()))
}

fn run(options: &Options, program: &Path, arguments: &[&str]) -> io::Result<Answer> {
    let mut command = Command::new(program);
    command.args(arguments).env_clear();
    if is_script(program) {
        command.envs(&options.environment);
    }
    for name in LOADER_VARIABLES.into_iter().chain(["PATH"]) {
        command.envs(variable(options, name).map(|value| (name, value)));
    }
    let output = command.output()?;
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    match output.status.code() {
        // A signal or a missing library (127) may be gone next time, so neither is an answer.
        None | Some(127) => Err(io::Error::other(format!("{} {stderr}", output.status))),
        Some(status) => Ok(Answer {
            status,
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr,
        }),
    }
}

/// A wrapper script can start anything, so its answers do not outlive this process.
fn is_script(program: &Path) -> bool {
    let mut start = [0; 2];
    let read = File::open(program).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok() && &start == b"#!"
}

/// Changes whenever the program or a shared LLVM library within its reach does.
fn fingerprint(options: &Options, program: &Path) -> io::Result<String> {
    let real = fs::canonicalize(program)?;
    let prefix = real.ancestors().nth(2).unwrap_or(Path::new("/"));
    let search_path = variable(options, "LD_LIBRARY_PATH").unwrap_or_default();
    let mut libraries: Vec<PathBuf> = std::env::split_paths(search_path)
        .chain([prefix.join("lib"), prefix.join("lib64")])
        .filter_map(|folder| fs::read_dir(folder).ok())
        .flatten()
        .flatten()
        .filter(|entry| {
            let name = entry.file_name();
            let name = name.to_string_lossy();
            name.starts_with("libLLVM") && (name.contains(".so") || name.ends_with(".dylib"))
        })
        .map(|entry| entry.path())
        .collect();
    libraries.sort();
    let stamps: Vec<_> = std::iter::once(real)
        .chain(libraries)
        .filter_map(|path| fs::metadata(path).ok())
        .map(|stat| {
            let changed = (stat.ctime(), stat.ctime_nsec());
            (stat.ino(), stat.len(), stat.mtime(), changed)
        })
        .collect();
    Ok(scratch::stable_hash(format!("{stamps:?}").as_bytes()))
}

fn recall(file: &Path, key: &str) -> Option<Answer> {
    let entry: Entry = serde_json::from_slice(&fs::read(file).ok()?).ok()?;
    (entry.key == key).then_some(entry.answer)
}

fn store(file: &Path, key: String, answer: Answer) -> io::Result<()> {
    let folder = file.parent().expect("a cache file is inside a folder");
    fs::create_dir_all(folder)?;
    let draft = tempfile::NamedTempFile::new_in(folder)?;
    fs::write(&draft, serde_json::to_vec(&Entry { key, answer })?)?;
    draft.persist(file)?;
    Ok(())
}
