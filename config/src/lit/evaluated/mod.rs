//! Loads lit configs with our own interpreter: which files run, in what order, on which copy.

mod api;
mod config_map;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use litrun_python::exception::EXCEPTION;
use litrun_python::paths::real_path;
use litrun_python::{self as python, FirstRun, Raised, Res, Traces, UndoError, Value, Vm, stdlib};

use self::api::lit_config::{self, TIME_LIMIT};
use self::api::{resolve, testing_config};
use self::config_map::Mapping;
use super::LitError;
use super::checkout::Checkout;
use super::gap::{Gap, GapKind};
use crate::{Error, Level, Message, Options, Suite, SuiteConfig, Toolchain, environment, locate};

/// The folders whose tests are about a tool that would otherwise run in-process.
const TOOL_FOLDERS: [(&str, &str); 4] = [
    ("FileCheck", "FileCheck"),
    ("tools/not", "not"),
    ("tools/count", "count"),
    ("tools/split-file", "split-file"),
];

pub(super) const UPDATERS_NOT_RUN: &str = "litrun runs none of lit_config.test_updaters, so to this config \
    lit_config.update_tests is False; litrun updates only the tests that LLVM's update scripts wrote";

/// Evaluates a run's lit suites. As under lit, they share modules, `os.environ` and `lit_config`.
pub(crate) struct Evaluator {
    options: Options,
    vm: Vm,
    parallelism_groups: BTreeMap<String, usize>,
    gaps: Vec<Gap>,
    ended_in_exception: bool,
    /// What configs have left outside the interpreter, by their suite's file.
    traces: HashMap<PathBuf, Traces>,
}

/// The folders of one suite that have been loaded.
pub(crate) struct EvaluatedSuite {
    file: PathBuf,
    source_root: PathBuf,
    root: Folder,
    folders: HashMap<PathBuf, Folder>,
}

#[derive(Clone)]
struct Folder {
    object: Value,
    config: Arc<SuiteConfig>,
    /// The time limit that its configs left on `lit_config`, which other suites must not see.
    time_limit: Value,
}

/// The file that loading a suite starts with, which may stand in for a source tree's main config.
pub(crate) struct Start {
    pub file: PathBuf,
    /// What to run in place of the file, when that is a template which no build has filled in.
    pub text: Option<String>,
    /// The `-D` values that the build's `llvm-lit` passes, and the user did not.
    pub params: BTreeMap<String, String>,
}

impl Evaluator {
    pub fn new(options: Options) -> Self {
        let (host, working_dir) = (options.host(), options.working_dir.clone());
        let mut vm = Vm::new(
            host,
            api::MODULES,
            working_dir,
            &environment::for_configs(&options),
        );
        if !options.argv.is_empty() {
            vm.argv = Value::list(options.argv.iter().map(String::as_str));
        }
        vm.named_executable = testing_config::python_executable;
        lit_config::install(&mut vm, &options);
        Self {
            options,
            vm,
            parallelism_groups: BTreeMap::new(),
            gaps: Vec::new(),
            ended_in_exception: false,
            traces: HashMap::new(),
        }
    }

    /// A main config gives way to the site config that a build made for it, or that we can make.
    pub fn start_for(&mut self, file: &Path, messages: &mut Vec<Message>) -> Result<Start, Error> {
        let mut start = Start {
            file: file.to_owned(),
            text: None,
            params: BTreeMap::new(),
        };
        self.ended_in_exception = false;
        let mut mapping = Mapping::find(&mut self.vm, &self.options, file)?;
        if mapping.is_none()
            && let Some(checkout) = Checkout::holding(file)
        {
            let mut toolchain = Toolchain::for_checkout(&self.options);
            messages.append(&mut toolchain.messages);
            let llvm = toolchain.llvm.clone()?;
            mapping = Mapping::read(&mut self.vm, &llvm.bin_dir, file)?;
            if mapping.is_none() {
                messages.extend(
                    checkout
                        .mismatch(&llvm)
                        .map(|text| Message::new(Level::Warning, text)),
                );
                start.text = Some(checkout.site_config(&self.options, &toolchain)?);
                start.file = checkout.template;
            }
        }
        if let Some(mapping) = mapping {
            start.file = mapping.site_config;
            start.params = mapping.params;
            start
                .params
                .retain(|name, _| !self.options.params.contains_key(name));
        }
        Ok(start)
    }

