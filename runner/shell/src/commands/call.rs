//! One command of a pipeline: its program, its arguments, and what it does to files.

use std::ffi::OsString;
use std::ops::Range;
use std::path::{Path, PathBuf};

use litrun_filecheck::outline::{self, Usage};

use super::syntax::{Command, Word};
use super::{Dialect, Files, Input, Output, READFILE, files, programs, unversioned_name};

/// What a program is for. It says nothing of side effects: see [`Call::writes`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// `llc`, `opt`, `llvm-mc`, `llvm-as`, `llvm-dis`, `mlir-opt` or `clang -cc1`.
    Compiler,
    Ptxas,
    FileCheck,
    Count,
    /// Turns its input into text, as `grep` and `llvm-objdump` do.
    Filter,
    /// Such as `diff` and `md5sum`.
    Comparison,
    /// Makes or removes files, as `mkdir` and `split-file` do.
    Files,
    /// Such as `cd`, `echo` and `true`.
    Shell,
    Unknown,
}

/// One command of a pipeline.
#[derive(Debug, Clone)]
pub struct Call {
    /// As written. The model goes by this name, so a script of the same name would deceive it.
    pub program: String,
    pub args: Vec<String>,
    /// The words before the program: `not`, `--crash`, `!`, and `env` with its settings.
    pub wrappers: Vec<String>,
    pub role: Role,
    /// Where it runs, after any `cd`.
    pub folder: PathBuf,
    pub input: Input,
    pub output: Output,
    pub errors: Output,
    pub reads: Files,
    pub writes: Files,
    /// Such as its folder, its environment or its limits.
    pub changes_shell: bool,
    /// Where it stands in the line, in bytes.
    pub span: Range<usize>,
}

impl Call {
    /// Reads the command at `index` of a pipeline.
    pub(super) fn of(pipeline: &[Command], index: usize, dialect: Dialect, folder: &Path) -> Self {
        let command = &pipeline[index];
        let (wrappers, rest) = command.words.split_at(wrapper_count(&command.words));
        let texts = |words: &[Word]| words.iter().map(|word| word.text.clone()).collect();
        let is_last = index + 1 == pipeline.len();
        let mut call = Self {
            program: rest[0].text.clone(),
            args: texts(&rest[1..]),
            wrappers: texts(wrappers),
            role: Role::Unknown,
            folder: folder.to_owned(),
            input: if index == 0 {
                Input::Nothing
            } else {
                Input::Pipe
            },
            output: if is_last { Output::Log } else { Output::Pipe },
            errors: Output::Log,
            reads: Files::NONE,
            writes: Files::NONE,
            changes_shell: false,
            span: command.span.clone(),
        };
        for redirect in &command.redirects {
            call.redirect(redirect, dialect);
        }
        programs::describe(&mut call);
        let is_unsettled = |word: &Word| word.is_glob || word.text.contains(READFILE);
        if command.words.iter().any(is_unsettled) {
            call.forget_files();
        }
        call
    }

    /// Admits that it may read and write files besides those that are named.
    pub(super) fn forget_files(&mut self) {
        self.reads.is_complete = false;
        self.writes.is_complete = false;
    }

    /// The program without its folder and version, such as `llc`.
    pub fn name(&self) -> &str {
        unversioned_name(&self.program)
    }

    /// Each `not` and `env` before the program, and the program, as written.
    pub fn programs(&self) -> impl Iterator<Item = &str> {
        let is_program = |word: &&String| *word == "env" || is_not(word);
        let wrappers = self.wrappers.iter().filter(is_program);
        wrappers.chain([&self.program]).map(String::as_str)
    }

    /// Whether it stands behind `not` or `!`.
    pub fn is_negated(&self) -> bool {
        self.wrappers.iter().any(|word| word == "!" || is_not(word))
    }

    pub fn expects_crash(&self) -> bool {
        self.wrappers.iter().any(|word| word == "--crash")
    }

    /// The value that an `env` before the program gives to a variable.
    pub fn variable(&self, name: &str) -> Option<&str> {
        let mut wrappers = self.wrappers.iter().rev();
        wrappers.find_map(|word| word.strip_prefix(name)?.strip_prefix('='))
    }

