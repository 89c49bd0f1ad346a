//! Budgets: limits that a test puts on the cost of its own RUN lines.
//!
//! A budget holds, is broken, or says that it was not checked. It never holds for want of a figure.

mod explain;
mod meter;
mod parse;

use std::collections::BTreeMap;

use litrun_process as process;
use litrun_shell::{Ending, Transcript};

use crate::run::result::{Attempt, Cause, Place, Verdict};
use crate::run::timing::instrument;
use crate::run::timing::timers::PassTimes;
use crate::run::timing::units::Quantity;
use crate::run::{OpenTest, Ready, Request, RunError};
use crate::suite::script::ScriptError;
use meter::{Figures, Meter, Stop};
pub(crate) use parse::{Budget, parse};
use parse::{BudgetTerm, Measure};

/// How many times a script may be measured before a budget counts as broken.
const MAX_ROUNDS: usize = 5;
/// As many for a line that had to be stopped, or that is beyond all noise.
const ROUNDS_WHEN_FAR_OVER: usize = 2;
/// More than noise ever multiplies a figure by, other than wall time.
const WORST_NOISE: f64 = 2.0;

#[derive(Debug, thiserror::Error)]
#[error("cannot time the passes: {0}")]
struct CannotTime(std::io::Error);

#[derive(Debug, thiserror::Error)]
#[error("cannot measure {term}: {cause}")]
struct CannotMeasure {
    term: BudgetTerm,
    cause: NoFigure,
}

/// Why a budget's figure is missing.
#[derive(Debug, thiserror::Error)]
enum NoFigure {
    #[error("no pass of that name ran. The nearest are {}; --time-passes lists the costly ones", nearest.join(", "))]
    NoSuchPass { nearest: Vec<String> },
    #[error(
        "the line gave no timer report. It must run llc or opt, without -time-passes, -stats or \
             -info-output-file, and the test must pass when run again"
    )]
    NoTimerReport,
    #[error("the line stayed below litrun's own {}, which hides its peak", Quantity::Bytes.show(*.0))]
    HiddenPeak(f64),
    #[error("the system gave no figure")]
    NotGiven,
    #[error("its RUN line starts no program")]
    NoProgram,
    #[error("this script needs bash itself, under which only cpu and wall are known for each line")]
    RunByBash,
}

impl NoFigure {
    fn of(self, term: &BudgetTerm, budget: &Budget) -> ScriptError {
        let term = term.clone();
        ScriptError::at(budget.line, CannotMeasure { term, cause: self })
    }
}

/// What the budgets make of a script that did not fail by itself.
pub(crate) struct Ruling {
    verdict: Verdict,
    /// The first measurement that broke a budget, if later ones have kept them all.
    pub overruled: Option<Attempt>,
    cause: Option<Cause>,
    report: String,
    notes: Vec<String>,
}

impl Ruling {
    fn new(open: &OpenTest<'_>, broken: Option<&Budget>, report: String) -> Self {
        let cause = broken.map(|budget| {
            let place = Place {
                file: open.test.file(),
                line: Some(budget.line),
            };
            let subject = budget.subject.to_string();
            Cause::budget(
                place,
                &budget.text,
                subject.split('(').next().unwrap_or_default(),
            )
        });
        Self {
            verdict: broken.map_or(Verdict::Pass, |_| Verdict::Fail),
            overruled: None,
            cause,
            report,
            notes: Vec::new(),
        }
    }

    fn unresolved(open: &OpenTest<'_>, error: ScriptError) -> Self {
        let place = Place {
            file: open.test.file(),
            line: error.line,
        };
        let cause = Cause::other(Some(place), error.to_string());
        Self {
            verdict: Verdict::Unresolved,
            overruled: None,
            report: cause.located(),
            cause: Some(cause),
            notes: Vec::new(),
        }
    }

    /// Takes over the attempt's verdict, and gives the notes for the user.
    pub fn apply(self, attempt: &mut Attempt) -> Vec<String> {
        (attempt.verdict, attempt.cause, attempt.report) = (self.verdict, self.cause, self.report);
        if let Some(script) = &mut attempt.script {
            script
                .steps
                .iter_mut()
                .for_each(|step| step.has_failed = false);
            script.enough_lines = None;
        }
        self.notes
    }
}

