//! `int`, `bool` and `float`.

use std::num::IntErrorKind;

use crate::interpreter::exception::VALUE_ERROR;
use crate::interpreter::operator::too_large;
use crate::interpreter::{Args, Gaps, Res, Table, Value, Vm, error};

const NUMBER_GAPS: Gaps = Gaps::Only(
    "as_integer_ratio bit_count conjugate denominator from_bytes fromhex hex imag is_integer numerator real to_bytes",
);

pub(super) static INT: Table = Table::class(
    "int",
    &[
        ("__new__(x?, base?)", int),
        ("bit_length(self)", |_, a| {
            Ok(Value::Int(
                (128 - a[0].int()?.unsigned_abs().leading_zeros()).into(),
            ))
        }),
    ],
)
.with_gaps(NUMBER_GAPS);

pub(super) static BOOL: Table =
    Table::class("bool", &[("__new__(x?)", |_, a| Ok(a[0].truth().into()))])
        .extending(&INT)
        .with_gaps(NUMBER_GAPS);

pub(super) static FLOAT: Table = Table::class(
    "float",
    &[("__new__(x?)", |_, a| match a[0].text() {
        Ok(text) => {
            let is_digit = |c: char| c.is_ascii_digit();
            let is_grouped = (text.match_indices('_')).all(|(at, _)| {
                text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit)
            });
            let parsed = text
                .trim()
                .replace('_', "")
                .parse()
                .ok()
                .filter(|_| is_grouped);
            parsed.map(Value::Float).ok_or_else(|| {
                error(
                    &VALUE_ERROR,
                    format!("could not convert string to float: '{text}'"),
                )
            })
        }
        Err(_) => a.given(0).map_or(Ok(0.0), Value::float).map(Value::Float),
    })],
)
.with_gaps(NUMBER_GAPS);

impl Value {
    /// The whole part of a float.
    pub fn int_from(number: f64) -> Res {
        if number.abs() < 1e38 {
            Ok(Self::Int(number as i128))
        } else {
            Err(too_large())
        }
    }
}

fn int(_: &mut Vm, a: Args) -> Res {
    let text = match a.given(0) {
        None => return Ok(0.into()),
        Some(Value::Float(number)) => return Value::int_from(*number),
        Some(Value::Str(text) | Value::Bytes(text)) => text,
        Some(other) => return other.int().map(Value::Int),
    };
    let base = a.int_or(1, 10)?;
    let invalid = || {
        error(
            &VALUE_ERROR,
            format!("invalid literal for int() with base {base}: '{text}'"),
        )
    };
    let lower = text.trim().to_lowercase();
    let unsigned = lower.strip_prefix(['+', '-']).unwrap_or(&lower);
    let prefixed = [("0x", 16), ("0o", 8), ("0b", 2)]
        .into_iter()
        .filter(|(_, own)| base == 0 || base == *own);
    let (digits, radix) = prefixed
        .filter_map(|(prefix, own)| {
            let digits = unsigned.strip_prefix(prefix)?;
            Some((digits.strip_prefix('_').unwrap_or(digits), own))
        })
        .next()
        .unwrap_or((unsigned, if base == 0 { 10 } else { base }));
    if !(2..=36).contains(&radix)
        || digits.starts_with(['+', '-'])
        || (base == 0
            && radix == 10
            && digits.starts_with('0')
            && digits.contains(|c| !"0_".contains(c)))
        || digits.split('_').any(str::is_empty)
    {
        return Err(invalid());
    }
    match i128::from_str_radix(&digits.replace('_', ""), radix as u32) {
        Ok(number) => Ok(Value::Int(if lower.starts_with('-') {
            -number
        } else {
            number
        })),
        Err(cause) if *cause.kind() == IntErrorKind::PosOverflow => Err(too_large()),
        Err(_) => Err(invalid()),
    }
}
