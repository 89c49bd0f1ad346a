//! Substitutions that do not exist. lit leaves them in the command as they are.

use std::path::Path;
use std::sync::LazyLock;

use litrun_shell::commands::{Call, Dialect, Input, LineModel, Role};
use regex::Regex;

use super::finding::LintRule;
use super::run_lines::Slip;

/// Programs whose arguments hold `%` for reasons of their own.
const TAKE_FORMATS: &str = "awk date echo egrep fgrep find grep printf sed seq stat time tr";

/// Looks at the RUN line that starts at `line`, as it is `written` and as it is `expanded`. `script` is
/// the text of all the test's RUN and DEFINE lines.
pub fn examine(
    line: usize,
    written: &str,
    expanded: &str,
    script: &[&str],
    working_dir: &Path,
) -> Vec<Slip> {
    // An unquoted word, or the value of an option, that starts as a substitution does.
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[\s<>=](%(?:\{[\w:-]+\}|[A-Za-z]\w*))").expect("it is valid")
    });
    if !expanded.contains('%') {
        return Vec::new();
    }
    let model = LineModel::of(expanded, Dialect::Lit, working_dir);
    let is_escaped = |name: &str| script.iter().any(|text| text.contains(&format!("%{name}")));
    let mut slips = Vec::new();
    for found in NAME.captures_iter(written) {
        let name = &found[1];
        if model.calls().any(|call| uses(call, name)) && !is_escaped(name) {
            slips.push(Slip {
                line,
                text: name.to_owned(),
                rule: LintRule::UnknownSubstitution,
                message: format!(
                    "there is no substitution '{name}', so it stays as text; for a temporary file \
                     write '%t', and for a percent sign '%%'"
                ),
            });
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
