//! Where `--update-tests` and `--generate-checks` take part in a run.

use anyhow::Result;

use super::{Rewriting, rewrite};
use crate::run::result::{Outcome, TestResult, Verdict};
use crate::run::{Batch, Hook};

impl Hook for Rewriting {
    fn may_replace(&self, result: &TestResult) -> bool {
        match result.verdict {
            verdict if self.generate => !verdict.is_skip(),
            verdict => self.update && verdict == Verdict::Fail,
        }
    }

    fn after_tests(
        &mut self,
        batch: &Batch<'_>,
        outcomes: &mut [Outcome],
        _was_cut_short: bool,
    ) -> Result<Vec<String>> {
        rewrite(batch, self, outcomes)
    }
}
