//! String formatting: `%`, `str.format` and the fields of f-strings.

use super::exception::{INDEX_ERROR, KEY_ERROR, TYPE_ERROR, VALUE_ERROR};
use super::text::respell_exponent;
use super::{Dict, Res, Value, Vm, error, limit, unsupported};

/// The most that Rust's formatting takes.
const MAX_PRECISION: usize = 60_000;

#[derive(Default)]
struct Spec {
    fill: Option<char>,
    align: Option<char>,
    sign: Option<char>,
    alternate: bool,
    zero: bool,
    width: usize,
    separator: Option<char>,
    precision: Option<usize>,
    kind: Option<char>,
}

/// Takes the first character if it is one of `choices`.
fn take(text: &mut &str, choices: &str) -> Option<char> {
    let first = text
        .chars()
        .next()
        .filter(|first| choices.contains(*first))?;
    *text = &text[first.len_utf8()..];
    Some(first)
}

fn take_number(text: &mut &str) -> Option<usize> {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    *text = rest;
    (!digits.is_empty()).then(|| digits.parse().unwrap_or(usize::MAX))
}

impl Spec {
    fn parse(whole: &str) -> Res<Self> {
        let (mut spec, mut text) = (Self::default(), whole);
        let mut chars = text.chars();
        if let (Some(fill), Some(align @ ('<' | '>' | '^' | '='))) = (chars.next(), chars.next()) {
            (spec.fill, spec.align, text) = (Some(fill), Some(align), chars.as_str());
        } else {
            spec.align = take(&mut text, "<>^=");
        }
        spec.sign = take(&mut text, "+- ");
        spec.alternate = take(&mut text, "#").is_some();
        spec.zero = take(&mut text, "0").is_some();
        spec.width = take_number(&mut text).unwrap_or(0);
        spec.separator = take(&mut text, ",_");
        if take(&mut text, ".").is_some() {
            let missing = || error(&VALUE_ERROR, "Format specifier missing precision");
            spec.precision = Some(take_number(&mut text).ok_or_else(missing)?);
        }
        spec.kind = take(&mut text, "sdxXobfeg%");
        if text.is_empty() {
            Ok(spec)
        } else {
            Err(unsupported(format!("the format '{whole}'")))
        }
    }

    /// Text has no sign or base, and a whole number no precision.
    fn suits(&self, value: &Value) -> bool {
        match value {
            Value::Str(_) => {
                self.sign.or(self.separator).is_none() && !self.alternate && self.align != Some('=')
            }
            Value::Int(_) | Value::Bool(_) => {
                self.precision.is_none() || matches!(self.kind, Some('f' | 'e' | 'g' | '%'))
            }
            _ => true,
        }
    }

    /// A number's digits, without its sign.
    fn digits(&self, value: &Value) -> Res<String> {
        let (magnitude, precision) = (value.float()?.abs(), self.precision.unwrap_or(6));
        if precision > MAX_PRECISION {
            return Err(limit(format!("a precision is above {MAX_PRECISION}")));
        }
        if self.alternate && (precision == 0 || self.kind.is_none() && value.as_int().is_none()) {
            return Err(unsupported("`#` in this format of a float"));
        }
        Ok(match (self.kind, value.as_int().map(i128::unsigned_abs)) {
            (Some('f'), _) => format!("{magnitude:.precision$}").to_lowercase(),
            (Some('e'), _) => respell_exponent(format!("{magnitude:.precision$e}")),
            (Some('%'), _) => format!("{:.precision$}%", magnitude * 100.0),
            (Some('g'), _) if !self.alternate => general(magnitude, precision.max(1)),
            (None | Some('d'), Some(whole)) => whole.to_string(),
            (Some('x'), Some(whole)) => format!("{whole:x}"),
            (Some('X'), Some(whole)) => format!("{whole:X}"),
            (Some('o'), Some(whole)) => format!("{whole:o}"),
            (Some('b'), Some(whole)) => format!("{whole:b}"),
            (None, None) if self.precision.is_none() => respell_exponent(format!("{magnitude:?}")),
            (None | Some('g'), _) => return Err(unsupported("this format of a float")),
            (Some(kind), _) => {
                return Err(error(
                    &VALUE_ERROR,
                    format!("Unknown format code '{kind}' for {}", value.type_name()),
                ));
            }
        })
    }

