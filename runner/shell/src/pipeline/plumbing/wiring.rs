//! Makes the pipes that a program starts with.

use std::io;
use std::os::fd::OwnedFd;
use std::time::Instant;

use super::{OutputPipe, Plumbing, Route};
use crate::redirect::Sink;
use litrun_process as process;

impl Plumbing<'_> {
    /// Makes the three streams of a program that is about to start. Call it for each in order.
    pub fn connect(&mut self, stage: usize) -> io::Result<[OwnedFd; 3]> {
        let stdin = self.open_input(stage)?;
        let sinks = self.stages[stage].streams.outputs.clone();
        let stdout = self.open_output(stage, &sinks[0])?;
        let stderr = match &sinks {
            [Sink::Onward, Sink::Onward] | [Sink::ErrorLog, Sink::ErrorLog] => {
                stdout.try_clone()?
            }
            [_, sink] => self.open_output(stage, sink)?,
        };
        self.stages[stage].record.started = Instant::now();
        Ok([stdin, stdout, stderr])
    }

    fn open_input(&mut self, stage: usize) -> io::Result<OwnedFd> {
        let is_fed =
            stage > 0 && (!self.stages[stage - 1].is_program() || self.is_relaying(stage - 1));
        Ok(
            match (&self.stages[stage].streams.input, self.to_next.take()) {
                (Some(file), _) => file.try_clone()?.into(),
                (None, Some(pipe)) => pipe.into(),
                (None, None) if is_fed => {
                    let (reader, writer) = io::pipe()?;
                    process::set_nonblocking(&writer)?;
                    self.stages[stage].feed = Some((writer, reader.try_clone()?));
                    reader.into()
                }
                (None, None) => process::null_input()?,
            },
        )
    }

    fn open_output(&mut self, stage: usize, sink: &Sink) -> io::Result<OwnedFd> {
        let route = match (sink, self.stages.get(stage + 1)) {
            (Sink::File(file), _) => return Ok(file.try_clone()?.into()),
            (Sink::ErrorLog, _) => Route::Log(1),
            (Sink::Onward, Some(next)) if next.streams.input.is_none() => {
                // Bytes that are to be copied must pass through us.
                match next.is_program() && self.stages[stage].copy.is_none() {
                    true => Route::Leftovers,
                    false => Route::Onward,
                }
            }
            (Sink::Onward, _) => Route::Log(0),
        };
        let (pipe, writer) = io::pipe()?;
        if route == Route::Leftovers {
            self.to_next = Some(pipe.try_clone()?);
        }
        if route != Route::Leftovers || self.dialect.drains_unread_output() {
            self.outputs.push(OutputPipe { pipe, stage, route });
        }
        Ok(writer.into())
    }
}
