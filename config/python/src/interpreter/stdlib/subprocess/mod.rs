//! `subprocess`, and the functions of `os` that start programs.

mod process;
mod start;

use std::io::Write;
use std::rc::Rc;
use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::file::{self, End, Extent, FILE, Stream};
use super::identity;
use crate::interpreter::exception::{EXCEPTION, exception_class, stream_error};
use crate::interpreter::{Args, Dict, Gaps, Gc, Res, Table, Value, Vm, error};
use process::Process;
pub(crate) use process::Started;
use start::start;

pub const PIPE: i32 = -1;
pub const STDOUT: i32 = -2;
pub const DEVNULL: i32 = -3;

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

pub static SUBPROCESS_ERROR: Table = exception_class("SubprocessError", &EXCEPTION);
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
        ("kill(self)", |_, a| send(&a[0], Signal::KILL)),
        ("terminate(self)", |_, a| send(&a[0], Signal::TERM)),
        ("__enter__(self)", identity),
        ("__exit__(self, *)", |vm, a| {
            finish_input(&a[0], &Value::None)
                .and(process(&a[0])?.wait(vm, &Value::None))
                .map(|_| Value::None)
        }),
    ],
);

/// What `os.popen` returns: a file whose `close` gives the program's status, unless that is zero.
static PROGRAM_OUTPUT: Table = Table::class(
    "_wrap_close",
    &[
        ("close(self)", close_and_wait),
        ("__exit__(self, *)", |vm, a| {
            close_and_wait(vm, a).map(|_| Value::None)
        }),
    ],
)
.extending(&FILE);

fn process(popen: &Value) -> Res<&Rc<Process>> {
    popen.state()
}

fn send(popen: &Value, signal: Signal) -> Res {
    process(popen)?.signal(signal);
    Ok(Value::None)
}

/// Keyword arguments by name. Reading one uses it up, so that any left over are unknown.
struct Settings(Gc<Dict>);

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
pub fn run_with<const N: usize>(vm: &mut Vm, a: &Args, fixed: [(&str, Value); N]) -> Res {
    run_settings(vm, &a[0], &settings(a, fixed))
}

/// `subprocess.run`, for native code.
pub fn run<'a>(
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
        communicate(vm, &popen, &input, &timeout).inspect_err(|_| process.signal(Signal::KILL))?;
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

/// Sends the last of a program's input, and closes it.
fn finish_input(popen: &Value, input: &Value) -> Res<()> {
    let stdin = popen.field("stdin");
    let Ok(stream) = stdin.state::<Stream>() else {
        return Ok(());
    };
    if let End::Writing(mut pipe) = stream.end.replace(End::Closed)
        && !input.is_none()
    {
        let bytes = stream.encoded(input)?;
        // A program need not read its input, so this may block or fail.
        let write = move || pipe.write_all(&bytes);
        std::thread::Builder::new()
            .spawn(write)
            .map_err(stream_error)?;
    }
    Ok(())
}

fn communicate(vm: &mut Vm, popen: &Value, input: &Value, timeout: &Value) -> Res<[Value; 2]> {
    finish_input(popen, input)?;
    let (process, started) = (process(popen)?, Instant::now());
    let patience = process::patience(timeout)?;
    process.wait(vm, timeout)?;
    let outputs = ["stdout", "stderr"].map(|name| popen.field(name));
    let [stdout, stderr] = outputs
        .each_ref()
        .map(|output| output.state::<Stream>().ok());
    // The program's own children may still hold its outputs open.
    for stream in stdout.into_iter().chain(stderr) {
        let left = patience.saturating_sub(started.elapsed());
        if stream.await_content(vm, Extent::All, left)?.is_none() {
            return Err(process.overdue(timeout));
        }
    }
    let mut read = |stream: Option<&Stream>| {
        stream.map_or(Ok(Value::None), |stream| stream.read(vm, Extent::All))
    };
    Ok([read(stdout)?, read(stderr)?])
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
    let fixed = [
        ("shell", true.into()),
        ("text", true.into()),
        ("stdout", PIPE.into()),
    ];
    let popen = start(vm, &a[0], &settings(&a, fixed))?;
    let stdout = popen.field("stdout");
    let stream = stdout.state::<Stream>()?;
    let output = stream
        .end
        .replace(End::Closed)
        .into_instance(&PROGRAM_OUTPUT, stream.text.clone());
    output.attributes()?.set("_proc", popen);
    Ok(output)
}

fn close_and_wait(vm: &mut Vm, a: Args) -> Res {
    let popen = a[0].field("_proc");
    file::close(vm, a)?;
    let status = process(&popen)?.wait(vm, &Value::None)?;
    Ok((status != 0).then_some(status << 8).into())
}