    /// A number's sign and base, then its digits.
    fn number(&self, value: &Value) -> Res<(String, String)> {
        let mut digits = self.digits(value)?;
        if let Some(separator) = self.separator {
            if self.zero || !matches!(self.kind, None | Some('d' | 'f')) {
                return Err(unsupported("a separator in this format"));
            }
            let whole = digits.bytes().take_while(u8::is_ascii_digit).count();
            (1..whole)
                .rev()
                .skip(2)
                .step_by(3)
                .for_each(|at| digits.insert(at, separator));
        }
        let sign = if value.float()?.is_sign_negative() {
            Some('-')
        } else {
            self.sign.filter(|sign| *sign != '-')
        };
        let base = self
            .kind
            .filter(|kind| self.alternate && "xXob".contains(*kind));
        Ok((
            sign.into_iter()
                .chain(base.into_iter().flat_map(|base| ['0', base]))
                .collect(),
            digits,
        ))
    }
}

/// The `g` format.
fn general(magnitude: f64, significant: usize) -> String {
    let trim = |text: &str| {
        if text.contains('.') {
            text.trim_end_matches('0').trim_end_matches('.').to_owned()
        } else {
            text.to_owned()
        }
    };
    let scientific = format!("{magnitude:.*e}", significant - 1);
    let Some((digits, power)) = scientific.split_once('e') else {
        return scientific.to_lowercase();
    };
    match power.parse::<i64>() {
        Ok(power) if (-4..significant as i64).contains(&power) => trim(&format!(
            "{magnitude:.*}",
            (significant as i64 - 1 - power) as usize
        )),
        _ => respell_exponent(format!("{}e{power}", trim(digits))),
    }
}

impl Vm {
    /// One `{value!conversion:spec}`.
    pub(super) fn format_field(
        &mut self,
        value: &Value,
        conversion: Option<char>,
        spec: &str,
    ) -> Res<String> {
        let value = match conversion {
            None if !spec.is_empty() => value.clone(),
            None | Some('s') => self.str_of(value)?.into(),
            Some('r') => self.repr_of(value)?.into(),
            Some(other) => return Err(unsupported(format!("the conversion !{other}"))),
        };
        let parsed = Spec::parse(spec)?;
        if !parsed.suits(&value) {
            let message = format!(
                "Invalid format specifier '{spec}' for {}",
                value.type_name()
            );
            return Err(error(&VALUE_ERROR, message));
        }
        self.render(&value, &parsed)
    }

    fn render(&mut self, value: &Value, spec: &Spec) -> Res<String> {
        let (prefix, body, natural) = match (value, spec.kind) {
            (Value::Str(text), None | Some('s')) => (
                String::new(),
                text.chars()
                    .take(spec.precision.unwrap_or(usize::MAX))
                    .collect(),
                '<',
            ),
            (Value::Str(_), Some(kind)) => {
                return Err(error(
                    &VALUE_ERROR,
                    format!("Unknown format code '{kind}' for str"),
                ));
            }
            _ => {
                let (prefix, digits) = spec.number(value)?;
                (prefix, digits, if spec.zero { '=' } else { '>' })
            }
        };
        self.spend_bytes(spec.width.max(body.len()))?;
        let missing = spec
            .width
            .saturating_sub(prefix.len() + body.chars().count());
        let fill = |count| {
            spec.fill
                .unwrap_or(if spec.zero { '0' } else { ' ' })
                .to_string()
                .repeat(count)
        };
        Ok(match spec.align.unwrap_or(natural) {
            '<' => prefix + &body + &fill(missing),
            '>' => fill(missing) + &prefix + &body,
            '=' => prefix + &fill(missing) + &body,
            _ => fill(missing / 2) + &prefix + &body + &fill(missing - missing / 2),
        })
    }

    pub(super) fn percent_format(&mut self, mut template: &str, operand: &Value) -> Res<String> {
        let mut values = if let Value::Tuple(tuple) = operand {
            tuple.items.clone()
        } else {
            vec![operand.clone()]
        }
        .into_iter();
        let mut next = || {
            values
                .next()
                .ok_or_else(|| error(&TYPE_ERROR, "not enough arguments for format string"))
        };
        let mut out = String::new();
        while let Some((plain, rest)) = template.split_once('%') {
            out.push_str(plain);
            template = rest;
            if take(&mut template, "%").is_some() {
                out.push('%');
                continue;
            }
            let mut named = None;
            if let Some((key, rest)) = template
                .strip_prefix('(')
                .and_then(|rest| rest.split_once(')'))
            {
                named = Some(self.get_item(operand, key.into())?);
                template = rest;
            }
            let spec = percent_spec(&mut template)?;
            let value = named.map_or_else(&mut next, Ok)?;
            out += &self.percent_field(value, spec)?;
        }
        if next().is_ok() && !matches!(operand, Value::Dict(_) | Value::List(_)) {
            return Err(error(
                &TYPE_ERROR,
                "not all arguments converted during string formatting",
            ));
        }
        Ok(out + template)
    }

