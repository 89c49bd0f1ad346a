//! Finds the tests under the paths on the command line, by lit's rules.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use globset::{Glob, GlobBuilder, GlobSet};
use litrun_config::{Level, Loader, Suite, SuiteConfig, TestFormat};
use walkdir::WalkDir;

use crate::suite::test::{self, Kind, Test};
use crate::support::console::Diagnostics;

/// The tests, and what their configurations said about the run as a whole.
#[derive(Default)]
pub(crate) struct Discovery {
    pub tests: Vec<Test>,
    /// To be shown with the summary.
    pub remarks: Vec<String>,
    /// The files among tests of RUN lines that only their suffix keeps from being tests.
    pub passed_over: Vec<PathBuf>,
}

/// Lists the tests that are not files, as GoogleTest's and those of a format in Python are not. That
/// takes running a program. Both calls give nothing in a folder of another format.
pub(crate) trait Lister {
    /// The tests in a folder, but not below it.
    fn in_folder(
        &mut self,
        suite: &Arc<Suite>,
        config: &Arc<SuiteConfig>,
        folder: &Path,
    ) -> Result<Vec<Test>>;

    fn in_file(
        &mut self,
        suite: &Arc<Suite>,
        config: &Arc<SuiteConfig>,
        file: &Path,
    ) -> Result<Vec<Test>>;
}

/// Finds each test once, however many of the paths lead to it.
pub(crate) fn discover(
    paths: &[PathBuf],
    loader: &mut Loader,
    lister: &mut dyn Lister,
    takes_any_file: bool,
    diagnostics: &Diagnostics,
) -> Result<Discovery> {
    let mut walker = Walker {
        loader,
        lister,
        takes_any_file,
        diagnostics,
        found: Discovery::default(),
        open_suites: Vec::new(),
        config_errors: 0,
        said: HashSet::new(),
    };
    for path in paths {
        let searched = walker.input(path);
        walker.relay_messages();
        searched?;
    }
    if walker.config_errors > 0 {
        bail!("{} errors, exiting.", walker.config_errors);
    }
    let mut found = walker.found;
    refresh_configs(&mut found.tests, loader)?;
    if paths.len() > 1 {
        let mut seen = HashSet::new();
        found.tests.retain(|test| {
            seen.insert((
                Arc::as_ptr(&test.suite),
                test.path.clone(),
                test.kind.clone(),
            ))
        });
    }
    test::tell_suites_apart(&mut found.tests);
    Ok(found)
}

/// One folder's local config can change the whole suite's, even for folders that were already walked.
fn refresh_configs(tests: &mut [Test], loader: &mut Loader) -> Result<()> {
    for group in tests.chunk_by_mut(|a, b| Arc::ptr_eq(&a.config, &b.config)) {
        let first = &group[0];
        if matches!(first.kind, Kind::File | Kind::Lines(_)) {
            let config =
                loader.config_of(&first.suite, first.path.parent().unwrap_or(&first.path))?;
            group
                .iter_mut()
                .for_each(|test| test.config = Arc::clone(&config));
        }
    }
    Ok(())
}

struct Walker<'a> {
    loader: &'a mut Loader,
    lister: &'a mut dyn Lister,
    /// A file that is named is a test whatever its suffix.
    takes_any_file: bool,
    diagnostics: &'a Diagnostics,
    found: Discovery,
    /// The suites being walked, outermost first. One whose folder leads back to these is skipped.
    open_suites: Vec<Arc<Suite>>,
    config_errors: usize,
    said: HashSet<String>,
}

/// A folder being walked.
struct Folder {
    config: Arc<SuiteConfig>,
    excluded: Arc<GlobSet>,
}

