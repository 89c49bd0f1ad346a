//! A named text in FileCheck's canonical form, and the line and column of an offset in it.

use std::cell::OnceCell;

use crate::cursor::is_blank;

/// Lines are counted once for each block, so that many diagnostics on a large text stay cheap.
const BLOCK: usize = 4096;
/// Blanks are collapsed this many bytes at a time, with a bit for each.
const CHUNK: usize = u64::BITS as usize;

/// How far, and at how many places, a text is looked for by its first byte alone.
const NEAR: usize = 512;
const NEAR_TRIES: usize = 16;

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

/// The first occurrence of `wanted`, which is not empty.
pub(crate) fn find_text(text: &[u8], wanted: &[u8]) -> Option<usize> {
    // Most matches are close by, and are found before a searcher could be built.
    let mut near = memchr::memchr_iter(wanted[0], &text[..text.len().min(NEAR)]).take(NEAR_TRIES);
    near.find(|&start| text[start..].starts_with(wanted))
        .or_else(|| memchr::memmem::find(text, wanted))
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

/// Every byte of both files passes through here, so it works on chunks that the compiler vectorises.
fn collapse_blanks(text: &mut Vec<u8>) {
    let length = text.len();
    // Twice the size, so that each copy can be of a whole chunk.
    let (mut chunk, mut packed) = ([0; 2 * CHUNK], [0; 2 * CHUNK]);
    let (mut kept, mut after_blank) = (0, 0);
    for start in (0..length).step_by(CHUNK) {
        let size = CHUNK.min(length - start);
        match text[start..].first_chunk::<CHUNK>() {
            Some(whole) => chunk[..CHUNK].copy_from_slice(whole),
            None => chunk[..size].copy_from_slice(&text[start..]),
        }
        for byte in &mut chunk[..CHUNK] {
            *byte = if is_blank(*byte) { b' ' } else { *byte };
        }
        let blanks = space_bits(&chunk);
        let mut keep = !(blanks & (blanks << 1 | after_blank)) & u64::MAX >> (CHUNK - size);
        after_blank = blanks >> (CHUNK - 1);
        let mut filled = 0;
        while keep != 0 {
            let from = keep.trailing_zeros() as usize;
            packed[filled..][..CHUNK].copy_from_slice(&chunk[from..][..CHUNK]);
            // The carry clears the lowest run of ones, and stops just past it.
            let carried = keep.wrapping_add(1 << from);
            filled += carried.trailing_zeros() as usize - from;
            keep &= carried;
        }
        match size {
            CHUNK => text[kept..][..CHUNK].copy_from_slice(&packed[..CHUNK]),
            _ => text[kept..][..filled].copy_from_slice(&packed[..filled]),
        }
        kept += filled;
    }
    text.truncate(kept);
}

/// A bit for each space in the first half of `chunk`.
fn space_bits(chunk: &[u8; 2 * CHUNK]) -> u64 {
    /// Multiplying by this gathers the low bit of each byte into the top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let flags: [u8; CHUNK] = std::array::from_fn(|at| u8::from(chunk[at] == b' '));
    let eights = flags
        .as_chunks()
        .0
        .iter()
        .map(|eight| u64::from_le_bytes(*eight));
    eights.rev().fold(0, |bits, eight| {
        bits << 8 | eight.wrapping_mul(GATHER) >> 56
    })
}