/// Runs a script as often as its budgets need. The transcript is of the first run that was not
/// stopped early, if there was one, or of a later one in which a command failed.
pub(crate) fn enforce(
    open: &OpenTest<'_>,
    budgets: &[Budget],
) -> Result<(Transcript, Option<Ruling>), RunError> {
    let mut notes = Vec::new();
    let mut skip = |budget: &Budget, why: &str| {
        let line = budget.line;
        notes.push(format!("the budget at line {line} was not checked: {why}"));
    };
    let mut budgets = Vec::from_iter(budgets);
    budgets.retain(|budget| {
        let why = why_unchecked(budget, open);
        why.inspect(|why| skip(budget, why)).is_none()
    });

    let mut trial = Measuring {
        open,
        budgets: &budgets,
        figures: Figures::default(),
        stops: Vec::new(),
        rounds: 0,
        first_broken: None,
        failed_run: None,
    };
    let (mut transcript, by_bash) = trial.run_to_the_end()?;
    let mut ruling = if trial.stops.len() == ROUNDS_WHEN_FAR_OVER {
        (transcript.lines.last_mut().into_iter())
            .flat_map(|line| &mut line.commands)
            .for_each(|command| command.timed_out = true);
        trial.ruling_on_stops()
    } else if transcript.ending == Ending::Exited(0) {
        trial
            .rule(&transcript, by_bash, &mut skip)
            .unwrap_or_else(|error| Ruling::unresolved(open, error))
    } else {
        return Ok((transcript, None));
    };
    if let Some(failed) = trial.failed_run {
        return Ok((failed, None));
    }
    if open.executor.control.is_cancelled() {
        transcript.ending = Ending::Stopped;
    }
    ruling.notes = notes;
    let overruled = trial
        .first_broken
        .filter(|_| ruling.verdict == Verdict::Pass);
    ruling.overruled = overruled.map(|it| Attempt {
        cause: it.cause,
        ..Attempt::of_text(it.verdict, it.report)
    });
    Ok((transcript, Some(ruling)))
}

/// Why this run, rather than the test, keeps a budget from being checked.
fn why_unchecked(budget: &Budget, open: &OpenTest<'_>) -> Option<String> {
    let numbers = &open.ready.expansion.numbers;
    let is_counted = |term: &BudgetTerm| term.metric == Measure::Instructions;
    if let Some(term) = (budget.terms()).find(|term| !numbers.contains(&Some(term.run_line))) {
        Some(format!("the RUN line '{}' was not selected", term.name))
    } else if open.executor.settings.config.valgrind {
        Some("commands run under valgrind".into())
    } else if budget.terms().any(is_counted) && process::Counter::of_instructions().is_none() {
        Some("this machine gives no access to instruction counters".into())
    } else {
        None
    }
}

/// The measurements of one attempt at a test.
struct Measuring<'a> {
    open: &'a OpenTest<'a>,
    budgets: &'a [&'a Budget],
    figures: Figures,
    stops: Vec<Stop<'a>>,
    /// How many times the script has been measured to its end.
    rounds: usize,
    /// What the first run that broke a budget would have given.
    first_broken: Option<Ruling>,
    /// A further run, in which a command failed.
    failed_run: Option<Transcript>,
}

impl<'a> Measuring<'a> {
    /// Runs the script until it is not stopped early, or has been too often. Says if bash ran it.
    fn run_to_the_end(&mut self) -> Result<(Transcript, bool), RunError> {
        loop {
            let figures = std::mem::take(&mut self.figures);
            let meter = Meter::new(self.budgets, &self.open.ready.expansion.numbers, figures);
            let transcript = self.open.run(Request::probed(&meter))?.transcript;
            let reading = meter.finish(&transcript);
            self.figures = reading.figures;
            let was_stopped = reading.stop.is_some();
            self.stops.extend(reading.stop);
            if was_stopped && self.first_broken.is_none() {
                self.first_broken = Some(self.ruling_on_stops());
            }
            if !was_stopped || self.stops.len() >= ROUNDS_WHEN_FAR_OVER {
                return Ok((transcript, reading.by_bash));
            }
        }
    }

    fn time_passes(&mut self) -> Result<(), ScriptError> {
        let timed = instrument::time_passes(self.open)
            .map_err(|error| ScriptError::in_file(CannotTime(error)))?;
        let mut by_line = BTreeMap::<usize, PassTimes>::new();
        for (position, timed) in timed {
            by_line.entry(position.line).or_default().add(&timed.passes);
        }
        for (line, passes) in by_line {
            self.figures.add_passes(line, passes);
        }
        Ok(())
    }

    /// Judges a script that has passed once, measuring again while a budget is in doubt.
    fn rule(
        &mut self,
        transcript: &Transcript,
        by_bash: bool,
        skip: &mut impl FnMut(&Budget, &str),
    ) -> Result<Ruling, ScriptError> {
        let mut budgets = Vec::new();
        for &budget in self.budgets {
            match skipped_term(budget, &self.open.ready, transcript, by_bash)? {
                Some(term) => skip(budget, &format!("%if skipped the RUN line '{}'", term.name)),
                None => budgets.push(budget),
            }
        }
        let is_of_pass = |term: &BudgetTerm| term.metric.pass().is_some();
        let mut in_doubt = budgets.clone();
        while !in_doubt.is_empty()
            && self.rounds < MAX_ROUNDS
            && !self.open.executor.control.is_cancelled()
        {
            let terms = || in_doubt.iter().flat_map(|budget| budget.terms());
            if self.rounds > 0 && !terms().all(is_of_pass) {
                let again = self.run_to_the_end().ok().map(|(transcript, _)| transcript);
                if again
                    .as_ref()
                    .is_none_or(|it| it.ending != Ending::Exited(0))
                {
                    self.failed_run = again.filter(|_| self.stops.len() < ROUNDS_WHEN_FAR_OVER);
                    break;
                }
            }
            if terms().any(is_of_pass) {
                self.time_passes()?;
            }
            self.rounds += 1;
            if self.first_broken.is_none() {
                self.first_broken = Some(self.ruling_on(&budgets)?).filter(|it| it.cause.is_some());
            }
            in_doubt.clear();
            for &budget in &budgets {
                in_doubt.extend(self.is_in_doubt(budget)?.then_some(budget));
            }
        }

        let is_broken = self.ruling_on(&budgets)?.cause.is_some();
        if is_broken && self.figures.passes.is_empty() && !by_bash {
            self.time_passes()?;
        }
        self.ruling_on(&budgets)
    }

