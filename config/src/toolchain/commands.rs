//! Substitutions that decide which program a command in a RUN line means.

use std::path::Path;

use litrun_python::exception::reason_of;
use litrun_python::pattern::escape;
use rustix::io::Errno;

use crate::Substitution;

/// The shell runs these itself, so they need not be installed.
pub(crate) const BUILT_IN_TOOLS: [&str; 4] = ["FileCheck", "not", "count", "split-file"];

/// Next to one of these characters, a tool's name is part of a path or of a longer name.
pub(crate) const NOT_BEFORE: &str = r".-^/\<";
pub(crate) const NOT_AFTER: &str = "-.";

/// Programs that are released with LLVM, apart from the `llvm-` family and those run in-process.
const TOOLS: &str = "bugpoint clang clang++ dsymutil ld.lld ld64.lld llc lld lld-link lli mlir-opt
    mlir-translate obj2yaml opt sancov sanstats verify-uselistorder wasm-ld yaml2obj";

/// The `llvm-` family, without that prefix.
const FAMILY: &str = "addr2line ar as bcanalyzer bitcode-strip c-test cat cfi-verify cgdata config
    cov ctxprof-util cvtres cxxdump cxxfilt cxxmap debuginfo-analyzer diff dis dlltool dwarfdump
    dwarfutil dwp exegesis extract gsymutil ifs install-name-tool ir2vec jitlink lib
    libtool-darwin link lipo lto lto2 mc mca ml modextract mt nm objcopy objdump offload-binary
    opt-report otool pdbutil profdata profgen ranlib rc readelf readobj readtapi reduce remarkutil
    rtdyld sim size split stress strings strip symbolizer tblgen undname windres xray";

/// Where a command can begin, then any wrappers such as `not` or `env` and their arguments.
/// The runner substitutes in a line that starts with `\x01`, which stands for lit's label.
const BEFORE_COMMAND: &str = concat!(
    r"(?:^\x01?|[|;&(`])[ \t]*",
    r"(?:(?:not|env|xargs|timeout|exec|then|do|bash|sh|!|[A-Za-z0-9_]+=[!-~]*)[ \t]+",
    r#"(?:(?:-[!-~]*|[A-Z0-9_]+)[ \t]+)*["']?)*"#,
);

/// The name of every LLVM tool that a test may run.
pub(crate) fn llvm_tools() -> impl Iterator<Item = String> {
    let family = FAMILY.split_whitespace().map(|name| format!("llvm-{name}"));
    TOOLS.split_whitespace().map(String::from).chain(family)
}

/// Makes the commands in `names` come from `folder`. Arguments that look the same are left alone.
pub(crate) fn from_folder(names: &[String], folder: &Path) -> Substitution {
    let names: Vec<String> = names.iter().map(|name| regex::escape(name)).collect();
    let names = names.join("|");
    Substitution {
        pattern: format!(r#"({BEFORE_COMMAND})({names})(?=[ \t|;&<>)`"']|$)"#),
        replacement: format!(r"\g<1>{}/\g<2>", quoted(folder).replace('\\', r"\\")),
        captures: true,
    }
}

/// Replaces `key` wherever it stands.
pub(crate) fn literal(key: &str, replacement: impl Into<String>) -> Substitution {
    Substitution {
        pattern: regex::escape(key),
        replacement: replacement.into(),
        captures: false,
    }
}

/// Replaces `name`, unless it is the start of a longer one.
pub(crate) fn key(name: &str, replacement: impl Into<String>) -> Substitution {
    let mut substitution = literal(name, replacement);
    substitution.pattern += "(?![A-Za-z0-9_])";
    substitution
}

pub(crate) fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// lit's pattern for `key` as a word, with none of `before` in front of it or of `after` behind it.
/// `None` if the key has no word in it.
pub(crate) fn whole_word(key: &str, before: &str, after: &str) -> Option<String> {
    let start = key.find(is_word)?;
    let (sigil, word) = key.trim_end_matches(|c| !is_word(c)).split_at(start);
    let guard = |opening: &str, chars: &str| {
        let choices: Vec<_> = chars.chars().map(|c| escape(&c.to_string())).collect();
        if choices.is_empty() {
            String::new()
        } else {
            format!("{opening}({}))", choices.join("|"))
        }
    };
    Some(format!(
        r"{}{sigil}\b{word}\b{}",
        guard("(?<!", before),
        guard("(?!", after)
    ))
}

/// Each `%errc_…`, and this system's words for that error, quoted.
pub(crate) fn error_texts() -> [(&'static str, String); 4] {
    [
        ("%errc_ENOENT", Errno::NOENT),
        ("%errc_EISDIR", Errno::ISDIR),
        ("%errc_EINVAL", Errno::INVAL),
        ("%errc_EACCES", Errno::ACCESS),
    ]
    .map(|(key, number)| (key, format!("'{}'", reason_of(&number.into()))))
}

/// `path` as one word of a RUN line.
pub(crate) fn quoted(path: &Path) -> String {
    let path = path.to_string_lossy();
    shlex::try_quote(&path).map_or_else(|_| path.to_string(), String::from)
}
