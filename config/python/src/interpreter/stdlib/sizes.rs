//! `struct.calcsize`, with which configs learn the size of a pointer.

use std::ffi::c_long;

use crate::interpreter::exception::{EXCEPTION, exception_class};
use crate::interpreter::{Gaps, Res, Table, Value, error};

pub(super) static STRUCT: Table = Table::module(
    "struct",
    &[
        ("error", |_, _| Ok(Value::Type(&ERROR))),
        ("calcsize(format)", |_, a| {
            Ok(size_of_format(a[0].text()?)?.into())
        }),
    ],
)
.with_gaps(Gaps::Sample);

static ERROR: Table = exception_class("error", &EXCEPTION);

fn size_of_format(format: &str) -> Res<usize> {
    let fields = format
        .strip_prefix(['@', '=', '<', '>', '!'])
        .unwrap_or(format);
    let is_native = fields.len() == format.len() || format.starts_with('@');
    let too_long = || error(&ERROR, "total struct size too long");
    let (mut total, mut rest) = (0_usize, fields.trim_ascii_start());
    while !rest.is_empty() {
        let after_count = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let count = match &rest[..rest.len() - after_count.len()] {
            "" => 1,
            digits => digits.parse::<usize>().map_err(|_| too_long())?,
        };
        let mut codes = after_count.chars();
        let size = (codes.next().and_then(|code| size_of_code(code, is_native)))
            .ok_or_else(|| error(&ERROR, "bad char in struct format"))?;
        // Only the machine's own layout has padding.
        let start = if is_native {
            total.next_multiple_of(size)
        } else {
            total
        };
        total = (count
            .checked_mul(size)
            .and_then(|bytes| start.checked_add(bytes)))
        .filter(|total| isize::try_from(*total).is_ok())
        .ok_or_else(too_long)?;
        rest = codes.as_str().trim_ascii_start();
    }
    Ok(total)
}

fn size_of_code(code: char, is_native: bool) -> Option<usize> {
    Some(match code {
        'x' | 'c' | 'b' | 'B' | '?' | 's' | 'p' => 1,
        'h' | 'H' | 'e' => 2,
        'l' | 'L' if is_native => size_of::<c_long>(),
        'i' | 'I' | 'l' | 'L' | 'f' => 4,
        'q' | 'Q' | 'd' => 8,
        'n' | 'N' | 'P' if is_native => size_of::<usize>(),
        _ => return None,
    })
}
