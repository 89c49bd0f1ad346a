//! Where a command's three streams go, after its pipes and redirects.

use std::path::{Path, PathBuf};

use super::syntax::Redirect;
use super::{Call, Dialect, READFILE, depends_on_process, files};

/// Where standard input comes from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Input {
    Nothing,
    /// The previous command.
    Pipe,
    File(PathBuf),
    Unknown,
}

/// Where standard output or standard error goes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Output {
    /// The next command.
    Pipe,
    /// The test's log.
    Log,
    /// `/dev/null`.
    Null,
    File(PathBuf),
    Unknown,
}

impl Call {
    /// Applies one redirect, and notes the file that it opens.
    pub(super) fn redirect(&mut self, redirect: &Redirect, dialect: Dialect) {
        let target = &*redirect.target.text;
        match (redirect.descriptor, redirect.operator, target, dialect) {
            (None, "<", ..) => {
                self.input = self.path_of(redirect).map_or(Input::Unknown, Input::File);
                self.reads.add(&self.folder, target);
            }
            (Some(2), ">&", "1", _) => self.errors = self.output.clone(),
            (None | Some(1), ">&", "2", Dialect::Bash) => self.output = self.errors.clone(),
            (None, ">" | ">>", ..) | (Some(1), ">" | ">>", _, Dialect::Bash) => {
                self.output = self.open(redirect);
            }
            (Some(2), ">" | ">>", ..) => self.errors = self.open(redirect),
            // To lit, `>&2` names a file.
            (None, "&>", ..) | (None, ">&", _, Dialect::Lit) => {
                self.output = self.open(redirect);
                self.errors = self.output.clone();
            }
            _ => (self.output, self.errors) = (Output::Unknown, Output::Unknown),
        }
        let streams = [&self.output, &self.errors];
        if self.input == Input::Unknown || streams.contains(&&Output::Unknown) {
            self.forget_files();
        }
    }

    fn open(&mut self, redirect: &Redirect) -> Output {
        self.writes.add(&self.folder, &redirect.target.text);
        if redirect.operator == ">>" {
            self.reads.add(&self.folder, &redirect.target.text);
        }
        match self.path_of(redirect) {
            Some(path) if path == Path::new("/dev/null") => Output::Null,
            path => path.map_or(Output::Unknown, Output::File),
        }
    }

    fn path_of(&self, Redirect { target, .. }: &Redirect) -> Option<PathBuf> {
        let path = files::resolve(&self.folder, &target.text);
        let is_plain = !target.is_glob && !target.text.contains(READFILE);
        (is_plain && !depends_on_process(path.as_ref())).then_some(path)
    }
}
