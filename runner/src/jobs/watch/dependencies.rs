//! What each test depends on: its file, its configuration, and the inputs and tools that it names.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Bound;
use std::path::{Path, PathBuf};

use litrun_config::{TestFormat, tool_libraries};
use litrun_shell::commands::{Call, Role};

use super::follower::real_names;
use crate::run::Preparer;
use crate::run::settings::Settings;
use crate::suite::test::Test;

/// Every path here is a [real name](real_names).
#[derive(Default)]
pub(super) struct Dependencies {
    /// The paths on the command line.
    roots: Vec<PathBuf>,
    /// Files and folders, by the file of the test that needs them.
    by_test: HashMap<PathBuf, BTreeSet<PathBuf>>,
    all: BTreeSet<PathBuf>,
    /// The programs that were found.
    tools: BTreeSet<PathBuf>,
    configs: HashSet<PathBuf>,
    /// The folders that hold tests, and those that hold their `%t` files.
    test_folders: HashSet<PathBuf>,
    temp_folders: HashSet<PathBuf>,
    /// Endings of file names that would make a new test.
    suffixes: BTreeSet<String>,
}

/// The files of the tests of one run.
#[derive(Default)]
pub(super) struct RunFiles {
    /// All that they depend on.
    pub needs: BTreeSet<PathBuf>,
    pub test_files: HashSet<PathBuf>,
    /// What their commands are known to write.
    pub writes: HashSet<PathBuf>,
    /// Inputs that are given to a program which might write them.
    pub unclear: HashSet<PathBuf>,
}

/// The files of each program, by its name, its folder if the name has a `/`, and the search paths.
type Programs<'t> = HashMap<(PathBuf, [Option<&'t String>; 2]), Vec<PathBuf>>;

impl Dependencies {
    pub fn new(roots: Vec<PathBuf>) -> Self {
        Self {
            roots,
            ..Self::default()
        }
    }

    /// Notes what the tests need now.
    pub fn record(&mut self, settings: &Settings, tests: &[Test]) -> RunFiles {
        let preparer = Preparer::new(settings);
        let (mut footprint, mut programs) = (RunFiles::default(), Programs::new());
        let mut names = HashMap::new();
        let mut real = |path: &Path| {
            let known = names.entry(path.to_owned());
            known.or_insert_with(|| real_names(path)).clone()
        };
        for test in tests {
            let file = test.file();
            let configs = Vec::from_iter(test.config.sources.iter().flat_map(|path| real(path)));
            self.configs.extend(configs.iter().cloned());
            self.suffixes.extend(test.config.suffixes.iter().cloned());
            self.test_folders
                .extend(file.parent().and_then(|folder| real(folder).pop()));
            let temp_folder = test
                .temp_base()
                .parent()
                .map(Path::to_owned)
                .unwrap_or_default();
            self.temp_folders.extend(real(&temp_folder).pop());
            footprint.test_files.extend(real(&file).pop());

            let mut needs = BTreeSet::from_iter(configs.into_iter().chain(real(&file)));
            let is_script = matches!(test.config.format, Some(TestFormat::ShTest { .. }));
            let Some(ready) = is_script.then(|| preparer.prepare(test).ok()).flatten() else {
                // It may be unsupported only until its tool is back.
                self.by_test.entry(file).or_default().extend(needs.clone());
                footprint.needs.extend(needs);
                continue;
            };
            // The test's own folder holds its neighbours, which are no inputs.
            let is_apart = |path: &&PathBuf| {
                !path.starts_with(&temp_folder)
                    && !file.parent().is_some_and(|own| own.starts_with(path))
            };
            for call in ready.model(test).calls() {
                let written = call.writes.named.iter().filter(is_apart);
                footprint
                    .writes
                    .extend(written.filter_map(|path| real(path).pop()));
                for path in call.mentioned_paths().iter().filter(is_apart) {
                    if *path != file && is_input(path, call, test) {
                        needs.extend(real(path));
                        if !call.writes.is_complete {
                            footprint.unclear.extend(real(path).pop());
                        }
                    }
                }
                needs.extend(self.tools_of(call, test, &temp_folder, &mut programs));
            }
            footprint.needs.extend(needs.iter().cloned());
            self.by_test.insert(file, needs);
        }
        footprint.unclear.retain(|path| !self.tools.contains(path));
        self.all.extend(footprint.needs.iter().cloned());
        footprint
    }

