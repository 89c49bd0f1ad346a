//! Runs a candidate as a test, in a folder of its own and with the original's configuration.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use litrun_config::{Substitution, Suite};
use tempfile::TempDir;

use super::header::suffix_for;
use crate::run::result::Attempt;
use crate::run::{Batch, Request, Shortcuts};
use crate::suite::test::{Kind, Test};
use crate::support::quote;

/// A candidate that takes this many times as long as the original has hung.
const HANG_FACTOR: u32 = 10;
const SHORTEST_LIMIT: Duration = Duration::from_secs(10);

pub(super) struct CandidateRunner<'a> {
    pub batch: &'a Batch<'a>,
    pub new: Test,
    /// The same under `--against`'s compiler.
    pub old: Option<Test>,
    folder: TempDir,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Care {
    /// One attempt, with tools started warm.
    Quick,
    /// As a user's run would be.
    Exact,
}

impl<'a> CandidateRunner<'a> {
    pub fn new(batch: &'a Batch<'a>, test: &Test, old: Option<&Test>) -> Result<Self> {
        let adapted = |test: &Test| {
            let mut test = test.clone();
            let file = test.file();
            let config = Arc::make_mut(&mut test.config);
            // Naming the frames of a crash takes longer than the crash.
            config
                .environment
                .insert("LLVM_DISABLE_SYMBOLIZATION".into(), "1".into());
            config.substitutions.push(Substitution {
                pattern: "%[Sp]".into(),
                replacement: quote::word(&file.parent().unwrap_or(&file).to_string_lossy())
                    .into_owned(),
                captures: false,
            });
            config.retry_attempts = Some(0);
            test
        };
        Ok(Self {
            batch,
            new: adapted(test),
            old: old.map(adapted),
            folder: TempDir::with_prefix("lit-reduce-")?,
        })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Gives candidates a time limit, if the suite has none, from how long the original took.
    pub fn limit_time(&mut self, original: Duration) {
        for test in std::iter::once(&mut self.new).chain(&mut self.old) {
            let limit = (original * HANG_FACTOR).max(SHORTEST_LIMIT);
            Arc::make_mut(&mut test.config).timeout.get_or_insert(limit);
        }
    }

    /// Writes `text` as a test like `model`, in this worker's folder.
    pub fn place(&self, model: &Test, worker: usize, text: &[u8]) -> Option<Test> {
        let root = self.folder().join(worker.to_string());
        let path = Path::new("reduced").with_extension(suffix_for(&model.file()));
        std::fs::create_dir_all(&root).ok()?;
        std::fs::write(root.join(&path), text).ok()?;
        let suite = Arc::new(Suite {
            name: model.suite.name.clone(),
            source_root: root.clone(),
            exec_root: root.join(if model.private_output.is_some() {
                "old"
            } else {
                "new"
            }),
            exec_root_is_scratch: true,
            config_file: None,
            config: Arc::clone(&model.config),
        });
        Some(Test::new(&suite, &model.config, path, Kind::File))
    }

    /// The last attempt at a test. `None` if it could not be run.
    pub fn attempt(&self, test: &Test, care: Care) -> Option<Attempt> {
        if care == Care::Exact {
            return self.batch.rerun(test)?.attempts.pop();
        }
        let open = self.batch.executor.open(test, &|| {}).ok()?;
        let ran = open.run(Request {
            shortcuts: Shortcuts::Widest,
            ..Request::default()
        });
        open.attempt(ran.map(|it| it.transcript))
    }
}
