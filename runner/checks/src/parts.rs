//! The parts of a file that `split-file` takes apart.

use std::ops::Range;
use std::path::{Component, PathBuf};

use bstr::ByteSlice;

/// What follows a line such as `;--- name`, up to the next one.
#[derive(Debug)]
pub struct Part {
    /// The path that it is written to, inside the output folder.
    pub name: PathBuf,
    /// Its lines, counted from 0. The line that names it is the one before.
    pub lines: Range<usize>,
    /// The same, in bytes.
    pub bytes: Range<usize>,
}

/// Each part, in order.
pub fn parts(source: &[u8]) -> Vec<Part> {
    let mut found: Vec<Part> = Vec::new();
    let mut offset = 0;
    for (text, next) in source.lines_with_terminator().zip(1..) {
        offset += text.len();
        let after_comment = text.strip_prefix(b"//").unwrap_or(&text[1..]);
        if let Some(name) = after_comment.strip_prefix(b"--- ") {
            let name = name.trim().to_path_lossy();
            let is_plain = |part: &_| matches!(part, Component::Normal(_));
            found.push(Part {
                name: name.components().filter(is_plain).collect(),
                lines: next..next,
                bytes: offset..offset,
            });
        } else if let Some(part) = found.last_mut() {
            (part.lines.end, part.bytes.end) = (next, offset);
        }
    }
    found
}
