//! A call that is kept with its input, to be tried with other versions of its check file.

use std::ffi::OsString;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::{CallError, Mismatch, Reply, Request, parse, read};
use crate::call::{Call, Verdict};
use crate::options::{DumpWhen, Options, Verbosity};
use crate::outline::{self, Directive};
use crate::source::Source;

/// One FileCheck command, with all that it read.
#[derive(Debug, Clone)]
pub struct SavedCall {
    options: Options,
    /// The check file's path, joined to the working folder.
    pub check_file: PathBuf,
    /// The check file as it was.
    pub check_text: Vec<u8>,
    /// The input, with its whitespace canonical.
    pub input: Vec<u8>,
}

impl SavedCall {
    /// Reads what the command would read, and checks nothing.
    pub fn read(
        args: &[OsString],
        env_opts: Option<&str>,
        working_dir: &Path,
        stdin: &mut dyn Read,
    ) -> Result<Self, CallError> {
        let request = request(args, env_opts, working_dir)?;
        let check_file = (request.check_file.as_ref()).ok_or(CallError::NoCheckFile)?;
        let check_text = read("check", check_file, working_dir, stdin)?;
        let input_file = request.input_file.as_deref().unwrap_or(Path::new("-"));
        let input = read("input", input_file, working_dir, stdin)?;
        Ok(Self::new(request, working_dir, check_text, input))
    }

    /// As [`Self::read`], with the two texts given.
    pub fn with_texts(
        args: &[OsString],
        check_text: Vec<u8>,
        input: Vec<u8>,
    ) -> Result<Self, CallError> {
        let here = Path::new("");
        Ok(Self::new(
            request(args, None, here)?,
            here,
            check_text,
            input,
        ))
    }

    fn new(request: Request, working_dir: &Path, check_text: Vec<u8>, input: Vec<u8>) -> Self {
        let options = Options {
            verbosity: Verbosity::Errors,
            dump: DumpWhen::Never,
            skip_near_misses: true,
            ..request.options
        };
        Self {
            check_file: working_dir.join(request.check_file.unwrap_or_default()),
            check_text,
            input: Source::canonical("", input, options.strict_whitespace).text,
            options,
        }
    }

    /// Checks the input against `check_text`. With no mismatch, the call is malformed or refused.
    pub fn check(&self, check_text: &[u8]) -> Result<(), Option<Box<Mismatch>>> {
        let call = Call {
            options: &self.options,
            check_name: "",
            check_text: check_text.to_vec(),
            input_name: "",
            diagnostics: &mut io::sink(),
            cancelled: &|| false,
        };
        let read_input = || match self.input.is_empty() && !self.options.allow_empty {
            true => Err(CallError::EmptyText),
            false => Ok(self.input.clone()),
        };
        match call.run(read_input, |_| {}) {
            Verdict::Passed => Ok(()),
            Verdict::Failed { input, failures } => Err(Some(Box::new(Mismatch {
                check_file: self.check_file.clone(),
                input,
                failures,
            }))),
            Verdict::Stopped(_) => Err(None),
        }
    }

    /// The directives and comments that this call sees in its check file.
    pub fn directives(&self) -> Vec<Directive<'_>> {
        let options = &self.options;
        outline::scan(
            &self.check_text,
            &options.enabled_check_prefixes(),
            &options.enabled_comment_prefixes(),
        )
    }

    /// The pattern of each `--implicit-check-not`.
    pub fn implicit_nots(&mut self) -> &mut [Vec<u8>] {
        &mut self.options.implicit_nots
    }

    /// The name and value of each `-D`.
    pub fn definitions(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        (self.options.definitions.iter()).filter_map(|text| text.split_once_str("="))
    }
}

fn request(args: &[OsString], env_opts: Option<&str>, folder: &Path) -> Result<Request, CallError> {
    match parse(args, env_opts, folder, false) {
        Ok(request) => Ok(request.options.validate().map(|()| request)?),
        Err(Reply::Help(text) | Reply::Error(text)) => Err(CallError::CommandLine(text)),
    }
}
