//! Mends a test that failed at `diff`, by making its reference the output it got.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use litrun_checks::keywords::keyword_lines;
use litrun_checks::ownership::{FileEdit, Owner, Ownership};
use litrun_checks::parts::{Part, parts};
use litrun_checks::reference::{self, is_mostly_crlf};
use litrun_shell::commands::{Call, Dialect, Input, Model, Output};

use super::real;
use crate::run::result::Step;
use crate::run::{Preparer, Ready};
use crate::suite::test::{Kind, Test};

/// Why a reference is not replaced.
#[derive(Debug, thiserror::Error)]
pub(super) enum ReferenceError {
    #[error("`{0}` failed before the diff")]
    EarlierFailure(String),
    #[error("cannot read {}: {cause}", file.display())]
    Unreadable {
        file: PathBuf,
        cause: std::io::Error,
    },
    #[error("cannot tell which of {} and {} is the reference", .0[0].display(), .0[1].display())]
    Unclear([PathBuf; 2]),
    #[error("{} is a test, not a reference", .0.display())]
    IsTest(PathBuf),
    #[error("{} is also an input, of `{program}` ({place})", file.display())]
    IsInput {
        file: PathBuf,
        program: String,
        place: String,
    },
    #[error("{} is also an input, of {test}", file.display())]
    InputOf { file: PathBuf, test: String },
    #[error("cannot tell whether {} is also an input of {test}, since {cause}", file.display())]
    MaybeInputOf {
        file: PathBuf,
        test: String,
        cause: String,
    },
    #[error("cannot tell which lines `diff -I '{pattern}'` ignores: {cause}")]
    InvalidRegex { pattern: String, cause: String },
    #[error(
        "`split-file --leading-lines` starts the reference with empty lines that the output lacks"
    )]
    NoPadding,
    #[error("the output has a line that `split-file` would take for a new part")]
    NewPart,
}

/// New contents for a reference.
pub(super) struct NewReference {
    pub edit: FileEdit,
    /// The file that `diff` reads, without symbolic links. For a part, it is `split-file`'s copy.
    pub compared: PathBuf,
}

/// `None` unless the step failed at a `diff` of two files.
pub(super) fn edit(
    test: &Test,
    ready: &Ready,
    step: &Step,
) -> Option<Result<NewReference, ReferenceError>> {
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
        Some(earlier) => Err(ReferenceError::EarlierFailure(earlier.args.join(" "))),
        None => replace(test, ready, &model, diff, [first, second]),
    })
}

/// The words that are not flags, and the value of each `-I`.
fn arguments(call: &Call) -> (Vec<&String>, Vec<&str>) {
    let (mut operands, mut ignored) = (Vec::new(), Vec::new());
    let mut words = call.args.iter();
    while let Some(word) = words.next() {
        let (flag, attached) = match word.strip_prefix('-') {
            None => {
                operands.push(word);
                continue;
            }
            Some(long) if let Some(rest) = long.strip_prefix("-ignore-matching-lines") => {
                ("I", rest.strip_prefix('=').unwrap_or(rest))
            }
            Some(long) if long.starts_with('-') => continue,
            Some(letters) => match letters.find(['U', 'C', 'I']) {
                Some(at) => letters[at..].split_at(1),
                None => continue,
            },
        };
        let value = match attached {
            "" => words.next().map(String::as_str),
            value => Some(value),
        };
        ignored.extend(value.filter(|_| flag == "I"));
    }
    (operands, ignored)
}

fn operands(call: &Call) -> Vec<&String> {
    arguments(call).0
}

/// The reference's new contents, and the owner of each of its old lines.
fn updated(
    old: &[u8],
    output: &[u8],
    diff: &Call,
    dialect: Dialect,
) -> Result<(Vec<u8>, Vec<Owner>), ReferenceError> {
    let compile = |pattern: &str| {
        litrun_config::compile_python_regex(pattern).map_err(|error| ReferenceError::InvalidRegex {
            pattern: pattern.to_owned(),
            cause: error.to_string(),
        })
    };
    let patterns: Vec<_> =
        (arguments(diff).1.into_iter().map(compile)).collect::<Result<_, _>>()?;
    // lit's own `diff` looks only at the start of a line.
    let is_anchored = dialect == Dialect::Lit && diff.program == "diff";
    let is_remark = |line: &[u8]| {
        let line = line.to_str_lossy();
        let line = line.strip_suffix('\n').unwrap_or(&line);
        patterns.iter().any(|pattern| match pattern.find(line) {
            Ok(found) => found.is_some_and(|it| it.start() == 0 || !is_anchored),
            Err(_) => true,
        })
    };
    Ok(reference::updated(
        old,
        &in_style_of(old, output, diff),
        is_remark,
    ))
}

