//! Finds GoogleTest programs, and splits each into shards by the number of its cases.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bstr::ByteSlice;
use litrun_config::{Suite, SuiteConfig, TestFormat};
use litrun_process::Control;
use litrun_shell::commands::Line;
use litrun_shell::{self as shell, Ending, Setting};

use super::{case_path, command_for};
use crate::run::formats::program;
use crate::run::result::describe_ending;
use crate::run::settings::Settings;
use crate::suite::test::{Case, Kind, Test};
use crate::support::console::Diagnostics;
use crate::support::cores;
use crate::support::quote;

const LARGEST_SHARD: usize = 512;

/// Machines that share a run must agree on its tests, whatever cores each has.
const CORES_WHEN_SHARING: usize = 8;

const LISTING_TIME_LIMIT: Duration = Duration::from_secs(300);

pub(crate) struct CaseLister {
    /// How many shards a program is split into at least; `None` keeps it whole.
    fewest_shards: Option<usize>,
    seen: HashSet<PathBuf>,
    control: Control,
}

impl CaseLister {
    pub fn new(settings: &Settings, control: Control) -> Self {
        let fewest = match settings.selecting.sharding {
            Some(_) => CORES_WHEN_SHARING,
            None => cores(),
        };
        Self {
            fewest_shards: settings.selecting.split_programs.then_some(fewest),
            seen: HashSet::new(),
            control,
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
        // GoogleTest deals its cases to shards in turn, in the order that it lists them.
        let part = |path: PathBuf, shard: Option<(usize, usize)>, all: &[(String, String)]| {
            let (index, count) = shard.unwrap_or((0, 1));
            let case = |(group, name): &(String, String)| Case {
                own_name: format!("{group}.{name}"),
                name: format!(
                    "{} :: {}",
                    suite.name,
                    case_path(&path, group, name).display()
                ),
            };
            let kind = Kind::GoogleTest {
                program: program.clone(),
                shard,
                cases: all.iter().skip(index).step_by(count).map(case).collect(),
                by_name: false,
            };
            test(path, kind)
        };
        match (
            list_cases(config, &program, &self.control),
            self.fewest_shards,
        ) {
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
            (Ok(all), None) => vec![part(path.to_owned(), None, &all)],
            (Ok(all), Some(fewest)) => {
                let cases = all.len();
                let sizes = std::iter::successors(Some(LARGEST_SHARD), |size| {
                    (*size > 1).then_some(size / 2)
                });
                let count = sizes
                    .map(|size| cases.div_ceil(size))
                    .find(|count| *count >= fewest)
                    .unwrap_or(cases);
                let shard = |index| {
                    part(
                        path.join(format!("{index}/{count}")),
                        Some((index, count)),
                        &all,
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

#[derive(Debug, thiserror::Error)]
enum ListError {
    #[error(transparent)]
    NoCurrentFolder(std::io::Error),
    #[error("{}{printed}", describe_ending(ending, Some(LISTING_TIME_LIMIT)))]
    Failed { ending: Ending, printed: String },
}

/// Each case's group and name.
fn list_cases(
    config: &SuiteConfig,
    program: &Path,
    control: &Control,
) -> Result<Vec<(String, String)>, ListError> {
    let mut command = command_for(config, program);
    command.extend(["--gtest_list_tests", "--gtest_filter=-*DISABLED_*"].map(String::from));
    let line = Line {
        label: "command line".into(),
        text: quote::command(&command),
    };
    let here = std::env::current_dir().map_err(ListError::NoCurrentFolder)?;
    let setting = Setting {
        time_limit: Some(LISTING_TIME_LIMIT),
        real_tools: &config.real_tools,
        ..Setting::new(control, &here, &config.environment, program)
    };
    let (transcript, listing) =
        shell::capture(&line, setting).expect("quoted words are a valid command");
    if transcript.ending != Ending::Exited(0) {
        return Err(ListError::Failed {
            printed: format!("{}{}", listing.as_bstr(), program::printed(&transcript)),
            ending: transcript.ending,
        });
    }
    let (mut group, mut cases) = (String::new(), Vec::new());
    for line in listing.to_str_lossy().lines() {
        // A comment may follow, with the type or the value that the case is for.
        let word = line.split_whitespace().next().unwrap_or_default();
        match line.starts_with("  ") {
            true => cases.push((group.clone(), word.to_owned())),
            false => group = word.trim_end_matches('.').to_owned(),
        }
    }
    Ok(cases)
}
