//! Writes diagnostics in the form that LLVM's tools share: a place, a message, a line and a caret.

pub(crate) mod dump;

use std::io::Write;
use std::ops::Range;

use crate::source::Source;

const TAB_STOP: usize = 8;
const FLUSH_AT: usize = 32 << 10;

// The exact sequences that LLVM writes.
const RESET: &str = "\x1b[0m";
const BOLD: &str = "\x1b[1m";
const GREY: &str = "\x1b[0;1;30m";
const RED: &str = "\x1b[0;1;31m";
const GREEN: &str = "\x1b[0;1;32m";
const BLUE: &str = "\x1b[0;1;34m";
const MAGENTA: &str = "\x1b[0;1;35m";
const CYAN: &str = "\x1b[0;1;36m";
const ON_CYAN: &str = "\x1b[0;1;46m";

#[derive(Clone, Copy)]
pub(crate) enum Severity {
    Error,
    Remark,
    Note,
}

/// A buffered stream. A failed write is ignored, since it must not change the verdict.
pub(crate) struct Printer<'w> {
    output: &'w mut dyn Write,
    buffer: Vec<u8>,
    color: bool,
}

impl<'w> Printer<'w> {
    pub fn new(output: &'w mut dyn Write, color: bool) -> Self {
        Self {
            output,
            buffer: Vec::new(),
            color,
        }
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
        if self.buffer.len() >= FLUSH_AT {
            self.flush();
        }
    }

    fn flush(&mut self) {
        let _ = self.output.write_all(&self.buffer);
        self.buffer.clear();
    }

    fn style(&mut self, style: &str) {
        if self.color {
            self.write(style.as_bytes());
        }
    }

    fn styled(&mut self, style: &str, text: impl AsRef<[u8]>) {
        self.style(style);
        self.write(text.as_ref());
        self.style(RESET);
    }

    /// Points at the start of `span`, and underlines the rest of it on that line.
    pub fn diagnostic(
        &mut self,
        source: &Source,
        span: Range<usize>,
        severity: Severity,
        message: &str,
    ) {
        let bounds = source.line_around(span.start);
        let line = &source.text[bounds.clone()];
        let underlined = span.start - bounds.start..span.end.min(bounds.end) - bounds.start;
        let (style, word) = match severity {
            Severity::Error => (RED, "error: "),
            Severity::Remark => (BLUE, "remark: "),
            Severity::Note => (GREY, "note: "),
        };
        let number = source.line_of(span.start);
        self.styled(
            BOLD,
            format!("{}:{number}:{}: ", source.name, underlined.start + 1),
        );
        self.styled(style, word);
        self.styled(BOLD, format!("{message}\n"));
        self.write(&expand_tabs(
            line,
            line.iter()
                .map(|&byte| if byte == b'\t' { b' ' } else { byte }),
        ));
        // Bytes are not columns outside ASCII, so a caret would mislead.
        if line.is_ascii() {
            let mut carets = vec![b' '; underlined.start];
            carets.push(b'^');
            carets.resize(underlined.end.max(carets.len()), b'~');
            self.styled(GREEN, expand_tabs(line, carets.into_iter()));
        }
    }
}

impl Drop for Printer<'_> {
    fn drop(&mut self) {
        self.flush();
    }
}

/// A line of `cells`, in which one that stands for a tab of `line` is repeated up to the tab stop.
fn expand_tabs(line: &[u8], cells: impl Iterator<Item = u8>) -> Vec<u8> {
    let mut expanded = Vec::new();
    for (index, cell) in cells.enumerate() {
        expanded.push(cell);
        if line.get(index) == Some(&b'\t') {
            expanded.resize(expanded.len().next_multiple_of(TAB_STOP), cell);
        }
    }
    expanded.push(b'\n');
    expanded
}
