//! LLVM's tools that litrun runs for a test, though the test does not name them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use litrun_shell::commands::{Line, Role};
use litrun_shell::{self as shell, Ending, Setting};

use super::formats::describe_failure;
use super::{Executor, Preparer, is_bitcode};
use crate::suite::test::Test;
use crate::support::quote;

/// The tool beside the test's compiler, which is of the same release, or else the one on its `PATH`.
pub(crate) fn llvm_tool(preparer: &Preparer<'_>, test: &Test, name: &str) -> Result<PathBuf> {
    let path = test.config.environment.get("PATH");
    let find = |name: &str| which::which_in(name, path, test.working_dir()).ok();
    let beside_compiler = || {
        let model = preparer.prepare(test).ok()?.model(test);
        let compiler = model.calls().find(|call| call.role == Role::Compiler)?;
        let tool = find(&compiler.program)?
            .canonicalize()
            .ok()?
            .with_file_name(name);
        tool.is_file().then_some(tool)
    };
    (beside_compiler().or_else(|| find(name))).with_context(|| {
        format!("{name} is neither beside the compiler nor on the tests' PATH; build it")
    })
}

/// The test's file as text. Bitcode is disassembled.
pub(crate) fn text_of(executor: &Executor<'_>, test: &Test) -> Result<Vec<u8>> {
    let file = test.file();
    if !is_bitcode(&file) {
        return std::fs::read(&file).with_context(|| format!("cannot read {}", file.display()));
    }
    let tool = llvm_tool(&executor.preparer, test, "llvm-dis")?;
    let [tool, file] = [&tool, &file].map(|path| quote::word(&path.to_string_lossy()).into_owned());
    let line = Line {
        label: "command line".into(),
        text: format!("{tool} < {file}"),
    };
    let (root, temp_base) = (Path::new("/"), test.temp_base());
    let setting = Setting::new(
        &executor.control,
        root,
        &test.config.environment,
        &temp_base,
    );
    let (transcript, text) = shell::capture(&line, setting).map_err(|error| error.cause)?;
    ensure!(
        transcript.ending == Ending::Exited(0),
        "llvm-dis failed: {}",
        describe_failure(&transcript, None)
    );
    Ok(text)
}
