//! Loads lit configs in a real Python, with its own `lit` package, and hands back plain data.
//!
//! That Python stays until the last of its configurations is dropped. What a config started,
//! such as a server, thus lasts for the run, and formats written in Python can list and run tests.

mod find;
mod process;
mod protocol;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use serde::de::DeserializeOwned;

pub(crate) use self::process::CallError;
use self::process::Python;
pub use self::protocol::{
    Call, FinishedTest, PythonCode, PythonMetric, PythonResult, PythonTest, TestMarks, TestRequest,
    WorkerEvent,
};
use self::protocol::{LoadedSuite, NumberedConfig, Outcome, Reply, Request};
use super::LitError;
use super::evaluated::{Start, UPDATERS_NOT_RUN, tools_under_test};
use crate::{Error, Level, Message, Options, PythonConfig, Suite, SuiteConfig};

/// The Pythons of a run. As under lit, suites that use the same one share its state.
pub(super) struct Pythons {
    options: Options,
    /// Each that was tried, by its program and the checkout's lit, or why it will not do.
    tried: HashMap<(PathBuf, Option<PathBuf>), Result<Arc<Python>, CallError>>,
    pub parallelism_groups: BTreeMap<String, usize>,
}

/// Each Python that was tried, with why it will not do.
#[derive(Debug, Clone, thiserror::Error)]
#[error(
    "no Python with the lit package was found ({}); run `pip install lit`, or name a Python in LITRUN_PYTHON",
    self.reasons()
)]
pub(crate) struct NoPython(Vec<(PathBuf, CallError)>);

impl NoPython {
    fn reasons(&self) -> String {
        let reasons = (self.0.iter()).map(|(program, why)| format!("{}: {why}", program.display()));
        (reasons.reduce(|all, next| all + "; " + &next))
            .unwrap_or_else(|| "there is no python3 on PATH".to_owned())
    }
}

/// A Python that has lit, and has not loaded the suite yet.
pub(super) struct FoundPython(Arc<Python>);

/// A suite that Python has loaded.
pub(super) struct PythonSuite {
    pub suite: Suite,
    python: Arc<Python>,
    number: usize,
    /// By Python's numbers.
    configs: HashMap<usize, Arc<SuiteConfig>>,
    /// Each folder that has been asked about.
    folders: HashMap<PathBuf, Arc<SuiteConfig>>,
}

/// The original of a configuration, in the Python that loaded it.
struct Original {
    python: Arc<Python>,
    suite: usize,
    config: usize,
}

impl Pythons {
    pub fn new(options: Options) -> Self {
        Self {
            options,
            tried: HashMap::new(),
            parallelism_groups: BTreeMap::new(),
        }
    }

    /// The first Python that has lit, for the suite that `start` begins and the `known` files
    /// belong to.
    pub fn find(&mut self, start: &Start, known: &[&Path]) -> Result<FoundPython, NoPython> {
        let find::Candidates {
            programs,
            lit_folder,
        } = find::candidates(&self.options, start, known);
        let mut refusals = Vec::new();
        let host = self.options.host();
        for program in programs.into_iter().take_while(|_| !host.is_cancelled()) {
            let begin = || Python::start(&self.options, &program, lit_folder.as_deref());
            let key = (program.clone(), lit_folder.clone());
            match self
                .tried
                .entry(key)
                .or_insert_with(|| begin().map(Arc::new))
            {
                Ok(python) => return Ok(FoundPython(Arc::clone(python))),
                Err(why) => refusals.push((program, why.clone())),
            }
        }
        Err(NoPython(refusals))
    }

    /// Loads the suite that `file` marks.
    pub fn load(
        &mut self,
        FoundPython(python): FoundPython,
        file: &Path,
        start: &Start,
        messages: &mut Vec<Message>,
    ) -> Result<PythonSuite, Error> {
        let filled = python.scratch().join("lit.site.cfg.py");
        if let Some(text) = &start.text {
            fs::write(&filled, text).map_err(|why| LitError::file(&filled, why))?;
        }
        let request = Request::Load {
            file,
            start: if start.text.is_some() {
                &filled
            } else {
                &start.file
            },
            params: &start.params,
        };
        let (loaded, mut sources): (LoadedSuite, _) =
            self.ask(&python, &request, file, messages)?;
        if let Some(first) = sources.first_mut() {
            first.clone_from(&start.file);
        }
        let mut suite = PythonSuite {
            suite: Suite::of_lit(
                &self.options,
                file,
                loaded.source_root,
                loaded.exec_root,
                Arc::default(),
            )?,
            python,
            number: loaded.suite,
            configs: HashMap::new(),
            folders: HashMap::new(),
        };
        let root = suite.take_in(loaded.config, sources);
        suite.suite.name.clone_from(&root.name);
        suite.suite.config = testing(root, tools_under_test(&suite.suite.source_root));
        Ok(suite)
    }

