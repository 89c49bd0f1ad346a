//! Asks a program about itself, and remembers the answer.
//!
//! Starting an LLVM tool costs as much as running a small test. Answers are kept in memory and on
//! disk until the program, or an LLVM library that it may load, changes.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use crate::environment::variable;
use crate::{Invocation, Options, Stamp, scratch, tool_libraries};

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

/// A program that gave no answer.
#[derive(Debug, Clone, thiserror::Error)]
#[error("`{command}` failed: {complaint}")]
pub(crate) struct ProbeError {
    command: String,
    complaint: String,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    key: String,
    answer: Answer,
}

/// Something to ask a program whose answer depends on nothing but the program, such as `--version`.
pub(crate) struct Question<'a> {
    /// An absolute path.
    pub program: &'a Path,
    pub arguments: &'a [&'a str],
    /// Variables to set for it.
    pub variables: &'a [(&'a str, &'a str)],
    /// Tells an answer from a failure, which may be gone next time and so is never remembered.
    pub is_answer: fn(&Answer) -> bool,
}

impl<'a> Question<'a> {
    /// A question that the program answers by succeeding.
    pub fn new(program: &'a Path, arguments: &'a [&'a str]) -> Self {
        Self {
            program,
            arguments,
            variables: &[],
            is_answer: |answer| answer.status == 0,
        }
    }

    /// The answer, or why there is none.
    pub fn ask(&self, options: &Options) -> Result<Answer, ProbeError> {
        let why = match self.recall_or_run(options) {
            Ok(answer) if (self.is_answer)(&answer) => return Ok(answer),
            Ok(failure) => format!("exit status {} {}", failure.status, failure.stderr),
            Err(error) => error.to_string(),
        };
        let (program, arguments) = (self.program.display(), self.arguments.join(" "));
        Err(ProbeError {
            command: format!("{program} {}", arguments.replace('\n', " ").trim_end()),
            complaint: why.trim().to_owned(),
        })
    }

    fn recall_or_run(&self, options: &Options) -> io::Result<Answer> {
        static KNOWN: Mutex<BTreeMap<String, Answer>> = Mutex::new(BTreeMap::new());
        let known = || KNOWN.lock().unwrap_or_else(PoisonError::into_inner);

        let Self {
            program,
            arguments,
            variables,
            ..
        } = self;
        let loader = LOADER_VARIABLES.map(|name| variable(options, name));
        let question = format!("{program:?} {arguments:?} {variables:?} {loader:?}");
        let key = format!("{question} {}", fingerprint(options, program));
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
                let answer = run(options, self)?;
                if !(self.is_answer)(&answer) {
                    return Ok(answer);
                }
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
}

/// The standard output of a question that must succeed, or why there is none.
pub(crate) fn output(
    options: &Options,
    program: &Path,
    arguments: &[&str],
) -> Result<String, ProbeError> {
    Ok(Question::new(program, arguments).ask(options)?.stdout)
}

fn run(options: &Options, question: &Question) -> io::Result<Answer> {
    let (program, is_script) = (question.program, is_script(question.program));
    let mut environment = options.environment.clone();
    environment
        .retain(|name, _| is_script || name == "PATH" || LOADER_VARIABLES.contains(&name.as_str()));
    environment.extend(
        question
            .variables
            .iter()
            .map(|&(name, value)| (name.into(), value.into())),
    );
    let output = options.host().output(&Invocation {
        program: program.into(),
        args: std::iter::once(program.into())
            .chain(question.arguments.iter().map(Into::into))
            .collect(),
        environment,
        working_dir: Path::new("/").join(&options.working_dir),
    })?;
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    match output.status.code() {
        None => Err(io::Error::other(format!("{} {stderr}", output.status))),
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
fn fingerprint(options: &Options, program: &Path) -> String {
    let libraries = tool_libraries(program, variable(options, "LD_LIBRARY_PATH"));
    let files = std::iter::once(program).chain(libraries.iter().map(AsRef::as_ref));
    let stamps: Vec<_> = files.map(Stamp::of).collect();
    scratch::stable_hash(format!("{stamps:?}").as_bytes())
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
