//! Output kept for the user to read: its head and tail, in bounded memory.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::time::Instant;

/// How much is kept of each end of a stream.
const KEPT: usize = 128 << 10;

/// The most that is held in memory for a command that needs all of its input at once.
pub(crate) const MEMORY_LIMIT: usize = 1 << 30;

/// The message for `what` having gone over [`MEMORY_LIMIT`].
pub(crate) fn over_limit(what: &str) -> String {
    format!(
        "{what} is over litrun's limit of {} GiB",
        MEMORY_LIMIT >> 30
    )
}

#[derive(Debug, Default)]
pub(crate) struct Log {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    cut: u64,
}

impl Log {
    pub fn push(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(KEPT - self.head.len()));
        self.head.extend_from_slice(head);
        let skipped = rest.len().saturating_sub(KEPT);
        let dropped = (self.tail.len() + rest.len() - skipped).saturating_sub(KEPT);
        self.tail.drain(..dropped);
        self.tail.extend(&rest[skipped..]);
        self.cut += (skipped + dropped) as u64;
    }

    pub fn into_bytes(self) -> Vec<u8> {
        let mut bytes = self.head;
        if self.cut > 0 {
            bytes.extend(format!("\n[litrun cut {} bytes here]\n", self.cut).as_bytes());
        }
        bytes.extend(self.tail);
        bytes
    }

    /// The head and tail of a regular file.
    pub fn of_file(path: &Path) -> io::Result<Vec<u8>> {
        let mut file = File::open(path)?;
        let (mut log, kept) = (Self::default(), KEPT as u64);
        (&file).take(kept).read_to_end(&mut log.head)?;
        log.cut = file.metadata()?.len().saturating_sub(2 * kept);
        file.seek(SeekFrom::Current(log.cut as i64))?;
        io::copy(&mut file.take(kept), &mut log.tail)?;
        Ok(log.into_bytes())
    }
}

/// One output stream of a command, which a marker may divide into sections.
#[derive(Debug, Default)]
pub(crate) struct Recorder {
    marker: Option<Vec<u8>>,
    /// The last bytes seen, which may be the start of a marker.
    undecided: Vec<u8>,
    /// What came before any marker.
    opening: Log,
    /// What followed each marker, and when the marker came.
    sections: Vec<(Instant, Log)>,
    /// Every byte, for a caller that asked, up to just past [`MEMORY_LIMIT`].
    pub whole: Option<Vec<u8>>,
}

impl Recorder {
    pub fn divide_at(&mut self, marker: &[u8]) {
        self.marker = Some(marker.to_owned());
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let Some(marker) = self.marker.take() else {
            return self.keep(bytes);
        };
        let mut pending = std::mem::take(&mut self.undecided);
        pending.extend_from_slice(bytes);
        let mut rest = &pending[..];
        while let Some(at) = memchr::memmem::find(rest, &marker) {
            self.keep(&rest[..at]);
            self.sections.push((Instant::now(), Log::default()));
            rest = &rest[at + marker.len()..];
        }
        let (decided, undecided) = rest.split_at(rest.len().saturating_sub(marker.len() - 1));
        self.keep(decided);
        self.undecided = undecided.to_owned();
        self.marker = Some(marker);
    }

    fn keep(&mut self, bytes: &[u8]) {
        if let Some(whole) = self.whole.as_mut().filter(|it| it.len() <= MEMORY_LIMIT) {
            whole.extend_from_slice(bytes);
        }
        let last = self.sections.last_mut();
        last.map_or(&mut self.opening, |(_, log)| log).push(bytes);
    }

    /// Takes what came before any marker, and each section with its start.
    pub fn finish(&mut self) -> (Vec<u8>, Vec<(Instant, Vec<u8>)>) {
        let undecided = std::mem::take(&mut self.undecided);
        self.keep(&undecided);
        let sections = self.sections.drain(..);
        let sections = sections.map(|(start, log)| (start, log.into_bytes()));
        (
            std::mem::take(&mut self.opening).into_bytes(),
            sections.collect(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_head_and_tail_however_the_bytes_arrive() {
        let data: Vec<u8> = (0..3 * KEPT + 7).map(|at| (at % 251) as u8).collect();
        let notice = format!("\n[litrun cut {} bytes here]\n", KEPT + 7);
        let expected = [&data[..KEPT], notice.as_bytes(), &data[2 * KEPT + 7..]].concat();
        for size in [1000, KEPT, KEPT + 1, data.len()] {
            let mut log = Log::default();
            data.chunks(size).for_each(|chunk| log.push(chunk));
            assert!(log.into_bytes() == expected, "chunks of {size}");
        }
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, &data).unwrap();
        assert!(Log::of_file(file.path()).unwrap() == expected);
    }

    #[test]
    fn finds_markers_that_straddle_reads() {
        for size in 1..8 {
            let mut recorder = Recorder::default();
            recorder.divide_at(b"<M>");
            b"a<<M>bc<M><M>d<M"
                .chunks(size)
                .for_each(|it| recorder.push(it));
            let (opening, sections) = recorder.finish();
            let sections: Vec<_> = sections.iter().map(|(_, text)| &text[..]).collect();
            assert_eq!(opening, b"a<");
            assert_eq!(sections, [&b"bc"[..], b"", b"d<M"]);
        }
    }
}
