//! What a call would check, without checking it. litrun's lint is built on this.

use std::ffi::OsString;
use std::ops::Range;
use std::path::{Path, PathBuf};

pub use crate::scan::Kind;
use crate::scan::Scanner;

/// The prefixes and the check file of one FileCheck command.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Usage {
    /// With the default, if the command names none.
    pub check_prefixes: Vec<String>,
    /// With the defaults, if the command names none.
    pub comment_prefixes: Vec<String>,
    /// As written.
    pub check_file: Option<PathBuf>,
}

/// Reads a command line, program name first. `None` if it is invalid or only asks for help.
pub fn usage(args: &[OsString]) -> Option<Usage> {
    let request = crate::cli::parse(args, None, Path::new(""), false).ok()?;
    let owned = |prefixes: Vec<&str>| prefixes.into_iter().map(str::to_owned).collect();
    Some(Usage {
        check_prefixes: owned(request.options.enabled_check_prefixes()),
        comment_prefixes: owned(request.options.enabled_comment_prefixes()),
        check_file: request.check_file,
    })
}

/// A directive or a comment that FileCheck recognises.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Directive<'a> {
    /// From 1.
    pub line: usize,
    /// The prefix's first byte in the line as it is saved, from 1.
    pub column: usize,
    /// The check prefix or comment prefix.
    pub prefix: &'a str,
    /// What follows the prefix.
    pub kind: Kind,
    /// It has the `{LITERAL}` modifier.
    pub literal: bool,
    /// Where the rest of its line stands in the text, blanks included.
    pub body: Range<usize>,
}

/// Lists what FileCheck recognises in a check file, in order.
pub fn directives<'a>(
    text: &[u8],
    check_prefixes: &'a [String],
    comment_prefixes: &'a [String],
) -> Vec<Directive<'a>> {
    let borrowed = |prefixes: &'a [String]| Vec::from_iter(prefixes.iter().map(String::as_str));
    scan(text, &borrowed(check_prefixes), &borrowed(comment_prefixes))
}

pub(crate) fn scan<'a>(text: &[u8], check: &[&'a str], comment: &[&'a str]) -> Vec<Directive<'a>> {
    let prefixes = [check, comment].concat();
    let directives = Scanner::new(text, check, comment).map(|sighting| {
        let before = &text[..sighting.head.start];
        Directive {
            line: sighting.line,
            column: before.len() + 1 - memchr::memrchr(b'\n', before).map_or(0, |at| at + 1),
            prefix: prefixes[sighting.prefix],
            kind: sighting.kind,
            literal: sighting.literal,
            body: sighting.body,
        }
    });
    directives.collect()
}