    /// Loads the suite whose site config or main config is `file`.
    pub fn load(
        &mut self,
        file: &Path,
        start: &Start,
        messages: &mut Vec<Message>,
    ) -> Result<(Suite, EvaluatedSuite), Error> {
        if let Ok(params) = lit_config::current(&mut self.vm).field("params").dict() {
            for (name, value) in &start.params {
                params.set(name, value.as_str());
            }
        }
        let evaluated = self.evaluate(&start.file, start.text.as_deref(), None, messages);
        self.keep_traces(file);
        let root = match evaluated {
            Err(error) if start.file == file && locate::needs_build(file) => {
                return Err(LitError::NeedsBuild(error).into());
            }
            loaded => loaded?,
        };
        api::llvm::was_used(&mut self.vm);
        let named = |setting| {
            Some(root.object.field(setting))
                .filter(Value::truth)
                .and_then(|path| Some(self.vm.on_disk(path.path().ok()?)))
        };
        let [source_root, exec_root] = ["test_source_root", "test_exec_root"]
            .map(|setting| real_path(&named(setting).unwrap_or(file.with_file_name(""))));
        let root = root.testing(tools_under_test(&source_root));
        let suite = Suite::of_lit(
            &self.options,
            file,
            source_root.clone(),
            exec_root,
            root.config.clone(),
        )?;
        let folders = HashMap::new();
        Ok((
            suite,
            EvaluatedSuite {
                file: file.to_owned(),
                source_root,
                root,
                folders,
            },
        ))
    }

    /// The gaps met since the last call. A load that failed without one met the config's own error.
    pub fn take_gaps(&mut self) -> Vec<Gap> {
        std::mem::take(&mut self.gaps)
    }

    /// Whether the last file ended in an ordinary exception, which a real Python might not have
    /// raised. A gap, a cancelled load and a config's own call to exit are none.
    pub fn ended_in_exception(&self) -> bool {
        self.ended_in_exception
    }

    /// Ends the programs that the configs of the suite in `file` left running, and takes back
    /// their changes to files.
    pub fn undo(&mut self, file: &Path) -> Result<FirstRun, UndoError> {
        let mut traces = self.traces.remove(file).unwrap_or_default();
        traces.end_programs();
        traces.undo()
    }

    /// Says whether Python has already run the configs that come next.
    pub fn set_second_run(&mut self, is_second_run: bool) {
        self.vm.is_second_run = is_second_run;
    }

    fn keep_traces(&mut self, suite_file: &Path) {
        for (_, other) in self.traces.iter_mut().filter(|(it, _)| *it != suite_file) {
            other.make_way_for(&self.vm.traces);
        }
        let traces = self.traces.entry(suite_file.to_owned()).or_default();
        traces.append(&mut self.vm.traces);
    }

    /// Runs `file`, or `text` in its place, on a copy of the parent's config or else on a new one.
    fn evaluate(
        &mut self,
        file: &Path,
        text: Option<&str>,
        parent: Option<&Folder>,
        messages: &mut Vec<Message>,
    ) -> Result<Folder, Error> {
        let updaters = self.count_updaters();
        let evaluated = self.run(file, text, parent);
        for missing in self.vm.missing_modules.drain(..) {
            self.gaps
                .push(module_gap(GapKind::CaughtImport, missing, file));
        }
        messages.extend(self.vm.messages.drain(..).map(relayed));
        let has_asked = lit_config::was_asked_about_updates(&mut self.vm);
        if self.options.update_tests && (has_asked || self.count_updaters() > updaters) {
            messages.push(Message {
                origin: Some(file.display().to_string()),
                ..Message::new(Level::Warning, UPDATERS_NOT_RUN)
            });
        }
        self.ended_in_exception = evaluated
            .as_ref()
            .is_err_and(|raised| raised.is(&EXCEPTION) && raised.missing_module().is_none());
        evaluated.map_err(|raised| {
            let error = failure(&mut self.vm, file, &raised);
            if let Some(gap) = gap_behind(&mut self.vm, file, &raised) {
                self.gaps.push(gap);
                self.vm.traces.undo_unfinished();
            }
            error
        })
    }

    fn count_updaters(&mut self) -> Option<usize> {
        lit_config::current(&mut self.vm)
            .field("test_updaters")
            .length()
    }

    fn run(&mut self, file: &Path, text: Option<&str>, parent: Option<&Folder>) -> Res<Folder> {
        let (vm, name) = (&mut self.vm, file.to_string_lossy());
        vm.renew_limits();
        if self.options.debug {
            let kind = if parent.is_some() { "local" } else { "suite" };
            vm.say(
                python::Level::Debug,
                format!("loading {kind} config '{name}'"),
            );
        }
        testing_config::take_loaded_files(vm)?;
        let (object, time_limit, mut sources) = match parent {
            Some(parent) => (
                stdlib::tools::deep_copy(vm, &parent.object)?,
                parent.time_limit.clone(),
                parent.config.sources.clone(),
            ),
            None => (
                testing_config::initial(vm, &self.options)?,
                lit_config::initial_time_limit(&self.options),
                Vec::new(),
            ),
        };
        let shared = lit_config::current(vm);
        shared.attributes()?.set(TIME_LIMIT, time_limit);
        match text {
            Some(text) => testing_config::run(vm, &object, &name, text)?,
            None => testing_config::load(vm, &object, &name)?,
        }
        let (config, python_format) = resolve::resolve(vm, &object)?;
        let format_place = testing_config::take_format_place(vm);
        if let Some(format) = python_format {
            let what = format!("the test format {format} is written in Python");
            self.gaps
                .push(Gap::new(GapKind::PythonFormat, format_place, file, what));
        }
        let loaded = testing_config::take_loaded_files(vm)?;
        sources.extend(loaded.iter().map(|file| vm.on_disk(file)));
        self.parallelism_groups = resolve::parallelism_groups(vm)?;
        Ok(Folder {
            object,
            config: Arc::new(SuiteConfig { sources, ..config }),
            time_limit: shared.field(TIME_LIMIT),
        })
    }

