//! A named text in FileCheck's canonical form, and the line and column of an offset in it.

use std::cell::OnceCell;

use crate::cursor::is_blank;

/// Lines are counted once for each block, so that many diagnostics on a large text stay cheap.
const BLOCK: usize = 4096;

/// A check file, an input, or text from the command line.
pub(crate) struct Source {
    pub name: String,
    pub text: Vec<u8>,
    lines_before_block: OnceCell<Vec<usize>>,
}

impl Source {
    pub fn new(name: impl Into<String>, text: Vec<u8>) -> Self {
        Self {
            name: name.into(),
            text,
            lines_before_block: OnceCell::new(),
        }
    }

    /// A file's text with CRLF as LF and, unless `strict_whitespace`, each run of blanks as a space.
    pub fn canonical(name: impl Into<String>, mut text: Vec<u8>, strict_whitespace: bool) -> Self {
        drop_carriage_returns(&mut text);
        if !strict_whitespace {
            collapse_blanks(&mut text);
        }
        Self::new(name, text)
    }

    /// The line of `offset`, from 1.
    pub fn line_of(&self, offset: usize) -> usize {
        let before = self.lines_before_block.get_or_init(|| {
            let totals = self.text.chunks(BLOCK).scan(0, |total, block| {
                *total += count_newlines(block);
                Some(*total)
            });
            std::iter::once(0).chain(totals).collect()
        });
        let block = offset / BLOCK;
        before[block] + count_newlines(&self.text[block * BLOCK..offset]) + 1
    }

    /// Where the line that shows `offset` starts and ends. A lone CR also ends it.
    pub fn line_around(&self, offset: usize) -> std::ops::Range<usize> {
        let (before, after) = self.text.split_at(offset);
        let start = memchr::memrchr2(b'\n', b'\r', before).map_or(0, |at| at + 1);
        start..offset + memchr::memchr2(b'\n', b'\r', after).unwrap_or(after.len())
    }
}

pub(crate) fn count_newlines(text: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', text).count()
}

fn drop_carriage_returns(text: &mut Vec<u8>) {
    let Some(first) = memchr::memchr(b'\r', text) else {
        return;
    };
    let mut kept = first;
    for at in first..text.len() {
        let byte = text[at];
        let dropped = byte == b'\r' && text.get(at + 1) == Some(&b'\n');
        text[kept] = byte;
        kept += usize::from(!dropped);
    }
    text.truncate(kept);
}

fn collapse_blanks(text: &mut Vec<u8>) {
    let mut kept = 0;
    let mut after_blank = false;
    for at in 0..text.len() {
        let blank = is_blank(text[at]);
        text[kept] = if blank { b' ' } else { text[at] };
        kept += usize::from(!(blank && after_blank));
        after_blank = blank;
    }
    text.truncate(kept);
}
