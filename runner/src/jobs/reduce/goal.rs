//! What must stay true of a test while it is reduced.

use std::collections::HashSet;
use std::fmt::{self, Display};
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use bstr::ByteSlice;
use regex::Regex;

use super::header::RunLines;
use super::trial::{CandidateRunner, Care};
use crate::report::log;
use crate::run;
use crate::run::outputs::{Workbench, instructions};
use crate::run::result::{Attempt, CauseKind, Verdict};
use crate::suite::test::Test;

/// How often a module is tried again, when it should have met the goal and did not.
const SECOND_CHANCES: usize = 8;

pub(super) enum ReductionGoal {
    /// One compiler fails in this way. Under `--against`, the other does not.
    Failure { signature: Signature, is_old: bool },
    /// Both compilers succeed, and print different things.
    Difference {
        in_instructions: bool,
        /// The lines that differ for an empty module too, such as the compiler's version.
        ignored: HashSet<Vec<u8>>,
    },
}

/// What two failures share when they have the same cause.
#[derive(PartialEq, Eq)]
pub(super) struct Signature {
    kind: CauseKind,
    summary: String,
    /// What the summary leaves out, so as to group more: see [`particulars`].
    particulars: Vec<String>,
}

impl Signature {
    fn of(attempt: &Attempt) -> Option<Self> {
        let cause = attempt.cause.as_ref()?;
        Some(Self {
            kind: cause.kind,
            summary: cause.summary.clone(),
            particulars: match cause.kind {
                CauseKind::Budget => vec![cause.message.clone()],
                kind => particulars(attempt, kind, &cause.summary),
            },
        })
    }

    fn is_reducible(&self) -> bool {
        !matches!(self.kind, CauseKind::Mismatch | CauseKind::Other)
    }
}

/// What the first error quotes, such as an instruction or a constraint, but not a value's name. An
/// assembler shows the line instead, whose first word counts. For a crash that says nothing: where
/// in their pages its first frames are, which is the same at any load address.
fn particulars(attempt: &Attempt, kind: CauseKind, summary: &str) -> Vec<String> {
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?:error|fatal) *:.*?\B'([^'%$@\n]*)'").expect("the pattern is valid")
    });
    static SHOWN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"error:.*\n[ \t]*([\w.]+).*\n[ \t~]*\^").expect("the pattern is valid")
    });
    static FRAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^\d+ +\S+ +0x[[:xdigit:]]*([[:xdigit:]]{3})\b")
            .expect("the pattern is valid")
    });
    let patterns: &[(&Regex, usize)] = match kind {
        CauseKind::Crash if summary.contains(": crashed") => &[(&FRAME, 5)],
        _ => &[(&QUOTED, 1), (&SHOWN, 1)],
    };
    let steps = attempt
        .script
        .iter()
        .flat_map(|script| script.failed_steps());
    let outputs = steps
        .flat_map(|step| step.culprits())
        .flat_map(|command| &command.outputs);
    let text = bstr::join("\n", outputs.map(|output| &output.bytes));
    let text = text.to_str_lossy();
    (patterns.iter())
        .flat_map(|(pattern, count)| pattern.captures_iter(&text).take(*count))
        .map(|found| found[1].to_owned())
        .collect()
}

