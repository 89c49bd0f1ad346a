//! Runs a stage that is one of our own tools, or whose reply is known already.

use std::cell::RefCell;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::time::Instant;

use litrun_filecheck::cli::Mismatch;

use super::plumbing::Plumbing;
use super::stage::Action;
use crate::halt::{Halt, describe};
use crate::interpreter::Shell;
use crate::probe::CheckReading;
use crate::redirect::Sink;
use crate::tools::{Tool, ToolCall};
use litrun_process::{self as process, Usage};

/// Does nothing for a program, or after a halt.
pub(super) fn run(shell: &Shell<'_>, index: usize, plumbing: &RefCell<Plumbing<'_>>) {
    let Some((action, streams)) = plumbing.borrow_mut().begin_in_process(index) else {
        return;
    };
    let port = Port { plumbing, index };
    let [stdout, stderr] = (streams.outputs.each_ref()).map(|sink| StageOutput { port, sink });
    let mut stdio = Stdio {
        stdin: StageInput {
            port,
            file: streams.input.as_ref(),
        },
        stdout,
        stderr,
    };
    let (started, mut usage, mut mismatch) = (Instant::now(), Usage::default(), None);
    let result = match action {
        Action::Spawn(_) => unreachable!("programs have been started"),
        Action::Reply(reply) => {
            // A write that fails has halted the pipeline.
            let _ = (stdio.stdout.write_all(&reply.stdout))
                .and_then(|()| stdio.stderr.write_all(&reply.stderr));
            Ok(reply.code)
        }
        Action::Call(tool, args, options) => {
            let cpu_before = process::thread_cpu_time();
            let options = options.as_deref();
            let result = call(shell, tool, &args, options, &mut stdio, &mut mismatch);
            usage.cpu = process::thread_cpu_time().saturating_sub(cpu_before);
            result
        }
    };
    usage.wall = started.elapsed();
    (plumbing.borrow_mut()).end_in_process(index, result, usage, mismatch);
}

fn call(
    shell: &Shell<'_>,
    tool: Tool,
    args: &[OsString],
    options: Option<&str>,
    stdio: &mut Stdio<'_, '_>,
    mismatch: &mut Option<Box<Mismatch>>,
) -> Result<i32, Halt> {
    let working_dir = &*shell.state.working_dir;
    let probe = shell.probe.filter(|_| tool == Tool::FileCheck);
    let reader = |when| probe.filter(|it| it.check_reading() == when);
    if let Some(probe) = reader(CheckReading::Instead) {
        probe.read_check(args, options, working_dir, &mut stdio.stdin);
        return Ok(0);
    }
    let plumbing = stdio.stdin.port.plumbing;
    let mut stdin = Copied {
        input: &mut stdio.stdin,
        copy: reader(CheckReading::Afterwards).map(|_| Vec::new()),
    };
    let result = tool.run(ToolCall {
        args,
        filecheck_options: options,
        working_dir,
        stdin: &mut stdin,
        stdout: &mut stdio.stdout,
        stderr: &mut stdio.stderr,
        cancelled: &|| plumbing.borrow_mut().guard(|_| Ok(())).is_err(),
        mismatch,
    });
    if let Some((probe, copy)) = probe.zip(stdin.copy) {
        probe.read_check(args, options, working_dir, &mut &copy[..]);
    }
    result.map_err(|reason| Halt::Refused(reason.to_string()))
}

/// Adds what is read to `copy`, if there is one.
struct Copied<R> {
    input: R,
    copy: Option<Vec<u8>>,
}

impl<R: Read> Read for Copied<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.input.read(buffer)?;
        (self.copy.iter_mut()).for_each(|copy| copy.extend_from_slice(&buffer[..length]));
        Ok(length)
    }
}

/// An in-process stage's place in its pipeline.
#[derive(Clone, Copy)]
struct Port<'a, 'p> {
    plumbing: &'a RefCell<Plumbing<'p>>,
    index: usize,
}

struct Stdio<'a, 'p> {
    stdin: StageInput<'a, 'p>,
    stdout: StageOutput<'a, 'p>,
    stderr: StageOutput<'a, 'p>,
}

struct StageInput<'a, 'p> {
    port: Port<'a, 'p>,
    file: Option<&'a File>,
}

impl Read for StageInput<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut plumbing = self.port.plumbing.borrow_mut();
        match self.file {
            Some(mut file) => plumbing.guard(|_| Ok(file.read(buffer)))?,
            None => plumbing.guard(|plumbing| plumbing.read(self.port.index, buffer)),
        }
    }
}

struct StageOutput<'a, 'p> {
    port: Port<'a, 'p>,
    sink: &'a Sink,
}

impl Write for StageOutput<'_, '_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Port { plumbing, index } = self.port;
        plumbing.borrow_mut().guard(|plumbing| {
            match self.sink {
                Sink::Onward => plumbing.write_onward(index, bytes)?,
                Sink::ErrorLog => plumbing.log_error(index, bytes),
                Sink::File(file) => (&**file).write_all(bytes).map_err(|error| {
                    let cause = describe(&error);
                    Halt::Refused(format!("cannot write redirected output: {cause}"))
                })?,
            }
            Ok(bytes.len())
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
