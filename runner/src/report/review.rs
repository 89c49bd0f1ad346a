//! Shows a review of regenerated checks: on the terminal, as JSON and in GitHub's job summary.

use anyhow::{Context, Result};
use litrun_checks::review::{Figures, Line, Review, Row, Style};
use serde_json::{Value, json};

use super::settings::Reports;
use super::terminal::style::{ACTUAL, BOLD, EXPECTED, printable};
use super::{Event, Reporter, files, github};
use crate::support::{atomic, console};

/// Ends a run that regenerated checks with the review of them.
pub(super) struct Regenerated;

impl Reporter for Regenerated {
    fn report(&mut self, event: &Event<'_>) -> Result<()> {
        if let Event::Ended(run) = event {
            let mut whole = Review::default();
            let reviews = run
                .outcomes
                .iter()
                .filter_map(|it| it.result.review.as_deref());
            reviews.for_each(|it| whole.append(it.clone()));
            if !whole.is_empty() {
                console::print("\n");
                print(&whole.lines());
            }
        }
        Ok(())
    }
}

/// Prints a review, and writes the reports that were asked for.
pub(crate) fn publish(review: &Review, reports: &Reports) -> Result<()> {
    let lines = review.lines();
    if let Some(file) = &reports.json {
        let write = |out: &mut dyn std::io::Write| {
            serde_json::to_writer_pretty(&mut *out, &as_json(review))?;
            writeln!(out)
        };
        atomic::write_with(file, write).with_context(|| files::cannot_write(file))?;
    }
    if reports.github {
        github::append_to_summary(|room| summary(&lines, room))?;
    }
    print(&lines);
    Ok(())
}

fn print(lines: &[Line]) {
    let styled = |line: &Line| {
        let style = match line.style {
            Style::Plain => anstyle::Style::new(),
            Style::Heading => BOLD,
            Style::Old => EXPECTED,
            Style::New => ACTUAL,
        };
        format!("{style}{}{style:#}\n", printable(line.text.as_bytes()))
    };
    console::print_styled(&String::from_iter(lines.iter().map(styled)));
}

/// As many lines as fit in `room` bytes.
fn summary(lines: &[Line], room: usize) -> String {
    const ROOM_FOR_THE_END: usize = 200;
    let mut text = String::from("### litrun --review\n\n<pre lang=\"diff\">");
    let mut left = lines.len();
    for line in lines {
        let line = github::html(&(printable(line.text.as_bytes()) + "\n"));
        if text.len() + line.len() + ROOM_FOR_THE_END > room {
            break;
        }
        text += &line;
        left -= 1;
    }
    text += "</pre>\n\n";
    if left > 0 {
        text += &format!("{left} more lines do not fit here. The job's log has them all.\n\n");
    }
    text
}

fn as_json(review: &Review) -> Value {
    let rows = |rows: &[Row]| {
        Vec::from_iter(
            rows.iter()
                .map(|it| format!("{}{}", it.sign.mark(), it.text)),
        )
    };
    let figures = |[old, new]: [Figures; 2]| {
        let all = Figures::NAMES.iter().zip(old.0.into_iter().zip(new.0));
        Value::from_iter(
            all.filter(|(_, it)| *it != (0, 0))
                .map(|(name, it)| (*name, json!(it))),
        )
    };
    let functions = review.functions.iter().map(|it| {
        json!({
            "file": it.file,
            "line": it.line,
            "prefix": it.prefix,
            "function": it.name,
            "kind": it.comparison.kind.word(),
            "figures": figures(it.comparison.figures),
            "difference": rows(&it.comparison.difference),
        })
    });
    let edits = review.edits.iter().map(|it| {
        json!({ "file": it.file, "line": it.line, "what": it.what, "difference": rows(&it.difference) })
    });
    json!({ "functions": Vec::from_iter(functions), "edits": Vec::from_iter(edits) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_summary_keeps_to_its_room_and_holds_only_text() {
        let line = Line {
            style: Style::New,
            text: "</pre> <b>".into(),
        };
        let text = summary(&vec![line; 1000], 5000);
        assert!((4000..=5000).contains(&text.len()), "{text}");
        assert_eq!(text.matches("</pre>").count(), 1);
        assert!(text.contains("more lines do not fit"));
    }
}
