//! Suites that lit's Python files configure, and the choice of who loads them.
//!
//! The evaluator goes first. At its first gap, in the root or in any folder, the whole suite moves
//! to a real Python, since a folder's config is built on all that ran before it.

mod checkout;
mod cpython;
mod error;
mod evaluated;
mod gap;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use checkout::checkout_site_config;
pub use cpython::{
    Call, FinishedTest, PythonCode, PythonMetric, PythonResult, PythonTest, TestMarks, TestRequest,
    WorkerEvent,
};
use cpython::{NoPython, PythonSuite, Pythons};
pub(crate) use error::LitError;
use evaluated::{EvaluatedSuite, Evaluator, Start};
use gap::{Gap, GapKind};

use crate::{Error, Level, Message, Options, Suite, SuiteConfig};

/// All of a run's lit suites.
pub(crate) struct LitSuites {
    evaluator: Evaluator,
    pythons: Pythons,
    no_python: bool,
}

/// One suite, as far as it has been loaded.
pub(crate) struct LitSuite {
    file: PathBuf,
    start: Start,
    /// `None` if the evaluator could not load the root.
    evaluated: Option<EvaluatedSuite>,
    in_python: InPython,
    /// The exec root that the runner was given.
    exec_root: PathBuf,
    /// The folders that the evaluator has loaded, in order.
    visited: Vec<PathBuf>,
    /// The lines that the user has had from the evaluator, which Python need not repeat.
    said: HashSet<String>,
    /// The folders that Python could not load and the evaluator could.
    left_to_evaluator: Vec<PathBuf>,
}

enum InPython {
    NotTried,
    Loaded(Box<PythonSuite>),
    Refused(Refusal),
}

/// Why Python does not have a suite.
#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("--no-python was given")]
    Forbidden,
    #[error(transparent)]
    Missing(NoPython),
    /// The Python's name, and the error that the config ended in.
    #[error("{0} cannot load the suite: {1}")]
    Failed(String, Error),
    #[error("Python could not load this folder either")]
    FailedInFolder,
}

/// What the evaluator made of a root or a folder. The user has seen none of it yet.
struct Evaluation<T> {
    result: Result<T, Error>,
    gaps: Vec<Gap>,
    messages: Vec<Message>,
    /// It ended in an exception that may be the evaluator's fault and not the config's.
    is_doubtful: bool,
}

impl LitSuites {
    pub fn new(options: Options) -> Self {
        Self {
            no_python: options.no_python,
            pythons: Pythons::new(options.clone()),
            evaluator: Evaluator::new(options),
        }
    }

    /// Loads the suite whose site config or main config is `file`.
    pub fn load(
        &mut self,
        file: &Path,
        messages: &mut Vec<Message>,
    ) -> Result<(Suite, LitSuite), Error> {
        let start = self.evaluator.start_for(file, messages)?;
        let root = self.evaluate(|evaluator, said| evaluator.load(file, &start, said));
        let mut suite = LitSuite {
            file: file.to_owned(),
            start,
            evaluated: None,
            in_python: InPython::NotTried,
            exec_root: PathBuf::new(),
            visited: Vec::new(),
            said: HashSet::new(),
            left_to_evaluator: Vec::new(),
        };
        if root.needs_python() {
            self.move_to_python(&mut suite, &root, None, messages)?;
        }
        let loaded = if let InPython::Loaded(in_python) = &suite.in_python {
            suite.evaluated = root.result.ok().map(|(_, evaluated)| evaluated);
            in_python.suite.clone()
        } else {
            let (loaded, evaluated) = suite.settle_for(root, messages)?;
            suite.evaluated = Some(evaluated);
            loaded
        };
        suite.exec_root.clone_from(&loaded.exec_root);
        Ok((loaded, suite))
    }