impl ReductionGoal {
    /// Runs the original, and gives its goal with the RUN lines that show it; `None` for all lines.
    pub fn of(trial: &mut CandidateRunner<'_>) -> Result<(Self, Option<Vec<usize>>)> {
        let control = &trial.batch.executor.control;
        let started = control.now();
        let run = |test: &Test| {
            let mut result = trial.batch.rerun(test).context("interrupted")?;
            let why = log::of(&result, 0);
            ensure!(result.script().is_some(), "it is {}: {why}", result.code());
            result.attempts.pop().context("it did not run")
        };
        let new = run(&trial.new)?;
        let old = trial.old.as_ref().map(run).transpose()?;
        let elapsed = control.since(started);

        let reducible = |attempt: &Attempt| Signature::of(attempt).filter(Signature::is_reducible);
        let (is_old, attempt, test) = match (&old, &trial.old) {
            (Some(old), Some(test)) if reducible(&new).is_none() && reducible(old).is_some() => {
                (true, old, test)
            }
            (Some(_), Some(test)) if reducible(&new).is_none() => {
                let found = Self::of_difference(trial, test)?;
                trial.limit_time(elapsed);
                return Ok(found);
            }
            _ => (false, &new, &trial.new),
        };
        let Some(signature) = Signature::of(attempt) else {
            bail!("the test passes, so there is no failure to keep");
        };
        ensure!(
            signature.kind != CauseKind::Mismatch,
            "it fails at a CHECK mismatch, which an empty file would also give. If an older compiler \
             prints what the check wants, add --against OLD_BIN to keep their difference"
        );
        ensure!(
            signature.is_reducible(),
            "it has no verdict: {}",
            signature.summary
        );
        if let Some(old) = old.as_ref().filter(|_| !is_old) {
            ensure!(
                Signature::of(old).as_ref() != Some(&signature),
                "both compilers fail in the same way; leave out --against to keep that failure"
            );
        }
        let again = Signature::of(&run(test)?);
        ensure!(
            again.as_ref() == Some(&signature),
            "the failure comes and goes, and it does not fail the same way twice: first `{}`, and then `{}`",
            signature.summary,
            again.map_or("no failure".into(), |again| again.summary)
        );
        let failed = attempt
            .script
            .as_ref()
            .and_then(|script| script.failed_steps().next()?.number);
        let lines = failed.map(|line| with_needed(trial, line));
        trial.limit_time(elapsed);
        Ok((Self::Failure { signature, is_old }, lines))
    }

    fn of_difference(
        trial: &CandidateRunner<'_>,
        old: &Test,
    ) -> Result<(Self, Option<Vec<usize>>)> {
        let executor = trial.batch.executor;
        let (old, new) = (
            Workbench::new(executor, old)?,
            Workbench::new(executor, &trial.new)?,
        );
        let differences = Workbench::differences(&old, &new).context("interrupted")?;
        let in_code = differences
            .iter()
            .find(|it| instructions(&it.old) != instructions(&it.new));
        let first = in_code.or(differences.first());
        let line = first
            .and_then(|first| first.site.line)
            .context("both compilers print the same")?;
        let goal = Self::Difference {
            in_instructions: in_code.is_some(),
            ignored: HashSet::new(),
        };
        Ok((goal, Some(with_needed(trial, line))))
    }

    /// Checks that the goal holds for the whole module, and not for an empty one.
    pub fn calibrate(
        &mut self,
        trial: &CandidateRunner<'_>,
        header: &RunLines,
        module: &[u8],
    ) -> Result<()> {
        let target = module
            .lines_with_terminator()
            .filter(|line| line.starts_with(b"target "));
        let empty = header.bare(&bstr::concat(target));
        if let Self::Difference { ignored, .. } = self {
            for (old, new) in outputs(trial, 0, &empty).unwrap_or_default() {
                let [old, new] =
                    [&old, &new].map(|it| HashSet::<_>::from_iter(it.lines().map(<[u8]>::to_vec)));
                ignored.extend(old.symmetric_difference(&new).cloned());
            }
        }
        ensure!(
            !self.is_met(trial, 0, &empty, Care::Exact),
            "an empty module gives the same, so the cause is in the command: {self}"
        );
        ensure!(
            self.is_met_steadily(trial, &header.bare(module))?,
            match self {
                Self::Failure { .. } =>
                    "its module does not fail in that way without its comments, checks and any BOM",
                Self::Difference { .. } =>
                    "the compilers differ only as they do for an empty module",
            }
        );
        Ok(())
    }

