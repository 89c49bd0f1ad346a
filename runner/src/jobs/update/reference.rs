//! Mends a test that failed at `diff`, by making its reference the output it got.

use std::ops::Range;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use litrun_shell::commands::{Call, Model};

use super::text::is_mostly_crlf;
use super::transaction::Edit;
use super::trial::real;
use crate::run::Ready;
use crate::run::result::Step;
use crate::suite::script::keyword_lines;
use crate::suite::test::Test;

/// `None` unless the step failed at a `diff` of two files.
pub(super) fn edit(test: &Test, ready: &Ready, step: &Step) -> Option<Result<Edit, String>> {
    let mut failed = step
        .commands
        .iter()
        .filter(|command| command.exit_code != 0);
    let last = failed.next_back()?;
    let model = ready.model(test);
    let index = ready
        .expansion
        .numbers
        .iter()
        .position(|it| *it == step.number)?;
    let is_it = |call: &&Call| {
        call.name() == "diff" && !call.is_negated() && last.args.ends_with(&call.args)
    };
    let diff = model.lines[index].calls().find(is_it)?;
    let [first, second] = operands(diff)[..] else {
        return None;
    };
    Some(match failed.next() {
        // What a failing tool leaves behind is no reference.
        Some(earlier) => Err(format!(
            "`{}` failed before the diff",
            earlier.args.join(" ")
        )),
        None => replace(test, &model, diff, [first, second]),
    })
}

fn operands(call: &Call) -> Vec<&String> {
    const TAKE_A_VALUE: [&str; 3] = ["-U", "-C", "-I"];
    let mut is_value = false;
    let is_operand = |word: &&String| {
        !std::mem::replace(&mut is_value, TAKE_A_VALUE.contains(&word.as_str()))
            && !word.starts_with('-')
    };
    call.args.iter().filter(is_operand).collect()
}

/// The output, with the reference's CRLF line endings if `diff` takes no notice of them.
fn in_style_of(reference: &[u8], output: &[u8], diff: &Call) -> Vec<u8> {
    let is_blind =
        (diff.args.iter()).any(|it| matches!(&**it, "--strip-trailing-cr" | "-b" | "-w"));
    match is_blind && is_mostly_crlf(reference) && !output.contains(&b'\r') {
        true => output.replace("\n", "\r\n"),
        false => output.to_vec(),
    }
}

fn replace(test: &Test, model: &Model, diff: &Call, names: [&String; 2]) -> Result<Edit, String> {
    let names = names.map(|name| diff.folder.join(name));
    let unclear = || {
        let [first, second] = names.each_ref().map(|name| name.display());
        format!("cannot tell which of {first} and {second} is the reference")
    };
    let contents = [read(&names[0])?, read(&names[1])?];
    let output_for = |side: usize| in_style_of(&contents[side], &contents[1 - side], diff);
    let files = names.each_ref().map(|name| real(name));
    let scratch = test.temp_base().parent().map(real).unwrap_or_default();
    let is_temporary = |file: &Path| file.starts_with(&scratch);

    let part = |side: usize| {
        let mut splits = model.calls().filter(|call| call.name() == "split-file");
        splits.find_map(|call| Part::find(call, &files[side], &contents[side]))
    };
    match [part(0), part(1)].map(|part| part.filter(|it| !is_temporary(&real(&it.file)))) {
        [Some(part), None] => return part.replace(&output_for(0)),
        [None, Some(part)] => return part.replace(&output_for(1)),
        [Some(_), Some(_)] => return Err(unclear()),
        [None, None] => {}
    }
    // Only a file that outlives the run is worth changing.
    let is_named_expected =
        |side: usize| names[side].extension().is_some_and(|it| it == "expected");
    let reference = (0..2)
        .filter(|&side| !is_temporary(&files[side]))
        .find(|&side| {
            is_temporary(&files[1 - side])
                || (is_named_expected(side) && !is_named_expected(1 - side))
        })
        .ok_or_else(unclear)?;
    let (old, new) = (&contents[reference], output_for(reference));
    let has_script = |text| keyword_lines(text).any(|line| line.keyword == "RUN:");
    if files[reference] == real(&test.file()) || (has_script(old) && !has_script(&new)) {
        return Err(format!(
            "{} is a test, not a reference",
            names[reference].display()
        ));
    }
    Ok(Edit {
        file: names[reference].clone(),
        old: old.clone(),
        new,
    })
}

/// A part of a file that `split-file` takes apart.
struct Part {
    file: PathBuf,
    source: Vec<u8>,
    body: Range<usize>,
    /// The number of empty lines that `--leading-lines` puts before it.
    padding: usize,
}

impl Part {
    /// The part that the call writes to `copy`, if that still has its `contents`.
    fn find(call: &Call, copy: &Path, contents: &[u8]) -> Option<Self> {
        let [file, folder] = operands(call)[..] else {
            return None;
        };
        let file = call.folder.join(file);
        let name = copy.strip_prefix(real(&call.folder.join(folder))).ok()?;
        let source = read(&file).ok()?;
        let separators = separators(&source);
        let position = separators.iter().position(|it| it.name == name)?;
        let end = separators
            .get(position + 1)
            .map_or(source.len(), |next| next.span.start);
        let separator = &separators[position];
        let is_padded = (call.args.iter())
            .filter_map(|arg| arg.strip_prefix("--leading-lines"))
            .any(|value| matches!(value, "" | "=true" | "=1"));
        let padding = if is_padded { separator.line } else { 0 };
        let body = separator.span.end..end;
        (without_padding(contents, padding)? == &source[body.clone()]).then_some(Self {
            file,
            source,
            body,
            padding,
        })
    }

    fn replace(self, output: &[u8]) -> Result<Edit, String> {
        let text = without_padding(output, self.padding).ok_or(
            "`split-file --leading-lines` starts the reference with empty lines that the output lacks",
        )?;
        if !separators(text).is_empty() {
            return Err("the output has a line that `split-file` would take for a new part".into());
        }
        let (before, after) = (
            &self.source[..self.body.start],
            &self.source[self.body.end..],
        );
        let is_open = !after.is_empty() && !text.is_empty() && !text.ends_with(b"\n");
        let ending: &[u8] = if is_open { b"\n" } else { b"" };
        Ok(Edit {
            new: [before, text, ending, after].concat(),
            file: self.file,
            old: self.source,
        })
    }
}

fn without_padding(text: &[u8], lines: usize) -> Option<&[u8]> {
    (0..lines).try_fold(text, |rest, _| {
        rest.strip_prefix(b"\n").or(rest.strip_prefix(b"\r\n"))
    })
}

/// A line such as `;--- name`.
struct Separator {
    name: PathBuf,
    /// From 1.
    line: usize,
    span: Range<usize>,
}

fn separators(source: &[u8]) -> Vec<Separator> {
    let mut found = Vec::new();
    let mut offset = 0;
    for (text, line) in source.lines_with_terminator().zip(1..) {
        let span = offset..offset + text.len();
        offset = span.end;
        let after_comment = text.strip_prefix(b"//").unwrap_or(&text[1..]);
        if let Some(name) = after_comment.strip_prefix(b"--- ") {
            let name = name.trim().to_path_lossy();
            let is_plain = |part: &_| matches!(part, std::path::Component::Normal(_));
            let name = name.components().filter(is_plain).collect();
            found.push(Separator { name, line, span });
        }
    }
    found
}

pub(super) fn read(file: &Path) -> Result<Vec<u8>, String> {
    std::fs::read(file).map_err(|error| format!("cannot read {}: {error}", file.display()))
}
