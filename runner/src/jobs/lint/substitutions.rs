//! Substitutions that do not exist. lit leaves them in the command as they are.

use std::path::Path;
use std::sync::LazyLock;

use litrun_shell::commands::{Call, Dialect, Input, LineModel, Role};
use regex::Regex;

use super::finding::Rule;
use super::run_lines::Slip;
use crate::run::Preparer;
use crate::suite::test::Test;

/// Programs whose arguments hold `%` for reasons of their own.
const TAKE_FORMATS: &str = "awk date echo egrep fgrep find grep printf sed seq stat time tr";

/// Looks only at what runs on this machine, since the rest may need what another one defines.
pub(super) fn examine(preparer: &Preparer<'_>, test: &Test) -> Vec<Slip> {
    // An unquoted word, or the value of an option, that starts as a substitution does.
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[\s<>=](%(?:\{[\w:-]+\}|[A-Za-z]\w*))").expect("it is valid")
    });
    let Ok(ready) = preparer.prepare(test) else {
        return Vec::new();
    };
    let is_escaped = |name: &str| {
        let escaped = format!("%{name}");
        ready
            .script
            .steps
            .iter()
            .any(|it| it.text.contains(&escaped))
    };
    let mut slips = Vec::new();
    for (line, number) in ready.expansion.lines.iter().zip(&ready.expansion.numbers) {
        let step = ready
            .script
            .run_lines()
            .find(|it| Some(*it.lines.start()) == *number);
        let Some(step) = step.filter(|_| line.text.contains('%')) else {
            continue;
        };
        let model = LineModel::of(&line.text, Dialect::Lit, &test.working_dir());
        for found in NAME.captures_iter(&step.text) {
            let name = &found[1];
            if model.calls().any(|call| uses(call, name)) && !is_escaped(name) {
                slips.push(Slip {
                    line: *step.lines.start(),
                    text: name.to_owned(),
                    rule: Rule::UnknownSubstitution,
                    message: format!(
                        "there is no substitution '{name}', so it stays as text; for a temporary \
                         file write '%t', and for a percent sign '%%'"
                    ),
                });
            }
        }
    }
    slips
}

/// Whether the name is still there, where no `%` of a pattern or a format would be.
fn uses(call: &Call, name: &str) -> bool {
    let mut files = call.writes.named.iter();
    let is_file = |path: &Path| {
        let relative = path.strip_prefix(&call.folder).unwrap_or(path);
        relative.to_string_lossy().starts_with(name)
    };
    let takes_formats = TAKE_FORMATS.split(' ').any(|it| it == call.name());
    let is_word = |arg: &String| {
        let value = arg.split_once('=').filter(|_| call.role != Role::FileCheck);
        arg.starts_with(name) || value.is_some_and(|(_, value)| value.starts_with(name))
    };
    files.any(|path| is_file(path))
        || matches!(&call.input, Input::File(path) if is_file(path))
        || (!takes_formats && call.args.iter().any(is_word))
}
