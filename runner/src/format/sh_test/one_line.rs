//! `litrun file.ll:12`: one RUN line on its own.

use super::Ready;
use crate::script::{Expansion, ScriptError};
use crate::test::Test;

/// Leaves only the suite's preamble and the RUN line that covers `line`.
pub(super) fn narrow(ready: &mut Ready, test: &Test, line: usize) -> Result<(), ScriptError> {
    let starts = || {
        ready
            .script
            .run_lines()
            .map(|step| step.lines.start().to_string())
    };
    let Some(step) = ready
        .script
        .run_lines()
        .find(|step| step.lines.contains(&line))
    else {
        let starts = Vec::from_iter(starts()).join(", ");
        return Err(ScriptError::at(
            line,
            format!("no RUN line is here; they start at lines {starts}"),
        ));
    };
    let start = *step.lines.start();
    let earlier = needs_earlier_lines(&ready.expansion, test, start);
    if !earlier.is_empty() {
        let earlier = Vec::from_iter(earlier.iter().map(usize::to_string)).join(", ");
        ready.notes.push(format!(
            "the RUN line at line {start} may depend on files or settings made by earlier lines \
             ({earlier}), which did not run; name the file alone to run them"
        ));
    }
    let is_kept = |number: &Option<usize>| number.is_none_or(|number| number == start);
    let Expansion {
        lines,
        numbers,
        skipped_branches,
    } = &mut ready.expansion;
    let mut kept = numbers.iter().map(is_kept);
    lines.retain(|_| kept.next() == Some(true));
    numbers.retain(is_kept);
    skipped_branches.retain(|(number, _)| is_kept(number));
    // XFAIL says that some line fails, not this one.
    ready.expects_failure = false;
    Ok(())
}

/// The earlier RUN lines that change the shell's state, or share temporary files with the one at `start`.
pub(super) fn needs_earlier_lines(expansion: &Expansion, test: &Test, start: usize) -> Vec<usize> {
    let output_dir = test.working_dir().join("Output");
    let unquoted = |text: &str| text.replace(['\'', '"', '\\'], "");
    let output_dir = unquoted(&output_dir.to_string_lossy());
    let uses_temp = |text: &str| unquoted(text).contains(&output_dir);
    let changes_state = |text: &str| {
        let mut commands = text
            .split([';', '&', '|'])
            .filter_map(|command| command.split_whitespace().next());
        commands.any(|name| ["cd", "pushd", "popd", "export", "ulimit", "umask"].contains(&name))
    };
    let lines = || {
        let numbered = expansion.numbers.iter().zip(&expansion.lines);
        numbered.filter_map(|(number, line)| Some(((*number)?, line.text.as_str())))
    };
    let shares_files = lines().any(|(number, text)| number == start && uses_temp(text));
    lines()
        .filter(|(number, text)| {
            *number < start && (changes_state(text) || (shares_files && uses_temp(text)))
        })
        .map(|(number, _)| number)
        .collect()
}
