//! Parses a bracket expression such as `[^a-z[:digit:]]`.

use super::byte_set::ByteSet;
use super::syntax::RegexError;
use crate::cursor::Cursor;

/// The set after a `[`, through its `]`.
pub(super) fn parse(text: &mut Cursor<'_>, ignore_case: bool) -> Result<ByteSet, RegexError> {
    let negated = text.eat("^");
    let mut set = ByteSet::default();
    // Here these two stand for themselves, and cannot start a range.
    if let Some(first @ (b']' | b'-')) = text.peek() {
        text.next();
        set.insert(first);
    }
    while !text.eat("]") {
        if text.eat("-]") {
            set.insert(b'-');
            break;
        }
        add_term(text, &mut set)?;
    }
    if ignore_case {
        set = set.with_both_cases();
    }
    Ok(if negated { set.negated() } else { set })
}

fn add_term(text: &mut Cursor<'_>, set: &mut ByteSet) -> Result<(), RegexError> {
    if text.sees("-") {
        return Err(RegexError::Range);
    }
    if text.eat("[:") {
        let class = class(text)?;
        (0..128).filter(class).for_each(|byte| set.insert(byte));
    } else if text.eat("[=") {
        if text.sees("-") || text.sees("]") {
            return Err(RegexError::Collating);
        }
        set.insert(collating_element(text, "=]")?);
    } else {
        let first = symbol(text)?;
        let is_range = text.sees("-") && text.peek_at(1).is_some_and(|byte| byte != b']');
        let last = if is_range && text.eat("-") {
            symbol(text)?
        } else {
            first
        };
        // LLVM orders the ends as signed chars.
        let range = first.cast_signed()..=last.cast_signed();
        if range.is_empty() {
            return Err(RegexError::Range);
        }
        range.for_each(|byte| set.insert(byte.cast_unsigned()));
    }
    Ok(())
}

fn class(text: &mut Cursor<'_>) -> Result<fn(&u8) -> bool, RegexError> {
    if text.is_empty() {
        return Err(RegexError::Brackets);
    }
    let class: fn(&u8) -> bool = match text.take_while(|byte| byte.is_ascii_alphabetic()).rest() {
        b"alnum" => u8::is_ascii_alphanumeric,
        b"alpha" => u8::is_ascii_alphabetic,
        b"blank" => |byte| matches!(byte, b' ' | b'\t'),
        // LLVM's class leaves out NUL.
        b"cntrl" => |&byte| byte != 0 && byte.is_ascii_control(),
        b"digit" => u8::is_ascii_digit,
        b"graph" => u8::is_ascii_graphic,
        b"lower" => u8::is_ascii_lowercase,
        b"print" => |byte| matches!(byte, b' '..=b'~'),
        b"punct" => u8::is_ascii_punctuation,
        b"space" => |byte| matches!(byte, b' ' | b'\t'..=b'\r'),
        b"upper" => u8::is_ascii_uppercase,
        b"xdigit" => u8::is_ascii_hexdigit,
        _ => return Err(RegexError::Class),
    };
    if text.is_empty() {
        return Err(RegexError::Brackets);
    }
    text.eat(":]").then_some(class).ok_or(RegexError::Class)
}

fn symbol(text: &mut Cursor<'_>) -> Result<u8, RegexError> {
    if text.eat("[.") {
        collating_element(text, ".]")
    } else {
        text.next().ok_or(RegexError::Brackets)
    }
}

fn collating_element(text: &mut Cursor<'_>, close: &str) -> Result<u8, RegexError> {
    match text.take_through(close).ok_or(RegexError::Brackets)?.rest() {
        &[byte] => Ok(byte),
        name => named_byte(name).ok_or(RegexError::Collating),
    }
}

/// POSIX's names for the ASCII characters other than letters, in order. `|` parts synonyms.
const NAMES: &str = "NUL SOH STX ETX EOT ENQ ACK BEL|alert BS|backspace HT|tab LF|newline \
    VT|vertical-tab FF|form-feed CR|carriage-return SO SI DLE DC1 DC2 DC3 DC4 NAK SYN ETB CAN EM \
    SUB ESC IS4|FS IS3|GS IS2|RS IS1|US space exclamation-mark quotation-mark number-sign \
    dollar-sign percent-sign ampersand apostrophe left-parenthesis right-parenthesis asterisk \
    plus-sign comma hyphen|hyphen-minus period|full-stop slash|solidus zero one two three four \
    five six seven eight nine colon semicolon less-than-sign equals-sign greater-than-sign \
    question-mark commercial-at left-square-bracket backslash|reverse-solidus \
    right-square-bracket circumflex|circumflex-accent underscore|low-line grave-accent \
    left-brace|left-curly-bracket vertical-line right-brace|right-curly-bracket tilde DEL";

fn named_byte(name: &[u8]) -> Option<u8> {
    (0..128u8)
        .filter(|byte| !byte.is_ascii_alphabetic())
        .zip(NAMES.split(' '))
        .find(|(_, names)| names.split('|').any(|known| known.as_bytes() == name))
        .map(|(byte, _)| byte)
}
