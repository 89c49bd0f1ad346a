//! The failure view's colours, and a safe form of what tools print.

use anstyle::{AnsiColor, Style};

pub(in crate::report) const BOLD: Style = Style::new().bold();
pub(in crate::report) const DIM: Style = Style::new().dimmed();
pub(in crate::report) const ERROR: Style = AnsiColor::Red.on_default().bold();
pub(in crate::report) const EXPECTED: Style = AnsiColor::Red.on_default();
pub(in crate::report) const ACTUAL: Style = AnsiColor::Green.on_default();

const MAX_LINE_BYTES: usize = 2000;

/// One line with nothing in it that a terminal would act on.
pub(crate) fn printable(line: &[u8]) -> String {
    let shown = String::from_utf8_lossy(&line[..line.len().min(MAX_LINE_BYTES)]);
    let plain = anstream::adapter::strip_str(&shown).to_string();
    let ending = if line.len() > MAX_LINE_BYTES {
        "…"
    } else {
        ""
    };
    plain.replace(|c: char| c.is_control() && c != '\t', "\u{fffd}") + ending
}