    /// For a text that is expected to meet the goal. One miss may be chance, which is an error of
    /// its own: the text must not get the blame.
    pub fn is_met_steadily(&self, trial: &CandidateRunner<'_>, text: &[u8]) -> Result<bool> {
        if self.is_met(trial, 0, text, Care::Exact) {
            return Ok(true);
        }
        self.rule_out_chance(trial, text).map(|()| false)
    }

    /// Fails if a text that has just missed the goal meets it at other times.
    pub fn rule_out_chance(&self, trial: &CandidateRunner<'_>, text: &[u8]) -> Result<()> {
        let is_met = |_: &usize| self.is_met(trial, 0, text, Care::Exact);
        let times = (0..SECOND_CHANCES).filter(is_met).count();
        ensure!(
            times == 0,
            "the failure comes and goes: one module gave it in {times} of {} runs. Make the command \
             fail every time, for example with a script that repeats it",
            SECOND_CHANCES + 1
        );
        Ok(())
    }

    /// Whether the test with this text meets the goal.
    pub fn is_met(
        &self,
        trial: &CandidateRunner<'_>,
        worker: usize,
        text: &[u8],
        care: Care,
    ) -> bool {
        let care = if self.is_timed() { Care::Exact } else { care };
        let attempt = |model: &Test| trial.attempt(&trial.place(model, worker, text)?, care);
        let passes = |model: &Test| attempt(model).is_some_and(|it| it.verdict == Verdict::Pass);
        match self {
            Self::Failure { signature, is_old } => {
                let (failing, other) = match (&trial.old, is_old) {
                    (Some(old), true) => (old, Some(&trial.new)),
                    (old, _) => (&trial.new, old.as_ref()),
                };
                let fails_so = |model| {
                    attempt(model).and_then(|it| Signature::of(&it)).as_ref() == Some(signature)
                };
                fails_so(failing) && !other.is_some_and(fails_so)
            }
            Self::Difference {
                in_instructions,
                ignored,
            } => {
                let telling = |output: &[u8]| {
                    let lines = output.lines().filter(|line| !ignored.contains(*line));
                    let text = bstr::join("\n", lines);
                    if *in_instructions {
                        instructions(&text)
                    } else {
                        vec![text]
                    }
                };
                let outputs = outputs(trial, worker, text).unwrap_or_default();
                outputs
                    .iter()
                    .any(|(old, new)| telling(old) != telling(new))
                    && trial.old.iter().chain([&trial.new]).all(passes)
            }
        }
    }

    /// Candidates that ran side by side would slow each other.
    pub fn is_timed(&self) -> bool {
        matches!(self, Self::Failure { signature, .. } if signature.kind == CauseKind::Budget)
    }
}

impl Display for ReductionGoal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failure { signature, is_old } => {
                let whose = if *is_old { "the old compiler's " } else { "" };
                write!(
                    out,
                    "{whose}{}: {}",
                    signature.kind.word(),
                    signature.summary
                )
            }
            Self::Difference { .. } => out.write_str("the two compilers print different code"),
        }
    }
}

/// The RUN line at `line`, after those that it needs.
fn with_needed(trial: &CandidateRunner<'_>, line: usize) -> Vec<usize> {
    let ready = trial.batch.executor.preparer.prepare(&trial.new);
    ready.map_or(vec![line], |ready| {
        run::with_needed_lines(&ready, &trial.new, line)
    })
}

/// The old and the new compiler's outputs, where they differ.
fn outputs(
    trial: &CandidateRunner<'_>,
    worker: usize,
    text: &[u8],
) -> Option<Vec<(Vec<u8>, Vec<u8>)>> {
    let executor = trial.batch.executor;
    let old = trial.place(trial.old.as_ref()?, worker, text)?;
    let new = trial.place(&trial.new, worker, text)?;
    let (old, new) = (
        Workbench::new(executor, &old).ok()?,
        Workbench::new(executor, &new).ok()?,
    );
    let differences = Workbench::differences(&old, &new)?;
    Some(differences.into_iter().map(|it| (it.old, it.new)).collect())
}
