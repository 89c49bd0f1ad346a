//! Gives a file what `--generate-checks` needs first: a RUN line from `--command`, or a FileCheck at
//! the end of the one that it has.

use std::collections::HashSet;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use bstr::ByteSlice;
use litrun_checks::ownership::{FileEdit, Ownership};
use litrun_shell::commands::{Output, Role};

use super::provisionally;
use crate::run::result::Run;
use crate::run::{self, Executor, Preparer, Session};
use crate::suite::select::Selection;
use crate::suite::test::Test;
use crate::support::atomic;

/// Calls `run` with the lines written. A file whose checks could not be generated is put back
/// as it was. Bitcode becomes a new `.ll` file.
pub(crate) fn with_first_lines(
    session: &Session<'_>,
    mut selection: Selection,
    run: impl FnOnce(Selection) -> Result<Run>,
) -> Result<Run> {
    let executor = Executor::new(session.settings, session.control.clone())?;
    let (mut edits, mut made) = (Vec::new(), Drafts(Vec::new()));
    for test in &mut selection.chosen {
        if !executor.preparer.supplies_line(test) {
            edits.extend(add_filecheck(&executor.preparer, test));
            continue;
        }
        let old = run::text_of(&executor, test)?;
        let new = with_run_line(&executor, test, &old)?;
        if run::is_bitcode(&test.file()) {
            *test = test.part(test.path.with_extension("ll"), test.kind.clone());
            let file = test.file();
            let mut draft = atomic::draft_beside(&file)?;
            draft.write_all(&new)?;
            (draft
                .persist_noclobber(&file)
                .map_err(|failed| failed.error))
            .with_context(|| format!("cannot create {}", file.display()))?;
            made.0.push(file);
        } else {
            let file = test.file();
            let ownership = Ownership::Insertion(after_bom(&old));
            edits.push(FileEdit {
                file,
                old,
                new,
                ownership,
            });
        }
        test.was_given_line = true;
    }
    let passed = |run: &Run| {
        let passed = run
            .outcomes
            .iter()
            .filter(|it| it.result.update.is_some() && !it.result.verdict.is_failure());
        HashSet::from_iter(passed.map(|outcome| outcome.test.file()))
    };
    provisionally(session.settings, edits, || {
        let run = run(selection)?;
        let kept = passed(&run);
        made.0.retain(|file| !kept.contains(file));
        Ok((run, kept))
    })
}

/// New files, which are removed unless they are taken off the list.
struct Drafts(Vec<PathBuf>);

impl Drop for Drafts {
    fn drop(&mut self) {
        self.0
            .iter()
            .for_each(|file| _ = std::fs::remove_file(file));
    }
}

fn with_run_line(executor: &Executor<'_>, test: &Test, text: &[u8]) -> Result<Vec<u8>> {
    let script = executor.preparer.script(test)?;
    let line = script.run_lines().next().context("--command is empty")?;
    let comment = run::comment_for(&test.file());
    let ending = if text.contains_str("\r\n") {
        "\r\n"
    } else {
        "\n"
    };
    let line = format!(
        "{comment} RUN: {}{ending}",
        run::with_filecheck(line.text.trim())
    );
    let (mark, rest) = text.split_at(after_bom(text));
    Ok([mark, line.as_bytes(), rest].concat())
}

fn after_bom(text: &[u8]) -> usize {
    let rest = text.strip_prefix("\u{feff}".as_bytes());
    text.len() - rest.unwrap_or(text).len()
}

/// For a test such as `--reduce` writes: it has no FileCheck, and one RUN line prints a compiler's output.
fn add_filecheck(preparer: &Preparer<'_>, test: &Test) -> Option<FileEdit> {
    let ready = preparer.prepare(test).ok()?;
    let model = ready.model(test);
    let mut printing = model
        .lines
        .iter()
        .zip(&ready.expansion.numbers)
        .filter(|(line, _)| {
            let last = line.calls().last();
            last.is_some_and(|call| call.role == Role::Compiler && call.output == Output::Log)
        });
    let (Some((_, number)), None) = (printing.next(), printing.next()) else {
        return None;
    };
    let step = ready
        .script
        .run_lines()
        .find(|it| Some(*it.lines.start()) == *number)?;
    if model.calls().any(|call| call.role == Role::FileCheck) || step.text.contains("%if") {
        return None;
    }
    let old = std::fs::read(test.file()).ok()?;
    let so_far: usize = old
        .lines_with_terminator()
        .take(*step.lines.end())
        .map(<[u8]>::len)
        .sum();
    let (before, after) = old.split_at(old[..so_far].trim_end().len());
    Some(FileEdit {
        file: test.file(),
        new: [before, b" | FileCheck %s", after].concat(),
        ownership: Ownership::Insertion(before.len()),
        old,
    })
}
