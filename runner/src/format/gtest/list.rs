//! Finds GoogleTest programs, and splits each into shards by the number of its cases.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use litrun_config::{Suite, SuiteConfig, TestFormat};

use super::command_for;
use crate::cli::Args;
use crate::console::Diagnostics;
use crate::format::log;
use crate::quote;
use crate::shell::{self, Ending, Line, Setting};
use crate::test::{Kind, Test};

const LARGEST_SHARD: usize = 512;

/// Machines that share a run must agree on its tests, whatever cores each has.
const CORES_WHEN_SHARING: usize = 8;

const LISTING_TIME_LIMIT: Duration = Duration::from_secs(300);

pub(crate) struct Lister {
    /// How many shards a program is split into at least; `None` keeps it whole.
    fewest_shards: Option<usize>,
    seen: HashSet<PathBuf>,
}

impl Lister {
    pub fn new(args: &Args) -> Self {
        let fewest = match args.selection.num_shards {
            Some(_) => CORES_WHEN_SHARING,
            None => crate::cli::cores(),
        };
        Self {
            fewest_shards: (!args.execution.no_gtest_sharding).then_some(fewest),
            seen: HashSet::new(),
        }
    }

    /// The tests of the programs that belong to a folder. None in another format's folder.
    pub fn folder(
        &mut self,
        suite: &Arc<Suite>,
        config: &Arc<SuiteConfig>,
        folder: &Path,
        diagnostics: &Diagnostics,
    ) -> Vec<Test> {
        let Some(TestFormat::GoogleTest { sub_dirs, .. }) = &config.format else {
            return Vec::new();
        };
        let mut tests = Vec::new();
        for sub_dir in sub_dirs.iter().map(|name| folder.join(name)) {
            let entries = std::fs::read_dir(suite.source_root.join(&sub_dir))
                .into_iter()
                .flatten()
                .flatten();
            let files = entries.filter(|entry| !entry.path().is_dir());
            for name in BTreeSet::from_iter(files.map(|entry| entry.file_name())) {
                tests.extend(self.program(suite, config, &sub_dir.join(name), diagnostics));
            }
        }
        tests
    }

    /// The tests of one file, if it is a GoogleTest program by its name.
    pub fn program(
        &mut self,
        suite: &Arc<Suite>,
        config: &Arc<SuiteConfig>,
        path: &Path,
        diagnostics: &Diagnostics,
    ) -> Vec<Test> {
        let program = suite.source_root.join(path);
        if !is_program(config, path) || !self.seen.insert(program.clone()) {
            return Vec::new();
        }
        let test = |path, kind| Test::new(suite, config, path, kind);
        let kind = |shard| Kind::GoogleTest {
            program: program.clone(),
            shard,
        };
        match (count_cases(config, &program), self.fewest_shards) {
            (Err(why), _) => {
                let why = format!(
                    "unable to discover google-tests in '{}': {why}",
                    program.display()
                );
                diagnostics.warning(&why);
                vec![test(
                    path.join("failed_to_discover_tests_from_gtest"),
                    Kind::Unlistable(why),
                )]
            }
            (Ok(_), None) => vec![test(path.to_owned(), kind(None))],
            (Ok(cases), Some(fewest)) => {
                let sizes = std::iter::successors(Some(LARGEST_SHARD), |size| {
                    (*size > 1).then_some(size / 2)
                });
                let count = sizes
                    .map(|size| cases.div_ceil(size))
                    .find(|count| *count >= fewest)
                    .unwrap_or(cases);
                let shard = |index| {
                    test(
                        path.join(format!("{index}/{count}")),
                        kind(Some((index, count))),
                    )
                };
                (0..count).map(shard).collect()
            }
        }
    }
}

fn is_program(config: &SuiteConfig, path: &Path) -> bool {
    let Some(TestFormat::GoogleTest { prefix, suffix, .. }) = &config.format else {
        return false;
    };
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    !name.starts_with('.')
        && name.starts_with(prefix)
        && (name.ends_with(suffix) || name.ends_with(&format!("{suffix}.py")))
}

fn count_cases(config: &SuiteConfig, program: &Path) -> Result<usize, String> {
    let mut command = command_for(config, program);
    command.extend(["--gtest_list_tests", "--gtest_filter=-*DISABLED_*"].map(String::from));
    let line = Line {
        label: "command line".into(),
        text: quote::command(&command),
    };
    let setting = Setting {
        working_dir: &std::env::current_dir().map_err(|error| error.to_string())?,
        environment: &config.environment,
        temp_base: program,
        pipefail: true,
        external_shell: false,
        deadline: Some(Instant::now() + LISTING_TIME_LIMIT),
        real_tools: &config.real_tools,
        wrapper: &[],
        warm_tools: false,
        idle_cores: None,
    };
    let (transcript, listing) = shell::capture(&line, setting).map_err(|error| error.message)?;
    if transcript.ending != Ending::Exited(0) {
        let ending = log::ending(&transcript.ending, Some(LISTING_TIME_LIMIT));
        return Err(format!(
            "{ending}{}{}",
            listing.as_bstr(),
            log::printed(&transcript)
        ));
    }
    Ok(listing
        .lines()
        .filter(|line| line.starts_with(b"  "))
        .count())
}
