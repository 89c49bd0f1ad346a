//! Words a failure so that others with the same cause are worded the same.

use std::sync::LazyLock;

use bstr::ByteSlice;
use litrun_checks::review::{self, Checks, without_register_names};
use litrun_filecheck::cli::{Failure, Mismatch};
use litrun_filecheck::outline::Kind;
use litrun_shell::commands::unversioned_name;
use regex::Regex;

use super::{CauseKind, CommandResult};

const MAX_SUMMARY_CHARS: usize = 160;

macro_rules! regex {
    ($pattern:expr) => {{
        static REGEX: LazyLock<Regex> =
            LazyLock::new(|| Regex::new($pattern).expect("the pattern is valid"));
        &*REGEX
    }};
}

/// The name of a command's program, without its folder or version.
pub(super) fn program(command: &CommandResult) -> String {
    let is_wrapper = |word: &&String| {
        word.starts_with('-')
            || word.contains('=')
            || ["not", "env", "!"].contains(&unversioned_name(word))
    };
    let written = command.args.iter().find(|word| !is_wrapper(word));
    match (&command.program, written) {
        (Some(program), _) => unversioned_name(&program.to_string_lossy()).to_owned(),
        (None, written) => written.map_or("", |word| unversioned_name(word)).to_owned(),
    }
}

/// A message without the paths, quoted names, values and numbers of one test.
pub(super) fn generic(message: &str) -> String {
    let names = regex!(
        r#"(?x)
        \B'[^'-][^']*' | "[^"]*" | ‘[^’]*’      # quoted, unless it is a flag
        | [^\s'"(=]*/[^\s'",)]*[^\s'",):]       # a path
        | [%@$!][\w.$]+                         # a value, a global, a register
        | \bin\ function:?\ [\w.$]+(\ .*?\):)?  # with its type, as in LLVM's diagnostics
        "#
    );
    let nameless = names.replace_all(message.trim(), "…");
    let words = Vec::from_iter(numberless(&nameless).split_whitespace()).join(" ");
    words.chars().take(MAX_SUMMARY_CHARS).collect()
}

/// The crash, error or failed check that a program's output tells of.
pub(super) fn of_output(text: &str) -> Option<(CauseKind, String)> {
    if text.contains("Stack dump:") || text.contains("PLEASE submit a bug report") {
        return Some((CauseKind::Crash, of_crash(text)));
    }
    let found = regex!(r"(?im)(?:\b(?:error|fatal) *:|^LLVM ERROR:) *(\S.*)").captures(text)?;
    let check = regex!(r"^\S+: ((?:expected|excluded) string .*|is (?:not )?on the .*)");
    let message = regex!(r"^\S+:\d+:\d+: ").replace(&found[1], "");
    Some(match check.captures(&message) {
        Some(check) => (CauseKind::Mismatch, generic(&check[1])),
        None => (CauseKind::Error, generic(&message)),
    })
}

