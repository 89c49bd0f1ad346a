//! `subprocess`.
//!
//! A program writes to temporary files instead of pipes, so it never blocks on us whatever order
//! a config reads in. What it would have written to the terminal becomes messages.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::rc::Rc;
use std::sync::mpsc;
use std::time::Duration;

use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use super::file::{End, Stream, failure, read_from_start, text_mode};
use super::identity;
use crate::Level;
use crate::python::exception::{EXCEPTION, OS_ERROR, exception_class};
use crate::python::{
    Args, Dict, Gaps, Raised, Res, Table, Value, Vm, error, limit, os_error, unsupported,
};

pub(crate) const PIPE: i32 = -1;
pub(crate) const STDOUT: i32 = -2;
pub(crate) const DEVNULL: i32 = -3;
/// How long a config that names no timeout waits for a program.
const MAX_WAIT: Duration = Duration::from_secs(600);
/// Stops a loop around a program after about a thousand runs.
const STEPS_PER_PROGRAM: usize = 5_000;

pub(super) static SUBPROCESS: Table = Table::module(
    "subprocess",
    &[
        ("PIPE", |_, _| Ok(PIPE.into())),
        ("STDOUT", |_, _| Ok(STDOUT.into())),
        ("DEVNULL", |_, _| Ok(DEVNULL.into())),
        ("SubprocessError", |_, _| Ok(Value::Type(&SUBPROCESS_ERROR))),
        ("CalledProcessError", |_, _| {
            Ok(Value::Type(&CALLED_PROCESS_ERROR))
        }),
        ("TimeoutExpired", |_, _| Ok(Value::Type(&TIMEOUT_EXPIRED))),
        ("CompletedProcess", |_, _| {
            Ok(Value::Type(&COMPLETED_PROCESS))
        }),
        ("Popen", |_, _| Ok(Value::Type(&POPEN))),
        ("run(args, **)", |vm, a| run_with(vm, &a, [])),
        ("call(args, **)", |vm, a| {
            Ok(run_with(vm, &a, [])?.field("returncode"))
        }),
        ("check_call(args, **)", |vm, a| {
            Ok(run_with(vm, &a, [("check", true.into())])?.field("returncode"))
        }),
        ("check_output(args, **)", |vm, a| {
            Ok(
                run_with(vm, &a, [("check", true.into()), ("stdout", PIPE.into())])?
                    .field("stdout"),
            )
        }),
        ("getstatusoutput(cmd)", |vm, a| {
            status_and_output(vm, &a).map(Value::tuple)
        }),
        ("getoutput(cmd)", |vm, a| {
            status_and_output(vm, &a).map(|[_, output]| output)
        }),
    ],
)
.with_gaps(Gaps::AllBut("STARTUPINFO CREATE_NO_WINDOW"));

pub(crate) static SUBPROCESS_ERROR: Table = exception_class("SubprocessError", &EXCEPTION);
static CALLED_PROCESS_ERROR: Table = exception_class("CalledProcessError", &SUBPROCESS_ERROR);
static TIMEOUT_EXPIRED: Table =
    exception_class("TimeoutExpired", &SUBPROCESS_ERROR).with_gaps(Gaps::AllBut(""));
static COMPLETED_PROCESS: Table = Table::class(
    "CompletedProcess",
    &[("check_returncode(self)", |vm, a| {
        check(vm, &a[0]).map(Value::from)
    })],
);

static POPEN: Table = Table::class(
    "Popen",
    &[
        ("__new__(args, **)", |vm, a| {
            start(vm, &a[0], &settings(&a, []))
        }),
        ("returncode", |_, a| Ok(process(&a[0])?.status.get().into())),
        ("wait(self, timeout?)", |vm, a| {
            Ok(process(&a[0])?.wait(vm, &a[1])?.into())
        }),
        ("poll(self)", |vm, a| {
            Ok(process(&a[0])?
                .wait_for(vm, Duration::from_millis(10))?
                .into())
        }),
        ("communicate(self, input?, timeout?)", |vm, a| {
            communicate(vm, &a[0], &a[1], &a[2]).map(Value::tuple)
        }),
        ("kill(self)", kill),
        ("terminate(self)", kill),
        ("__enter__(self)", identity),
        ("__exit__(self, *)", |vm, a| {
            finish_input(vm, &a[0], &Value::None)
                .and(process(&a[0])?.wait(vm, &Value::None))
                .map(|_| Value::None)
        }),
    ],
);