    /// The configuration of `folder`, which is relative to the suite's source root.
    pub fn config_of(
        &mut self,
        suite: &mut LitSuite,
        folder: &Path,
        messages: &mut Vec<Message>,
    ) -> Result<Arc<SuiteConfig>, Error> {
        let is_left = (suite.left_to_evaluator.iter()).any(|left| folder.starts_with(left));
        if let InPython::Loaded(in_python) = &mut suite.in_python
            && !is_left
        {
            let mut said = Vec::new();
            let config = self.pythons.config_of(in_python, folder, &mut said);
            if let Err(why) = &config
                && let Some(config) = self.fall_back(suite, folder, why, messages)
            {
                return Ok(config);
            }
            messages.append(&mut said);
            return config;
        }
        let evaluation = self.evaluate_folder(suite, folder);
        if evaluation.needs_python()
            && matches!(suite.in_python, InPython::NotTried)
            && let Some(config) = self.move_to_python(suite, &evaluation, Some(folder), messages)?
        {
            return Ok(config);
        }
        suite.visited.push(folder.to_owned());
        suite.settle_for(evaluation, messages)
    }

    pub fn parallelism_groups(&self) -> BTreeMap<String, usize> {
        let mut groups = self.evaluator.parallelism_groups();
        groups.extend(self.pythons.parallelism_groups.clone());
        groups
    }

    fn evaluate<T>(
        &mut self,
        load: impl FnOnce(&mut Evaluator, &mut Vec<Message>) -> Result<T, Error>,
    ) -> Evaluation<T> {
        let mut messages = Vec::new();
        let result = load(&mut self.evaluator, &mut messages);
        Evaluation {
            is_doubtful: result.is_err() && self.evaluator.ended_in_exception(),
            gaps: self.evaluator.take_gaps(),
            result,
            messages,
        }
    }

    fn evaluate_folder(
        &mut self,
        suite: &mut LitSuite,
        folder: &Path,
    ) -> Evaluation<Arc<SuiteConfig>> {
        self.evaluate(|evaluator, said| match &mut suite.evaluated {
            Some(evaluated) => evaluator.config_of(evaluated, folder, said),
            None => Err(LitError::OnlyInPython.into()),
        })
    }

    /// Has Python load all that the evaluator has, and then `folder`, whose configuration it gives.
    /// `suite.in_python` says how that went. Python's error counts if a gap stopped the evaluator.
    fn move_to_python<T>(
        &mut self,
        suite: &mut LitSuite,
        cause: &Evaluation<T>,
        folder: Option<&Path>,
        messages: &mut Vec<Message>,
    ) -> Result<Option<Arc<SuiteConfig>>, Error> {
        let gap_files = cause.gaps.iter().map(|gap| gap.file.as_path());
        let known = Vec::from_iter(gap_files.chain([suite.file.as_path()]));
        let found = match self.no_python {
            true => Err(Refusal::Forbidden),
            false => (self.pythons.find(&suite.start, &known)).map_err(Refusal::Missing),
        };
        let python = match found {
            Ok(python) => python,
            Err(refusal) => {
                suite.in_python = InPython::Refused(refusal);
                return Ok(None);
            }
        };
        let is_stopped = cause.result.is_err() && cause.main_gap().is_some();
        let config = suite.file.clone();
        let cannot_run_again = |cause| LitError::CannotRunAgain {
            config: config.clone(),
            cause: Arc::new(cause),
        };
        // Python is about to start the same servers, and to change the same files.
        let first_run = self.evaluator.undo(&suite.file).map_err(cannot_run_again)?;
        let (name, mut said) = (python.name(), Vec::new());
        let catch_up = || {
            let mut loaded = (self.pythons).load(python, &suite.file, &suite.start, &mut said)?;
            let Some(folder) = folder else {
                return Ok((loaded, None));
            };
            loaded.suite.exec_root.clone_from(&suite.exec_root);
            for earlier in &suite.visited {
                self.pythons.config_of(&mut loaded, earlier, &mut said)?;
            }
            let config = self.pythons.config_of(&mut loaded, folder, &mut said)?;
            Ok((loaded, Some(config)))
        };
        let caught_up: Result<_, Error> = catch_up();
        if caught_up.is_err() || first_run.has_run_a_program {
            first_run.restore().map_err(cannot_run_again)?;
        }
        if let Err(why) = &caught_up
            && !is_stopped
        {
            suite.in_python = InPython::Refused(Refusal::Failed(name, why.clone()));
            return Ok(None);
        }
        messages.push(cause.announce(&name));
        messages.extend(said.into_iter().filter(|message| !suite.has_said(message)));
        let (loaded, config) = caught_up?;
        suite.in_python = InPython::Loaded(Box::new(loaded));
        Ok(config)
    }

