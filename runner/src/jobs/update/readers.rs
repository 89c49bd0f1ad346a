//! Finds the tests that may read a file which an update has written.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use bstr::ByteSlice;
use litrun_config::TestFormat;
use litrun_shell::commands::Role;
use regex::bytes::Regex;

use super::real;
use crate::run::Preparer;
use crate::suite::test::Test;

/// The files that were written, each known by its position.
pub(super) struct Written<'a> {
    /// Each file, and each folder above it.
    by_path: HashMap<&'a Path, Vec<usize>>,
    by_name: HashMap<&'a OsStr, Vec<usize>>,
    /// Those that are not the test for which they were written.
    references: Vec<usize>,
}

/// Which of the written files a test may read.
#[derive(Default)]
pub(super) struct Reading {
    /// It names them, or a folder that holds them.
    pub named: BTreeSet<usize>,
    /// It runs a program that might find them by itself.
    pub possible: Vec<usize>,
}

impl Reading {
    pub fn all(&self) -> impl Iterator<Item = usize> {
        self.named.iter().chain(&self.possible).copied()
    }
}

impl<'a> Written<'a> {
    /// Each file comes with the test that it was written for.
    pub fn new(files: impl Iterator<Item = (&'a PathBuf, &'a Test)>) -> Self {
        let mut written = Self {
            by_path: HashMap::new(),
            by_name: HashMap::new(),
            references: Vec::new(),
        };
        for (position, (file, test)) in files.enumerate() {
            for path in file.ancestors() {
                written.by_path.entry(path).or_default().push(position);
            }
            let name = file.file_name().unwrap_or_default();
            written.by_name.entry(name).or_default().push(position);
            written
                .references
                .extend((*file != real(&test.file())).then_some(position));
        }
        written
    }

    pub fn read_by(&self, test: &Test, preparer: &Preparer<'_>) -> Reading {
        static INCLUDE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?:include|import|incbin)[ \t]*["<]([^">\n]+)"#).expect("valid")
        });
        let mut reading = Reading::default();
        let mut paths = BTreeSet::from([test.file()]);
        let mut is_opaque = true;
        if matches!(test.config.format, Some(TestFormat::ShTest { .. }))
            && let Ok(ready) = preparer.prepare(test)
        {
            let model = ready.model(test);
            is_opaque = model.lines.iter().any(|line| !line.is_exact)
                || model.calls().any(|call| call.role == Role::Unknown);
            paths.extend(model.calls().flat_map(|call| call.mentioned_paths()));
            let source = fs::read(test.file()).unwrap_or_default();
            for found in INCLUDE.captures_iter(&source) {
                let included = found[1].to_path_lossy();
                let files = included.file_name().and_then(|name| self.by_name.get(name));
                reading.named.extend(files.into_iter().flatten());
            }
        }
        for path in paths {
            reading
                .named
                .extend(self.by_path.get(&*real(&path)).into_iter().flatten());
        }
        if is_opaque {
            reading.possible.clone_from(&self.references);
        }
        reading
    }
}
