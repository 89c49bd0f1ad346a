//! Asks the kernel whether a reference is also an input: whether a test reads it with anything but
//! `diff` or `cmp`. The words of a command do not show what a script or `xargs` opens.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use litrun_process::trace::{self, Access, Image, Observer};
use litrun_shell::commands::{Input, Line};

use super::real;
use super::trials::locked;
use crate::run::result::Verdict;
use crate::run::{Batch, Inspection, OpenTest, Request};
use crate::suite::test::Test;

/// What one run of a test showed.
#[derive(Default, Clone)]
pub(super) struct ReferenceReads {
    /// The references that it read.
    pub read: BTreeSet<PathBuf>,
    /// Why it may have read others unseen.
    pub doubt: Option<String>,
    /// It failed, so its last lines did not run.
    pub is_partial: bool,
}

/// Runs the test without its comparisons. `references` are paths without symbolic links.
pub(super) fn observe(
    batch: &Batch<'_>,
    test: &Test,
    references: &BTreeSet<PathBuf>,
) -> ReferenceReads {
    let Ok(open) = batch.executor.open(test, &|| {}) else {
        return ReferenceReads {
            is_partial: true,
            ..ReferenceReads::default()
        };
    };
    traced(&open, references).unwrap_or_else(|error| ReferenceReads {
        doubt: Some(format!("its commands cannot be traced: {error}")),
        ..ReferenceReads::default()
    })
}

fn traced(open: &OpenTest<'_>, references: &BTreeSet<PathBuf>) -> io::Result<ReferenceReads> {
    trace::prepare()?;
    let recorder = Arc::new(InputRecorder {
        references: references.clone(),
        seen: Mutex::default(),
        marks: trace::memory_file()?,
    });
    let ran = open.run(Request {
        lines: Some(&without_comparisons(open)),
        inspection: Inspection::SaveFileCheckCalls,
        tracer: Some(recorder.clone()),
        ..Request::default()
    });
    let attempt = open.attempt(Ok(ran.map_err(io::Error::other)?.transcript));
    Ok(ReferenceReads {
        is_partial: attempt.is_none_or(|it| it.verdict != Verdict::Pass),
        ..locked(&recorder.seen).clone()
    })
}

fn without_comparisons(open: &OpenTest<'_>) -> Vec<Line> {
    let mut lines = open.ready.expansion.lines.clone();
    let model = open.ready.model(&open.test);
    for (line, model) in lines.iter_mut().zip(&model.lines) {
        let mut calls = Vec::from_iter(model.calls());
        calls.retain(|call| model.is_exact && matches!(call.name(), "diff" | "cmp"));
        for call in calls.into_iter().rev() {
            let idle = match call.input {
                Input::Pipe => "cat > /dev/null",
                _ => "true",
            };
            line.text.replace_range(call.span.clone(), idle);
        }
    }
    lines
}

struct InputRecorder {
    references: BTreeSet<PathBuf>,
    seen: Mutex<ReferenceReads>,
    marks: File,
}

impl Observer for InputRecorder {
    fn access(&self, path: &Path, access: Access) {
        if matches!(access, Access::Read | Access::Run | Access::Move)
            && let Some(reference) = self.references.get(&real(path))
        {
            locked(&self.seen).read.insert(reference.clone());
        }
    }

    fn unknown(&self, what: &str) {
        locked(&self.seen).doubt = Some(format!("its commands {what}"));
    }

    fn loaded(&self, _: &Path) -> Option<Arc<Image>> {
        None
    }

    fn probed(&self, _: &Path) -> Option<Arc<Image>> {
        None
    }

    fn marks(&self) -> &File {
        &self.marks
    }

    /// The tools of this run start cold, so none comes from a server.
    fn for_server(&self) -> io::Result<Arc<dyn Observer>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn inherit(&self, _: Arc<dyn Observer>) {}
}
