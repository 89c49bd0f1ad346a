//! `str` and `bytes`, which share most of their methods.

use crate::interpreter::exception::VALUE_ERROR;
use crate::interpreter::subscript::clamp;
use crate::interpreter::{
    Args, Dict, Gaps, Res, Table, Value, Vm, bytes_of, decode, encode, error, unsupported,
};

const TEXT_GAPS: Gaps = Gaps::Only(
    "expandtabs fromhex hex isidentifier isnumeric isprintable istitle maketrans swapcase translate casefold",
);

pub(super) static STR: Table = Table::class(
    "str",
    &[
        ("__new__(object?, encoding?, errors?)", |vm, a| {
            match a.given(0) {
                Some(_) if a.some(1).or(a.some(2)).is_some() => decoded(vm, a),
                value => Ok(value
                    .map_or(Ok(String::new()), |value| vm.str_of(value))?
                    .into()),
            }
        }),
        ("encode(self, encoding?, errors?)", encoded),
        ("format(self, *, **)", |vm, a| {
            let named = Dict::of(
                a.keywords
                    .iter()
                    .map(|(name, value)| (&**name, value.clone())),
            );
            Ok(vm.brace_format(a[0].str()?, &a.rest, &named)?.into())
        }),
        ("format_map(self, mapping)", |vm, a| {
            Ok(vm.brace_format(a[0].str()?, &[], a[1].dict()?)?.into())
        }),
        ("isdecimal(self)", |_, a| {
            consists_of(&a, |c| c.is_ascii_digit())
        }),
        ("isnumeric(self)", |_, a| consists_of(&a, char::is_numeric)),
    ],
)
.extending(&TEXT)
.with_gaps(TEXT_GAPS);

pub(super) static BYTES: Table = Table::class(
    "bytes",
    &[
        ("__new__(source?, encoding?, errors?)", |vm, a| {
            match a.given(0) {
                None => Ok(bytes_of(&[])),
                Some(Value::Str(_)) => encoded(vm, a),
                Some(Value::Int(_) | Value::Path(_)) => Err(unsupported("bytes() of this value")),
                Some(items) => {
                    let byte = |item: &Value| {
                        u8::try_from(item.int()?)
                            .map_err(|_| error(&VALUE_ERROR, "bytes must be in range(0, 256)"))
                    };
                    Ok(bytes_of(
                        &vm.collect(items)?
                            .iter()
                            .map(byte)
                            .collect::<Res<Vec<_>>>()?,
                    ))
                }
            }
        }),
        ("decode(self, encoding?, errors?)", decoded),
    ],
)
.extending(&TEXT)
.with_gaps(TEXT_GAPS);

