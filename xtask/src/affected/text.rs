//! Source text with choices in it. An edit makes one choice anew.
//!
//! `<<a|b|c>>` is one of these texts, which may hold further choices. `$n` is a number, `$d` a digit,
//! and `$call` a call of some feature that comes later, or a plain value.

use fastrand::Rng;

#[derive(Clone)]
pub enum Text {
    Plain(String),
    Row(Vec<Text>),
    Choice(Vec<Text>, usize),
}

impl Text {
    /// `calls` has what `$call` may stand for.
    pub fn parse(source: &str, calls: &[String], random: &mut Rng) -> Self {
        Self::row(&mut { source }, false, calls, random)
    }

    fn row(rest: &mut &str, is_inside: bool, calls: &[String], random: &mut Rng) -> Self {
        let (mut row, mut plain) = (Vec::new(), String::new());
        let numbers =
            |range: std::ops::Range<u32>| range.map(|it| Self::Plain(it.to_string())).collect();
        while !(is_inside && (rest.starts_with('|') || rest.starts_with(">>"))) {
            let options: Vec<_> = if take(rest, "<<") {
                let mut options = vec![Self::row(rest, true, calls, random)];
                while take(rest, "|") {
                    options.push(Self::row(rest, true, calls, random));
                }
                take(rest, ">>");
                options
            } else if take(rest, "$n") {
                numbers(1..40)
            } else if take(rest, "$d") {
                numbers(0..10)
            } else if take(rest, "$call") {
                calls.iter().cloned().map(Self::Plain).collect()
            } else if let Some(letter) = rest.chars().next() {
                plain.push(letter);
                *rest = &rest[letter.len_utf8()..];
                continue;
            } else {
                break;
            };
            let chosen = random.usize(..options.len());
            row.extend([
                Self::Plain(std::mem::take(&mut plain)),
                Self::Choice(options, chosen),
            ]);
        }
        row.push(Self::Plain(plain));
        Self::Row(row)
    }

    pub fn render(&self) -> String {
        match self {
            Self::Plain(text) => text.clone(),
            Self::Row(row) => row.iter().map(Self::render).collect(),
            Self::Choice(options, chosen) => options[*chosen].render(),
        }
    }

    /// Makes one of the choices that show anew. The text may come out the same.
    pub fn edit(&mut self, random: &mut Rng) {
        let mut choices = Vec::new();
        self.choices(&mut choices);
        if let Some((count, chosen)) = random.choice(choices) {
            *chosen = random.usize(..count);
        }
    }

    fn choices<'a>(&'a mut self, found: &mut Vec<(usize, &'a mut usize)>) {
        match self {
            Self::Plain(_) => {}
            Self::Row(row) => row.iter_mut().for_each(|text| text.choices(found)),
            Self::Choice(options, chosen) => {
                let count = options.len();
                options[*chosen].choices(found);
                found.push((count, chosen));
            }
        }
    }
}

fn take(rest: &mut &str, start: &str) -> bool {
    rest.strip_prefix(start)
        .map(|after| *rest = after)
        .is_some()
}
