//! Asks the build which command linked a file. Ninja knows, and CMake's Makefiles keep a `link.txt`.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde::Deserialize;

use super::Unexplained;
use crate::jobs::affected::digest::digest_of;
use crate::jobs::affected::disk::{Memo, in_real_folder};

/// Only these are known to do nothing when they are given `-###`.
static COMPILER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(^|[-/])(cc|c\+\+|gcc|g\+\+|clang|clang\+\+)(-[\d.]+)?$").expect("it is valid")
});

/// Deeper than this, response files name each other in a circle.
const MAX_NESTING: usize = 8;

pub(super) struct LinkCommand {
    /// Where it runs.
    pub folder: PathBuf,
    /// The compiler, and its arguments.
    pub words: Vec<String>,
    /// Changes with the command that the file was really made by.
    pub digest: u64,
    /// The file that holds the command, if it has one to itself.
    pub file: Option<PathBuf>,
}

/// A shell command that a build runs.
struct BuildStep {
    folder: PathBuf,
    command: String,
    /// Ninja's hash of the command that it last ran. The manifest may have changed since.
    last_run: String,
    file: Option<PathBuf>,
}

/// By the path of what each makes.
type Steps = HashMap<PathBuf, BuildStep>;

/// Each build is asked once.
#[derive(Default)]
pub(super) struct Builds(Memo<PathBuf, Result<Arc<Steps>, Unexplained>>);

impl Builds {
    /// `program` is a real path.
    pub fn link_command(&self, program: &Path) -> Result<LinkCommand, Unexplained> {
        let owner = fs::metadata(program)?.uid();
        for folder in program
            .ancestors()
            .skip(1)
            .filter(|it| is_build_of(it, owner))
        {
            let steps = self
                .0
                .get(folder.into(), || steps_in(folder).map(Arc::new))?;
            if let Some(step) = steps.get(program) {
                let words = link_in(step).ok_or(Unexplained::NoCompiler)?;
                let words = with_response_files(words, &step.folder)?;
                return Ok(LinkCommand {
                    folder: step.folder.clone(),
                    digest: digest_of((&step.command, &step.last_run, &words)),
                    words,
                    file: step.file.clone(),
                });
            }
        }
        Err(Unexplained::NoBuild)
    }
}

/// The compiler that a build names will be started. So one that another user has left in a folder
/// such as `/tmp` is not asked.
fn is_build_of(folder: &Path, owner: u32) -> bool {
    let signs = ["build.ninja", "CMakeFiles"].map(|name| fs::symlink_metadata(folder.join(name)));
    let owners = Vec::from_iter(signs.iter().flatten().map(MetadataExt::uid));
    !owners.is_empty() && owners.iter().all(|it| *it == owner)
}

fn steps_in(folder: &Path) -> Result<Steps, Unexplained> {
    match fs::read_to_string(folder.join(".ninja_log")) {
        Ok(log) => steps_of_ninja(folder, &log),
        Err(_) => Ok(steps_of_makefiles(folder)),
    }
}

fn steps_of_ninja(folder: &Path, log: &str) -> Result<Steps, Unexplained> {
    #[derive(Deserialize)]
    struct Edge {
        command: String,
        output: String,
    }
    // CMake's "Ninja Multi-Config" has a further manifest for each configuration.
    let owner = fs::symlink_metadata(folder.join("build.ninja"))?.uid();
    let manifests = fs::read_dir(folder)?.flatten().filter(|it| {
        let name = it.file_name().to_string_lossy().into_owned();
        (name == "build.ninja" || (name.starts_with("build-") && name.ends_with(".ninja")))
            && it.metadata().is_ok_and(|it| it.uid() == owner)
    });
    let mut edges = Vec::<Edge>::new();
    for manifest in manifests {
        let mut ninja = Command::new("ninja");
        ninja
            .arg("-f")
            .arg(manifest.file_name())
            .current_dir(folder);
        let (listing, _) = output_of(ninja.args(["-t", "compdb", "-x"]))?;
        let listed = serde_json::from_str::<Vec<Edge>>(&listing);
        edges.extend(listed.map_err(|it| Unexplained::Failed("ninja".into(), it.to_string()))?);
    }
    // A line has the start, the end, the output's time, its name and the hash. The last one holds.
    let entries = log.lines().filter_map(|line| {
        let mut fields = line.rsplitn(3, '\t');
        let hash = fields.next()?;
        Some((fields.next()?, hash))
    });
    let hashes = HashMap::<_, _>::from_iter(entries);
    let steps = edges
        .into_iter()
        .filter(|edge| !edge.output.ends_with(".o"));
    let steps = steps.filter_map(|Edge { command, output }| {
        let step = BuildStep {
            folder: folder.into(),
            command,
            last_run: (*hashes.get(output.as_str())?).into(),
            file: None,
        };
        Some((in_real_folder(&folder.join(output))?, step))
    });
    Ok(steps.collect())
}