    /// The configuration of `folder` as it is now, since later configs can change earlier ones.
    pub fn config_of(
        &mut self,
        suite: &mut PythonSuite,
        folder: &Path,
        messages: &mut Vec<Message>,
    ) -> Result<Arc<SuiteConfig>, Error> {
        let parent = match folder.parent() {
            None => Arc::clone(&suite.suite.config),
            Some(above) => match suite.folders.get(above) {
                Some(known) => Arc::clone(known),
                None => self.config_of(suite, above, messages)?,
            },
        };
        let source = suite.suite.source_root.join(folder);
        let request = Request::Folder {
            suite: suite.number,
            exec_root: &suite.suite.exec_root,
            path: &folder.to_string_lossy(),
        };
        let (config, files_run) = self.ask(&suite.python, &request, &source, messages)?;
        let config = suite.take_in(config, [parent.sources.clone(), files_run].concat());
        let config = testing(config, &parent.real_tools | &tools_under_test(&source));
        suite.folders.insert(folder.to_owned(), Arc::clone(&config));
        Ok(config)
    }

    /// Makes a call that may run configs, and also gives the files that it ran.
    fn ask<T: DeserializeOwned>(
        &mut self,
        python: &Python,
        request: &Request<'_>,
        subject: &Path,
        messages: &mut Vec<Message>,
    ) -> Result<(T, Vec<PathBuf>), Error> {
        let answer = ask(python, request, subject, messages)?;
        let sizes = answer.parallelism_groups.into_iter();
        (self.parallelism_groups)
            .extend(sizes.map(|(name, size)| (name, size.unwrap_or(u32::MAX as usize))));
        if answer.added_updaters && self.options.update_tests {
            messages.push(Message {
                origin: answer
                    .files_run
                    .last()
                    .map(|file| file.display().to_string()),
                ..Message::new(Level::Warning, UPDATERS_NOT_RUN)
            });
        }
        Ok((answer.outcome.into_result()?, answer.files_run))
    }
}

impl FoundPython {
    /// The program, and its lit's version.
    pub fn name(&self) -> String {
        self.0.to_string()
    }
}

impl PythonSuite {
    /// The configuration that Python means. `sources` counts only the first time.
    fn take_in(&mut self, told: NumberedConfig, sources: Vec<PathBuf>) -> Arc<SuiteConfig> {
        let NumberedConfig { number, settings } = told;
        if let Some(settings) = settings {
            let known = self.configs.get(&number);
            let config = SuiteConfig {
                sources: known.map_or(sources, |known| known.sources.clone()),
                python: Some(PythonConfig(Arc::new(Original {
                    python: Arc::clone(&self.python),
                    suite: self.number,
                    config: number,
                }))),
                ..settings.into()
            };
            self.configs.insert(number, Arc::new(config));
        }
        Arc::clone(&self.configs[&number])
    }
}

impl PythonConfig {
    /// The tests that the format finds in a folder or file, which is relative to the source root.
    pub fn list(&self, path: &Path, messages: &mut Vec<Message>) -> Result<Vec<PythonTest>, Error> {
        let original = self.original();
        let request = Request::List {
            suite: original.suite,
            config: original.config,
            path: &path.to_string_lossy(),
        };
        ask(&original.python, &request, path, messages)?
            .outcome
            .into_result()
    }

    /// Has Python fork a worker for a test.
    pub fn start_test(&self, test: &TestRequest<'_>) -> io::Result<Call> {
        let original = self.original();
        let request = Request::Run {
            suite: original.suite,
            config: original.config,
            test,
        };
        original.python.open(&request, &[])
    }

    fn original(&self) -> &Original {
        self.0.downcast_ref().expect("only this module makes one")
    }
}

impl<T> Outcome<T> {
    fn into_result(self) -> Result<T, Error> {
        match self {
            Self::Done(value) => Ok(value),
            Self::Failed(why) => Err(LitError::Raised(why).into()),
        }
    }
}

/// Makes a call about `subject`, and passes on what was said and printed during it.
fn ask<T: DeserializeOwned>(
    python: &Python,
    request: &Request<'_>,
    subject: &Path,
    messages: &mut Vec<Message>,
) -> Result<Reply<T>, Error> {
    let answer = python.ask(request);
    messages.extend(python.take_printed());
    let mut answer: Reply<T> = answer.map_err(|cause| LitError::Python {
        subject: subject.to_owned(),
        python: python.to_string(),
        cause,
    })?;
    messages.extend(answer.messages.drain(..).map(|said| Message {
        level: match said.kind.as_str() {
            "debug" => Level::Debug,
            "warning" => Level::Warning,
            "error" => Level::Error,
            _ => Level::Note,
        },
        origin: Some(said.origin),
        text: said.text,
    }));
    Ok(answer)
}

fn testing(mut config: Arc<SuiteConfig>, tools: BTreeSet<String>) -> Arc<SuiteConfig> {
    if !tools.is_empty() {
        Arc::make_mut(&mut config).real_tools = tools;
    }
    config
}
