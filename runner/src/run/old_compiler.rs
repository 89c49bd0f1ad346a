//! Makes, for each test, the same test with the old compiler in place of the new.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use litrun_config::SuiteConfig;
use regex::{Captures, Regex};

use super::outputs::is_compiler;
use crate::run::{Preparer, Session};
use crate::suite::test::{Kind, Test};
use crate::support::console;

pub(crate) struct OldCompiler {
    pub folder: PathBuf,
    /// By the test's file and lines.
    tests: HashMap<(PathBuf, Kind), Test>,
}

impl OldCompiler {
    /// Prints the paths of both compilers, and fails if they are one file.
    pub fn new(session: &Session<'_>, given: &Path, tests: &[Test]) -> Result<Self> {
        let mut folder = std::path::absolute(given)?;
        if folder.is_file() {
            folder.pop();
        }
        ensure!(
            folder.is_dir() && given.exists(),
            "--against: '{}' is not a folder",
            given.display()
        );
        let preparer = Preparer::new(session.settings);
        let mut compilers = (tests.iter())
            .flat_map(|test| compilers_of(&preparer, test).map(move |it| (test, it)))
            .peekable();
        let (_, first) = compilers.peek().cloned().context(
            "--against: no selected test runs a compiler that can be found, such as llc or opt",
        )?;
        // The folder may hold only some of the tools. One that the tests run is enough.
        let name_of = |compiler: &Path| compiler.file_name().unwrap_or_default().to_owned();
        let (sample, new) = compilers
            .find(|(_, compiler)| folder.join(name_of(compiler)).is_file())
            .with_context(|| {
                format!(
                    "--against: {} has no {}, nor any other compiler that the tests run",
                    folder.display(),
                    name_of(&first).display()
                )
            })?;
        let new_folder = new.parent().unwrap_or(&new);

        // Loading again gives the old compiler's own features. A folder that holds only a part of
        // LLVM cannot be loaded, and then has the new one's.
        let reloaded = session
            .discover_with_llvm(&folder, new_folder)
            .unwrap_or_default();
        let mut reloaded =
            HashMap::<_, _>::from_iter(reloaded.into_iter().map(|it| (key(&it), it)));
        let mut configs = HashMap::new();
        let mut old = Self {
            folder: folder.clone(),
            tests: HashMap::new(),
        };
        for test in tests
            .iter()
            .filter(|it| matches!(it.kind, Kind::File | Kind::Lines(_)))
        {
            let config = reloaded
                .remove(&key(test))
                .map_or(test.config.clone(), |it| it.config);
            // Keeping the original keeps its address unique.
            let (_, redirected) = (configs.entry(Arc::as_ptr(&config))).or_insert_with(|| {
                (
                    config.clone(),
                    Arc::new(redirect(&config, new_folder, &folder)),
                )
            });
            let mut counterpart = test.clone();
            counterpart.config = Arc::clone(redirected);
            counterpart.private_output = Some(test.working_dir().join("Output/.against/Output"));
            old.tests.insert(key(test), counterpart);
        }

        let name = name_of(&new);
        let found = (old.counterpart(sample))
            .and_then(|test| compilers_of(&preparer, test).find(|it| name_of(it) == name))
            .unwrap_or_else(|| folder.join(name));
        console::print(&format!(
            "Old compiler: {}\nNew compiler: {}\n",
            found.display(),
            new.display()
        ));
        let identity = |file: &Path| file.metadata().map(|it| (it.dev(), it.ino()));
        ensure!(
            identity(&found)? != identity(&new)?,
            "--against: the old and the new compiler are the same file, so nothing could differ"
        );
        Ok(old)
    }

    pub fn counterpart(&self, test: &Test) -> Option<&Test> {
        self.tests.get(&key(test))
    }
}

fn key(test: &Test) -> (PathBuf, Kind) {
    (test.suite.exec_root.join(&test.path), test.kind.clone())
}

/// The compilers that the test starts, in order.
fn compilers_of(preparer: &Preparer<'_>, test: &Test) -> std::vec::IntoIter<PathBuf> {
    let model = preparer.prepare(test).ok().map(|ready| ready.model(test));
    let calls = model.iter().flat_map(|model| model.calls());
    let path = test.config.environment.get("PATH");
    let found = calls
        .filter(|call| is_compiler(call))
        .filter_map(|call| which::which_in(&call.program, path, &call.folder).ok());
    Vec::from_iter(found).into_iter()
}

/// A build tree's configuration names its tools in full. Those that the old folder lacks, as an
/// installed LLVM lacks test helpers, stay the new ones.
fn redirect(config: &SuiteConfig, new: &Path, old: &Path) -> SuiteConfig {
    let mut config = config.clone();
    let [new_name, old_name] = [new, old].map(|it| regex::escape(&it.to_string_lossy()));
    let tool = format!(r"(?:{new_name}|{old_name})/+([\w.+-]+)");
    let tool = Regex::new(&tool).expect("an escaped path is a valid pattern");
    let values = config
        .substitutions
        .iter_mut()
        .map(|it| &mut it.replacement);
    for value in values.chain(config.environment.values_mut()) {
        let moved = tool.replace_all(value, |found: &Captures<'_>| {
            let mut files = [old, new].into_iter().map(|folder| folder.join(&found[1]));
            (files.find(|file| file.is_file()))
                .map_or(found[0].to_owned(), |it| it.display().to_string())
        });
        *value = moved.into_owned();
    }
    let path = config.environment.entry("PATH".into()).or_default();
    *path = format!("{}:{}:{path}", old.display(), new.display());
    config
}
