//! Works out where a command's three streams go, and opens the files.

use std::fs::{File, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::mpsc;
use std::time::Duration;

use super::glob;
use super::halt::{Deadline, Halt, describe};
use super::interpreter::Shell;
use super::log::Log;
use crate::commands::syntax::{Redirect, Word};
use litrun_process as process;

/// Where an output stream goes.
#[derive(Debug, Clone)]
pub(crate) enum Sink {
    /// To the next command, or from the last one to the log of standard output.
    Onward,
    ErrorLog,
    File(Rc<File>),
}

#[derive(Debug)]
pub(crate) struct Streams {
    /// `None` reads from the previous command, if there is one.
    pub input: Option<File>,
    pub input_path: Option<PathBuf>,
    /// Standard output and standard error.
    pub outputs: [Sink; 2],
    /// The files opened for writing, as written and in full.
    pub written: Vec<(String, PathBuf)>,
    /// One of the files is a named pipe, on which only a process can wait safely.
    pub has_fifo: bool,
}

impl Default for Streams {
    fn default() -> Self {
        Self {
            input: None,
            input_path: None,
            outputs: [Sink::Onward, Sink::ErrorLog],
            written: Vec::new(),
            has_fifo: false,
        }
    }
}

/// A file of a redirect that cannot be opened.
#[derive(Debug, thiserror::Error)]
#[error("{name}: {}", describe(cause))]
pub(crate) struct OpenError {
    name: String,
    cause: io::Error,
}

/// It is an exception inside lit, and so leaves no verdict.
impl From<OpenError> for Halt {
    fn from(error: OpenError) -> Self {
        Self::Refused(error.to_string())
    }
}

/// Opens the redirects of one command.
pub(crate) struct Opener<'a> {
    pub shell: &'a Shell<'a>,
    pub streams: Streams,
}

