//! Being one of the tools, in a process that was started under its name.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use super::{NoVerdict, Tool, ToolCall};
use crate::lookup::{self, Search};
use crate::negation::Not;
use litrun_process::{self as process, Launch, Status};

/// Names the file in which a tool says that it has no verdict. An exit status cannot say so,
/// since `!`, `||` and `not` would take it for an ordinary failure.
const REFUSAL_VARIABLE: &str = "LITRUN_INTERNAL_REFUSAL_FILE";

/// Has the tools that run in `environment` report a refusal, for [`take_refusal`].
pub(crate) fn ask_for_refusals(environment: &mut BTreeMap<String, String>, temp_base: &Path) {
    let file = format!("{}.refused-{:08x}", temp_base.display(), fastrand::u32(..));
    environment.insert(REFUSAL_VARIABLE.into(), file);
}

pub(crate) fn take_refusal(environment: &BTreeMap<String, String>) -> Option<String> {
    let file = environment.get(REFUSAL_VARIABLE)?;
    let reason = std::fs::read_to_string(file).ok()?;
    let _ = std::fs::remove_file(file);
    Some(reason)
}

/// Acts as `FileCheck`, `not`, `count` or `split-file` when this program was started under that name.
pub fn act_as_tool() -> Option<ExitCode> {
    let args: Vec<OsString> = std::env::args_os().collect();
    let name = args.first()?;
    let of_lit = || {
        Tool::LIT
            .into_iter()
            .find(|tool| name == tool.program_name())
    };
    let tool = Tool::of_llvm(name).or_else(of_lit)?;
    let refusal_file = std::env::var_os(REFUSAL_VARIABLE);
    if tool == Tool::FileCheck && refusal_file.is_none() {
        return Some(litrun_filecheck::cli::main());
    }
    let code = run(tool, &args).unwrap_or_else(|reason| {
        complain(&format!("error: {reason}\n"));
        if let Some(file) = refusal_file {
            // If even this fails, the status is still not success.
            let _ = std::fs::write(file, reason.to_string());
        }
        2
    });
    Some(ExitCode::from(code as u8))
}

fn complain(message: &str) {
    let _ = io::stderr().write_all(message.as_bytes());
}

fn run(tool: Tool, args: &[OsString]) -> Result<i32, NoVerdict> {
    let working_dir = std::env::current_dir().unwrap_or_default();
    if tool == Tool::Not {
        return not(&args[1..], &working_dir);
    }
    process::end_on_closed_pipe();
    let mut stdout = io::stdout().lock();
    let code = tool.run(ToolCall {
        args,
        filecheck_options: std::env::var("FILECHECK_OPTS").ok().as_deref(),
        working_dir: &working_dir,
        stdin: &mut io::stdin().lock(),
        stdout: &mut stdout,
        stderr: &mut io::stderr().lock(),
        cancelled: &|| false,
        mismatch: &mut None,
    })?;
    stdout
        .flush()
        .map(|()| code)
        .map_err(|cause| NoVerdict::Failed { tool, cause })
}

fn not(args: &[OsString], working_dir: &Path) -> Result<i32, NoVerdict> {
    let expects_crash = args.first().is_some_and(|flag| flag == "--crash");
    let args = &args[usize::from(expects_crash)..];
    let Some(name) = args.first() else {
        return Ok(1);
    };
    let path = std::env::var("PATH").unwrap_or(lookup::DEFAULT_PATH.into());
    let Some(found) = lookup::find(name, &path, working_dir, Search::Posix) else {
        complain(&Not::cannot_find(&name.to_string_lossy()));
        // A name that is not on `PATH` never counts as a crash. A path does.
        let is_path = name.as_encoded_bytes().contains(&b'/');
        return Ok(i32::from(!(expects_crash && is_path)));
    };
    let status = match Tool::of_llvm(name).filter(|_| found.is_litrun()) {
        // Called directly, so that a refusal is not inverted.
        Some(tool) => Status::Exited(run(tool, args)?),
        None => {
            let mut added = BTreeMap::new();
            if expects_crash {
                Not::silence_crash(&mut added);
                added.retain(|name, _| std::env::var_os(name).is_none());
            }
            let launch = Launch {
                expect_crash: expects_crash,
                ..Launch::new(
                    found.path,
                    args.to_vec(),
                    std::borrow::Cow::Owned(added),
                    working_dir,
                )
            };
            match process::run_in_foreground(&launch) {
                Err(cause) if process::is_shortage(&cause) => {
                    return Err(NoVerdict::Failed {
                        tool: Tool::Not,
                        cause,
                    });
                }
                ended => ended.unwrap_or(Status::Exited(126)),
            }
        }
    };
    complain(&Not::remark(status).unwrap_or_default());
    Ok(Not { expects_crash }.apply(status))
}
