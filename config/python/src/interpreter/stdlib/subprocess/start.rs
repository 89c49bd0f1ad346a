//! `Popen`'s constructor: finds the program, connects its streams, and has the host start it.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::{DEVNULL, PIPE, POPEN, Process, STDOUT, Settings, Started};
use crate::host::{Drain, Invocation};
use crate::interpreter::exception::stream_error;
use crate::interpreter::stdlib::file::{End, Extent, Stream, text_mode};
use crate::interpreter::stdlib::os::is_program;
use crate::interpreter::stdlib::os_path::DEFAULT_PATH;
use crate::interpreter::{Level, Res, Value, Vm, os_error, unsupported};

/// Stops a loop around a program after about a thousand runs.
const STEPS_PER_PROGRAM: usize = 5_000;

/// One of a program's streams: its own end, and ours if it is a pipe.
type Connection = (OwnedFd, Option<End>);

pub(super) fn start(vm: &mut Vm, arguments: &Value, settings: &Settings) -> Res {
    vm.spend(STEPS_PER_PROGRAM)?;
    let (name, invocation) = invocation_from(vm, arguments, settings)?;
    let [stdin, stdout, stderr] = ["stdin", "stdout", "stderr"].map(|name| settings.take(name));
    let text = text_from(settings)?;
    // These two change nothing that a config can see.
    settings.take("bufsize");
    settings.take("close_fds");
    if let Some(unknown) = settings.0.keys().first() {
        return Err(unsupported(format!(
            "the argument '{}' of subprocess",
            unknown.str()?
        )));
    }

    let mut terminal = Vec::new();
    let input = input_from(vm, &stdin)?;
    let output = output_to(&stdout, Level::Print, &mut terminal)?;
    let errors = if stderr.as_int() == Some(STDOUT.into()) {
        (output.0.try_clone().map_err(stream_error)?, None)
    } else {
        output_to(&stderr, Level::Note, &mut terminal)?
    };
    let stdio = [&input, &output, &errors].map(|(theirs, _)| theirs.as_fd());
    let program = vm
        .host
        .start(&invocation, stdio)
        .map_err(|cause| os_error(&cause, &name))?;

    let pid = program.id() as usize;
    let process = Process {
        command: vm.str_of(arguments)?,
        program: RefCell::new(program),
        status: Cell::new(None),
        terminal: RefCell::new(terminal),
    };
    let process = Rc::new(process);
    vm.traces
        .programs
        .retain(|earlier| earlier.0.status.get().is_none());
    vm.traces.has_run_a_program = true;
    vm.traces.programs.push(Started(process.clone()));
    let popen = Value::with_state(&POPEN, process);
    let attributes = popen.attributes()?;
    attributes.set("args", arguments.clone());
    attributes.set("pid", pid);
    for (name, (_, ours)) in [("stdin", input), ("stdout", output), ("stderr", errors)] {
        attributes.set(name, ours.map(|end| end.into_file(text.clone())));
    }
    Ok(popen)
}

/// The program's name as the config wrote it, and what to start.
fn invocation_from(
    vm: &mut Vm,
    arguments: &Value,
    settings: &Settings,
) -> Res<(String, Invocation)> {
    let listed = if let Value::Str(_) | Value::Path(_) = arguments {
        vec![arguments.clone()]
    } else {
        vm.collect(arguments)?
    };
    let mut words = listed.iter().map(Value::path).collect::<Res<Vec<_>>>()?;
    let executable = Some(settings.take("executable")).filter(Value::truth);
    let executable = executable.as_ref().map(Value::path).transpose()?;
    if settings.take("shell").truth() {
        words.splice(0..0, [executable.unwrap_or("/bin/sh"), "-c"]);
    }
    let first = words.first().ok_or_else(|| arguments.is_not("a command"))?;
    let name = executable.unwrap_or(first);

    let (given, folder) = (settings.take("env"), settings.take("cwd"));
    let variables = if given.is_none() {
        &vm.environment
    } else {
        given.dict()?
    };
    let environment: std::collections::BTreeMap<String, String> = (variables.entries().iter())
        .map(|(name, value)| Ok((name.str()?.into(), value.path()?.into())))
        .collect::<Res<_>>()?;
    let folder = if folder.is_none() { "" } else { folder.path()? };
    let working_dir = vm.working_dir.join(folder);
    working_dir
        .metadata()
        .map_err(|cause| os_error(&cause, folder))?;
    let search_path = environment.get("PATH").map_or(DEFAULT_PATH, String::as_str);
    let program =
        locate(name, search_path, &working_dir).map_err(|cause| os_error(&cause, name))?;
    let invocation = Invocation {
        program,
        args: words.iter().map(Into::into).collect(),
        environment,
        working_dir,
    };
    Ok((name.to_owned(), invocation))
}

/// Failing a program, this gives a file that cannot be run, so that starting it says why.
fn locate(name: &str, search_path: &str, working_dir: &Path) -> io::Result<PathBuf> {
    if name.contains('/') {
        return Ok(working_dir.join(name));
    }
    let candidates = || {
        search_path
            .split(':')
            .map(|folder| working_dir.join(folder).join(name))
    };
    (candidates().find(|path| is_program(path)))
        .or_else(|| candidates().find(|path| path.exists()))
        .ok_or_else(|| rustix::io::Errno::NOENT.into())
}

/// The encoding of the pipes, unless they are binary.
fn text_from(settings: &Settings) -> Res<Option<(String, String)>> {
    let given =
        ["text", "universal_newlines", "encoding", "errors"].map(|name| settings.take(name));
    let [.., encoding, errors] = &given;
    if given.iter().any(Value::truth) {
        text_mode(encoding, errors)
    } else {
        Ok(None)
    }
}

fn input_from(vm: &mut Vm, source: &Value) -> Res<Connection> {
    let content = source
        .state::<Stream>()
        .ok()
        .map(|stream| stream.take(vm, Extent::All))
        .transpose()?;
    let connect = || -> io::Result<Connection> {
        if let Some(content) = content {
            let mut file = tempfile::tempfile()?;
            file.write_all(&content)?;
            file.rewind()?;
            Ok((file.into(), None))
        } else if source.as_int() == Some(PIPE.into()) {
            let (theirs, ours) = io::pipe()?;
            Ok((
                theirs.into(),
                Some(End::Writing(OwnedFd::from(ours).into())),
            ))
        } else {
            Ok((File::open("/dev/null")?.into(), None))
        }
    };
    connect().map_err(stream_error)
}

/// What would reach the terminal goes to a temporary file, which is added to `terminal`.
fn output_to(
    target: &Value,
    own_level: Level,
    terminal: &mut Vec<(Level, File)>,
) -> Res<Connection> {
    let mut keep = |level| {
        let file = tempfile::tempfile()?;
        terminal.push((level, file.try_clone()?));
        Ok(file)
    };
    let end = target.state::<Stream>().map(|stream| stream.end.borrow());
    let file = match end.as_deref() {
        Ok(End::Writing(file)) => file.try_clone(),
        Ok(End::Terminal(level)) => keep(*level),
        _ if target.is_none() => keep(own_level),
        _ if target.as_int() == Some(DEVNULL.into()) => File::create("/dev/null"),
        _ if target.as_int() == Some(PIPE.into()) => {
            let (ours, theirs) = Drain::new().map_err(stream_error)?;
            return Ok((theirs.into(), Some(End::Reading(ours, 0))));
        }
        _ => return Err(unsupported("sending a program's output there")),
    };
    Ok((file.map_err(stream_error)?.into(), None))
}