impl Opener<'_> {
    /// Follows lit, which opens only the last file named for each stream, and knows few forms.
    pub fn open_as_lit(mut self, redirects: &[Redirect]) -> Result<Streams, Halt> {
        // Each stream's last redirect. For standard error, `Err(())` is the pipe or log that
        // standard output started with.
        let (mut input, mut output, mut error) = (None, None, Ok(None));
        for (index, redirect) in redirects.iter().enumerate() {
            match (
                redirect.descriptor,
                redirect.operator,
                &*redirect.target.text,
            ) {
                (None, "<", _) => input = Some(index),
                (None, ">" | ">>", _) => output = Some(index),
                (Some(2), ">" | ">>", _) => error = Ok(Some(index)),
                // So `>&2` writes to a file named 2.
                (None, ">&" | "&>", _) => (output, error) = (Some(index), Ok(Some(index))),
                (Some(2), ">&", "1") => error = output.map(Some).ok_or(()),
                (Some(2), ">&", "2") => {}
                (descriptor, operator, target) => {
                    let number = descriptor.map(|it| format!(" {it}")).unwrap_or_default();
                    let form = format!("(('{operator}',{number}), '{target}')");
                    return Err(Halt::Rejected(format!("Unsupported redirect: {form}")));
                }
            }
        }
        if let Some(index) = input {
            let file = self.open(&redirects[index])??;
            if file.metadata()?.is_dir() {
                let name = &redirects[index].target.text;
                return Err(Halt::Refused(format!("{name}: Is a directory")));
            }
            self.streams.input = Some(file);
        }
        if let Some(index) = output {
            self.streams.outputs[0] = self.sink(&redirects[index])??;
        }
        self.streams.outputs[1] = match error {
            Err(()) => Sink::Onward,
            Ok(None) => Sink::ErrorLog,
            Ok(same) if same == output => self.streams.outputs[0].clone(),
            Ok(Some(index)) => self.sink(&redirects[index])??,
        };
        Ok(self.streams)
    }

    /// Follows bash, from left to right. A file that cannot be opened only fails the command: its
    /// message is returned with the streams as they were by then.
    pub fn open_as_bash(
        mut self,
        redirects: &[Redirect],
    ) -> Result<(Streams, Option<OpenError>), Halt> {
        for redirect in redirects {
            let stream = usize::from(redirect.descriptor == Some(2));
            let opened = match redirect.operator {
                "<" => self.open(redirect)?.map(|it| self.streams.input = Some(it)),
                ">&" => {
                    let source = usize::from(redirect.target.text == "2");
                    self.streams.outputs[stream] = self.streams.outputs[source].clone();
                    Ok(())
                }
                "&>" => (self.sink(redirect)?).map(|it| self.streams.outputs = [it.clone(), it]),
                _ => (self.sink(redirect)?).map(|it| self.streams.outputs[stream] = it),
            };
            if let Err(message) = opened {
                return Ok((self.streams, Some(message)));
            }
        }
        Ok((self.streams, None))
    }

    fn sink(&mut self, redirect: &Redirect) -> Result<Result<Sink, OpenError>, Halt> {
        // Opening these would write over the runner's own output.
        if let "/dev/stdout" | "/dev/stderr" = &*redirect.target.text {
            return Ok(Ok(Sink::ErrorLog));
        }
        Ok(self.open(redirect)?.map(|file| Sink::File(Rc::new(file))))
    }

    fn open(&mut self, redirect: &Redirect) -> Result<Result<File, OpenError>, Halt> {
        let path = self.resolve(&redirect.target)?;
        match redirect.operator {
            _ if self.shell.turn.is_none() || path == Path::new("/dev/null") => {}
            "<" if path.exists() => self.shell.await_turn_to_read(&path)?,
            _ => self.shell.await_turn()?,
        }
        let mut options = OpenOptions::new();
        match redirect.operator {
            "<" => options.read(true),
            ">>" => options.create(true).append(true),
            _ => options.create(true).write(true).truncate(true),
        };
        let opened = if process::is_fifo(&path) {
            self.streams.has_fifo = true;
            open_fifo(&path, options, self.shell.deadline)?
        } else {
            options.open(&path)
        };
        let name = &redirect.target.text;
        match redirect.operator {
            "<" => self.streams.input_path = Some(path),
            _ => self.streams.written.push((name.clone(), path)),
        }
        match opened {
            Err(error) if process::is_shortage(&error) => Err(error.into()),
            opened => Ok(opened.map_err(|cause| OpenError {
                name: name.clone(),
                cause,
            })),
        }
    }

    fn resolve(&self, target: &Word) -> Result<PathBuf, Halt> {
        match &glob::expand(target, &self.shell.state.working_dir)[..] {
            [name] => Ok(self.shell.state.working_dir.join(name)),
            _ => Err(Halt::Rejected(
                "Unsupported: glob in redirect expanded to multiple files".into(),
            )),
        }
    }
}

/// Opening a named pipe blocks until its other end is opened, which may be never.
fn open_fifo(
    path: &Path,
    options: OpenOptions,
    deadline: Deadline<'_>,
) -> Result<io::Result<File>, Halt> {
    let (sender, receiver) = mpsc::channel();
    let fifo = path.to_owned();
    std::thread::Builder::new().spawn(move || sender.send(options.open(fifo)))?;
    loop {
        if let Ok(opened) = receiver.recv_timeout(Duration::from_millis(20)) {
            return Ok(opened);
        }
        if let Err(halt) = deadline.check() {
            // Being both ends for a moment lets the thread go.
            let _ = OpenOptions::new().read(true).write(true).open(path);
            return Err(halt);
        }
    }
}

/// The head and tail of each of the regular files among `written`.
pub(crate) fn contents(written: &[(String, PathBuf)]) -> Vec<(String, Vec<u8>)> {
    let files = written.iter().filter(|(_, path)| path.is_file());
    let read = files.filter_map(|(name, path)| Some((name.clone(), Log::of_file(path).ok()?)));
    read.collect()
}