    /// The values given as `-name=value` or `-name value`, with one dash or two.
    pub fn options<'a>(&'a self, names: &[&str]) -> impl Iterator<Item = &'a str> {
        let mut args = self.args.iter().map(String::as_str);
        std::iter::from_fn(move || {
            loop {
                if let Some((name, value)) = split_flag(args.next()?)
                    && names.contains(&name)
                {
                    return value.or_else(|| args.next());
                }
            }
        })
    }

    /// The last value of an option, which is named without dashes.
    pub fn option(&self, name: &str) -> Option<&str> {
        self.options(&[name]).last()
    }

    /// Whether a flag is given, with or without a value.
    pub fn has_flag(&self, name: &str) -> bool {
        let mut flags = self.args.iter().filter_map(|arg| split_flag(arg));
        flags.any(|(given, _)| given == name)
    }

    /// The prefixes and the check file, if this is a valid call of FileCheck.
    /// `inherited` is the test's `FILECHECK_OPTS`.
    pub fn filecheck_usage(&self, inherited: Option<&str>) -> Option<Usage> {
        let options = self.variable("FILECHECK_OPTS").or(inherited);
        let args = (["FileCheck"].into_iter())
            .chain(options.unwrap_or_default().split_whitespace())
            .chain(self.args.iter().map(String::as_str));
        (self.role == Role::FileCheck)
            .then(|| outline::usage(&Vec::from_iter(args.map(OsString::from))))?
    }

    /// This call if it is FileCheck's, or a guess at the one that an unknown program makes of its
    /// arguments, as in `timeout 5 FileCheck a.ll`.
    pub fn inner_filecheck(&self) -> Option<Self> {
        let mut inner = self.clone();
        if self.role == Role::Unknown {
            let is_filecheck = |arg: &String| unversioned_name(arg) == "FileCheck";
            let start = self.args.iter().position(is_filecheck)?;
            inner.wrappers.extend(inner.args.drain(..start));
            (inner.program, inner.role) = (inner.args.remove(0), Role::FileCheck);
        }
        (inner.role == Role::FileCheck).then_some(inner)
    }

    /// A guess at every path that the command names, whether or not its program is known.
    /// Most of a command's words are no paths, so many of these will not exist.
    pub fn mentioned_paths(&self) -> Vec<PathBuf> {
        let words = self.wrappers.iter().chain(&self.args);
        let pieces =
            words.flat_map(|word| word.split(['=', ',', ':', '@', '{', '}']).chain([&**word]));
        let names = pieces.filter_map(|piece| match piece.starts_with('-') {
            true => Some(&piece[piece.find('/')?..]),
            false => Some(piece).filter(|it| !it.is_empty()),
        });
        let paths = names.map(|name| files::resolve(&self.folder, name));
        let named = self.reads.named.iter().chain(&self.writes.named).cloned();
        // A wildcard stands for its folder.
        let is_literal = |path: &&Path| !path.to_string_lossy().contains(['*', '?']);
        let mut paths: Vec<_> = (paths.chain(named))
            .filter_map(|path| path.ancestors().find(is_literal).map(Path::to_owned))
            .collect();
        paths.sort();
        paths.dedup();
        paths
    }
}

/// The name and value of `-name`, `--name` or `-name=value`.
pub(super) fn split_flag(arg: &str) -> Option<(&str, Option<&str>)> {
    let flag = arg.strip_prefix('-').filter(|flag| !flag.is_empty())?;
    let flag = flag.strip_prefix('-').unwrap_or(flag);
    Some(match flag.split_once('=') {
        Some((name, value)) => (name, Some(value)),
        None => (flag, None),
    })
}

fn is_not(word: &str) -> bool {
    word == "not" || (word.ends_with("/not") && !word.contains('='))
}

/// How many words stand before the program. A last `env` or `not` is the program itself.
fn wrapper_count(words: &[Word]) -> usize {
    let text = |index: usize| words.get(index).map(|word| word.text.as_str());
    let mut start = 0;
    loop {
        let mut next = start + 1;
        match text(start).unwrap_or_default() {
            "!" => {}
            "env" => loop {
                next += match text(next) {
                    Some("-u") => 2,
                    Some(word) if word == "-i" || word.contains('=') => 1,
                    _ => break,
                };
            },
            word if is_not(word) => next += usize::from(text(next) == Some("--crash")),
            _ => return start,
        }
        if next >= words.len() {
            return start;
        }
        start = next;
    }
}