/// Fails if a test that names the reference takes it as an input, whether it was selected or not.
/// They are looked for under the nearest folder of the suite that holds `test` and the reference.
pub(super) fn refuse_input_of_others(
    test: &Test,
    preparer: &Preparer<'_>,
    reference: &Path,
) -> Result<(), ReferenceError> {
    let (source, name) = (test.file(), reference.file_name().unwrap_or_default());
    let mut folders = Vec::from_iter(source.ancestors().zip(test.path.ancestors()).skip(1));
    let nearest = (folders.iter()).position(|(folder, _)| reference.starts_with(real(folder)));
    folders.truncate(nearest.map_or(folders.len(), |it| it + 1));
    let mut pending = Vec::from_iter(folders.last().map(|it| (it.0.to_owned(), it.1.to_owned())));
    while let Some((folder, in_suite)) = pending.pop() {
        for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
            let (file, path) = (entry.path(), in_suite.join(entry.file_name()));
            let is_test = |suffix: &String| file.to_string_lossy().ends_with(suffix.as_str());
            if entry.file_type().is_ok_and(|it| it.is_dir()) {
                pending.extend((entry.file_name() != "Output").then_some((file, path)));
            } else if test.config.suffixes.iter().any(is_test)
                && file.is_file()
                && read(&file).is_ok_and(|text| text.contains_str(name.as_encoded_bytes()))
                && let other = test.part(path, Kind::File)
                && let Ok(ready) = preparer.prepare(&other)
                && refuse_input(&other, &ready, &ready.model(&other), reference).is_err()
            {
                return Err(ReferenceError::InputOf {
                    file: reference.to_owned(),
                    test: other.name,
                });
            }
        }
    }
    Ok(())
}

