//! Output that is written among the sources, which a sandboxed build mounts read-only.

use std::path::Path;

use litrun_shell::commands::{Call, Input, Output, Role};

use super::TestFacts;
use crate::lint::LintRule;
use crate::lint::run_lines::Slip;

pub(super) fn examine(test: &TestFacts<'_>) -> Vec<Slip> {
    let slips = test.calls().filter_map(|(line, call)| {
        let (what, fix) = named_output(test, call).or_else(|| default_output(test, call))?;
        let message = format!("{what}, which fails where the sources are read-only; {fix}");
        Some(line.slip(LintRule::WritesBesideSource, call.name(), message))
    });
    slips.collect()
}

fn named_output(test: &TestFacts<'_>, call: &Call) -> Option<(String, String)> {
    let redirected = [&call.output, &call.errors].map(|stream| match stream {
        Output::File(file) => Some(file.as_path()),
        _ => None,
    });
    // In other programs `-o` may mean anything, and a command behind `not` may be meant to be refused.
    let by_flag = (call.option("o").map(Path::new))
        .filter(|_| call.role == Role::Compiler && !call.is_negated());
    let copies = (call.writes.named.iter().map(|it| it.as_path()))
        .filter(|_| matches!(call.name(), "cp" | "split-file") && !call.is_negated());
    // A name without a folder is in the working directory, which only a build in place has among the sources.
    let copies = copies.filter(|_| {
        call.args
            .last()
            .is_some_and(|it| Path::new(it).is_absolute())
    });
    let mut files = redirected
        .into_iter()
        .chain([by_flag])
        .flatten()
        .chain(copies);
    let name = files.find(|file| (test.is_source)(file))?.file_name()?;
    Some((
        format!("'{}' is written beside the test", name.display()),
        "write to '%t'".to_owned(),
    ))
}

/// Given a file by name and no `-o`, these tools name their output after it.
fn default_output(test: &TestFacts<'_>, call: &Call) -> Option<(String, String)> {
    let name = call.name();
    let writes_nothing = match name {
        "llc" => call.option("filetype") == Some("null"),
        "llvm-as" | "llvm-dis" => call.has_flag("disable-output"),
        _ => return None,
    };
    // A tool that fails has most often done so before it opens its output.
    let only_prints = ["version", "help", "help-hidden"]
        .iter()
        .any(|it| call.has_flag(it));
    if writes_nothing
        || only_prints
        || call.is_negated()
        || call.has_flag("o")
        || call.has_flag("o-")
    {
        return None;
    }
    let mut operands = call.args.iter().map(Path::new);
    (call.input == Input::Nothing && operands.any(|it| (test.is_source)(it))).then(|| {
        (
            format!("with no -o, {name} writes a file beside its input"),
            format!("write '{name} -o /dev/null', or '{name} -o %t' if the file is needed"),
        )
    })
}