    /// The programs that a command may start, with the LLVM libraries that a rebuild may change instead.
    fn tools_of<'t>(
        &mut self,
        call: &Call,
        test: &'t Test,
        temp_folder: &Path,
        known: &mut Programs<'t>,
    ) -> Vec<PathBuf> {
        let paths = ["PATH", "LD_LIBRARY_PATH"].map(|name| test.config.environment.get(name));
        let [search_path, library_path] = paths;
        // An unknown program may start another, as `xargs` does.
        let passed_on = call.args.iter().filter(|_| call.role == Role::Unknown);
        let words = call.programs().map(|word| (word, true));
        let mut files = Vec::new();
        for (word, is_program) in words.chain(passed_on.map(|word| (word.as_str(), false))) {
            let name = match word.contains('/') {
                true => call.folder.join(word),
                false => word.into(),
            };
            if name.starts_with(temp_folder) || word.starts_with('-') {
                continue;
            }
            let found = known.entry((name.clone(), paths)).or_insert_with(|| {
                let Ok(program) = which::which_in(&name, search_path, "/") else {
                    return Vec::new();
                };
                let libraries = tool_libraries(&program, library_path.map(String::as_str));
                let mut files = real_names(&program);
                self.tools.extend(files.last().cloned());
                files.extend(libraries.iter().flat_map(|path| real_names(path)));
                files
            });
            files.extend(found.iter().cloned());
            // A program that is missing may be built.
            if found.is_empty() && is_program && call.role != Role::Shell {
                let folders = std::env::split_paths(search_path.map_or("", String::as_str));
                let places = folders.map(|folder| call.folder.join(folder).join(&name));
                files.extend(places.flat_map(|path| real_names(&path)));
            }
        }
        files
    }

    pub fn affects(&self, test_file: &Path, changed: &BTreeSet<PathBuf>) -> bool {
        let needs = |paths| changed.iter().any(|path| touches(path, paths));
        self.by_test.get(test_file).is_none_or(needs)
    }

    /// Whether some test is known to depend on the path, on a folder above it or on a file below it.
    pub fn is_needed(&self, path: &Path) -> bool {
        touches(path, &self.all)
    }

    /// Whether a change to the path could change a verdict, or the set of tests.
    pub fn concerns(&self, path: &Path) -> bool {
        if self.leads_to_any(path) {
            return true;
        }
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let below_root = (self.roots.iter()).find_map(|root| path.strip_prefix(root).ok());
        let is_aside = |part: &std::ffi::OsStr| {
            part == "Output" || matches!(part.as_encoded_bytes(), [b'.' | b'#', ..] | [.., b'~'])
        };
        // What tests write themselves, editors' drafts and `.git`.
        if path
            .ancestors()
            .any(|each| self.temp_folders.contains(each))
            || path.file_name().is_some_and(is_aside)
            || below_root.is_some_and(|below| below.iter().any(is_aside))
        {
            return false;
        }
        let is_among_tests = below_root.is_some()
            || (path.parent()).is_some_and(|folder| self.test_folders.contains(folder));
        let may_be_test = || {
            self.suffixes.is_empty()
                || self.suffixes.iter().any(|suffix| name.ends_with(suffix))
                || path.is_dir()
        };
        self.is_config(path) || self.is_needed(path) || (is_among_tests && may_be_test())
    }

    /// Whether the path is a root or a dependency, or a folder above one.
    pub fn leads_to_any(&self, path: &Path) -> bool {
        below(path, &self.all).next().is_some()
            || self.roots.iter().any(|root| root.starts_with(path))
    }

    /// The programs at or below the path.
    pub fn tools_in<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
        below(path, &self.tools)
    }

    pub fn is_config(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let stem = name.strip_suffix(".py").unwrap_or(&name);
        let is_near = |folder: &Path| {
            self.leads_to_any(folder) || self.roots.iter().any(|root| folder.starts_with(root))
        };
        let is_named_so =
            name == "litrun.toml" || (stem.starts_with("lit.") && stem.ends_with(".cfg"));
        self.configs.contains(path) || (is_named_so && path.parent().is_some_and(is_near))
    }
}

/// Whether a path that a word of a command may name is worth following. Most words name nothing.
fn is_input(path: &Path, call: &Call, test: &Test) -> bool {
    let is_read = || call.reads.named.iter().any(|read| read == path);
    if !path.starts_with(&test.suite.source_root) {
        return path.is_file() && !path.starts_with("/proc") && !path.starts_with("/sys");
    }
    let is_spelled_out = || (call.args.iter()).any(|word| word.contains(&*path.to_string_lossy()));
    is_read() || is_spelled_out() || path.exists()
}

fn touches(changed: &Path, paths: &BTreeSet<PathBuf>) -> bool {
    changed.ancestors().any(|path| paths.contains(path)) || below(changed, paths).next().is_some()
}

/// Those of `paths` that are `top`, or in it.
fn below<'a>(top: &'a Path, paths: &'a BTreeSet<PathBuf>) -> impl Iterator<Item = &'a PathBuf> {
    let from_top = paths.range::<Path, _>((Bound::Included(top), Bound::Unbounded));
    from_top.take_while(move |path| path.starts_with(top))
}
