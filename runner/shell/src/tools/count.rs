//! LLVM's `count`: succeeds when its input has the given number of lines.

use std::io::{self, BufRead, BufReader};

use super::ToolCall;

pub(super) fn run(call: &mut ToolCall<'_>) -> io::Result<i32> {
    let program = call.args[0].display();
    let [_, argument] = call.args else {
        return call.fail(2, format!("usage: {program} <expected line count>"));
    };
    let argument = argument.to_string_lossy();
    let Some(expected) = parse_count(&argument) else {
        return call.fail(2, format!("{program}: invalid count argument '{argument}'"));
    };
    let mut input = BufReader::with_capacity(64 << 10, &mut call.stdin);
    let mut lines = 0;
    while let bytes @ [_, ..] = input.fill_buf()? {
        let length = bytes.len();
        lines += memchr::memchr_iter(b'\n', bytes).count() as u64;
        input.consume(length);
    }
    if lines != expected {
        return call.fail(1, format!("Expected {expected} lines, got {lines}."));
    }
    Ok(0)
}

/// As for LLVM's program, a word that does not start as a number is zero.
fn parse_count(text: &str) -> Option<u64> {
    let text = text.trim_ascii_start();
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
    if !digits.starts_with(|first: char| first.is_ascii_digit()) {
        return Some(0);
    }
    let count = (digits.bytes().all(|byte| byte.is_ascii_digit()))
        .then(|| digits.parse().unwrap_or(u64::MAX))?;
    Some(if text.starts_with('-') {
        count.wrapping_neg()
    } else {
        count
    })
}
