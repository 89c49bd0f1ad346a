//! Suites that need a real Python. `LIT_PYTHON_BIN` names a `bin` folder whose Python has lit.

mod choice;
mod configs;
mod formats;
mod lifetime;

use std::path::PathBuf;
use std::process::Command;

use crate::sandbox::{LIT_CFG, Ran, Sandbox};

/// A line that the evaluator cannot run, which it finds out only when it gets there.
const GAP: &str = "if True: import zlib\n";

fn python() -> PathBuf {
    let folder = std::env::var_os("LIT_PYTHON_BIN")
        .expect("set LIT_PYTHON_BIN to the bin folder of a Python that has lit, as .ci/test does");
    PathBuf::from(folder).join("python3")
}

/// A suite whose config ends with `more`, from its fifth line on.
fn suite(more: &str, files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::bare(files);
    sandbox.write("lit.cfg", format!("{LIT_CFG}{more}"));
    sandbox
}

/// `litrun` with a Python that has lit, running tests one by one in the order of their names.
fn command(sandbox: &Sandbox, arguments: &str) -> Command {
    let mut command = sandbox.command(&format!("-j1 --order=lexical {arguments}"));
    command.env("LITRUN_PYTHON", python());
    command
}

fn run(sandbox: &Sandbox, arguments: &str) -> Ran {
    Ran::of(&mut command(sandbox, arguments))
}

/// With nothing on `PATH` but the sandbox's own `bin`.
fn without_python(sandbox: &Sandbox, arguments: &str) -> Command {
    let mut command = command(sandbox, arguments);
    command
        .env_remove("LITRUN_PYTHON")
        .env("PATH", sandbox.path("bin"));
    command
}