static TEXT: Table = Table::class(
    "text",
    &[
        ("lower(self)", |_, a| recase(&a, |_| false)),
        ("upper(self)", |_, a| match &a[0] {
            Value::Str(text) => Ok(text.to_uppercase().into()),
            bytes => Ok(bytes.like(bytes.text()?.to_ascii_uppercase())),
        }),
        ("capitalize(self)", |_, a| {
            recase(&a, |previous| previous.is_none())
        }),
        ("title(self)", |_, a| {
            recase(&a, |previous| !previous.is_some_and(char::is_alphabetic))
        }),
        ("strip(self, chars?)", |_, a| {
            Ok(a[0].like(a[0].text()?.trim_matches(stripped(&a)?)))
        }),
        ("lstrip(self, chars?)", |_, a| {
            Ok(a[0].like(a[0].text()?.trim_start_matches(stripped(&a)?)))
        }),
        ("rstrip(self, chars?)", |_, a| {
            Ok(a[0].like(a[0].text()?.trim_end_matches(stripped(&a)?)))
        }),
        ("removeprefix(self, prefix)", |_, a| {
            Ok(a[0]
                .text()?
                .strip_prefix(a[0].peer_text(&a[1])?)
                .map_or(a[0].clone(), |rest| a[0].like(rest)))
        }),
        ("removesuffix(self, suffix)", |_, a| {
            Ok(a[0]
                .text()?
                .strip_suffix(a[0].peer_text(&a[1])?)
                .map_or(a[0].clone(), |rest| a[0].like(rest)))
        }),
        ("startswith(self, prefix, start?, end?)", |_, a| {
            has_affix(&a, |text, affix| text.starts_with(affix))
        }),
        ("endswith(self, suffix, start?, end?)", |_, a| {
            has_affix(&a, |text, affix| text.ends_with(affix))
        }),
        ("find(self, sub, start?, end?)", |_, a| {
            Ok(find(&a, false)?.unwrap_or((-1).into()))
        }),
        ("rfind(self, sub, start?, end?)", |_, a| {
            Ok(find(&a, true)?.unwrap_or((-1).into()))
        }),
        ("index(self, sub, start?, end?)", |_, a| {
            find(&a, false)?.ok_or_else(|| error(&VALUE_ERROR, "substring not found"))
        }),
        ("rindex(self, sub, start?, end?)", |_, a| {
            find(&a, true)?.ok_or_else(|| error(&VALUE_ERROR, "substring not found"))
        }),
        ("count(self, sub, start?, end?)", |_, a| {
            let wanted = a[0].peer_text(&a[1])?;
            Ok(window(&a)?
                .map_or(0, |(_, text)| text.matches(wanted).count())
                .into())
        }),
        ("replace(self, old, new, count?)", |vm, a| {
            let (text, old, new) = (a[0].text()?, a[0].peer_text(&a[1])?, a[0].peer_text(&a[2])?);
            let count = text.matches(old).count().min(at_most(&a, 3)?);
            vm.spend_bytes(count.saturating_mul(new.len()))?;
            Ok(a[0].like(text.replacen(old, new, count)))
        }),
        ("join(self, iterable)", |vm, a| {
            let (separator, items) = (a[0].text()?, vm.collect(&a[1])?);
            let parts = items
                .iter()
                .map(|item| a[0].peer_text(item))
                .collect::<Res<Vec<_>>>()?;
            vm.spend_bytes(parts.iter().map(|part| part.len() + separator.len()).sum())?;
            Ok(a[0].like(parts.join(separator)))
        }),
        ("split(self, sep?, maxsplit?)", |vm, a| split(vm, &a, false)),
        ("rsplit(self, sep?, maxsplit?)", |vm, a| split(vm, &a, true)),
        ("splitlines(self, keepends?)", split_lines),
        ("partition(self, sep)", |_, a| {
            let (text, separator) = (a[0].text()?, separator(&a)?);
            let parts = text
                .split_once(separator)
                .map_or([text, "", ""], |(head, tail)| [head, separator, tail]);
            Ok(Value::tuple(parts.map(|part| a[0].like(part))))
        }),
        ("rpartition(self, sep)", |_, a| {
            let (text, separator) = (a[0].text()?, separator(&a)?);
            let parts = text
                .rsplit_once(separator)
                .map_or(["", "", text], |(head, tail)| [head, separator, tail]);
            Ok(Value::tuple(parts.map(|part| a[0].like(part))))
        }),
        ("ljust(self, width, fillchar?)", |vm, a| {
            pad(vm, &a, |_, _| 0)
        }),
        ("rjust(self, width, fillchar?)", |vm, a| {
            pad(vm, &a, |missing, _| missing)
        }),
        ("center(self, width, fillchar?)", |vm, a| {
            pad(vm, &a, |missing, width| missing / 2 + (missing & width & 1))
        }),
        ("zfill(self, width)", |vm, a| {
            let text = a[0].text()?;
            let (sign, digits) = text.split_at(usize::from(text.starts_with(['+', '-'])));
            Ok(a[0].like([sign, &"0".repeat(missing_width(vm, &a)?), digits].concat()))
        }),
        ("isdigit(self)", |_, a| {
            consists_of(&a, |c| c.is_ascii_digit())
        }),
        ("isalpha(self)", |_, a| consists_of(&a, char::is_alphabetic)),
        ("isalnum(self)", |_, a| {
            consists_of(&a, char::is_alphanumeric)
        }),
        ("isspace(self)", |_, a| {
            Ok((a[0].truth() && a[0].text()?.chars().all(|c| is_space(&a[0], c))).into())
        }),
        ("isascii(self)", |_, a| Ok(a[0].text()?.is_ascii().into())),
        ("islower(self)", |_, a| {
            Ok((a[0].text()?.contains(char::is_lowercase)
                && !a[0].text()?.contains(char::is_uppercase))
            .into())
        }),
        ("isupper(self)", |_, a| {
            Ok((a[0].text()?.contains(char::is_uppercase)
                && !a[0].text()?.contains(char::is_lowercase))
            .into())
        }),
    ],
);

