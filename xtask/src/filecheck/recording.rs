//! A folder of real FileCheck calls: `calls.jsonl`, and the texts that its lines name.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

const INDEX: &str = "calls.jsonl";

/// One call, with its files apart from its flags.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Call {
    pub check: PathBuf,
    pub input: PathBuf,
    pub flags: Vec<String>,
}

#[derive(clap::Args)]
pub struct SaveArgs {
    recording: PathBuf,
    /// FileCheck's arguments
    args: Vec<String>,
}

/// Adds this process's call to the recording. It always succeeds, so later RUN lines run too.
pub fn save(args: &SaveArgs) -> Result<()> {
    let (mut check, mut input, mut flags) = (None, None, Vec::new());
    let mut words = args.args.iter();
    while let Some(word) = words.next() {
        let name = word.trim_start_matches('-');
        if name == "input-file" {
            input = words.next().map(String::as_str);
        } else if let Some(path) = name.strip_prefix("input-file=") {
            input = Some(path);
        } else if Path::new(word).is_file() {
            check = Some(word);
        } else {
            flags.push(word.clone());
        }
    }
    let mut text = Vec::new();
    match input {
        Some(path) => text = fs::read(path)?,
        None => drop(std::io::stdin().read_to_end(&mut text)?),
    }
    let call = Call {
        check: store(&args.recording, &fs::read(check.context("no check file")?)?)?,
        input: store(&args.recording, &text)?,
        flags,
    };
    // One appending write, so that parallel tests cannot mix their lines.
    let line = serde_json::to_string(&call)? + "\n";
    let index = args.recording.join(INDEX);
    let mut index = fs::File::options().create(true).append(true).open(index)?;
    Ok(index.write_all(line.as_bytes())?)
}

/// Keeps one copy of each text, and returns its file name.
fn store(recording: &Path, text: &[u8]) -> Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    let name = PathBuf::from(format!("{:016x}", hasher.finish()));
    if !recording.join(&name).exists() {
        fs::write(recording.join(&name), text)?;
    }
    Ok(name)
}

/// The recorded calls, with absolute paths, in an order that does not depend on the run.
pub fn load(recording: &Path) -> Result<Vec<Call>> {
    let recording = std::path::absolute(recording)?;
    let index = recording.join(INDEX);
    let lines =
        fs::read_to_string(&index).with_context(|| format!("cannot read {}", index.display()))?;
    let mut calls = Vec::new();
    for line in lines.lines() {
        let mut call: Call = serde_json::from_str(line)?;
        call.check = recording.join(call.check);
        call.input = recording.join(call.input);
        calls.push(call);
    }
    calls.sort();
    Ok(calls)
}
