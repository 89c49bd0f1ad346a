//! Finds, in a line of IR, the values whose names or numbers a test should not depend on.

use crate::text::{split_digits, split_name, split_while};

/// The name spaces of IR.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Sigil {
    Local,
    Global,
    Attributes,
    Metadata,
}

/// One mention of a value, which reads `lead`, `name`, `trail`.
#[derive(Clone, Copy)]
pub(super) struct IrValue<'a> {
    pub sigil: Sigil,
    /// The variable of a numbered value is this and the number.
    pub stem: &'static str,
    pub lead: &'a str,
    /// That of metadata includes the `!`.
    pub name: &'a str,
    pub trail: &'a str,
}

pub(super) enum Piece<'a> {
    Text(&'a str),
    Value(IrValue<'a>),
}

/// The attachments that have a stem of their own.
const ATTACHMENTS: [(&str, &str); 8] = [
    ("!DIAssignID ", "DIASSIGNID"),
    ("!dbg ", "DBG"),
    ("!llvm.access.group ", "ACC_GRP"),
    ("!llvm.loop ", "LOOP"),
    ("!prof ", "PROF"),
    ("!range ", "RNG"),
    ("!tbaa ", "TBAA"),
    ("!tbaa.struct ", "TBAA_STRUCT"),
];

/// Like the scripts, this takes a `;` in a string for a comment too.
pub(super) fn without_comment(line: &str) -> &str {
    line.split_once(';')
        .map_or(line, |(code, _)| code.trim_end())
}

/// Without the comment that lists a block's predecessors.
pub(super) fn without_predecessors(line: &str) -> &str {
    line.split_once("; preds = ")
        .map_or(line, |(code, _)| code.trim_end())
}

/// Splits a line of a function.
pub(super) fn code(line: &str, version: u32) -> Vec<Piece<'_>> {
    split(line, |text, is_fresh| {
        let label = || (version >= 5).then(|| block(text, is_fresh)).flatten();
        // The scripts mean these for the start of a line, but also see them just after a value, as
        // in `call %type @f()`.
        let leading = || {
            is_fresh
                .then(|| numbered(text).or_else(|| named_global(text)))
                .flatten()
        };
        label()
            .or_else(|| value(text, "%", Sigil::Local, "TMP", split_name))
            .or_else(|| value(text, "#", Sigil::Attributes, "ATTR", split_digits))
            .or_else(|| value(text, "@", Sigil::Global, "GLOB", split_digits))
            .or_else(leading)
            .or_else(|| metadata_operand(text))
    })
}

/// Splits the definition of a global, in which only numbers are unstable.
pub(super) fn definition(line: &str) -> Vec<Piece<'_>> {
    split(line, |text, _| numbered(text))
}

/// `value_at` is told whether its text starts the line, or follows a value and one delimiter.
fn split<'a>(
    line: &'a str,
    value_at: impl Fn(&'a str, bool) -> Option<IrValue<'a>>,
) -> Vec<Piece<'a>> {
    let mut pieces = Vec::new();
    let (mut text_start, mut fresh) = (0, 0);
    for (at, _) in line.char_indices() {
        if at < fresh {
            continue;
        }
        if let Some(value) = value_at(&line[at..], at == fresh) {
            pieces.extend([Piece::Text(&line[text_start..at]), Piece::Value(value)]);
            text_start = at + value.lead.len() + value.name.len() + value.trail.len();
            fresh = text_start + 1;
        }
    }
    pieces.push(Piece::Text(&line[text_start..]));
    pieces
}

fn is_delimited(rest: &str) -> bool {
    rest.is_empty() || rest.starts_with([',', ' ', '\t', '(', ')', '}'])
}

fn value<'a>(
    text: &'a str,
    lead: &'a str,
    sigil: Sigil,
    stem: &'static str,
    split: fn(&str) -> (&str, &str),
) -> Option<IrValue<'a>> {
    let (name, rest) = split(text.strip_prefix(lead)?);
    let trail = "";
    (!name.is_empty() && is_delimited(rest)).then_some(IrValue {
        sigil,
        stem,
        lead,
        name,
        trail,
    })
}

fn block(text: &str, is_fresh: bool) -> Option<IrValue<'_>> {
    value(text, "label %", Sigil::Local, "BB", split_name).or_else(|| {
        let (name, rest) = is_fresh.then(|| split_name(text))?;
        let is_label = !name.is_empty() && is_delimited(rest.strip_prefix(':')?);
        is_label.then_some(IrValue {
            sigil: Sigil::Local,
            stem: "BB",
            lead: "",
            name,
            trail: ":",
        })
    })
}

pub(super) fn numbered(text: &str) -> Option<IrValue<'_>> {
    value(
        text,
        "attributes #",
        Sigil::Attributes,
        "ATTR",
        split_digits,
    )
    .or_else(|| value(text, "@", Sigil::Global, "GLOB", split_digits))
    .or_else(|| value(text, "", Sigil::Metadata, "META", split_node))
}

pub(super) fn named_global(text: &str) -> Option<IrValue<'_>> {
    value(text, "@", Sigil::Global, "GLOBNAMED", |text| {
        split_while(text, is_in_global_name)
    })
}

pub(super) fn is_in_global_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_$\"\\.-".contains(c)
}

/// A node after the name of an attachment, or as an operand.
fn metadata_operand(text: &str) -> Option<IrValue<'_>> {
    let known = ATTACHMENTS.iter().find(|(lead, _)| text.starts_with(lead));
    let (lead, stem) = match (known, text.as_bytes().first()?) {
        (Some(&attachment), _) => attachment,
        (None, b',' | b' ' | b'(') => (&text[..1], "META"),
        (None, b'!') => {
            let (kind, rest) = split_while(&text[1..], |c| c.is_ascii_lowercase() || c == '.');
            (!kind.is_empty() && rest.starts_with(' '))
                .then(|| (&text[..kind.len() + 2], "META"))?
        }
        _ => return None,
    };
    value(text, lead, Sigil::Metadata, stem, split_node)
}

/// Splits after a leading `!12`.
pub(super) fn split_node(text: &str) -> (&str, &str) {
    let digits = text
        .strip_prefix('!')
        .map_or(0, |rest| split_digits(rest).0.len());
    text.split_at(if digits == 0 { 0 } else { digits + 1 })
}