/// Its message and the pass that it was in. With no message, the function that it was in.
fn of_crash(text: &str) -> String {
    let complaint = regex!(
        r"(?mx)
        ^\*\*\*\ (Bad\ machine\ code:\ .*)\ \*\*\*
        | LLVM\ ERROR:\ (Cannot\ select:)(?:.*?\ =(\ [\w:]+)|(\ intrinsic\ \S+))
        | (?:LLVM\ ERROR|error\ in\ backend):\ (.*)
        | (Assertion\ .*\ failed)
        | ^(.*)\nUNREACHABLE\ executed"
    );
    let message = complaint.captures(text).map(|found| {
        let parts = found.iter().skip(1).flatten().map(|part| part.as_str());
        match String::from_iter(parts) {
            // These quote the compiler's own source or tables, which is what tells them apart.
            fixed if fixed.starts_with("Assertion") || fixed.starts_with("Cannot select") => fixed,
            message => generic(&message),
        }
    });
    let frame = || {
        let frames = regex!(r"(?m)^ *#?\d+ .*?0x[[:xdigit:]]+ (\w[^(\n]*::[^(\n]*)");
        let mut names = frames.captures_iter(text).map(|found| found[1].to_owned());
        let name = names.find(|name| !name.starts_with("llvm::sys::"))?;
        Some(format!("crashed at {name}"))
    };
    let message = message.or_else(frame).unwrap_or_else(|| "crashed".into());
    let passes = regex!(r#"Running pass (?:'([^']*)'|"([^"<(]*)|(\w+))"#).captures_iter(text);
    let pass =
        (passes.last()).and_then(|found| Some(found.iter().skip(1).flatten().next()?.as_str()));
    match pass {
        Some(pass) => format!("{message}, in pass '{pass}'"),
        None => message,
    }
}

/// Says so if every failed directive differs from the output only in registers or in order.
pub(super) fn of_renaming(mismatch: &Mismatch) -> Option<&'static str> {
    let source = std::fs::read(&mismatch.check_file).unwrap_or_default();
    let lines: Vec<_> = mismatch
        .failures
        .iter()
        .map(|it| it.line)
        .collect::<Option<_>>()?;
    let kind =
        Checks::of(&source.to_str_lossy()).compare_failures(&lines, &mismatch.input.to_str_lossy());
    let is_renamed = |failure| differs_in_register_names(failure, &mismatch.input);
    match kind {
        Some(review::Kind::Registers) => Some("only registers differ"),
        Some(review::Kind::Order) => Some("only registers and the order of instructions differ"),
        Some(_) => None,
        None => (mismatch.failures.iter().all(is_renamed))
            .then_some("register names differ, in partial checks"),
    }
}

fn differs_in_register_names(failure: &Failure, input: &[u8]) -> bool {
    let Some(nearest) = failure
        .nearest(input, &|_| true)
        .filter(|_| failure.found.is_none())
    else {
        return false;
    };
    let [pattern, line] =
        [failure.wording.text(), nearest.line].map(|it| without_register_names(&it.to_str_lossy()));
    // A pattern with a regex or a variable can only be compared word by word.
    let is_name =
        |(old, new): &(String, String)| without_register_names(old) == without_register_names(new);
    !nearest.changes.is_empty()
        && (line.contains(&pattern) && pattern.as_bytes() != failure.wording.text()
            || failure.differing_words(input).iter().all(is_name))
}

/// The first words that differ between a directive and the line that it was meant for.
pub(super) fn of_mismatch(mismatch: &Mismatch, failure: &Failure) -> String {
    let input = &mismatch.input;
    let pattern = failure.wording.text().to_str_lossy();
    let first_word = |text: &str| numberless(text.split_whitespace().next().unwrap_or_default());
    if failure.cut_by_label(input).is_some() {
        return "the next CHECK-LABEL matches too early".into();
    }
    match (failure.kind, &failure.found) {
        (Kind::Not, _) => format!("`{}` is there, but must not be", first_word(&pattern)),
        (Kind::Next | Kind::Empty, Some(_)) => {
            let between = input[failure.searched.start..]
                .lines()
                .nth(1)
                .unwrap_or_default();
            match first_word(&between.to_str_lossy()) {
                word if word.is_empty() => "a blank line comes between".into(),
                word => format!("a line with `{word}` comes between"),
            }
        }
        (_, Some(_)) => generic(&failure.message),
        (_, None) => match failure.differing_words(input).first() {
            Some((old, new)) if numberless(old) == numberless(new) => {
                format!("a number differs in `{}`", first_word(&pattern))
            }
            Some((old, new)) => of_words(old, new),
            None => {
                let literal = regex!(r"\{\{.*?\}\}+|\[\[.*?\]\]+").replace_all(&pattern, "…");
                format!("no line is like `{}`", generic(&literal))
            }
        },
    }
}

fn of_words(old: &str, new: &str) -> String {
    match (numberless(old.trim()), numberless(new.trim())) {
        (old, new) if old.is_empty() => format!("`{new}` is new"),
        (old, new) if new.is_empty() => format!("`{old}` is gone"),
        (old, new) => format!("`{old}` became `{new}`"),
    }
}

fn numberless(text: &str) -> String {
    regex!(r"0x[[:xdigit:]]+|\d+")
        .replace_all(text, "N")
        .into_owned()
}