pub(super) struct Process {
    command: String,
    child: RefCell<Child>,
    status: Cell<Option<i32>>,
    /// Output that the config did not redirect.
    terminal: RefCell<Vec<(Level, File)>>,
}

impl Process {
    pub fn wait(&self, vm: &mut Vm, timeout: &Value) -> Res<i32> {
        let command = &self.command;
        if timeout.is_none() {
            return self.wait_for(vm, MAX_WAIT)?.ok_or_else(|| {
                self.kill();
                limit(format!("{command} did not end within {MAX_WAIT:?}"))
            });
        }
        let seconds = timeout.float()?;
        let status = self.wait_for(
            vm,
            Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(MAX_WAIT),
        )?;
        status.ok_or_else(|| {
            error(
                &TIMEOUT_EXPIRED,
                format!("Command '{command}' timed out after {seconds} seconds"),
            )
            .with("timeout", timeout.clone())
        })
    }

    fn wait_for(&self, vm: &mut Vm, patience: Duration) -> Res<Option<i32>> {
        if self.status.get().is_some() {
            return Ok(self.status.get());
        }
        vm.spend(100)?;
        let mut child = self.child.borrow_mut();
        // The standard library cannot wait with a timeout. This waits without reaping.
        let (pid, (ended, has_ended)) = (Pid::from_child(&child), mpsc::channel());
        let watch = move || {
            ended.send(
                rustix::io::retry_on_intr(|| {
                    waitid(
                        WaitId::Pid(pid),
                        WaitIdOptions::EXITED | WaitIdOptions::NOWAIT,
                    )
                })
                .is_ok(),
            )
        };
        std::thread::Builder::new().spawn(watch).map_err(failure)?;
        if vm.waiting(|| has_ended.recv_timeout(patience)).is_err() {
            return Ok(None);
        }
        let status = child.wait().map_err(failure)?;
        self.status
            .set(status.code().or(status.signal().map(|signal| -signal)));
        for (level, output) in self.terminal.take() {
            let text = read_from_start(vm, &output)?;
            vm.print_as(level, &String::from_utf8_lossy(&text))?;
        }
        Ok(self.status.get())
    }

    fn kill(&self) {
        let mut child = self.child.borrow_mut();
        if let Ok(status) = child.kill().and_then(|()| child.wait()) {
            self.status
                .set(status.code().or(status.signal().map(|signal| -signal)));
        }
    }
}

fn process(popen: &Value) -> Res<&Rc<Process>> {
    popen.state()
}

fn kill(_: &mut Vm, a: Args) -> Res {
    process(&a[0])?.kill();
    Ok(Value::None)
}

/// Keyword arguments by name. Reading one uses it up, so that any left over are unknown.
struct Settings(crate::python::Gc<Dict>);

impl Settings {
    fn take(&self, name: &str) -> Value {
        self.0.unset(name).unwrap_or(Value::None)
    }
}

fn settings<const N: usize>(a: &Args, fixed: [(&str, Value); N]) -> Settings {
    Settings(Dict::of(
        a.keywords
            .iter()
            .map(|(name, value)| (&**name, value.clone()))
            .chain(fixed),
    ))
}

/// `subprocess.run`, with the caller's keywords and then the `fixed` ones.
pub(crate) fn run_with<const N: usize>(vm: &mut Vm, a: &Args, fixed: [(&str, Value); N]) -> Res {
    run_settings(vm, &a[0], &settings(a, fixed))
}

/// `subprocess.run`, for native code.
pub(crate) fn run<'a>(
    vm: &mut Vm,
    command: &Value,
    keywords: impl IntoIterator<Item = (&'a str, Value)>,
) -> Res {
    run_settings(vm, command, &Settings(Dict::of(keywords)))
}

