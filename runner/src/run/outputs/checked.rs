//! What a test's FileCheck calls are given.

use std::collections::BTreeSet;
use std::ops::Range;

use litrun_filecheck::cli::SavedCall;
use litrun_shell::Ending;
use litrun_shell::commands::{Call, Input, Role};

use super::{OutputError, Pipefail, Workbench};
use crate::run::Request;
use crate::run::request::Inspection;

/// New text for a part of a RUN line.
pub(crate) struct Splice {
    /// The line's position in the script.
    pub index: usize,
    pub span: Range<usize>,
    pub text: String,
}

impl Workbench<'_> {
    /// Runs the lines that the splices change, after the earlier lines that they need. Nothing is
    /// checked. Unlike [`Self::filecheck_calls`], this serves for a script that bash itself runs.
    pub fn run_spliced(&self, mut splices: Vec<Splice>) -> Result<(), OutputError> {
        let (model, expansion) = (&self.model, &self.open.ready.expansion);
        let mut wanted: BTreeSet<usize> = splices.iter().map(|splice| splice.index).collect();
        wanted.extend(
            wanted
                .clone()
                .into_iter()
                .flat_map(|index| model.needs(index)),
        );
        // The checks may be out of date, so no FileCheck may stop the script.
        for &index in wanted.iter().filter(|&&it| model.lines[it].is_exact) {
            for call in model.lines[index].calls() {
                let covers = |it: &Splice| it.index == index && it.span.contains(&call.span.start);
                if call.role == Role::FileCheck && !splices.iter().any(covers) {
                    let is_fed = call.input == Input::Pipe;
                    splices.push(Splice {
                        index,
                        span: call.span.clone(),
                        text: if is_fed { "cat > /dev/null" } else { "true" }.to_owned(),
                    });
                }
            }
        }
        splices.sort_by_key(|splice| std::cmp::Reverse(splice.span.start));
        let spliced = |&index: &usize| {
            let mut text = expansion.lines[index].text.clone();
            for splice in splices.iter().filter(|splice| splice.index == index) {
                text.replace_range(splice.span.clone(), &splice.text);
            }
            (index, text)
        };
        // What a tool printed before it failed must never be taken for its output.
        self.run_in_place_of(wanted.iter().map(spliced).collect(), Pipefail::Always)
    }

    /// Runs the whole test with nothing checked, and gives every FileCheck call with its input.
    pub fn filecheck_calls(&self) -> Result<Vec<SavedCall>, OutputError> {
        let ran = self.open.run(Request {
            inspection: Inspection::SaveFileCheckCalls,
            ..Request::default()
        });
        let observed = ran.map_err(|cause| OutputError::NotStarted { line: None, cause })?;
        match (
            &observed.transcript.ending,
            observed.transcript.lines.last(),
        ) {
            (Ending::Stopped, _) => return Err(OutputError::Stopped),
            (Ending::Exited(0), _) => {}
            (_, last) => {
                let lines = &self.open.ready.expansion.lines;
                let label = last
                    .map_or("a line", |last| &lines[last.index].label)
                    .to_owned();
                return Err(OutputError::FailsUnchecked { label });
            }
        }
        let is_check =
            |call: &&Call| call.role == Role::FileCheck || call.inner_filecheck().is_some();
        let calls = observed.filecheck_calls;
        if calls.is_empty() || calls.len() < self.model.calls().filter(is_check).count() {
            return Err(OutputError::UnseenCall);
        }
        Ok(calls.into_iter().collect::<Result<_, _>>()?)
    }
}
