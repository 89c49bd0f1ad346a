//! The part of a command's output that the failure view has room for.

use std::fmt::Write;
use std::sync::LazyLock;

use bstr::ByteSlice;
use regex::bytes::Regex;

use super::style::{DIM, printable};

/// How many frames of a crash are shown.
const FRAMES_SHOWN: usize = 12;

/// A frame of LLVM's stack dump, with a symbolizer or without, and the function in it.
static FRAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^ *(?:#\d+|\d+ +\S+) +0x[[:xdigit:]]+ ?(.*)").expect("the pattern is valid")
});

/// The functions that report a crash. They come first, and are the same for every cause.
static REPORTING: LazyLock<Regex> = LazyLock::new(|| {
    let names = r"llvm::sys::|SignalHandler|CrashRecovery|report_fatal|reportFatal|llvm_unreachable|\b(?:__)?(?:abort|raise|gsignal|pthread_kill\w*|assert_fail\w*|restore_rt)\b";
    Regex::new(names).expect("the pattern is valid")
});

/// Adds up to `edge` lines from each end of the text, and of a crash the frames that led to it.
pub(super) fn add(view: &mut String, indent: &str, text: &[u8], edge: usize) {
    let lines: Vec<&[u8]> = text.trim_ascii_end().lines().collect();
    let is_crash = text.contains_str("Stack dump");
    let Some(first) = (lines.iter().position(|line| FRAME.is_match(line))).filter(|_| is_crash)
    else {
        return add_ends(view, indent, &lines, edge, edge);
    };
    let (before, rest) = lines.split_at(first);
    let (frames, after) = rest.split_at(rest.iter().take_while(|it| FRAME.is_match(it)).count());
    let is_telling = |line: &&[u8]| {
        !line.starts_with(b"PLEASE submit") && !line.starts_with(b"Stack dump without symbol")
    };
    let before = Vec::from_iter(before.iter().copied().filter(is_telling));
    add_ends(view, indent, &before, edge, edge);
    add_ends(view, indent, &frames_that_matter(frames), FRAMES_SHOWN, 0);
    add_ends(view, indent, after, edge, edge);
}

/// Those below the reporting of the crash, less any whose function is not known.
fn frames_that_matter<'a>(frames: &[&'a [u8]]) -> Vec<&'a [u8]> {
    let top = &frames[..frames.len().min(FRAMES_SHOWN)];
    let start = top.iter().rposition(|frame| REPORTING.is_match(frame));
    let below = &frames[start.map_or(0, |start| start + 1)..];
    let is_named = |frame: &&[u8]| {
        let function = FRAME.captures(frame).and_then(|found| found.get(1));
        function.is_some_and(|it| !it.is_empty() && !it.as_bytes().starts_with(b"("))
    };
    let named = Vec::from_iter(below.iter().copied().filter(is_named));
    // In a stripped tool, addresses are all that there is.
    if named.is_empty() {
        frames.to_vec()
    } else {
        named
    }
}

fn add_ends(view: &mut String, indent: &str, lines: &[&[u8]], head: usize, tail: usize) {
    let left_out = head..lines.len().saturating_sub(tail);
    for (index, line) in lines.iter().enumerate() {
        if !left_out.contains(&index) {
            let _ = writeln!(view, "{indent}{}", printable(line));
        } else if index == left_out.start {
            let _ = writeln!(
                view,
                "{indent}{DIM}… {} more lines …{DIM:#}",
                left_out.len()
            );
        }
    }
}