fn run_settings(vm: &mut Vm, command: &Value, settings: &Settings) -> Res {
    let [input, timeout, must_succeed, capture] =
        ["input", "timeout", "check", "capture_output"].map(|name| settings.take(name));
    for (stream, piped) in [
        ("stdin", !input.is_none()),
        ("stdout", capture.truth()),
        ("stderr", capture.truth()),
    ] {
        if piped {
            settings.0.set(stream, PIPE);
        }
    }
    let popen = start(vm, command, settings)?;
    let process = process(&popen)?;
    let [stdout, stderr] =
        communicate(vm, &popen, &input, &timeout).inspect_err(|_| process.kill())?;
    let fields = [
        ("args", command.clone()),
        ("returncode", process.status.get().into()),
        ("stdout", stdout),
        ("stderr", stderr),
    ];
    let completed = Value::object(&COMPLETED_PROCESS, fields);
    if must_succeed.truth() {
        check(vm, &completed)?;
    }
    Ok(completed)
}

fn check(vm: &mut Vm, completed: &Value) -> Res<()> {
    let status = completed.field("returncode").int()?;
    if status == 0 {
        return Ok(());
    }
    let message = format!(
        "Command '{}' returned non-zero exit status {status}.",
        vm.str_of(&completed.field("args"))?
    );
    let fields = [
        ("cmd", "args"),
        ("returncode", "returncode"),
        ("output", "stdout"),
        ("stdout", "stdout"),
        ("stderr", "stderr"),
    ];
    Err(fields.into_iter().fold(
        error(&CALLED_PROCESS_ERROR, message),
        |raised, (name, from)| raised.with(name, completed.field(from)),
    ))
}

fn finish_input(vm: &mut Vm, popen: &Value, input: &Value) -> Res<()> {
    let stdin = popen.field("stdin");
    let Ok(stream) = stdin.state::<Stream>() else {
        return Ok(());
    };
    let written = if input.is_none() {
        Ok(())
    } else {
        stream.write(vm, input)
    };
    stream.end.replace(End::Closed);
    // A program need not read its input.
    written.or_else(|raised: Raised| {
        if raised.is(&OS_ERROR) {
            Ok(())
        } else {
            Err(raised)
        }
    })
}

fn communicate(vm: &mut Vm, popen: &Value, input: &Value, timeout: &Value) -> Res<[Value; 2]> {
    finish_input(vm, popen, input)?;
    process(popen)?.wait(vm, timeout)?;
    let mut read = |name| {
        popen
            .field(name)
            .state::<Stream>()
            .map_or(Ok(Value::None), |stream| stream.read(vm, <[u8]>::len))
    };
    Ok([read("stdout")?, read("stderr")?])
}

fn command_from(vm: &mut Vm, arguments: &Value, settings: &Settings) -> Res<Command> {
    let listed = if let Value::Str(_) | Value::Path(_) = arguments {
        vec![arguments.clone()]
    } else {
        vm.collect(arguments)?
    };
    let mut words = listed.iter().map(Value::path).collect::<Res<Vec<_>>>()?;
    if settings.take("shell").truth() {
        words.splice(0..0, ["/bin/sh", "-c"]);
    }
    let executable = settings.take("executable");
    let program = if executable.is_none() {
        words.first().ok_or_else(|| arguments.is_not("a command"))?
    } else {
        executable.path()?
    };
    let mut command = Command::new(program);
    command.args(words.iter().skip(1)).env_clear();
    let (environment, folder) = (settings.take("env"), settings.take("cwd"));
    for (name, value) in if environment.is_none() {
        &vm.environment
    } else {
        environment.dict()?
    }
    .entries()
    {
        command.env(name.str()?, value.path()?);
    }
    command.current_dir(
        vm.working_dir
            .join(if folder.is_none() { "" } else { folder.path()? }),
    );
    Ok(command)
}

fn input_from(vm: &mut Vm, source: &Value) -> Res<Stdio> {
    let Ok(stream) = source.state::<Stream>() else {
        return Ok(if source.as_int() == Some(PIPE.into()) {
            Stdio::piped()
        } else {
            Stdio::null()
        });
    };
    let content = stream.take(vm, <[u8]>::len)?;
    let copy = || -> io::Result<File> {
        let mut file = tempfile::tempfile()?;
        file.write_all(&content)
            .and_then(|()| file.rewind())
            .map(|()| file)
    };
    copy().map(Stdio::from).map_err(failure)
}