fn encoded(_: &mut Vm, a: Args) -> Res {
    encode(a[0].str()?, a.str_or(1, "utf-8")?, a.str_or(2, "strict")?)
}

fn decoded(_: &mut Vm, a: Args) -> Res {
    Ok(decode(
        &a[0].bytes()?,
        a.str_or(1, "utf-8")?,
        a.str_or(2, "strict")?,
    )?
    .into())
}

/// Only ASCII has case or counts as space in bytes.
fn has_meaning(owner: &Value, c: char) -> bool {
    c.is_ascii() || matches!(owner, Value::Str(_))
}

fn is_space(owner: &Value, c: char) -> bool {
    // In text, Python also counts ASCII's four separators.
    let is_separator = matches!((owner, c), (Value::Str(_), '\x1c'..='\x1f'));
    is_separator || has_meaning(owner, c) && c.is_whitespace()
}

fn consists_of(a: &Args, test: fn(char) -> bool) -> Res {
    Ok((a[0].truth()
        && a[0]
            .text()?
            .chars()
            .all(|c| has_meaning(&a[0], c) && test(c)))
    .into())
}

fn recase(a: &Args, is_upper_after: fn(Option<char>) -> bool) -> Res {
    let (mut out, mut previous) = (String::new(), None);
    for c in a[0].text()?.chars() {
        match is_upper_after(previous.replace(c)) {
            _ if !has_meaning(&a[0], c) => out.push(c),
            // A letter such as ß becomes two, of which only the first starts the word.
            true => {
                let mut letters = c.to_uppercase();
                out.extend(
                    letters
                        .next()
                        .into_iter()
                        .chain(letters.flat_map(char::to_lowercase)),
                );
            }
            false => out.extend(c.to_lowercase()),
        }
    }
    Ok(a[0].like(out))
}

fn stripped(a: &Args) -> Res<impl Fn(char) -> bool> {
    let chars = a.some(1).map(|chars| a[0].peer_text(chars)).transpose()?;
    Ok(move |c| chars.map_or_else(|| is_space(&a[0], c), |chars| chars.contains(c)))
}

/// The part between the `start` and `end` arguments, and how many characters precede it.
/// `None` if it would start after its end, where not even the empty text is found.
fn window(a: &Args) -> Res<Option<(usize, &str)>> {
    let text = a[0].text()?;
    if a.some(2).or(a.some(3)).is_none() {
        return Ok(Some((0, text)));
    }
    let length = text.chars().count();
    let start = clamp(a.int_or(2, 0)?, length);
    let end = clamp(a.int_or(3, i128::MAX)?, length);
    if start > end || a.int_or(2, 0)? > length as i128 {
        return Ok(None);
    }
    let offset = |index| {
        text.char_indices()
            .nth(index)
            .map_or(text.len(), |(offset, _)| offset)
    };
    Ok(Some((start, &text[offset(start)..offset(end)])))
}

fn has_affix(a: &Args, test: fn(&str, &str) -> bool) -> Res {
    let affixes = if let Value::Tuple(tuple) = &a[1] {
        &tuple.items[..]
    } else {
        std::slice::from_ref(&a[1])
    };
    let Some((_, text)) = window(a)? else {
        return Ok(false.into());
    };
    Ok(affixes
        .iter()
        .try_fold(false, |found, affix| {
            Res::Ok(found || test(text, a[0].peer_text(affix)?))
        })?
        .into())
}

