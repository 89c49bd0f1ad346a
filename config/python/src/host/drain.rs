//! Collects what a program writes to a pipe.

use std::io::{self, PipeWriter, Read};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

/// The most that may be read from one file or program.
pub(crate) const MAX_READ_BYTES: usize = 64 << 20;

/// The reading end of a pipe. A thread keeps the pipe empty, so the program never blocks on it,
/// whatever order its outputs are read in.
pub(crate) struct Drain {
    /// What has been received so far.
    pub content: Vec<u8>,
    /// `None` once every writer has closed the pipe.
    chunks: Option<Receiver<Vec<u8>>>,
}

impl Drain {
    /// A new pipe's two ends.
    pub fn new() -> io::Result<(Self, PipeWriter)> {
        let (reader, writer) = io::pipe()?;
        let (sender, chunks) = mpsc::channel();
        let mut reader = reader.take(MAX_READ_BYTES as u64);
        std::thread::Builder::new().spawn(move || {
            let mut buffer = vec![0; 64 << 10];
            loop {
                match reader.read(&mut buffer) {
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    Ok(count @ 1..) if sender.send(buffer[..count].to_vec()).is_ok() => {}
                    _ => return,
                }
            }
        })?;
        let drain = Self {
            content: Vec::new(),
            chunks: Some(chunks),
        };
        Ok((drain, writer))
    }

    /// A source whose whole content is known.
    pub fn finished(content: Vec<u8>) -> Self {
        Self {
            content,
            chunks: None,
        }
    }

    /// Waits up to `patience` for more content, and says whether the end has been reached.
    pub fn receive(&mut self, patience: Duration) -> io::Result<bool> {
        let Some(chunks) = &self.chunks else {
            return Ok(true);
        };
        match chunks.recv_timeout(patience) {
            Ok(first) => {
                for chunk in std::iter::once(first).chain(chunks.try_iter()) {
                    self.content.extend(chunk);
                }
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => self.chunks = None,
        }
        if self.content.len() >= MAX_READ_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        Ok(self.chunks.is_none())
    }

    /// Waits up to `patience` for the end, and says whether it has been reached.
    pub fn receive_all(&mut self, patience: Duration) -> io::Result<bool> {
        let started = Instant::now();
        loop {
            let left = patience.saturating_sub(started.elapsed());
            let has_ended = self.receive(left)?;
            if has_ended || left.is_zero() {
                return Ok(has_ended);
            }
        }
    }
}
