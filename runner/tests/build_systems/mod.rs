//! Starts litrun as build systems do: through Python, CMake, CTest, Bazel and pip.
//!
//! The tests that need Bazel or a built wheel are ignored here. `.ci/bazel` and `.ci/wheel` run them.

mod bazel_protocol;
mod bazel_rule;
mod cmake;
mod launcher;
mod wheel;

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;

use crate::sandbox::Sandbox;

const LITRUN: &str = env!("CARGO_BIN_EXE_litrun");

/// Another program, started in the sandbox with the environment that litrun would get there.
fn command_in(sandbox: &Sandbox, program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command
        .current_dir(sandbox.path(""))
        .env_remove("LITRUN_PYTHON");
    for (name, value) in sandbox.command("").get_envs() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command
}

/// A path that a script in `.ci` exports.
fn exported(name: &str) -> PathBuf {
    std::env::var_os(name)
        .unwrap_or_else(|| panic!("{name} is not set: run this test through its script in .ci"))
        .into()
}
