//! `--command`: the RUN line for a bug report's file, which has none.

use std::path::Path;

use litrun_filecheck::outline;
use litrun_shell::commands::{Dialect, LineModel};

/// Whether the file is bitcode, in which no RUN line can be written.
pub(crate) fn is_bitcode(file: &Path) -> bool {
    file.extension().is_some_and(|suffix| suffix == "bc")
}

/// What starts a comment in a file of IR or MIR.
pub(crate) fn comment_for(file: &Path) -> &'static str {
    if is_mir(file) { "#" } else { ";" }
}

pub(crate) fn is_mir(file: &Path) -> bool {
    file.extension().is_some_and(|suffix| suffix == "mir")
}

/// Completes a command so that it reads the file and prints the result. It may name the file, as
/// `%s` or as a report would.
pub(super) fn run_line(command: &str, file: &Path, source: &[u8]) -> String {
    let is_the_file = |word: &str| Path::new(word).file_name() == file.file_name();
    let words = command
        .trim()
        .split(' ')
        .map(|word| if is_the_file(word) { "%s" } else { word });
    let mut line = Vec::from_iter(words).join(" ");
    let model = LineModel::of(&line, Dialect::Lit, Path::new("/"));
    let Some(call) = model.calls().next() else {
        return line;
    };
    let is_llvm = matches!(call.name(), "llc" | "opt");
    let is_mir = is_mir(file);
    let mut added = String::new();
    if call.name() == "opt"
        && !["S", "o", "disable-output"]
            .iter()
            .any(|it| call.has_flag(it))
    {
        added += " -S";
    }
    // Reading standard input keeps the file's path out of the output. MIR is known by its suffix.
    if !line.contains("%s") {
        added += if is_llvm && !is_mir { " < %s" } else { " %s" };
    }
    let is_named = added.ends_with("%s") && is_mir || call.args.iter().any(|arg| arg == "%s");
    if call.name() == "llc" && is_named && !call.has_flag("o") {
        added += " -o -";
    }
    line.insert_str(call.span.end, &added);
    let has_checks =
        !is_bitcode(file) && !outline::directives(source, &["CHECK".into()], &[]).is_empty();
    if has_checks {
        line = with_filecheck(&line);
    }
    line
}

/// The line with its output checked, unless it is already.
pub(crate) fn with_filecheck(line: &str) -> String {
    let model = LineModel::of(line, Dialect::Lit, Path::new("/"));
    match model.ends_in_check() || line.contains("%ptxas") {
        true => line.to_owned(),
        false => format!("{line} | FileCheck %s"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_completed_for_its_file() {
        for (command, file, source, expected) in [
            ("llc -mcpu=gfx90a", "a.ll", "", "llc -mcpu=gfx90a < %s"),
            ("llc", "a.ll", "; CHECK: ret", "llc < %s | FileCheck %s"),
            (
                "llc -run-pass=none",
                "a.mir",
                "",
                "llc -run-pass=none %s -o -",
            ),
            ("llc -O2 in/a.bc", "/b/a.bc", "", "llc -O2 %s -o -"),
            ("llc %s -o /dev/null", "a.ll", "", "llc %s -o /dev/null"),
            ("opt -O2 | llc", "a.ll", "", "opt -O2 -S < %s | llc"),
            (
                "llc | %ptxas-verify",
                "a.ll",
                "; CHECK: x",
                "llc < %s | %ptxas-verify",
            ),
            ("clang -c", "a.ll", "", "clang -c %s"),
        ] {
            assert_eq!(
                run_line(command, file.as_ref(), source.as_bytes()),
                expected
            );
        }
    }
}
