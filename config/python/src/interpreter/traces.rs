//! What a script has left outside the interpreter, so that another Python can start afresh.

use std::fs;
use std::path::PathBuf;

use super::stdlib::subprocess::Started;

/// The programs and files that a script has made.
#[derive(Default)]
pub struct Traces {
    pub(super) programs: Vec<Started>,
    /// Files and folders that did not exist before, oldest first.
    pub(super) created: Vec<PathBuf>,
}

impl Traces {
    /// Moves `later`'s traces here.
    pub fn append(&mut self, later: &mut Self) {
        self.programs.append(&mut later.programs);
        self.created.append(&mut later.created);
    }

    /// Ends the programs that may still run.
    pub fn end_programs(&mut self) {
        self.programs.drain(..).for_each(|program| program.kill());
    }

    /// Removes the new files, and the new folders that hold nothing else.
    pub fn remove_files(&mut self) {
        for path in self.created.drain(..).rev() {
            // The script may have removed it already.
            let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir(&path));
        }
    }
}