impl Walker<'_> {
    fn input(&mut self, input: &Path) -> Result<()> {
        let (path, kind) = split_line_number(input);
        let located = self.loader.suite_of(path)?;
        let Some((suite, in_suite)) = located
            .filter(|(suite, in_suite)| path.exists() || suite.source_root.join(in_suite).exists())
        else {
            self.diagnostics
                .error(format_args!("'{}' does not exist", input.display()));
            return Ok(());
        };
        let before = self.found.tests.len();
        let source = suite.source_root.join(&in_suite);
        if source.is_dir() {
            self.tree(&suite, &in_suite)?;
        } else if source.exists() {
            self.named_file(&suite, in_suite, kind)?;
        }
        self.loader.check_not_interrupted()?;
        self.relay_messages();
        if self.found.tests.len() == before {
            self.diagnostics.warning(format_args!(
                "input '{}' contained no tests",
                input.display()
            ));
        }
        Ok(())
    }

    fn named_file(&mut self, suite: &Arc<Suite>, path: PathBuf, kind: Kind) -> Result<()> {
        let config = self
            .loader
            .config_of(suite, path.parent().unwrap_or(&path))?;
        // The built-in profile, which has no config file, always does.
        let takes_any_file = self.takes_any_file || suite.config_file.is_none();
        match &config.format {
            Some(TestFormat::GoogleTest { .. }) => {
                self.found
                    .tests
                    .extend(self.lister.in_file(suite, &config, &path)?);
            }
            Some(TestFormat::Python { .. }) if !config.standalone_tests => {
                if kind != Kind::File {
                    bail!(
                        "{}: single lines cannot be chosen in a format written in Python",
                        path.display()
                    );
                }
                self.found
                    .tests
                    .extend(self.lister.in_file(suite, &config, &path)?);
            }
            Some(_) if !takes_any_file && !config.standalone_tests && !is_test(&config, &path) => {}
            _ => self.found.tests.push(Test::new(suite, &config, path, kind)),
        }
        Ok(())
    }

    fn tree(&mut self, suite: &Arc<Suite>, start: &Path) -> Result<()> {
        self.open_suites.push(Arc::clone(suite));
        let mut folders: Vec<Folder> = Vec::new();
        let mut entries = WalkDir::new(suite.source_root.join(start))
            .follow_links(true)
            .sort_by(|a, b| a.path().as_os_str().cmp(b.path().as_os_str()))
            .into_iter();
        while let Some(entry) = entries.next() {
            let (source, depth, is_folder) = match &entry {
                Ok(entry) => (entry.path(), entry.depth(), entry.file_type().is_dir()),
                Err(error) if error.loop_ancestor().is_some() => continue,
                // A broken link is a test that cannot be read, as it is for lit.
                Err(error) => match error.path() {
                    Some(path) if !path.exists() => (path, error.depth(), false),
                    _ => bail!("cannot list the tests: {error}"),
                },
            };
            let path = below(&suite.source_root, source);
            folders.truncate(depth);
            let parent = folders.last();
            if !is_folder {
                let is_excluded = |folder: &&Folder| {
                    !folder.excluded.is_empty() && folder.excluded.is_match(path)
                };
                match parent
                    .filter(|folder| !is_excluded(folder))
                    .map(|folder| &folder.config)
                {
                    Some(config) if is_test(config, path) => {
                        let test = Test::new(suite, config, path.to_owned(), Kind::File);
                        self.found.tests.push(test);
                    }
                    Some(config)
                        if matches!(config.format, Some(TestFormat::ShTest { .. }))
                            && is_eligible(config, path) =>
                    {
                        self.found.passed_over.push(source.to_owned());
                    }
                    _ => {}
                }
            } else if let Some(folder) = self.enter(suite, path, parent)? {
                folders.push(folder);
            } else {
                entries.skip_current_dir();
            }
        }
        self.open_suites.pop();
        Ok(())
    }

    /// `None` when this suite has no tests in or below the folder.
    fn enter(
        &mut self,
        suite: &Arc<Suite>,
        path: &Path,
        parent: Option<&Folder>,
    ) -> Result<Option<Folder>> {
        if let Some(parent) = parent {
            let name = file_name(path);
            if ["Output", ".svn", ".git"].contains(&&*name)
                || parent.config.excludes.contains(&*name)
                || parent.excluded.is_match(path)
                || self.nested_suite(suite, path)?
            {
                return Ok(None);
            }
        }
        let config = self.loader.config_of(suite, path)?;
        if config.standalone_tests {
            if !config.suffixes.is_empty() || !config.excludes.is_empty() {
                self.diagnostics.warning(
                    "standalone_tests set in LIT config but suffixes or excludes are also set",
                );
            }
            return Ok(None);
        }
        self.found
            .tests
            .extend(self.lister.in_folder(suite, &config, path)?);
        let excluded = match parent {
            Some(parent) if parent.config.exclude_globs == config.exclude_globs => {
                Arc::clone(&parent.excluded)
            }
            _ => Arc::new(glob_set(&config.exclude_globs)?),
        };
        Ok(Some(Folder { config, excluded }))
    }

    /// Walks the suite that the folder holds, if it holds one. A build tree's comes first.
    fn nested_suite(&mut self, outer: &Suite, path: &Path) -> Result<bool> {
        let mut roots = vec![&outer.exec_root, &outer.source_root];
        roots.dedup();
        let mut folders = roots.into_iter().map(|root| root.join(path));
        let Some(folder) = folders.find(|folder| self.loader.holds_suite(folder)) else {
            return Ok(false);
        };
        if let Some((suite, start)) = self.loader.suite_of(&folder)?
            && !self
                .open_suites
                .iter()
                .any(|open| Arc::ptr_eq(open, &suite))
        {
            let before = self.found.tests.len();
            if suite.source_root.join(&start).is_dir() {
                self.tree(&suite, &start)?;
            }
            self.loader.check_not_interrupted()?;
            if self.found.tests.len() == before {
                self.diagnostics.warning(format_args!(
                    "test suite '{}' contained no tests",
                    suite.name
                ));
            }
        }
        Ok(true)
    }

    fn relay_messages(&mut self) {
        for message in self.loader.take_messages() {
            // Each suite that uses the LLVM profile would say again which tools were found.
            if message.origin.is_none()
                && message.level != Level::Print
                && !self.said.insert(message.text.clone())
            {
                continue;
            }
            self.config_errors += usize::from(message.level == Level::Error);
            match message.level {
                Level::Summary => self.found.remarks.push(message.text),
                _ => self.diagnostics.relay(&message),
            }
        }
    }
}