    /// The evaluator's configuration for a folder that Python cannot load, if it has one.
    fn fall_back(
        &mut self,
        suite: &mut LitSuite,
        folder: &Path,
        why: &Error,
        messages: &mut Vec<Message>,
    ) -> Option<Arc<SuiteConfig>> {
        self.evaluator.set_second_run(true);
        let evaluation = self.evaluate_folder(suite, folder);
        self.evaluator.set_second_run(false);
        evaluation.result.as_ref().ok()?;
        let text = format!(
            "Python cannot load this folder, so litrun's evaluator does, and its tests may lack features: {why}"
        );
        messages.push(Message::new(Level::Alert, text));
        suite.left_to_evaluator.push(folder.to_owned());
        suite.settle_for(evaluation, messages).ok()
    }
}

impl LitSuite {
    fn has_said(&self, message: &Message) -> bool {
        (message.text.split('\n')).all(|line| self.said.contains(line))
    }

    /// Takes the evaluator's result, and says what it lacks and why Python is of no help.
    fn settle_for<T>(
        &mut self,
        evaluation: Evaluation<T>,
        messages: &mut Vec<Message>,
    ) -> Result<T, Error> {
        let lines = evaluation
            .messages
            .iter()
            .flat_map(|message| message.text.split('\n'));
        self.said.extend(lines.map(str::to_owned));
        let has_gap = evaluation.main_gap().is_some();
        messages.extend(evaluation.messages);
        let refusal = match &self.in_python {
            InPython::Refused(refusal) => refusal.clone(),
            _ => Refusal::FailedInFolder,
        };
        let value = evaluation.result.map_err(|error| match has_gap {
            true => LitError::NeedsPython(error, refusal.clone()).into(),
            false => error,
        })?;
        for gap in &evaluation.gaps {
            let is_forbidden = matches!(self.in_python, InPython::Refused(Refusal::Forbidden));
            let (level, consequence) = match gap.kind {
                GapKind::PythonFormat => (Level::Omission, "its tests cannot run"),
                _ if is_forbidden => (Level::Error, "the config may come out wrong"),
                _ => (
                    Level::Alert,
                    "the config goes on without it, and tests may be skipped",
                ),
            };
            messages.push(Message {
                origin: Some(gap.origin()),
                ..Message::new(level, format!("{}, so {consequence}: {refusal}", gap.what))
            });
        }
        Ok(value)
    }
}

impl<T> Evaluation<T> {
    fn needs_python(&self) -> bool {
        self.is_doubtful || self.main_gap().is_some()
    }

    /// The gap that ended the load, or else the first. A config that reached one of the evaluator's
    /// limits has none: it is most likely endless, and Python would let it use up the machine.
    fn main_gap(&self) -> Option<&Gap> {
        let gap = match self.result {
            Ok(_) => self.gaps.first(),
            Err(_) => self.gaps.last(),
        };
        gap.filter(|gap| gap.kind != GapKind::Limit)
    }

    /// The line which says that `python` has taken over, and why.
    fn announce(&self, python: &str) -> Message {
        let (origin, reason) = match (self.main_gap(), &self.result) {
            (Some(gap), _) => (Some(gap.origin()), gap.what.clone()),
            (None, result) => {
                let error = result
                    .as_ref()
                    .err()
                    .map(Error::to_string)
                    .unwrap_or_default();
                let summary = error.lines().next().unwrap_or_default();
                (None, format!("litrun's evaluator stopped at {summary}"))
            }
        };
        Message {
            origin,
            ..Message::new(Level::Note, format!("{reason}; using {python}"))
        }
    }
}
