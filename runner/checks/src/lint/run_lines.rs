//! RUN lines that check less than they seem to: a forgotten pipe, or a line that is repeated.

use std::collections::HashMap;
use std::path::Path;

use bstr::ByteSlice;
use litrun_shell::commands::{
    Call, Dialect, Input, Line, LineModel, Model, Output, Role, unversioned_name,
};

use super::finding::{Finding, LintRule};

/// A finding in a RUN line, which has yet to be given its column.
pub struct Slip {
    /// Where the RUN line starts.
    pub(super) line: usize,
    /// The finding points at this text, or else at the line's keyword.
    pub(super) text: String,
    pub(super) rule: LintRule,
    pub(super) message: String,
}

impl Slip {
    /// The finding, given the test's contents.
    pub fn place(&self, file: &[u8]) -> Finding {
        let content = file.lines().nth(self.line - 1).unwrap_or_default();
        let at = content.find(&self.text).or_else(|| content.find("RUN:"));
        Finding {
            line: self.line,
            column: at.unwrap_or(0) + 1,
            rule: self.rule,
            message: self.message.clone(),
        }
    }
}

/// `scripts` has the test's lines after substitution, once for each way in which its `%if` conditions
/// can go. `numbers` says where each line starts in the file; `None` for the suite's preamble.
pub fn examine(
    test: &Path,
    working_dir: &Path,
    scripts: &[&[Line]],
    numbers: &[Option<usize>],
) -> Vec<Slip> {
    let models = Vec::from_iter(
        scripts
            .iter()
            .map(|it| Model::of(it, Dialect::Lit, working_dir)),
    );
    let mut slips = Vec::new();
    // The lines since the last one that may have changed anything, by their commands.
    let mut seen = HashMap::new();
    for (index, number) in numbers.iter().enumerate() {
        let Some(line) = *number else { continue };
        let forms = || models.iter().map(|model| &model.lines[index]);
        let mut add = |rule, text: &str, message| {
            let text = text.to_owned();
            slips.push(Slip {
                line,
                text,
                rule,
                message,
            });
        };
        if let Some(fault) = forms().find_map(|form| missing_pipe(form, test)) {
            add(
                LintRule::MissingPipe,
                "FileCheck",
                format!("{fault}; put '|' before it"),
            );
        }
        if !forms().all(only_checks) {
            seen.clear();
        } else if forms().any(|form| form.calls().any(|call| call.role != Role::Shell)) {
            let texts = scripts.iter().map(|it| &it[index].text);
            let commands =
                Vec::from_iter(forms().zip(texts).map(|(form, text)| spelling(form, text)));
            let first = *seen.entry(commands).or_insert(line);
            if first != line {
                let message = format!(
                    "this repeats the RUN line at line {first}, so it tests nothing new; \
                     change one of them, or delete it"
                );
                add(LintRule::DuplicateRun, "RUN:", message);
            }
        }
    }
    slips
}

/// The line without regard to spaces between its words.
fn spelling(line: &LineModel, text: &str) -> (Vec<Vec<String>>, String) {
    let words = line.calls().map(|call| call.args.clone());
    (words.collect(), text.split_whitespace().collect())
}

/// Whether a second run of the line could tell nothing. With some other line that may be the
/// point, as in a test of a cache.
fn only_checks(line: &LineModel) -> bool {
    // An option of these that is not known is far more likely to be new than to write a file.
    let is_plain = |call: &Call| {
        call.role == Role::Ptxas
            || (call.writes.named.is_empty()
                && (call.writes.is_complete
                    || (matches!(call.name(), "llc" | "opt") && call.output == Output::Pipe)))
    };
    !line.changes_shell() && line.calls().all(is_plain)
}

fn missing_pipe(line: &LineModel, test: &Path) -> Option<String> {
    let is_filecheck = |word: &str| unversioned_name(word) == "FileCheck";
    line.calls().find_map(|call| {
        if matches!(&call.output, Output::File(file) if is_filecheck(&file.to_string_lossy())) {
            return Some("the output is written to a file named FileCheck".to_owned());
        }
        if call.role == Role::FileCheck {
            let has_input = call.input != Input::Nothing
                || call.has_flag("input-file")
                || call.has_flag("allow-empty");
            let is_meant = call.is_negated() || call.filecheck_usage(None).is_none();
            return (!has_input && !is_meant).then(|| "FileCheck is given no input".to_owned());
        }
        // A wrapper such as `timeout` takes FileCheck as an argument too, but no input before it.
        let at = call.args.iter().position(|arg| is_filecheck(arg))?;
        let is_test = |arg: &String| test == Path::new(arg);
        let has_own_input =
            call.args[..at].iter().any(is_test) || call.input == Input::File(test.to_owned());
        let is_checker = call.args[at + 1..].iter().any(is_test);
        let is_slip = match call.role {
            Role::Compiler | Role::Ptxas => true,
            Role::Shell | Role::Files | Role::Comparison => false,
            _ => {
                has_own_input
                    && is_checker
                    && !call.name().contains("grep")
                    && !call.name().starts_with('%')
            }
        };
        is_slip.then(|| format!("FileCheck is only an argument of {}", call.name()))
    })
}
