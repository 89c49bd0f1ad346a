//! How a number is written in the input: `%u`, `%d`, `%x` or `%X`, with a precision and `#`.

use num_bigint::{BigInt, BigUint};
use num_traits::Signed;

use crate::cursor::{Cursor, SyntaxError};
use crate::limits::{MAX_NUMBER_BITS, Refusal};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Notation {
    #[default]
    Unsigned,
    Signed,
    LowerHex,
    UpperHex,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Format {
    notation: Notation,
    /// The least number of digits.
    precision: usize,
    /// The digits follow `0x`.
    prefixed: bool,
}

/// What a block says of its format.
#[derive(Default)]
pub(super) struct Specifier {
    /// The format, or the one to fall back on if the specifier has no letter.
    pub format: Format,
    pub explicit: bool,
}

impl Specifier {
    pub fn parse(mut text: Cursor<'_>) -> Result<Self, SyntaxError> {
        const INVALID: &str = "invalid matching format specification in expression";
        text.skip_blanks();
        text.trim_end();
        if !text.eat("%") {
            return Err(text.error(INVALID));
        }
        let flag = text;
        let mut format = Format {
            prefixed: text.eat("#"),
            ..Format::default()
        };
        if text.eat(".") {
            let precision: u32 = text
                .take_decimal()
                .ok_or_else(|| text.error("invalid precision in format specifier"))?;
            format.precision = precision as usize;
            if format.precision > MAX_NUMBER_BITS {
                return Err(flag.refuse(Refusal::NumberSize));
            }
        }
        let letter = text;
        format.notation = match text.next() {
            None | Some(b'u') => Notation::Unsigned,
            Some(b'd') => Notation::Signed,
            Some(b'x') => Notation::LowerHex,
            Some(b'X') => Notation::UpperHex,
            Some(_) => return Err(letter.error("invalid format specifier in expression")),
        };
        if format.prefixed && format.radix() != 16 {
            return Err(flag.error("alternate form only supported for hex values"));
        }
        text.skip_blanks();
        if !text.is_empty() {
            return Err(text.error(INVALID));
        }
        Ok(Self {
            format,
            explicit: !letter.is_empty(),
        })
    }
}

impl Format {
    fn radix(self) -> u32 {
        match self.notation {
            Notation::Unsigned | Notation::Signed => 10,
            Notation::LowerHex | Notation::UpperHex => 16,
        }
    }

    pub fn name(self) -> &'static str {
        match self.notation {
            Notation::Unsigned => "%u",
            Notation::Signed => "%d",
            Notation::LowerHex => "%x",
            Notation::UpperHex => "%X",
        }
    }

    fn prefix(self) -> &'static str {
        if self.prefixed { "0x" } else { "" }
    }

    /// A regex for any number in this format.
    pub fn regex(self) -> String {
        let (lead, letters) = match self.notation {
            Notation::Unsigned => ("", ""),
            Notation::Signed => ("-?", ""),
            Notation::LowerHex => (self.prefix(), "a-f"),
            Notation::UpperHex => (self.prefix(), "A-F"),
        };
        let digit = format!("[0-9{letters}]");
        match self.precision {
            0 => format!("{lead}{digit}+"),
            least => format!("{lead}([1-9{letters}]{digit}*)?{digit}{{{least}}}"),
        }
    }

    /// `None` for a negative value in a format that has no sign.
    pub fn write(self, value: &BigInt) -> Option<String> {
        if value.is_negative() && self.notation != Notation::Signed {
            return None;
        }
        let mut digits = value.magnitude().to_str_radix(self.radix());
        if self.notation == Notation::UpperHex {
            digits.make_ascii_uppercase();
        }
        let sign = if value.is_negative() {
            "-"
        } else {
            self.prefix()
        };
        let zeros = "0".repeat(self.precision.saturating_sub(digits.len()));
        Some([sign, &zeros, &digits].concat())
    }

    /// The value of text that this format matched.
    pub fn read(self, text: &[u8]) -> Result<BigInt, Refusal> {
        let mut text = Cursor::new(text);
        let negative = text.eat("-");
        text.eat(self.prefix());
        // Under --ignore-case the prefix can be `0X`, which LLVM reads as zero.
        let value = parse_digits(text.rest(), self.radix())?;
        Ok(if negative { -value } else { value })
    }
}

/// The value of `digits`, or zero if they are not all digits.
pub(super) fn parse_digits(digits: &[u8], radix: u32) -> Result<BigInt, Refusal> {
    // Conversion is quadratic, so a length that cannot fit is refused first.
    if digits.len() > MAX_NUMBER_BITS {
        return Err(Refusal::NumberSize);
    }
    within_limit(
        BigUint::parse_bytes(digits, radix)
            .unwrap_or_default()
            .into(),
    )
}

pub(super) fn within_limit(value: BigInt) -> Result<BigInt, Refusal> {
    if value.bits() > MAX_NUMBER_BITS as u64 {
        Err(Refusal::NumberSize)
    } else {
        Ok(value)
    }
}