fn steps_of_makefiles(folder: &Path) -> Steps {
    let targets = fs::read_to_string(folder.join("CMakeFiles/TargetDirectories.txt"));
    let step_of = |target: &str| {
        let file = Path::new(target).join("link.txt");
        let step = BuildStep {
            // The target's own folder is `CMakeFiles/NAME.dir`.
            folder: file.ancestors().nth(3)?.into(),
            command: fs::read_to_string(&file).ok()?.trim().replace('\n', " && "),
            last_run: String::new(),
            file: Some(file),
        };
        let words = link_in(&step)?;
        let output = words.iter().skip_while(|word| *word != "-o").nth(1)?;
        Some((in_real_folder(&step.folder.join(output))?, step))
    };
    targets
        .unwrap_or_default()
        .lines()
        .filter_map(step_of)
        .collect()
}

/// The one command of the step that starts a compiler, without any launcher before it.
fn link_in(step: &BuildStep) -> Option<Vec<String>> {
    let words = shlex::split(&step.command)?;
    let mut links = words.split(|word| word == "&&").filter_map(|command| {
        let start = command.iter().position(|word| COMPILER.is_match(word))?;
        Some(&command[start..]).filter(|link| link.iter().any(|word| word == "-o"))
    });
    links
        .next()
        .filter(|_| links.next().is_none())
        .map(Vec::from)
}

/// Puts the words of each `@FILE` in its place.
pub(super) fn with_response_files(
    mut words: Vec<String>,
    folder: &Path,
) -> Result<Vec<String>, Unexplained> {
    for _ in 0..MAX_NESTING {
        let mut expanded = Vec::with_capacity(words.len());
        for word in words {
            let Some(name) = word.strip_prefix('@') else {
                expanded.push(word);
                continue;
            };
            let file = folder.join(name);
            let inside = fs::read_to_string(&file)
                .ok()
                .and_then(|it| shlex::split(&it));
            expanded.extend(inside.ok_or(Unexplained::Unreadable(file))?);
        }
        words = expanded;
    }
    Ok(words)
}

/// What a program that succeeds writes to its standard output and its standard error.
pub(super) fn output_of(command: &mut Command) -> Result<(String, String), Unexplained> {
    let name = command.get_program().to_string_lossy().into_owned();
    let output = command.stdin(Stdio::null()).output();
    let output = output.map_err(|error| Unexplained::Failed(name.clone(), error.to_string()))?;
    let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
    let (out, errors) = (text(output.stdout), text(output.stderr));
    match output.status.success() {
        true => Ok((out, errors)),
        false => Err(Unexplained::Failed(
            name,
            errors.lines().last().unwrap_or_default().into(),
        )),
    }
}

#[test]
fn a_build_of_another_user_is_not_asked() {
    let folder = tempfile::tempdir().unwrap();
    let owner = folder.path().metadata().unwrap().uid();
    assert!(!is_build_of(folder.path(), owner));
    fs::write(folder.path().join("build.ninja"), "").unwrap();
    assert!(is_build_of(folder.path(), owner));
    assert!(!is_build_of(folder.path(), owner + 1));
}
