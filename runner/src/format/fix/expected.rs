//! Mends a test that failed at `diff`, by making its reference the output it got.

use std::ops::Range;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::{Edit, read};
use crate::test::{Test, TestResult};

/// `None` unless the test failed at a `diff` of two files.
pub(super) fn edit(test: &Test, result: &TestResult) -> Option<Result<Edit, String>> {
    let commands = &result.failed_line.as_ref()?.commands;
    let mut failed = commands.iter().filter(|command| command.exit_code != 0);
    let diff = failed.next_back()?;
    let words: Vec<&String> = diff
        .args
        .iter()
        .filter(|word| !word.starts_with('-'))
        .collect();
    let [name, first, second] = words[..] else {
        return None;
    };
    (name == "diff").then(|| match failed.next() {
        // What a failing tool leaves behind is no reference.
        Some(earlier) => Err(format!(
            "`{}` failed before the diff",
            earlier.args.join(" ")
        )),
        None => replace_reference(test, [first, second].map(PathBuf::from)),
    })
}

fn replace_reference(test: &Test, files: [PathBuf; 2]) -> Result<Edit, String> {
    let unclear = || {
        format!(
            "cannot tell which of {} and {} is the reference",
            files[0].display(),
            files[1].display()
        )
    };
    // After a `cd`, a relative name could mean another file.
    if files.iter().any(|file| file.is_relative()) {
        return Err(unclear());
    }
    let contents = [read(&files[0])?, read(&files[1])?];
    let source = read(&test.file())?;
    let output_dir = test.working_dir().join("Output");
    let is_temporary = |side: usize| files[side].starts_with(&output_dir);

    let part = |side: usize| {
        part_of(&source, &files[side], &contents[side]).filter(|_| is_temporary(side))
    };
    if let (Some(range), None, output) | (None, Some(range), output) =
        (part(0), part(1), usize::from(part(0).is_some()))
    {
        let mut text = contents[output].clone();
        if range.end < source.len() && !text.is_empty() && !text.ends_with(b"\n") {
            text.push(b'\n');
        }
        let new = [&source[..range.start], &text, &source[range.end..]].concat();
        return Ok(Edit {
            file: test.file(),
            old: source,
            new,
        });
    }
    // Only a file that outlives the run is worth changing, and never the test itself.
    let reference = (0..2)
        .filter(|&side| !is_temporary(side) && files[side] != test.file())
        .find(|&side| {
            is_temporary(1 - side)
                || (is_named_expected(&files[side]) && !is_named_expected(&files[1 - side]))
        })
        .ok_or_else(unclear)?;
    Ok(Edit {
        file: files[reference].clone(),
        old: contents[reference].clone(),
        new: contents[1 - reference].clone(),
    })
}

fn is_named_expected(file: &Path) -> bool {
    file.extension()
        .is_some_and(|extension| extension == "expected")
}

/// Where in the test is the part that `split-file` wrote to `file`, which now holds `contents`.
fn part_of(source: &[u8], file: &Path, contents: &[u8]) -> Option<Range<usize>> {
    let mut headers = Vec::new();
    let mut offset = 0;
    for line in source.lines_with_terminator() {
        let after_comment = line.strip_prefix(b"//").unwrap_or(&line[1..]);
        if let Some(name) = after_comment.strip_prefix(b"--- ") {
            headers.push((name.trim().to_path_lossy(), offset..offset + line.len()));
        }
        offset += line.len();
    }
    headers
        .iter()
        .enumerate()
        .find_map(|(index, (name, header))| {
            let body = header.end
                ..headers
                    .get(index + 1)
                    .map_or(source.len(), |(_, next)| next.start);
            (file.ends_with(name) && source[body.clone()].lines().eq(contents.lines()))
                .then_some(body)
        })
}