/// The file that one of a program's outputs goes to.
fn output_to(target: &Value, own_level: Level, terminal: &mut Vec<(Level, File)>) -> Res<File> {
    let level = match (
        target,
        target
            .state::<Stream>()
            .map(|stream| stream.end.borrow())
            .as_deref(),
    ) {
        (_, Ok(End::Writing(file))) => return file.try_clone().map_err(failure),
        (_, Ok(End::Terminal(level))) => *level,
        (Value::None, _) => own_level,
        _ if target.as_int() == Some(PIPE.into()) => return tempfile::tempfile().map_err(failure),
        _ if target.as_int() == Some(DEVNULL.into()) => {
            return File::create("/dev/null").map_err(failure);
        }
        _ => return Err(unsupported("sending a program's output there")),
    };
    let file = tempfile::tempfile().map_err(failure)?;
    terminal.push((level, file.try_clone().map_err(failure)?));
    Ok(file)
}

fn start(vm: &mut Vm, arguments: &Value, settings: &Settings) -> Res {
    vm.spend(STEPS_PER_PROGRAM)?;
    let mut command = command_from(vm, arguments, settings)?;
    let [
        stdin,
        stdout,
        stderr,
        text,
        old_text,
        encoding,
        errors,
        _,
        _,
    ] = [
        "stdin",
        "stdout",
        "stderr",
        "text",
        "universal_newlines",
        "encoding",
        "errors",
        "bufsize",
        "close_fds",
    ]
    .map(|name| settings.take(name));
    if let Some(unknown) = settings.0.keys().first() {
        return Err(unsupported(format!(
            "the argument '{}' of subprocess",
            unknown.str()?
        )));
    }
    let text = if [&text, &old_text, &encoding, &errors]
        .into_iter()
        .any(Value::truth)
    {
        text_mode(&encoding, &errors)?
    } else {
        None
    };
    let mut terminal = Vec::new();
    let out = output_to(&stdout, Level::Print, &mut terminal)?;
    let err = if stderr.as_int() == Some(STDOUT.into()) {
        out.try_clone().map_err(failure)?
    } else {
        output_to(&stderr, Level::Note, &mut terminal)?
    };
    command
        .stdin(input_from(vm, &stdin)?)
        .stdout(out.try_clone().map_err(failure)?)
        .stderr(err.try_clone().map_err(failure)?);
    let mut child = command
        .spawn()
        .map_err(|cause| os_error(&cause, &command.get_program().to_string_lossy()))?;

    let (input, pid) = (child.stdin.take(), child.id() as usize);
    let command = vm.str_of(arguments)?;
    let process = Rc::new(Process {
        command,
        child: RefCell::new(child),
        status: Cell::new(None),
        terminal: RefCell::new(terminal),
    });
    let popen = Value::with_state(&POPEN, process.clone());
    let attributes = popen.attributes()?;
    attributes.set("args", arguments.clone());
    attributes.set("pid", pid);
    attributes.set(
        "stdin",
        input.map(|pipe| End::Writing(OwnedFd::from(pipe).into()).into_file(text.clone())),
    );
    for (name, target, file) in [("stdout", stdout, out), ("stderr", stderr, err)] {
        attributes.set(
            name,
            (target.as_int() == Some(PIPE.into()))
                .then(|| End::Awaiting(process.clone(), file).into_file(text.clone())),
        );
    }
    Ok(popen)
}

fn status_and_output(vm: &mut Vm, a: &Args) -> Res<[Value; 2]> {
    let completed = run_with(
        vm,
        a,
        [
            ("shell", true.into()),
            ("text", true.into()),
            ("stdout", PIPE.into()),
            ("stderr", STDOUT.into()),
        ],
    )?;
    Ok([
        completed.field("returncode"),
        vm.call_method(&completed.field("stdout"), "removesuffix", ["\n".into()])?,
    ])
}

/// `os.system`, which returns the raw wait status.
pub(super) fn system(vm: &mut Vm, a: Args) -> Res {
    let status = run_with(vm, &a, [("shell", true.into())])?
        .field("returncode")
        .int()?;
    Ok(Value::Int(if status < 0 { -status } else { status << 8 }))
}

/// `os.popen`.
pub(super) fn popen(vm: &mut Vm, a: Args) -> Res {
    Ok(start(
        vm,
        &a[0],
        &settings(
            &a,
            [
                ("shell", true.into()),
                ("text", true.into()),
                ("stdout", PIPE.into()),
            ],
        ),
    )?
    .field("stdout"))
}
