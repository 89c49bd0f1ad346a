//! What each test depends on: its file, its configuration, and the inputs and tools that it names.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use litrun_config::TestFormat;

use crate::cli::Args;
use crate::format::{Context, sh_test};
use crate::test::Test;

#[derive(Default)]
pub(super) struct Dependencies {
    /// Files and folders, by the file of the test that needs them.
    by_test: HashMap<PathBuf, BTreeSet<PathBuf>>,
    all: HashSet<PathBuf>,
    tools: HashSet<PathBuf>,
    /// Endings of file names that would make a new test.
    suffixes: BTreeSet<String>,
}

impl Dependencies {
    /// Notes what the tests need now, and returns all of that.
    pub fn record(&mut self, args: &Args, tests: &[Test]) -> BTreeSet<PathBuf> {
        let context = Context::new(args, None);
        let mut programs = HashMap::new();
        let mut recorded = BTreeSet::new();
        for test in tests {
            let mut paths =
                BTreeSet::from_iter(test.config.sources.iter().cloned().chain([test.file()]));
            for word in words_of(&context, test) {
                let search_path = test.config.environment.get("PATH");
                let tool = programs
                    .entry((word.clone(), search_path))
                    .or_insert_with(|| {
                        let files = tool_files(&word, search_path);
                        self.tools.extend(
                            files
                                .first()
                                .into_iter()
                                .flat_map(|program| real_names(program)),
                        );
                        files
                    });
                paths.extend(tool.iter().cloned().chain(input_in(&word, test)));
            }
            let paths = BTreeSet::from_iter(paths.iter().flat_map(|path| real_names(path)));
            self.suffixes.extend(test.config.suffixes.iter().cloned());
            recorded.extend(paths.iter().cloned());
            self.by_test.insert(test.file(), paths);
        }
        self.all.extend(recorded.iter().cloned());
        recorded
    }

    pub fn affects(&self, test_file: &Path, changed: &BTreeSet<PathBuf>) -> bool {
        let needs = |paths: &BTreeSet<PathBuf>| {
            changed
                .iter()
                .flat_map(|path| path.ancestors())
                .any(|path| paths.contains(path))
        };
        self.by_test.get(test_file).is_none_or(needs)
    }

    /// Whether a change to the path could change a verdict, or the set of tests.
    pub fn concerns(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if self.all.contains(path) {
            return true;
        }
        // Editors' drafts and what tests write themselves.
        if name.starts_with(['.', '#'])
            || name.ends_with('~')
            || path.iter().any(|part| part == "Output")
        {
            return false;
        }
        self.all.is_empty()
            || is_config(path)
            || self.suffixes.iter().any(|suffix| name.ends_with(suffix))
            || path.ancestors().any(|folder| self.all.contains(folder))
    }

    pub fn is_tool(&self, path: &Path) -> bool {
        self.tools.contains(path)
    }
}

pub(super) fn is_config(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name == "litrun.toml" || name.ends_with(".cfg") || name.ends_with(".cfg.py")
}

/// The names under which a change is reported: the path in its real folder, and what it links to.
fn real_names(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let in_real_folder = path
        .parent()
        .zip(path.file_name())
        .and_then(|(folder, name)| Some(folder.canonicalize().ok()?.join(name)));
    in_real_folder.into_iter().chain(path.canonicalize().ok())
}

/// The words of the test's commands. A test that will not run has none.
fn words_of(context: &Context<'_>, test: &Test) -> BTreeSet<String> {
    let is_script = matches!(test.config.format, Some(TestFormat::ShTest { .. }));
    let ready = is_script
        .then(|| sh_test::prepare(context, test).ok())
        .flatten();
    let lines = ready.into_iter().flat_map(|ready| ready.expansion.lines);
    let words = lines.flat_map(|line| shlex::split(&line.text).unwrap_or_default());
    words
        .flat_map(|word| {
            Vec::from_iter(word.split(['|', '<', '>', ';', '&', '=']).map(String::from))
        })
        .collect()
}

/// The program that the word names, if any, and the LLVM libraries that a rebuild may change instead.
fn tool_files(word: &str, search_path: Option<&String>) -> Vec<PathBuf> {
    let could_be_tool = !word.is_empty()
        && !word.starts_with('-')
        && (word.starts_with('/') || !word.contains('/'));
    let found = could_be_tool
        .then(|| which::which_in(word, search_path, "/").ok())
        .flatten();
    let Some(program) = found.filter(|program| !program.iter().any(|part| part == "Output")) else {
        return Vec::new();
    };
    let installed = program.canonicalize().ok();
    let library_dir = installed
        .as_deref()
        .and_then(|real| Some(real.parent()?.parent()?.join("lib")));
    let entries = library_dir
        .and_then(|folder| folder.read_dir().ok())
        .into_iter()
        .flatten()
        .flatten();
    let libraries = entries.filter(|entry| {
        let name = entry.file_name().display().to_string();
        name.starts_with("libLLVM") && name.contains(".so")
    });
    [program]
        .into_iter()
        .chain(libraries.map(|entry| entry.path()))
        .collect()
}

/// The file or folder among the suite's sources that the word names, as in `-I%S/Inputs`.
fn input_in(word: &str, test: &Test) -> Option<PathBuf> {
    let path = Path::new(&word[word.find(test.suite.source_root.to_str()?)?..]);
    // A glob stands for its folder. The test's own folder holds its neighbours, which are no inputs.
    let path = path
        .ancestors()
        .find(|path| !path.to_string_lossy().contains(['*', '?']))?;
    let is_written = path.starts_with(test.working_dir().join("Output"));
    (!is_written && !test.file().starts_with(path)).then(|| path.to_owned())
}