/// Reads `file.ll:12` or `file.ll:3,12`, unless a file has that very name.
pub(crate) fn split_line_number(input: &Path) -> (&Path, Kind) {
    if let Some((file, lines)) = input.to_str().and_then(|text| text.rsplit_once(':'))
        && let Ok(lines) = lines.split(',').map(str::parse).collect()
        && !input.exists()
    {
        return (Path::new(file), Kind::Lines(lines));
    }
    (input, Kind::File)
}

/// What follows `root` in a path that was made by joining to it. `Path::strip_prefix` would parse both.
fn below<'a>(root: &Path, path: &'a Path) -> &'a Path {
    let rest = &path.as_os_str().as_bytes()[root.as_os_str().len()..];
    Path::new(OsStr::from_bytes(rest.strip_prefix(b"/").unwrap_or(rest)))
}

fn is_test(config: &SuiteConfig, path: &Path) -> bool {
    let name = file_name(path);
    matches!(
        config.format,
        Some(TestFormat::ShTest { .. } | TestFormat::ExecutableTest)
    ) && is_eligible(config, path)
        && config.suffixes.iter().any(|suffix| name.ends_with(suffix))
}

/// Whether the file is neither hidden nor excluded by name.
fn is_eligible(config: &SuiteConfig, path: &Path) -> bool {
    let name = file_name(path);
    !name.starts_with('.') && !config.excludes.contains(&*name)
}

fn file_name(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or(OsStr::new("")).to_string_lossy()
}

fn glob_set(globs: &[String]) -> Result<GlobSet> {
    let build = |glob: &String| GlobBuilder::new(glob).literal_separator(true).build();
    let globs: Result<Vec<Glob>, _> = globs.iter().map(build).collect();
    globs
        .and_then(GlobSet::new)
        .context("invalid exclude pattern")
}