/// Fails if the test may give the reference to a command that does more than compare it. The output
/// would then replace the input that it was made from.
fn refuse_input(
    test: &Test,
    ready: &Ready,
    model: &Model,
    reference: &Path,
) -> Result<(), ReferenceError> {
    let (file, source) = (real(reference), real(&test.file()));
    let is_declared = reference.extension().is_some_and(|it| it == "expected");
    let may_read = |call: &Call| {
        // Words such as `.` and `/` seldom mean the folders that hold everything.
        let holds_it = |path: &Path| {
            file.starts_with(path)
                && !source.starts_with(path)
                && !real(&call.folder).starts_with(path)
        };
        let matches_it = |word: &String| {
            let pattern = call.folder.join(word);
            word.contains(['*', '?'])
                && globset::Glob::new(&pattern.to_string_lossy())
                    .is_ok_and(|glob| glob.compile_matcher().is_match(reference))
        };
        let mut paths = call.mentioned_paths();
        if let Output::File(output) = &call.output {
            paths.retain(|path| *path != call.folder.join(output));
        }
        if let Input::File(input) = &call.input {
            paths.push(call.folder.join(input));
        }
        (paths.iter().map(|path| real(path)))
            .any(|path| path == file || (!is_declared && holds_it(&path)))
            || call.args.iter().any(matches_it)
    };
    let is_harmless = |call: &Call| {
        ["diff", "cmp", "split-file", "cd", "pushd", "mkdir", "rm"].contains(&call.name())
    };
    for (line, expanded) in model.lines.iter().zip(&ready.expansion.lines) {
        if let Some(call) = line
            .calls()
            .find(|call| !is_harmless(call) && may_read(call))
        {
            return Err(ReferenceError::IsInput {
                file: reference.to_owned(),
                program: call.name().to_owned(),
                place: expanded.label.clone(),
            });
        }
    }
    Ok(())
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

fn replace(
    test: &Test,
    ready: &Ready,
    model: &Model,
    diff: &Call,
    names: [&String; 2],
) -> Result<NewReference, ReferenceError> {
    let names = names.map(|name| diff.folder.join(name));
    let unclear = || ReferenceError::Unclear(names.clone());
    let contents = [read(&names[0])?, read(&names[1])?];
    let updated = |side: usize, old: &[u8], output: &[u8]| {
        refuse_input(test, ready, model, &names[side])?;
        updated(old, output, diff, ready.dialect)
    };
    let files = names.each_ref().map(|name| real(name));
    let scratch = test.temp_base().parent().map(real).unwrap_or_default();
    let is_temporary = |file: &Path| file.starts_with(&scratch);

    let part = |side: usize| {
        let mut splits = model.calls().filter(|call| call.name() == "split-file");
        splits.find_map(|call| SplitPart::find(call, &files[side], &contents[side]))
    };
    let of_side = |side: usize, edit| NewReference {
        edit,
        compared: files[side].clone(),
    };
    let in_part = |side: usize, part: SplitPart| {
        let edit = part.replace(&contents[1 - side], |old, new| updated(side, old, new))?;
        Ok(of_side(side, edit))
    };
    match [part(0), part(1)].map(|part| part.filter(|it| !is_temporary(&real(&it.file)))) {
        [Some(part), None] => return in_part(0, part),
        [None, Some(part)] => return in_part(1, part),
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
    let (old, output) = (&contents[reference], &contents[1 - reference]);
    let has_script = |text| keyword_lines(text).any(|line| line.keyword == "RUN:");
    if files[reference] == real(&test.file()) || (has_script(old) && !has_script(output)) {
        return Err(ReferenceError::IsTest(names[reference].clone()));
    }
    let (new, owners) = updated(reference, old, output)?;
    let edit = FileEdit {
        ownership: Ownership::Lines(owners),
        file: names[reference].clone(),
        old: old.clone(),
        new,
    };
    Ok(of_side(reference, edit))
}

/// A part of a file that `split-file` takes apart.
struct SplitPart {
    file: PathBuf,
    source: Vec<u8>,
    part: Part,
    /// The number of empty lines that `--leading-lines` puts before it.
    padding: usize,
}

impl SplitPart {
    /// The part that the call writes to `copy`, if that still has its `contents`.
    fn find(call: &Call, copy: &Path, contents: &[u8]) -> Option<Self> {
        let [file, folder] = operands(call)[..] else {
            return None;
        };
        let file = call.folder.join(file);
        let name = copy.strip_prefix(real(&call.folder.join(folder))).ok()?;
        let source = read(&file).ok()?;
        let part = parts(&source).into_iter().find(|it| it.name == name)?;
        let is_padded = (call.args.iter())
            .filter_map(|arg| arg.strip_prefix("--leading-lines"))
            .any(|value| matches!(value, "" | "=true" | "=1"));
        let padding = if is_padded { part.lines.start } else { 0 };
        (without_padding(contents, padding)? == &source[part.bytes.clone()]).then_some(Self {
            file,
            source,
            part,
            padding,
        })
    }

    fn replace(
        self,
        output: &[u8],
        updated: impl Fn(&[u8], &[u8]) -> Result<(Vec<u8>, Vec<Owner>), ReferenceError>,
    ) -> Result<FileEdit, ReferenceError> {
        let text = without_padding(output, self.padding).ok_or(ReferenceError::NoPadding)?;
        if !parts(text).is_empty() {
            return Err(ReferenceError::NewPart);
        }
        let Part { lines, bytes, .. } = self.part;
        let (text, own) = updated(&self.source[bytes.clone()], text)?;
        let mut owners = vec![Owner::Sealed; self.source.lines().count()];
        owners[lines.start - 1] = Owner::Author;
        owners.splice(lines, own);
        let (before, after) = (&self.source[..bytes.start], &self.source[bytes.end..]);
        let is_open = !after.is_empty() && !text.is_empty() && !text.ends_with(b"\n");
        let ending: &[u8] = if is_open { b"\n" } else { b"" };
        Ok(FileEdit {
            new: [before, &text, ending, after].concat(),
            ownership: Ownership::Lines(owners),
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

pub(super) fn read(file: &Path) -> Result<Vec<u8>, ReferenceError> {
    std::fs::read(file).map_err(|cause| ReferenceError::Unreadable {
        file: file.to_owned(),
        cause,
    })
}
