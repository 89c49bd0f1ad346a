//! Decides what one command of a pipeline is: a built-in, an in-process tool or a program.
//!
//! Every program that the shell starts is described by [`Shell::launch`].

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::builtins::{self, Builtin, echo};
use super::dialect::Starter;
use super::halt::Halt;
use super::interpreter::Shell;
use super::lookup::{self, Search};
use super::negation::{Negation, Not};
use super::pipeline::{Action, Stage};
use super::prefix::Prefix;
use super::redirect::{Opener, Sink, Streams};
use super::tools::{self, Tool};
use super::{glob, readfile};
use crate::commands::Dialect;
use crate::commands::syntax::{Command, Word};
use litrun_process::{ColdReason, Launch, WarmMode, Watcher};

pub(crate) type Environment<'a> = Cow<'a, BTreeMap<String, String>>;

/// The result of a command that reads nothing, known before it starts.
#[derive(Debug, Default)]
pub(crate) struct Reply {
    pub code: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Reply {
    pub fn output(stdout: Vec<u8>) -> Self {
        let (code, stderr) = (0, Vec::new());
        Self {
            code,
            stdout,
            stderr,
        }
    }

    pub fn failure(code: i32, message: impl Into<Vec<u8>>) -> Self {
        let (stdout, stderr) = (Vec::new(), message.into());
        Self {
            code,
            stdout,
            stderr,
        }
    }
}

pub(crate) enum Prepared<'a> {
    Stage(Box<Stage<'a>>),
    /// A command that acts on the shell itself, and so is never part of a pipeline.
    Builtin(Builtin, Vec<Word>, Negation),
}

impl Shell<'_> {
    /// Describes a program to start. `args` has its name first.
    pub(crate) fn launch<'s>(
        &'s self,
        mut program: PathBuf,
        mut args: Vec<OsString>,
        environment: Environment<'s>,
    ) -> Result<Launch<'s>, Halt> {
        let wrapper = self.setting.wrapper;
        if let Some(name) = wrapper.first() {
            let found = self.find(name.as_ref(), &environment, Search::Posix);
            let found =
                found.ok_or_else(|| Halt::Refused(format!("'{name}': command not found")))?;
            args[0] = std::mem::replace(&mut program, found.path).into();
            args.splice(..0, wrapper.iter().map(OsString::from));
        }
        Ok(Launch {
            warm: match self.setting.warm {
                _ if !wrapper.is_empty() => WarmMode::Off(ColdReason::Wrapped),
                mode => mode,
            },
            used_servers: Arc::clone(&self.used_servers),
            ..self.bare_launch(program, args, environment)
        })
    }

    fn bare_launch<'s>(
        &'s self,
        program: PathBuf,
        args: Vec<OsString>,
        environment: Environment<'s>,
    ) -> Launch<'s> {
        Launch {
            umask: self.state.umask,
            limits: self.state.limits.clone(),
            watcher: (self.turn.clone()).map(|turn| Watcher::new(Some(turn))),
            ..Launch::new(program, args, environment, &self.state.working_dir)
        }
    }

    pub(crate) fn find(
        &self,
        name: &OsStr,
        environment: &BTreeMap<String, String>,
        search: Search,
    ) -> Option<lookup::Found> {
        // After `env -i`, lit still searches the shell's own path.
        let path = (environment.get("PATH")).or_else(|| self.state.environment.get("PATH"));
        let path = path.map_or(lookup::DEFAULT_PATH, String::as_str);
        lookup::find(name, path, &self.state.working_dir, search)
    }

    pub(crate) fn prepare(&self, command: &Command, is_alone: bool) -> Result<Prepared<'_>, Halt> {
        let opener = Opener {
            shell: self,
            streams: Streams::default(),
        };
        match self.setting.dialect {
            Dialect::Bash => self.prepare_as_bash(command, opener),
            Dialect::Lit => self.prepare_as_lit(command, opener, is_alone),
        }
    }

    fn prepare_as_bash(&self, command: &Command, opener: Opener<'_>) -> Result<Prepared<'_>, Halt> {
        let mut negation = Negation {
            signal_as_code: Some(|signal| 128 + signal),
            ..Negation::default()
        };
        let words = &command.words;
        if let Some(builtin) = builtins::of_bash(&words[0].text) {
            return Ok(Prepared::Builtin(builtin, words.clone(), negation));
        }
        let (streams, failure) = opener.open_as_bash(&command.redirects)?;
        let action = match (failure, &*words[0].text) {
            (Some(message), _) => Action::Reply(Reply::failure(1, format!("bash: {message}\n"))),
            (_, "true" | ":") => Action::Reply(Reply::default()),
            (_, "false") => Action::Reply(Reply::failure(1, "")),
            (_, "echo") => {
                let args: Vec<_> = words[1..].iter().map(|word| &*word.text).collect();
                Action::Reply(Reply::output(echo::portable(&args).unwrap_or_default()))
            }
            _ => {
                let args = glob::expand_all(words, &self.state.working_dir);
                let environment = Cow::Borrowed(&*self.state.environment);
                self.resolve(args, environment, None, &streams, &mut negation)?
            }
        };
        Ok(Prepared::Stage(Box::new(Stage::new(
            action, streams, negation,
        ))))
    }

    fn prepare_as_lit(
        &self,
        command: &Command,
        opener: Opener<'_>,
        is_alone: bool,
    ) -> Result<Prepared<'_>, Halt> {
        let working_dir = &*self.state.working_dir;
        let words = readfile::expand(&command.words, working_dir)?;
        let prefix = Prefix::parse(&words, &self.state.environment)?;
        let Prefix {
            rest, environment, ..
        } = prefix;
        let has_env = matches!(environment, Cow::Owned(_));
        let has_crash = prefix.negations.contains(&"--crash");
        let mut negation = Negation {
            words: if has_crash { 0 } else { prefix.negations.len() },
            is_lone_not: prefix.negations == ["not"],
            ..Negation::default()
        };
        let stage = |action, streams, negation| {
            Ok(Prepared::Stage(Box::new(Stage::new(
                action, streams, negation,
            ))))
        };

        // `not --crash` changes its command's environment, so only a real `env` can show it.
        let real_env = (rest.is_empty() && has_crash).then(|| {
            [Word {
                text: "env".into(),
                is_glob: false,
            }]
        });
        let rest = real_env.as_ref().map_or(rest, |words| words.as_slice());
        let Some((name, operands)) = rest.split_first() else {
            let listing = environment
                .iter()
                .map(|(name, value)| format!("{name}={value}\n"));
            let reply = Reply::output(listing.collect::<String>().into());
            return stage(
                Action::Reply(reply),
                opener.open_as_lit(&command.redirects)?,
                negation,
            );
        };
        let name = glob::expand(name, working_dir).swap_remove(0);
        let plain_name = name.to_str().unwrap_or_default();
        let builtin = builtins::of_lit(plain_name);
        if builtin.is_some() || plain_name == "@echo" || (plain_name == "echo" && is_alone) {
            let complaint = match () {
                () if has_env => Some(format!("Error: 'env' cannot call '{plain_name}'")),
                () if has_crash => Some(format!("Error: 'not --crash' cannot call '{plain_name}'")),
                () if is_alone => None,
                () => Some(format!(
                    "Unsupported: '{plain_name}' cannot be part of a pipeline"
                )),
            };
            if let Some(complaint) = complaint {
                return Err(Halt::Rejected(complaint));
            }
            if let Some(builtin) = builtin {
                return Ok(Prepared::Builtin(builtin, rest.to_vec(), negation));
            }
            let streams = opener.open_as_lit(&command.redirects)?;
            if streams.input.is_some() || !matches!(streams.outputs[1], Sink::ErrorLog) {
                let complaint =
                    format!("stdin and stderr redirects not supported for {plain_name}");
                return Err(Halt::Rejected(complaint));
            }
            let text = echo::as_lit(&builtins::literal_operands(rest)?)?;
            return stage(Action::Reply(Reply::output(text)), streams, negation);
        }

        // The files of redirects exist by the time that wildcards are expanded.
        let streams = opener.open_as_lit(&command.redirects)?;
        // lit's `cd` checks nothing. It starts a process even for what we run ourselves, and none
        // starts in a missing folder.
        if !working_dir.is_dir() {
            return Err(Halt::Rejected(format!(
                "Could not create process ({plain_name}) due to No such file or directory \
                 (the working folder {})",
                working_dir.display()
            )));
        }
        let own_tool = Tool::of_lit(plain_name);
        let mut args: Vec<OsString> = Vec::with_capacity(words.len());
        if has_crash {
            args.extend(prefix.negations.iter().map(OsString::from));
        }
        args.push(name);
        args.extend(glob::expand_all(operands, working_dir));
        let mut action = self.resolve(args, environment, own_tool, &streams, &mut negation)?;
        if let Action::Spawn(launch) = &mut action {
            if has_env {
                // lit's `env` forgets the limits.
                launch.limits.clear();
            } else if !launch.limits.is_empty() {
                // lit applies them in a launcher, which passes a signal on as an exit status.
                negation.signal_as_code = Some(|signal| 256 - signal);
            }
        }
        stage(action, streams, negation)
    }

    /// Finds what a command line runs, looking through the programs that we stand in for.
    /// `own_tool` is lit's built-in of the name that follows any `not`.
    fn resolve<'s>(
        &'s self,
        mut args: Vec<OsString>,
        mut environment: Environment<'s>,
        own_tool: Option<Tool>,
        streams: &Streams,
        negation: &mut Negation,
    ) -> Result<Action<'s>, Halt> {
        let dialect = self.setting.dialect;
        loop {
            let starter = dialect.starter(!negation.programs.is_empty());
            let Some(name) = args.first() else {
                return Ok(Action::Reply(Reply::default()));
            };
            if dialect.has_env_program() && name == "env" {
                let assignments = args[1..]
                    .iter()
                    .map_while(|it| it.to_str()?.split_once('='));
                let count = assignments.clone().count();
                (environment.to_mut()).extend(assignments.map(|(a, b)| (a.into(), b.into())));
                args.drain(..=count);
                continue;
            }
            if let Some(tool) = own_tool.filter(|tool| name == tool.name()) {
                return self.call(tool, args, environment, streams);
            }
            // In a pipeline lit runs the system's `echo`, whose plain uses are the same everywhere.
            if name == "echo"
                && !streams.has_fifo
                && self.state.limits.is_empty()
                && !environment.contains_key("POSIXLY_CORRECT")
                && let Some(operands) = args[1..]
                    .iter()
                    .map(|it| it.to_str())
                    .collect::<Option<Vec<_>>>()
                && let Some(text) = echo::portable(&operands)
            {
                return Ok(Action::Reply(Reply::output(text)));
            }

            let found = self.find(name, &environment, starter.search());
            let is_bare = !name.as_encoded_bytes().contains(&b'/');
            let tool = Tool::of_llvm(name).filter(|&tool| {
                !self.setting.real_tools.contains(tool.name())
                    && found.as_ref().map_or(is_bare, |found| found.is(tool))
            });
            match (tool, found) {
                (Some(Tool::Not), _) => {
                    let expects_crash = args.get(1).is_some_and(|flag| flag == "--crash");
                    if expects_crash {
                        Not::silence_crash(environment.to_mut());
                    }
                    negation.programs.push(Not { expects_crash });
                    args.drain(..=usize::from(expects_crash));
                }
                (Some(tool), _) => return self.call(tool, args, environment, streams),
                (None, Some(found)) => {
                    let mut launch = self.launch(found.path, args, environment)?;
                    launch.expect_crash = negation.programs.iter().any(|not| not.expects_crash);
                    return Ok(Action::Spawn(launch));
                }
                (None, None) => {
                    let name = name.to_string_lossy();
                    let message = match starter {
                        Starter::Not => {
                            // A name that is not on `PATH` never counts as a crash. A path does.
                            if let Some(not) = negation.programs.last_mut() {
                                not.expects_crash &= !is_bare;
                            }
                            Not::cannot_find(&name)
                        }
                        Starter::Lit => {
                            return Err(Halt::Rejected(format!("'{name}': command not found")));
                        }
                        Starter::Bash if is_bare => format!("bash: {name}: command not found\n"),
                        Starter::Bash => format!("bash: {name}: No such file or directory\n"),
                    };
                    return Ok(Action::Reply(Reply::failure(127, message)));
                }
            }
        }
    }

    /// Runs one of our tools in-process, or as a child where it needs what only a process has.
    fn call<'s>(
        &'s self,
        tool: Tool,
        mut args: Vec<OsString>,
        mut environment: Environment<'s>,
        streams: &Streams,
    ) -> Result<Action<'s>, Halt> {
        let needs_process = streams.has_fifo
            || !self.state.limits.is_empty()
            || (self.state.umask.is_some() && tool == Tool::SplitFile)
            || (args[1..].iter()).any(|arg| names_special_file(arg, &self.state.working_dir));
        if tool == Tool::SplitFile {
            self.await_turn()?;
        }
        if !needs_process {
            for name in args[1..]
                .iter()
                .filter(|_| self.turn.is_some())
                .filter_map(|arg| file_named_by(arg))
            {
                self.await_turn_to_read(&self.state.working_dir.join(name))?;
            }
            let options = environment.get("FILECHECK_OPTS").cloned();
            return Ok(Action::Call(tool, args, options));
        }
        args[0] = tool.program_name().into();
        tools::ask_for_refusals(environment.to_mut(), self.setting.temp_base);
        let program = std::env::current_exe()?;
        Ok(Action::Spawn(Launch {
            warm: WarmMode::Off(ColdReason::NotKnown),
            ..self.bare_launch(program, args, environment)
        }))
    }
}

/// The file that an argument of one of our tools may name.
fn file_named_by(arg: &OsStr) -> Option<&OsStr> {
    match arg.to_str().filter(|text| text.starts_with('-')) {
        Some(flag) => Some(flag.split_once("-input-file=")?.1.as_ref()),
        None => Some(arg),
    }
}

/// Whether an argument is a device or a named pipe, which could block the runner or be its own.
fn names_special_file(arg: &OsStr, working_dir: &Path) -> bool {
    file_named_by(arg).is_some_and(|path| {
        crate::commands::depends_on_process(path)
            || litrun_process::is_fifo(&working_dir.join(path))
    })
}
