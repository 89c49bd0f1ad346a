//! Judges whether a line only reads files and writes to pipes, so that it may run out of turn.
//!
//! Only known programs qualify, and only with flags that give no sign of writing a file.

use super::interpreter::Shell;
use super::lookup::Rules;
use super::redirect::depends_on_process;
use super::syntax::{self, Command, List, Redirect};
use super::tools::{Tool, unversioned_name};

/// LLVM's flags and passes that write a file, or run other code, have one of these in their name.
const SUSPECT: &str = "cache callgraph dir dot dump-after dump-before export file gcov graph \
    interactive load= log- -log module-summary out= output path plugin print-changed profile report \
    repro save split-dwarf temp time-trace training view write";
/// Common flags that are harmless in spite of that.
const HARMLESS: &str = "filetype disable-output output-asm-variant file-header file-headers";
/// The flags whose value, when it is a word of its own, is not an input file.
const TAKES_VALUE: &str = "arch filetype global-isel-abort march mattr mcpu mtriple passes run-pass \
    start-after start-before stop-after stop-before triple x";

pub(super) fn is_independent(shell: &Shell<'_>, line: &List) -> bool {
    syntax::commands(line).all(|command| is_pure(shell, command))
}

fn is_pure(shell: &Shell<'_>, command: &Command) -> bool {
    let words: Vec<&str> = command.words.iter().map(|word| &*word.text).collect();
    let is_unknown = |word: &&str| {
        word.starts_with('@')
            || word.contains(super::readfile::OPENING)
            || depends_on_process(word.as_ref())
    };
    if command.words.iter().any(|word| word.is_glob)
        || words.iter().any(is_unknown)
        || !command.redirects.iter().all(only_reads)
    {
        return false;
    }
    let mut words = &words[..];
    while let [name, args @ ..] = words {
        // A script could do anything, whatever its name.
        let found = shell.find(name.as_ref(), &shell.state.environment, Rules::Posix);
        let is_known = match (Tool::of_llvm(name.as_ref()), found) {
            (Some(tool), found) => found.is_none_or(|found| found.is(tool)),
            (None, found) => found.is_some_and(|found| found.is_binary()),
        };
        match unversioned_name(name) {
            _ if !is_known => return false,
            "not" => words = args.strip_prefix(&["--crash"]).unwrap_or(args),
            name => return writes_no_file(name, args),
        }
    }
    false
}

fn only_reads(redirect: &Redirect) -> bool {
    let target = &*redirect.target.text;
    match (redirect.descriptor, redirect.operator) {
        (None, "<") => !depends_on_process(target.as_ref()),
        (Some(2), ">&") => target == "1",
        _ => target == "/dev/null",
    }
}

fn writes_no_file(program: &str, args: &[&str]) -> bool {
    match program {
        "FileCheck" | "count" | "grep" | "cat" | "echo" => true,
        "sed" => is_plain_substitution(args),
        // Given an input file and no `-o`, these write beside it.
        "llc" | "llvm-as" | "llvm-dis" => {
            LlvmArgs::scan(args).is_some_and(|args| args.names_output || args.inputs == 0)
        }
        "opt" | "llvm-mc" | "llvm-readobj" | "llvm-readelf" => LlvmArgs::scan(args).is_some(),
        "llvm-objdump" => {
            !args.iter().any(|it| it.contains("offloading")) && LlvmArgs::scan(args).is_some()
        }
        _ => false,
    }
}

/// Whether this is `sed [-e] s/a/b/[g] [FILE]`.
fn is_plain_substitution(args: &[&str]) -> bool {
    let ([script] | [script, _]) = args.strip_prefix(&["-e"]).unwrap_or(args) else {
        return false;
    };
    let parts: Vec<_> = script.split('/').collect();
    matches!(parts[..], ["s", _, _, "" | "g"])
        && !script.contains(['\\', '[', '\n'])
        && args.last().is_some_and(|last| !last.starts_with('-'))
}

#[derive(Default)]
struct LlvmArgs {
    names_output: bool,
    inputs: usize,
}

impl LlvmArgs {
    /// `None` if anything may name a file to write.
    fn scan(args: &[&str]) -> Option<Self> {
        let is_listed = |list: &str, name| list.split(' ').any(|listed| listed == name);
        let mut scanned = Self::default();
        let mut args = args.iter().copied();
        while let Some(arg) = args.next() {
            let Some(flag) = arg.strip_prefix('-') else {
                scanned.inputs += 1;
                continue;
            };
            let flag = flag.trim_start_matches('-');
            let (name, value) = match flag.split_once('=') {
                Some(pair) => pair,
                None if flag == "o" || is_listed(TAKES_VALUE, flag) => (flag, args.next()?),
                None => (flag, ""),
            };
            if name == "o" || name == "o-" {
                scanned.names_output = true;
                matches!((name, value), ("o", "-" | "/dev/null") | ("o-", "")).then_some(())?;
            } else if !is_listed(HARMLESS, name) {
                let text = format!("{name}={value}");
                let is_suspect = SUSPECT.split(' ').any(|part| text.contains(part));
                // `-oFILE` is a way to write `-o FILE`.
                let may_be_output = name.starts_with('o') && !name.starts_with("opt");
                (!is_suspect && !may_be_output && !text.contains('/')).then_some(())?;
            }
        }
        // A second word that is no flag is the value of one that we do not know.
        (scanned.inputs <= 1).then_some(scanned)
    }
}

#[cfg(test)]
mod tests {
    use super::writes_no_file;

    #[test]
    fn only_commands_that_write_no_file_qualify() {
        let table = [
            (
                "llc -mtriple=amdgcn -mcpu gfx900 -verify-machineinstrs",
                true,
            ),
            ("llc -run-pass none -o - a.mir", true),
            ("llc -filetype=obj a.ll -o /dev/null", true),
            ("llc a.ll", false),
            ("llc -o a.s", false),
            ("llc -o=a.s", false),
            ("llc -oa.s", false),
            ("llc -o - -pass-remarks-output=remarks", false),
            ("llc -o - -split-dwarf-output a.dwo", false),
            ("llc -time-trace", false),
            ("opt -S -passes=instcombine a.ll", true),
            ("opt -disable-output -passes=dot-cfg a.ll", false),
            ("opt -passes insert-gcov-profiling", false),
            ("opt -load-pass-plugin=p.so", false),
            ("opt -load p.so", false),
            ("opt -unknown=/tmp/x", false),
            ("opt -unknown x a.ll", false),
            ("sed s/A/4/g a.ll", true),
            ("sed -i s/A/4/ a.ll", false),
            ("sed s/A/4/ -i", false),
            ("sed s/A/4/wout", false),
            ("ptxas -c -", false),
        ];
        for (line, expected) in table {
            let words: Vec<_> = line.split(' ').collect();
            assert_eq!(writes_no_file(words[0], &words[1..]), expected, "{line}");
        }
    }
}
