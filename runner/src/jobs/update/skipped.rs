//! Finds the FileCheck calls that a `%if` leaves out of a test on this machine.

use litrun_checks::skipped::{self, SkippedCall};
use litrun_shell::commands::Call;

use crate::run::Ready;
use crate::suite::script::StepKind;
use crate::suite::test::Test;

pub(crate) fn skipped_calls(test: &Test, ready: &Ready) -> Vec<SkippedCall> {
    let (script, expansion, model) = (&ready.script, &ready.expansion, ready.model(test));
    let options = test
        .config
        .environment
        .get("FILECHECK_OPTS")
        .map(String::as_str);
    let mut definitions: Vec<(&str, &str)> = Vec::new();
    let mut found = Vec::new();
    for step in &script.steps {
        if step.kind != StepKind::Run {
            // As in lit, the latest `DEFINE` is substituted first.
            if let Ok((name, value)) = step.definition() {
                match definitions.iter_mut().find(|(other, _)| *other == name) {
                    Some(known) => known.1 = value,
                    None => definitions.insert(0, (name, value)),
                }
            }
            continue;
        }
        let line = *step.lines.start();
        let Some(index) = expansion.numbers.iter().position(|it| *it == Some(line)) else {
            continue;
        };
        let substitute = |text: String, (name, value): &(&str, &str)| text.replace(name, value);
        let text = definitions.iter().fold(step.text.clone(), substitute);
        let ran = (model.lines[index].calls().filter_map(Call::inner_filecheck))
            .filter_map(|call| call.filecheck_usage(options))
            .map(|usage| usage.check_prefixes.into_iter().collect());
        found.extend(skipped::calls(line, &text, ran.collect()));
    }
    found
}
