//! Where a config needs more than the evaluator has, as opposed to being wrong.

use std::path::{Path, PathBuf};

use litrun_python::Place;

/// One thing that the evaluator could not do.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Gap {
    pub file: PathBuf,
    /// `None` when the gap is in the finished configuration, and not in one statement.
    pub line: Option<usize>,
    pub what: String,
    pub kind: GapKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum GapKind {
    /// A call or a construct that the evaluator lacks. The load failed.
    Unsupported,
    /// A limit of steps, time, depth or size, which an endless config reaches too. The load failed.
    Limit,
    /// An import of a package that a real Python may have installed. The load failed.
    MissingModule,
    /// The same, but the config caught the error or only asked for the module, and went on.
    CaughtImport,
    /// The test format is written in Python. The load went on, and the folder has no format.
    PythonFormat,
}

impl Gap {
    /// A gap at `place`, or failing that in `file`.
    pub fn new(kind: GapKind, place: Option<Place>, file: &Path, what: String) -> Self {
        Self {
            line: place.as_ref().map(|place| place.line),
            file: place.map_or_else(|| file.to_owned(), |place| place.file.into()),
            what,
            kind,
        }
    }

    /// `file:line`, or the file alone.
    pub fn origin(&self) -> String {
        let file = self.file.display();
        self.line
            .map_or_else(|| file.to_string(), |line| format!("{file}:{line}"))
    }
}
