//! `shlex`, `pipes`, `string` and `textwrap`.

use crate::interpreter::exception::VALUE_ERROR;
use crate::interpreter::{Res, Table, Value, error};

pub(super) static SHLEX: Table = Table::module(
    "shlex",
    &[
        ("split(s)", |vm, a| {
            vm.spend(a[0].str()?.len() / 2)
                .and(split(a[0].str()?).map(Value::list))
        }),
        ("join(split_command)", |vm, a| {
            Ok(vm
                .strings::<Vec<_>>(&a[0])?
                .iter()
                .map(|word| quote(word))
                .collect::<Vec<_>>()
                .join(" ")
                .into())
        }),
    ],
)
.extending(&PIPES);

pub(super) static PIPES: Table = Table::module(
    "pipes",
    &[("quote(s)", |_, a| {
        Ok(quote(if a[0].truth() { a[0].str()? } else { "" }).into())
    })],
);

pub(super) static STRING: Table = Table::module(
    "string",
    &[
        ("ascii_lowercase", |_, _| {
            Ok(('a'..='z').collect::<String>().into())
        }),
        ("ascii_uppercase", |_, _| {
            Ok(('A'..='Z').collect::<String>().into())
        }),
        ("ascii_letters", |_, _| {
            Ok(('a'..='z').chain('A'..='Z').collect::<String>().into())
        }),
        ("digits", |_, _| Ok("0123456789".into())),
        ("whitespace", |_, _| Ok(" \t\n\r\x0b\x0c".into())),
    ],
);

pub(super) static TEXTWRAP: Table = Table::module(
    "textwrap",
    &[("dedent(text)", |_, a| Ok(dedent(a[0].str()?).into()))],
);

/// The `shlex` crate quotes differently, and the spelling ends up in commands.
fn quote(word: &str) -> String {
    if !word.is_empty()
        && word
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_@%+=:,./-".contains(c))
    {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r#"'"'"'"#))
}

/// Unlike the `shlex` crate's, this knows no comments.
fn split(text: &str) -> Res<Vec<String>> {
    let (mut words, mut word, mut open_quote) = (Vec::new(), None::<String>, None);
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        if open_quote.is_none() && " \t\r\n".contains(c) {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match (c, open_quote) {
            ('\'' | '"', None) => open_quote = Some(c),
            _ if open_quote == Some(c) => open_quote = None,
            ('\\', None | Some('"')) => {
                let escaped = chars
                    .next()
                    .ok_or_else(|| error(&VALUE_ERROR, "No escaped character"))?;
                word.extend(
                    (open_quote.is_some() && !matches!(escaped, '"' | '\\'))
                        .then_some('\\')
                        .into_iter()
                        .chain([escaped]),
                );
            }
            _ => word.push(c),
        }
    }
    words.extend(word);
    if open_quote.is_none() {
        Ok(words)
    } else {
        Err(error(&VALUE_ERROR, "No closing quotation"))
    }
}

fn dedent(text: &str) -> String {
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let lines = || {
        text.split('\n')
            .map(|line| if indent(line) == line.len() { "" } else { line })
    };
    let filled = || lines().filter(|line| !line.is_empty());
    let first = filled().next().unwrap_or_default();
    let shared = |line: &str| {
        line.bytes()
            .zip(first.bytes())
            .take(indent(line))
            .take_while(|(a, b)| a == b)
            .count()
    };
    let margin = filled().map(shared).min().unwrap_or(0);
    lines()
        .map(|line| line.get(margin..).unwrap_or_default())
        .collect::<Vec<_>>()
        .join("\n")
}