    /// By the figures so far.
    fn ruling_on(&self, budgets: &[&'a Budget]) -> Result<Ruling, ScriptError> {
        let findings = budgets.iter().map(|budget| self.finding(budget));
        let findings = findings.collect::<Result<Vec<_>, _>>()?;
        let broken = findings.iter().find(|finding| finding.is_broken());
        let report = explain::findings(self.open, &self.figures, &findings, self.rounds);
        Ok(Ruling::new(self.open, broken.map(|it| it.budget), report))
    }

    fn ruling_on_stops(&self) -> Ruling {
        let report = explain::stopped(self.open, &self.figures, &self.stops);
        Ruling::new(self.open, self.stops.last().map(|it| it.budget), report)
    }

    fn is_in_doubt(&self, budget: &'a Budget) -> Result<bool, ScriptError> {
        let Measured { used, limit, .. } = self.finding(budget)?;
        let is_hopeless = used > limit * WORST_NOISE && budget.subject.metric != Measure::Wall;
        // One slow run of the reference would make the limit too generous.
        let may_be_luck = budget.reference.is_some() && used * WORST_NOISE > limit;
        Ok(match self.rounds {
            ..ROUNDS_WHEN_FAR_OVER => used > limit || may_be_luck,
            _ => used > limit && !is_hopeless,
        })
    }

    fn finding(&self, budget: &'a Budget) -> Result<Measured<'a>, ScriptError> {
        let missing = |term| self.why_missing(term).of(term, budget);
        let reference = budget.reference.as_ref().unwrap_or(&budget.subject);
        let limit = (self.figures.limit(budget)).ok_or_else(|| missing(reference))?;
        let measured = self.figures.of(&budget.subject);
        // A program whose peak is not known stayed below ours, which may be enough to know.
        let bound = (budget.subject.metric == Measure::Rss && measured.is_none())
            .then(|| process::own_peak_memory() as f64)
            .filter(|bound| *bound <= limit);
        Ok(Measured {
            budget,
            used: measured.or(bound).ok_or_else(|| missing(&budget.subject))?,
            limit,
        })
    }

    fn why_missing(&self, term: &BudgetTerm) -> NoFigure {
        match (term.metric.pass(), self.figures.passes.get(&term.run_line)) {
            (Some(pass), Some(passes)) => {
                let likeness = |name: &&String| strsim::jaro_winkler(name, pass);
                let mut names = Vec::from_iter(passes.0.keys());
                names.sort_by(|a, b| likeness(b).total_cmp(&likeness(a)));
                let nearest = names.iter().take(3).map(|name| format!("\"{name}\""));
                NoFigure::NoSuchPass {
                    nearest: nearest.collect(),
                }
            }
            (Some(_), None) => NoFigure::NoTimerReport,
            _ if term.metric == Measure::Rss => {
                NoFigure::HiddenPeak(process::own_peak_memory() as f64)
            }
            _ => NoFigure::NotGiven,
        }
    }
}

/// The term, if any, whose line `%if` left with nothing to measure. Any other cause is an error.
fn skipped_term<'a>(
    budget: &'a Budget,
    ready: &Ready,
    transcript: &Transcript,
    by_bash: bool,
) -> Result<Option<&'a BudgetTerm>, ScriptError> {
    let expansion = &ready.expansion;
    for term in budget.terms() {
        let line = Some(term.run_line);
        let ran_a_program = transcript.lines.iter().any(|record| {
            expansion.numbers[record.index] == line
                && !expansion.lines[record.index].text.trim().is_empty()
                && record.commands.iter().any(|it| it.program.is_some())
        });
        if !ran_a_program {
            return match expansion.skipped_branches.iter().any(|(at, _)| *at == line) {
                true => Ok(Some(term)),
                false => Err(NoFigure::NoProgram.of(term, budget)),
            };
        }
        if by_bash && !matches!(term.metric, Measure::Cpu | Measure::Wall) {
            return Err(NoFigure::RunByBash.of(term, budget));
        }
    }
    Ok(None)
}

/// A budget beside what was measured.
struct Measured<'a> {
    budget: &'a Budget,
    used: f64,
    limit: f64,
}

impl Measured<'_> {
    fn is_broken(&self) -> bool {
        self.used > self.limit
    }
}
