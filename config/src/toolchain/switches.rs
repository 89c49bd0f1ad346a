//! The options that an LLVM was configured with, as far as its installation reveals them.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use litrun_python::paths::real_path;

use super::Llvm;
use super::probe::Question;
use crate::Options;

/// The switches that show as a library among those that the tools load.
const LIBRARIES: [(&str, &str); 4] = [
    ("LLVM_ENABLE_ZLIB", "libz."),
    ("LLVM_ENABLE_ZSTD", "libzstd."),
    ("LLVM_ENABLE_LIBXML2", "libxml2."),
    ("LLVM_WITH_Z3", "libz3."),
];

impl Llvm {
    /// The folder that it is installed in, even when its tools are reached through links.
    pub(crate) fn prefix(&self) -> PathBuf {
        real_path(&real_path(&self.bin_dir.join("llc")).join("../.."))
    }

    /// CMake's switches by name, such as `LLVM_ENABLE_ZLIB`.
    pub(crate) fn switches(&self, options: &Options) -> BTreeMap<String, bool> {
        let mut switches = BTreeMap::from([("LLVM_ENABLE_THREADS".to_owned(), true)]);
        // A build tree and a development package have this record.
        match fs::read_to_string(self.prefix().join("lib/cmake/llvm/LLVMConfig.cmake")) {
            Ok(record) => switches.extend(record.lines().filter_map(recorded_switch)),
            Err(_) => {
                let loaded = self.loaded_libraries(options);
                let is_loaded = |library| {
                    loaded
                        .lines()
                        .any(|line| line.trim_start().starts_with(library))
                };
                switches.extend(LIBRARIES.map(|(name, library)| (name.into(), is_loaded(library))));
            }
        }
        switches
    }

    /// The list that `ldd` shows, which the loader prints in place of running the program.
    fn loaded_libraries(&self, options: &Options) -> String {
        let llc = self.bin_dir.join("llc");
        let question = Question {
            variables: &[("LD_TRACE_LOADED_OBJECTS", "1")],
            ..Question::new(&llc, &["--version"])
        };
        question
            .ask(options)
            .map(|answer| answer.stdout)
            .unwrap_or_default()
    }
}

fn recorded_switch(line: &str) -> Option<(String, bool)> {
    let (name, value) = line
        .strip_prefix("set(")?
        .strip_suffix(')')?
        .split_once(' ')?;
    let is_on = ["1", "ON", "TRUE", "YES", "FORCE_ON"].contains(&value.to_uppercase().as_str());
    (name.starts_with("LLVM_ENABLE_") || name == "LLVM_WITH_Z3").then(|| (name.into(), is_on))
}
