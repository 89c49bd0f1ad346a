//! Says how many tests were left out, and why the others ran.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::check::{Change, Reason};
use crate::report::short_path;

/// How many reasons are named.
const MAX_NAMED: usize = 10;

pub(super) fn of_choice(left_out: usize, reasons: &BTreeMap<Reason, usize>) -> String {
    let ran: usize = reasons.values().sum();
    let mut text = format!("--affected left out {left_out} test(s), and chose {ran}");
    text += if ran == 0 { "." } else { ":" };
    let mut reasons = Vec::from_iter(reasons);
    reasons.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
    let (named, others) = reasons.split_at(reasons.len().min(MAX_NAMED));
    for (reason, count) in named {
        let _ = write!(text, "\n  {count} {}", in_words(reason));
    }
    if !others.is_empty() {
        let count: usize = others.iter().map(|(_, count)| **count).sum();
        let _ = write!(text, "\n  {count} for {} other reason(s)", others.len());
    }
    text
}

fn in_words(reason: &Reason) -> String {
    match reason {
        Reason::NoRecord => "have no record of a pass".into(),
        Reason::Unknown(what) => format!("{what}, and so always run"),
        Reason::Litrun => "were recorded by another litrun".into(),
        Reason::OwnFile => "were edited".into(),
        Reason::Recipe(part) => format!("depend on {part}, which has changed"),
        Reason::File(path) => format!("use {}, which has changed", short_path(path).display()),
        Reason::Whole(path, why) => format!(
            "use {}, which has changed and counts as a whole: {why}",
            short_path(path).display()
        ),
        Reason::Common(path, part) => format!(
            "use {}, which has a change in its {part}",
            short_path(path).display()
        ),
        Reason::Function(change, name) => match change {
            Change::Code => format!("enter {name}"),
            Change::Line => format!("fail an assertion in {name}, whose line has moved"),
            Change::Doubt => {
                format!(
                    "enter {name}, which reaches something that the object files do not explain"
                )
            }
            Change::Gone => "enter a function that is gone or renamed".into(),
            Change::Revision => format!(
                "enter {name}, which uses the revision of the source; build with LLVM_APPEND_VC_REV=OFF"
            ),
        },
        Reason::Linkage => "use files whose exported data or names have changed".into(),
    }
}
