//! Makes, for each test, the same test with the old compiler in place of the new.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use litrun_config::SuiteConfig;
use regex::{Captures, Regex};

use super::products::is_compiler;
use crate::jobs::test::Session;
use crate::run::format::Preparer;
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
        let (sample, new) = (tests.iter())
            .find_map(|test| Some((test, compiler_of(&preparer, test)?)))
            .context(
                "--against: no selected test runs a compiler that can be found, such as llc or opt",
            )?;
        let new_folder = new.parent().unwrap_or(&new);

        // Loading again gives the old compiler's own features. A folder that holds only a part of
        // LLVM cannot be loaded, and then has the new one's.
        let reloaded = session.discover_with_llvm(&folder).unwrap_or_default();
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

        let name = new.file_name().unwrap_or_default();
        let found = old
            .counterpart(sample)
            .and_then(|test| compiler_of(&preparer, test));
        let found = found.unwrap_or_else(|| folder.join(name));
        ensure!(
            folder.join(name).is_file(),
            "--against: {} has no {}",
            folder.display(),
            name.display()
        );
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

/// The first compiler that the test starts.
fn compiler_of(preparer: &Preparer<'_>, test: &Test) -> Option<PathBuf> {
    let model = preparer.prepare(test).ok()?.model(test);
    let call = model.calls().find(|call| is_compiler(call))?;
    which::which_in(
        &call.program,
        test.config.environment.get("PATH"),
        &call.folder,
    )
    .ok()
}

/// A build tree's configuration names its tools in full. Those that the old folder lacks, as an
/// installed LLVM lacks test helpers, stay the new ones.
fn redirect(config: &SuiteConfig, new: &Path, old: &Path) -> SuiteConfig {
    let mut config = config.clone();
    let tool = format!(r"{}/+([\w.+-]+)", regex::escape(&new.to_string_lossy()));
    let tool = Regex::new(&tool).expect("an escaped path is a valid pattern");
    let values = config
        .substitutions
        .iter_mut()
        .map(|it| &mut it.replacement);
    for value in values.chain(config.environment.values_mut()) {
        let moved = tool.replace_all(value, |found: &Captures<'_>| match old.join(&found[1]) {
            file if file.is_file() => file.display().to_string(),
            _ => found[0].to_owned(),
        });
        *value = moved.into_owned();
    }
    let path = config.environment.entry("PATH".into()).or_default();
    *path = format!("{}:{}:{path}", old.display(), new.display());
    config
}