    /// Runs the local configs on the way to `folder` that have not run yet.
    pub fn config_of(
        &mut self,
        suite: &mut EvaluatedSuite,
        folder: &Path,
        messages: &mut Vec<Message>,
    ) -> Result<Arc<SuiteConfig>, Error> {
        let unknown: Vec<_> = folder
            .ancestors()
            .take_while(|above| !suite.folders.contains_key(*above))
            .collect();
        let mut current = folder
            .ancestors()
            .nth(unknown.len())
            .map_or(&suite.root, |known| &suite.folders[known])
            .clone();
        for relative in unknown.into_iter().rev() {
            let source = suite.source_root.join(relative);
            if let Some(name) = locate::lit_file(&self.options, &source, "local.") {
                let inherited = current.config.real_tools.clone();
                let evaluated = self.evaluate(&source.join(name), None, Some(&current), messages);
                self.keep_traces(&suite.file);
                current = evaluated?.testing(inherited);
                if api::llvm::was_used(&mut self.vm) {
                    suite
                        .refresh_root(&mut self.vm)
                        .map_err(|raised| failure(&mut self.vm, &source, &raised))?;
                }
            }
            current = current.testing(tools_under_test(&source));
            suite.folders.insert(relative.to_owned(), current.clone());
        }
        Ok(current.config)
    }

    pub fn parallelism_groups(&self) -> BTreeMap<String, usize> {
        self.parallelism_groups.clone()
    }
}

impl EvaluatedSuite {
    /// Takes in what a local config did through `llvm_config`, which changes the suite's own config.
    fn refresh_root(&mut self, vm: &mut Vm) -> Res<()> {
        let object = self.root.object.clone();
        let sources = self.root.config.sources.clone();
        let time_limit = self.root.time_limit.clone();
        lit_config::current(vm)
            .attributes()?
            .set(TIME_LIMIT, time_limit.clone());
        let config = Arc::new(SuiteConfig {
            sources,
            ..resolve::resolve(vm, &object)?.0
        });
        for folder in self.folders.values_mut().chain([&mut self.root]) {
            if folder.object.is(&object) {
                let fresh = Folder {
                    object: object.clone(),
                    config: config.clone(),
                    time_limit: time_limit.clone(),
                };
                *folder = fresh.testing(folder.config.real_tools.clone());
            }
        }
        Ok(())
    }
}

impl Folder {
    fn testing(mut self, tools: BTreeSet<String>) -> Self {
        if !tools.is_subset(&self.config.real_tools) {
            Arc::make_mut(&mut self.config).real_tools.extend(tools);
        }
        self
    }
}

/// The tools that the tests in `source`, and below it, are about.
pub(crate) fn tools_under_test(source: &Path) -> BTreeSet<String> {
    (TOOL_FOLDERS.iter())
        .filter(|(folder, _)| source.ends_with(folder))
        .map(|(_, tool)| (*tool).to_owned())
        .collect()
}

fn relayed(message: python::Message) -> Message {
    let level = match message.level {
        python::Level::Print => Level::Print,
        python::Level::Debug => Level::Debug,
        python::Level::Note => Level::Note,
        python::Level::Warning => Level::Warning,
        python::Level::Error => Level::Error,
    };
    Message {
        origin: message.origin,
        ..Message::new(level, message.text)
    }
}

fn module_gap(kind: GapKind, missing: python::MissingModule, file: &Path) -> Gap {
    let what = format!("litrun has no Python module '{}'", missing.name);
    Gap::new(kind, missing.place, file, what)
}

/// The gap that an exception out of `file` stands for, unless Python would have raised it too.
fn gap_behind(vm: &mut Vm, file: &Path, raised: &Raised) -> Option<Gap> {
    if let Some(missing) = raised.missing_module() {
        return Some(module_gap(GapKind::MissingModule, missing, file));
    }
    let kind = if raised.is_unsupported() {
        GapKind::Unsupported
    } else if raised.is_limit() {
        GapKind::Limit
    } else {
        return None;
    };
    let what = vm.str_of(raised.exception()).unwrap_or_default();
    Some(Gap::new(kind, raised.origin(), file, what))
}

/// What to tell the user about an exception that came out of `file`.
fn failure(vm: &mut Vm, file: &Path, raised: &Raised) -> Error {
    let (text, file) = (
        lit_config::fatal_text(raised).unwrap_or_else(|| vm.report(raised)),
        file.to_string_lossy(),
    );
    let has_place = raised.origin().is_some() || text.contains(&*file);
    LitError::Raised(if has_place {
        text
    } else {
        format!("{file}: {text}")
    })
    .into()
}