    fn percent_field(&mut self, value: Value, mut spec: Spec) -> Res<String> {
        let (value, kind) = match spec.kind {
            Some('s') => (self.str_of(&value)?.into(), 's'),
            Some('r') => (self.repr_of(&value)?.into(), 's'),
            Some('c') if value.str().is_ok() && value.length() == Some(1) => (value, 's'),
            Some('d' | 'i' | 'u') if spec.precision.is_none() => (
                Value::Int(value.as_int().unwrap_or(value.float()? as i128)),
                'd',
            ),
            Some(kind @ ('x' | 'X' | 'o')) if spec.precision.is_none() => {
                (Value::Int(value.int()?), kind)
            }
            Some(kind @ ('f' | 'e' | 'g')) => (Value::Float(value.float()?), kind),
            Some(kind) if "*acdiuxXoFEGhlL".contains(kind) => {
                return Err(unsupported(format!("this use of '{kind}' in a % format")));
            }
            _ => return Err(error(&VALUE_ERROR, "unsupported format character after %")),
        };
        spec.kind = Some(kind);
        spec.zero &= kind != 's' && spec.align.is_none();
        spec.align = spec.align.or((!spec.zero).then_some('>'));
        self.render(&value, &spec)
    }

    pub(super) fn brace_format(
        &mut self,
        template: &str,
        positional: &[Value],
        named: &Dict,
    ) -> Res<String> {
        self.fill_fields(template, positional, named, &mut 0)
    }

    fn fill_fields(
        &mut self,
        mut template: &str,
        positional: &[Value],
        named: &Dict,
        automatic: &mut usize,
    ) -> Res<String> {
        let mut out = String::new();
        while let Some(at) = template.find(['{', '}']) {
            let (brace, rest) = template[at..].split_at(1);
            out.push_str(&template[..at]);
            if let Some(rest) = rest.strip_prefix(brace) {
                out.push_str(brace);
                template = rest;
                continue;
            }
            let mut depth = 1;
            let end = rest.find(|c| {
                depth += i32::from(c == '{') - i32::from(c == '}');
                depth == 0
            });
            let end = end.filter(|_| brace == "{").ok_or_else(|| {
                error(
                    &VALUE_ERROR,
                    format!("Single '{brace}' encountered in format string"),
                )
            })?;
            let (name, spec) = rest[..end].split_once(':').unwrap_or((&rest[..end], ""));
            let (name, conversion) = name.split_once('!').unwrap_or((name, ""));
            let value = self.field_value(name, positional, named, automatic)?;
            let spec = self.nested(|vm| vm.fill_fields(spec, positional, named, automatic))?;
            out += &self.format_field(&value, conversion.chars().next(), &spec)?;
            template = &rest[end + 1..];
        }
        Ok(out + template)
    }

    /// The value that a field such as `0.name[key]` names.
    fn field_value(
        &mut self,
        field: &str,
        positional: &[Value],
        named: &Dict,
        automatic: &mut usize,
    ) -> Res {
        let (first, mut rest) = field.split_at(field.find(['.', '[']).unwrap_or(field.len()));
        let index = if first.is_empty() {
            Some(std::mem::replace(automatic, *automatic + 1))
        } else {
            first.parse().ok()
        };
        let mut value = match index {
            Some(index) => positional.get(index).cloned().ok_or_else(|| {
                error(
                    &INDEX_ERROR,
                    format!("Replacement index {index} out of range"),
                )
            })?,
            None => named.get(first).ok_or_else(|| error(&KEY_ERROR, first))?,
        };
        while !rest.is_empty() {
            if let Some((key, after)) = rest.strip_prefix('[').and_then(|rest| rest.split_once(']'))
            {
                value =
                    self.get_item(&value, key.parse::<usize>().map_or(key.into(), Value::from))?;
                rest = after;
            } else {
                let names = rest
                    .strip_prefix('.')
                    .ok_or_else(|| error(&VALUE_ERROR, format!("bad field '{field}'")))?;
                let (name, after) = names.split_at(names.find(['.', '[']).unwrap_or(names.len()));
                value = self.attribute(&value, name)?;
                rest = after;
            }
        }
        Ok(value)
    }
}

/// Takes the flags, width, precision and type that follow a `%`.
fn percent_spec(text: &mut &str) -> Res<Spec> {
    let mut spec = Spec::default();
    while let Some(flag) = take(text, "-+ #0") {
        match flag {
            '-' => spec.align = Some('<'),
            '#' => spec.alternate = true,
            '0' => spec.zero = true,
            _ => spec.sign = spec.sign.max(Some(flag)),
        }
    }
    spec.width = take_number(text).unwrap_or(0);
    spec.precision = take(text, ".").map(|_| take_number(text).unwrap_or(0));
    let mut chars = text.chars();
    spec.kind = Some(
        chars
            .next()
            .ok_or_else(|| error(&VALUE_ERROR, "incomplete format"))?,
    );
    *text = chars.as_str();
    Ok(spec)
}
