//! The environment that tests start from.
//!
//! As under lit, a test sees only a few of the caller's variables, so that its verdict does not
//! depend on who runs it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::Options;

/// The variables that lit lets through on Unix, by what they are for.
const INHERITED: [&str; 7] = [
    // The user and the terminal.
    "HOME SSH_AUTH_SOCK TERM TEMP TEMPDIR TMP TMPDIR",
    // Linking and loading.
    "LD_LIBRARY_PATH LD_PRELOAD LIBRARY_PATH",
    // LLVM's tools and what they link.
    "CLANG CLANG_TOOLCHAIN_PROGRAM_TIMEOUT DFLTCC FILECHECK_OPTS GTEST_FILTER LLDB
     LLVM_PROFILE_FILE LLVM_SYMBOLIZER_PATH SOURCE_DATE_EPOCH",
    // Sanitizers' options.
    "ASAN_OPTIONS HWASAN_OPTIONS LSAN_OPTIONS MSAN_OPTIONS RTSAN_OPTIONS TSAN_OPTIONS
     UBSAN_OPTIONS SANITIZER_IGNORE_CVE_2016_2143",
    // Sanitizers' symbolizers.
    "ASAN_SYMBOLIZER_PATH HWASAN_SYMBOLIZER_PATH LSAN_SYMBOLIZER_PATH MSAN_SYMBOLIZER_PATH
     TSAN_SYMBOLIZER_PATH UBSAN_SYMBOLIZER_PATH",
    // Devices and emulators.
    "ADB ADB_SERVER_SOCKET ANDROID_SERIAL AVRLIT_BOARD AVRLIT_PORT QEMU_CPU QEMU_LD_PREFIX",
    // Windows toolchains.
    "SYSTEMROOT VCINSTALLDIR VCToolsinstallDir VSINSTALLDIR WindowsSDKLibVersion WindowsSdkDir",
];

/// The environment of a test whose suite changes nothing.
pub(crate) fn for_tests(options: &Options) -> BTreeMap<String, String> {
    let mut environment: BTreeMap<String, String> = INHERITED
        .iter()
        .flat_map(|group| group.split_whitespace())
        .chain(options.pass_env.iter().map(String::as_str))
        .filter_map(|name| Some((name.to_owned(), variable(options, name)?.to_owned())))
        .collect();
    environment.insert("LLVM_DISABLE_CRASH_REPORT".into(), "1".into());
    let path = variable(options, "PATH").unwrap_or_default();
    environment.insert("PATH".into(), path.into());
    for folder in options.extra_path.iter().rev() {
        prepend_to_path(&mut environment, &options.working_dir.join(folder));
    }
    environment
}

/// The environment that a lit config sees: the caller's, with `--ptxas` under LLVM's name for it.
pub(crate) fn for_configs(options: &Options) -> BTreeMap<String, String> {
    let mut environment = options.environment.clone();
    if let Some(ptxas) = &options.ptxas {
        let is_bare_name = ptxas.parent() == Some(Path::new(""));
        let path = if is_bare_name {
            ptxas.clone()
        } else {
            options.working_dir.join(ptxas)
        };
        environment.insert(
            "LLVM_PTXAS_EXECUTABLE".into(),
            path.to_string_lossy().into_owned(),
        );
    }
    environment
}

/// What a CMake or command-line switch means, if it is one.
pub(crate) fn switch(text: &str) -> Option<bool> {
    match text.to_lowercase().as_str() {
        "1" | "true" | "on" | "yes" => Some(true),
        "" | "0" | "false" | "off" | "no" => Some(false),
        _ => None,
    }
}

/// One of the caller's variables, unless it is empty.
pub(crate) fn variable<'a>(options: &'a Options, name: &str) -> Option<&'a str> {
    let value = options.environment.get(name)?;
    (!value.is_empty()).then_some(value)
}

/// Makes `folder` the first that `PATH` names.
pub(crate) fn prepend_to_path(environment: &mut BTreeMap<String, String>, folder: &Path) {
    let path = environment.entry("PATH".into()).or_default();
    let separator = if path.is_empty() { "" } else { ":" };
    *path = format!("{}{separator}{path}", folder.display());
}

/// Finds a program as a shell in `folder` would, given this environment.
pub(crate) fn find_program(
    program: impl AsRef<Path>,
    environment: &BTreeMap<String, String>,
    folder: &Path,
) -> Option<PathBuf> {
    let found = which::which_in(program.as_ref(), environment.get("PATH"), folder).ok()?;
    Some(folder.join(found))
}

/// The features that the command line gives a suite before it is configured.
pub(crate) fn initial_features(options: &Options) -> impl Iterator<Item = String> {
    let leak_check = options.valgrind && options.valgrind_leak_check;
    [("valgrind", options.valgrind), ("vg_leak", leak_check)]
        .into_iter()
        .filter(|(_, present)| *present)
        .map(|(feature, _)| feature.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn variables(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
        let owned = |&(name, value): &(&str, &str)| (name.into(), value.into());
        pairs.iter().map(owned).collect()
    }

    #[test]
    fn only_listed_variables_with_a_value_reach_tests() {
        let options = Options {
            environment: variables(&[("PATH", "/bin"), ("HOME", "/h"), ("TMP", ""), ("CC", "x")]),
            working_dir: "/here".into(),
            extra_path: vec!["/first".into(), "second".into()],
            ..Options::default()
        };
        let expected = variables(&[
            ("PATH", "/first:/here/second:/bin"),
            ("HOME", "/h"),
            ("LLVM_DISABLE_CRASH_REPORT", "1"),
        ]);
        assert_eq!(for_tests(&options), expected);
    }
}
