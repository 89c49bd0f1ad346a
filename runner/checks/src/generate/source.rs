//! A test as the formats read it, and the way back to the bytes that its author saved.

use std::collections::{HashMap, VecDeque};

use super::GenerateError;
use crate::ownership::Owner;
use crate::reference::is_mostly_crlf;

const BOM: &str = "\u{feff}";

/// A test as lines, and what is needed to save it as it was saved before.
pub(super) struct Source<'a> {
    /// Without trailing white space, which no format takes notice of.
    pub lines: Vec<&'a str>,
    /// The same lines as they are saved, with their line breaks.
    saved: Vec<&'a str>,
    bom: &'static str,
    line_ending: &'static str,
}

impl<'a> Source<'a> {
    pub fn decode(bytes: &'a [u8]) -> Result<Self, GenerateError> {
        let text = str::from_utf8(bytes).map_err(|error| {
            let line = memchr::memchr_iter(b'\n', &bytes[..error.valid_up_to()]).count() + 1;
            GenerateError::NotUtf8 { line }
        })?;
        let bom = if text.starts_with(BOM) { BOM } else { "" };
        Ok(Self {
            lines: text[bom.len()..].lines().map(str::trim_end).collect(),
            saved: text[bom.len()..].split_inclusive('\n').collect(),
            bom,
            line_ending: if is_mostly_crlf(bytes) { "\r\n" } else { "\n" },
        })
    }

    pub fn first_line(&self) -> &'a str {
        self.lines.first().copied().unwrap_or_default()
    }

    /// The file with these lines. Those that have an origin get back the bytes that they had.
    pub fn encode(&self, lines: &[String], origins: &[Option<usize>]) -> Vec<u8> {
        let is_open_ended = self.saved.last().is_some_and(|it| !it.ends_with('\n'));
        let mut text = self.bom.to_owned();
        for ((line, kept), number) in lines.iter().zip(origins).zip(1..) {
            text += kept.map_or(line, |index| self.saved[index]);
            let is_closed = kept.is_some() && text.ends_with('\n');
            if !(is_closed || (is_open_ended && number == lines.len())) {
                text += self.line_ending;
            }
        }
        text.into_bytes()
    }
}

/// For each of the new `lines`, the index of the `old` one that it is, unless that was the job's.
pub(super) fn origins(
    old: &[&str],
    lines: &[String],
    owners: &[Owner],
    is_sorted: bool,
) -> Vec<Option<usize>> {
    // Unless lines were sorted, they all wait in one queue.
    let queue_of = |line| if is_sorted { line } else { "" };
    let mut queues: HashMap<&str, VecDeque<usize>> = HashMap::new();
    for index in (0..old.len()).filter(|&index| owners[index] != Owner::Job) {
        (queues.entry(queue_of(old[index])).or_default()).push_back(index);
    }
    let mut origins = Vec::new();
    for line in lines {
        let is_it = |index: &mut usize| old[*index] == line;
        origins.push((queues.get_mut(queue_of(line))).and_then(|it| it.pop_front_if(is_it)));
    }
    origins
}