fn find(a: &Args, from_end: bool) -> Res<Option<Value>> {
    let (Some((skipped, text)), wanted) = (window(a)?, a[0].peer_text(&a[1])?) else {
        return Ok(None);
    };
    let offset = if from_end {
        text.rfind(wanted)
    } else {
        text.find(wanted)
    };
    Ok(offset.map(|offset| (skipped + text[..offset].chars().count()).into()))
}

/// A count argument, where a negative one means no limit.
fn at_most(a: &Args, index: usize) -> Res<usize> {
    Ok(usize::try_from(a.int_or(index, -1)?).unwrap_or(usize::MAX))
}

fn separator(a: &Args) -> Res<&str> {
    Some(a[0].peer_text(&a[1])?)
        .filter(|separator| !separator.is_empty())
        .ok_or_else(|| error(&VALUE_ERROR, "empty separator"))
}

fn split(vm: &mut Vm, a: &Args, from_end: bool) -> Res {
    let (mut rest, pieces) = (a[0].text()?, at_most(a, 2)?.saturating_add(1));
    vm.spend(rest.len() / 4)?;
    let space = |c| is_space(&a[0], c);
    let mut parts = Vec::new();
    match (a.some(1), from_end) {
        (Some(_), false) => parts.extend(rest.splitn(pieces, separator(a)?)),
        (Some(_), true) => parts.extend(rest.rsplitn(pieces, separator(a)?)),
        (None, _) => loop {
            rest = if from_end {
                rest.trim_end_matches(space)
            } else {
                rest.trim_start_matches(space)
            };
            if rest.is_empty() {
                break;
            }
            let cut = if from_end {
                rest.rsplit_once(space).map(|(rest, word)| (word, rest))
            } else {
                rest.split_once(space)
            };
            let (word, after) = cut
                .filter(|_| parts.len() + 1 < pieces)
                .unwrap_or((rest, ""));
            parts.push(word);
            rest = after;
        },
    }
    if from_end {
        parts.reverse();
    }
    Ok(Value::list(parts.into_iter().map(|part| a[0].like(part))))
}

fn split_lines(vm: &mut Vm, a: Args) -> Res {
    let breaks = if let Value::Str(_) = a[0] {
        "\n\r\x0b\x0c\x1c\x1d\x1e\u{85}\u{2028}\u{2029}"
    } else {
        "\n\r"
    };
    let (mut rest, mut lines) = (a[0].text()?, Vec::new());
    while !rest.is_empty() {
        vm.spend(1)?;
        let end = rest.find(|c| breaks.contains(c)).unwrap_or(rest.len());
        let ending = if rest[end..].starts_with("\r\n") {
            2
        } else {
            rest[end..].chars().next().map_or(0, char::len_utf8)
        };
        lines.push(a[0].like(&rest[..if a[1].truth() { end + ending } else { end }]));
        rest = &rest[end + ending..];
    }
    Ok(Value::list(lines))
}

fn missing_width(vm: &mut Vm, a: &Args) -> Res<usize> {
    let missing = (a[1].int()?.clamp(0, isize::MAX as i128) as usize)
        .saturating_sub(a[0].text()?.chars().count());
    vm.spend_bytes(missing).map(|()| missing)
}

fn pad(vm: &mut Vm, a: &Args, on_left: fn(usize, usize) -> usize) -> Res {
    let fill = a.some(2).map_or(Ok(" "), |fill| a[0].peer_text(fill))?;
    if fill.chars().count() != 1 {
        return Err(a[2].is_not("one character"));
    }
    let missing = missing_width(vm, a)?;
    let left = on_left(missing, a[1].int()? as usize);
    Ok(a[0].like(fill.repeat(left) + a[0].text()? + &fill.repeat(missing - left)))
}
