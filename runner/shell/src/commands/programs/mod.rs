//! What each program is for, and a guess from its arguments at the files that it touches.
//!
//! The guess says which earlier lines a line needs, and helps the watcher and the linter. No shortcut
//! rests on it: for those the kernel says what a command did.

mod utilities;

use std::path::Path;

use litrun_process::has_llvm_name;

use super::call::split_flag;
use super::model::PTXAS_OBJECT;
use super::{Call, Input, READFILE, Role, files, is_listed, unversioned_name};

const COMPILERS: &str = "llc llvm-as llvm-dis llvm-mc mlir-opt opt";
const INSPECTORS: &str = "llvm-bcanalyzer llvm-dwarfdump llvm-mca llvm-nm llvm-objdump \
    llvm-readelf llvm-readobj llvm-size";

/// Fills in the call's role and what its arguments say of files.
pub(super) fn describe(call: &mut Call) {
    let program = call.program.clone();
    let name = unversioned_name(&program);
    let is_cc1 = call.args.first().is_some_and(|first| first == "-cc1");
    call.role = match name {
        "FileCheck" => Role::FileCheck,
        "count" => Role::Count,
        "ptxas" => Role::Ptxas,
        "clang" | "clang++" if is_cc1 => Role::Compiler,
        _ if is_listed(COMPILERS, name) => Role::Compiler,
        _ if is_listed(INSPECTORS, name) => Role::Filter,
        _ => {
            let args = call.args.clone();
            call.role = utilities::describe(call, name, &args);
            return;
        }
    };
    match call.role {
        Role::Count => {}
        Role::FileCheck => note_filecheck_inputs(call),
        _ => note_tool_files(call),
    }
}

impl Call {
    /// Whether it is named like a tool that is built on LLVM.
    pub fn is_llvm_tool(&self) -> bool {
        has_llvm_name(Path::new(&self.program))
    }

    /// Whether it is ptxas, and writes the file that it does when it is given no other.
    pub(super) fn writes_only_ptxas_object(&self) -> bool {
        let object = [self.folder.join(PTXAS_OBJECT)];
        self.role == Role::Ptxas && self.writes.is_complete && self.writes.named == object
    }

    /// Whether it may compare two files. FileCheck's variables can, once both are in its input.
    pub(super) fn may_compare(&self) -> bool {
        let inputs = self.reads.named.len() + usize::from(self.input == Input::Pipe);
        let is_made = |path: &Path| path.is_relative() || is_temporary(path);
        self.args.iter().any(|arg| arg.contains(READFILE))
            || match self.role {
                Role::Comparison => true,
                Role::Unknown => !self.is_llvm_tool(),
                Role::Filter => inputs > 1 || !self.writes.is_complete,
                Role::FileCheck => (self.filecheck_usage(None).and_then(|it| it.check_file))
                    .is_none_or(|checks| is_made(&checks)),
                Role::Compiler | Role::Ptxas | Role::Count | Role::Files | Role::Shell => false,
            }
    }

    pub(super) fn names_output(&self) -> bool {
        !self.writes.named.is_empty() || self.output_file().is_some()
    }

    /// The file that `-o` names, unless that is standard output or `/dev/null`.
    fn output_file(&self) -> Option<&str> {
        let named = self.options(&["o", "output-file"]).last();
        named.filter(|name| !["", "-", "/dev/null"].contains(name))
    }
}

/// Whether a path is made from `%t`, which is the test's name with `.tmp` after it.
fn is_temporary(path: &Path) -> bool {
    (path.iter()).any(|name| {
        name.to_string_lossy()
            .rfind(".tmp")
            .is_some_and(|at| at > 0)
    })
}

/// No option of FileCheck writes a file.
fn note_filecheck_inputs(call: &mut Call) {
    let usage = call.filecheck_usage(None);
    let check_file = usage
        .as_ref()
        .and_then(|usage| usage.check_file.as_ref()?.to_str());
    let input = call.option("input-file").map(str::to_owned);
    for name in check_file.into_iter().chain(input.as_deref()) {
        call.reads.add(&call.folder, name);
    }
    call.reads.is_complete &= usage.is_some() && !call.args.iter().any(|it| it.starts_with('@'));
}

/// A tool is taken to write the file that `-o` names, and perhaps any other of the test's own files
/// that an option names. It may read any file, as through `.include`.
fn note_tool_files(call: &mut Call) {
    call.reads.is_complete = false;
    let output = call.output_file().map(str::to_owned);
    let default_output = (call.role == Role::Ptxas && !call.has_flag("o")).then_some(PTXAS_OBJECT);
    if let Some(name) = output.as_deref().or(default_output) {
        call.writes.add(&call.folder, name);
    }
    let args = call.args.clone();
    let mut paths = args.iter().filter_map(|arg| {
        let value = split_flag(arg).map_or(Some(&**arg), |(_, value)| value)?;
        let may_be_path = value.contains(['/', '.']) && Some(value) != output.as_deref();
        may_be_path.then_some((value, value == arg))
    });
    let mut has_input = call.input != Input::Nothing;
    let mut has_operand = false;
    let may_write_more = paths.any(|(path, is_operand)| {
        if is_operand && (call.role == Role::Filter || !std::mem::replace(&mut has_input, true)) {
            has_operand = true;
            call.reads.add(&call.folder, path);
            return false;
        }
        is_temporary(&files::resolve(&call.folder, path))
    });
    // Given a file and no `-o`, most compilers write beside it.
    let names_output = call.has_flag("o") || call.has_flag("o-");
    let may_write_beside = call.role == Role::Compiler
        && has_operand
        && !names_output
        && (matches!(call.name(), "llc" | "llvm-as" | "llvm-dis")
            || args.iter().any(|arg| arg.starts_with("-emit-")));
    call.writes.is_complete &= !may_write_more && !may_write_beside;
}
