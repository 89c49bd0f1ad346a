//! Shows the rules, and settles which are taken.

use std::collections::BTreeSet;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;

use litrun_checks::mend::{COMMON, Evidence, MendRule, RuleEvidence};
use litrun_process::{Control, Interest};

use crate::jobs::mend::Mending;
use crate::support::console;

/// The most of a line that an example shows.
const EXAMPLE_WIDTH: usize = 120;

pub(super) fn choose(
    evidence: &Evidence<'_>,
    how: Mending,
    control: &Control,
) -> BTreeSet<MendRule> {
    let offers = evidence.offers();
    let mut taken = BTreeSet::new();
    if offers.is_empty() {
        console::print("\n--mend found no word replacement that makes a test pass.\n\n");
        return taken;
    }
    let can_ask = how == Mending::Ask && io::stdin().is_terminal();
    let mut is_asking = can_ask;
    let mut takes_common = how == Mending::All;
    console::print(&format!(
        "\n--mend found {}:\n",
        counted(offers.len(), "rule")
    ));
    for (number, (rule, finding)) in (1..).zip(offers) {
        console::print(&describe(number, rule, finding));
        let is_common = finding.tests >= COMMON;
        let mut is_taken = takes_common && is_common;
        while is_asking {
            console::print(&format!(
                "     Take it? [y]es, [n]o, [a]ll from here that {COMMON} tests need, [q]uit asking: "
            ));
            match read_line(control).as_deref() {
                Some("y" | "yes") => is_taken = true,
                Some("n" | "no" | "") => {}
                Some("a" | "all") => (is_asking, takes_common, is_taken) = (false, true, is_common),
                Some("q" | "quit") | None => is_asking = false,
                Some(_) => continue,
            }
            break;
        }
        if takes_common && !is_common {
            console::print(&format!(
                "     Not taken: fewer than {COMMON} tests need it, so it may be a bug.\n"
            ));
        }
        taken.extend(is_taken.then(|| rule.clone()));
    }
    if how == Mending::Ask && !can_ask {
        console::print(&format!(
            "\nNone was taken, since there is no terminal to ask on. \
             --mend=all takes those that {COMMON} tests or more need.\n"
        ));
    }
    console::print("\n");
    taken
}

fn describe(number: usize, rule: &MendRule, finding: &RuleEvidence) -> String {
    let shown = |text: &[u8]| {
        let text = String::from_utf8_lossy(text);
        let words = Vec::from_iter(text.split_whitespace()).join(" ");
        String::from_iter(
            words
                .chars()
                .filter(|c| !c.is_control())
                .take(EXAMPLE_WIDTH),
        )
    };
    let example = &finding.example;
    format!(
        "\n{number:>3}. {rule}: {} in {}, such as {}\n     - {}\n     + {}\n",
        counted(finding.checks, "check"),
        counted(finding.tests, "test"),
        shown(example.place.as_bytes()),
        shown(&example.pattern),
        shown(&example.output),
    )
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The user's answer, in lower case. `None` at the end of the input, or on Ctrl-C.
fn read_line(control: &Control) -> Option<String> {
    let stdin = io::stdin();
    while !control
        .wait(&[(stdin.as_fd(), Interest::Read)], None)
        .ok()?[0]
    {
        if control.is_cancelled() {
            return None;
        }
    }
    // A terminal gives one line for each read, so nothing is left waiting in the buffer.
    let mut line = String::new();
    (stdin.read_line(&mut line).ok()? > 0).then(|| line.trim().to_lowercase())
}
