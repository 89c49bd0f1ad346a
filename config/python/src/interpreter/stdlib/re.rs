//! `re`.

use std::ops::Range;
use std::rc::Rc;

use fancy_regex::{Captures, Regex};

use crate::interpreter::exception::{EXCEPTION, INDEX_ERROR, exception_class};
use crate::interpreter::{Args, Dict, Gaps, Res, Table, Value, Vm, error, limit, unsupported};
use crate::pattern::{self, Flags, UNNAMED_GROUP, expand_python_template};

const MAX_PATTERN_BYTES: usize = 64 << 10;

/// A pattern's methods are the module's functions, since a compiled pattern comes first in both.
pub(super) static RE: Table = Table::module(
    "re",
    &[
        ("I", |_, _| Ok(2.into())),
        ("IGNORECASE", |_, _| Ok(2.into())),
        ("M", |_, _| Ok(8.into())),
        ("MULTILINE", |_, _| Ok(8.into())),
        ("S", |_, _| Ok(16.into())),
        ("DOTALL", |_, _| Ok(16.into())),
        ("U", |_, _| Ok(32.into())),
        ("UNICODE", |_, _| Ok(32.into())),
        ("X", |_, _| Ok(64.into())),
        ("VERBOSE", |_, _| Ok(64.into())),
        ("A", |_, _| Ok(256.into())),
        ("ASCII", |_, _| Ok(256.into())),
        ("error", |_, _| Ok(Value::Type(&ERROR))),
        ("Pattern", |_, _| Ok(Value::Type(&PATTERN))),
        ("Match", |_, _| Ok(Value::Type(&MATCH))),
        ("escape(pattern)", |_, a| {
            Ok(a[0].like(pattern::escape(a[0].text()?)))
        }),
        ("compile(pattern, flags?)", |vm, a| {
            compile(vm, &a[0], &a[1], false)
        }),
        ("search(pattern, string, flags?)", search),
        ("match(pattern, string, flags?)", at_start),
        ("fullmatch(pattern, string, flags?)", whole),
        ("findall(pattern, string, flags?)", find_all),
        ("finditer(pattern, string, flags?)", find_each),
        ("split(pattern, string, maxsplit?, flags?)", split),
        ("sub(pattern, repl, string, count?, flags?)", replace),
        (
            "subn(pattern, repl, string, count?, flags?)",
            replace_and_count,
        ),
    ],
);

static ERROR: Table = exception_class("error", &EXCEPTION);

static PATTERN: Table = Table::class(
    "Pattern",
    &[
        ("search(self, string)", search),
        ("match(self, string)", at_start),
        ("fullmatch(self, string)", whole),
        ("findall(self, string)", find_all),
        ("finditer(self, string)", find_each),
        ("split(self, string, maxsplit?)", split),
        ("sub(self, repl, string, count?)", replace),
        ("subn(self, repl, string, count?)", replace_and_count),
    ],
);

static MATCH: Table = Table::class(
    "Match",
    &[
        ("group(self, *)", |_, a| {
            let found = a[0].state::<Match>()?;
            match &a.rest[..] {
                [] => found.group(&0.into()),
                [group] => found.group(group),
                groups => groups
                    .iter()
                    .map(|group| found.group(group))
                    .collect::<Res<Vec<_>>>()
                    .map(Value::tuple),
            }
        }),
        ("__getitem__(self, group)", |_, a| {
            a[0].state::<Match>()?.group(&a[1])
        }),
        ("groups(self, default?)", |_, a| {
            Ok(Value::tuple(a[0].state::<Match>()?.groups(&a[1])))
        }),
        ("groupdict(self, default?)", |_, a| {
            let found = a[0].state::<Match>()?;
            let named = found.regex.capture_names().skip(1).zip(found.groups(&a[1]));
            Ok(Value::Dict(Dict::of(named.filter_map(|(name, text)| {
                Some((name.filter(|name| !name.starts_with(UNNAMED_GROUP))?, text))
            }))))
        }),
        ("span(self, group?)", |_, a| span(&a).map(Value::tuple)),
        ("start(self, group?)", |_, a| {
            span(&a).map(|[start, _]| start)
        }),
        ("end(self, group?)", |_, a| span(&a).map(|[_, end]| end)),
        ("string", |_, a| Ok(a[0].state::<Match>()?.subject.clone())),
    ],
)
.with_gaps(Gaps::Only("endpos expand lastgroup lastindex pos re regs"));

struct Match {
    regex: Rc<Regex>,
    subject: Value,
    spans: Vec<Option<Range<usize>>>,
}

impl Match {
    fn new(regex: &Rc<Regex>, subject: &Value, captures: &Captures) -> Self {
        Self {
            regex: regex.clone(),
            subject: subject.clone(),
            spans: captures
                .iter()
                .map(|group| group.map(|group| group.range()))
                .collect(),
        }
    }

    fn span(&self, group: &Value) -> Res<&Option<Range<usize>>> {
        let index = match group {
            Value::Str(wanted) => self
                .regex
                .capture_names()
                .position(|name| name == Some(wanted)),
            _ => usize::try_from(group.int()?).ok(),
        };
        index
            .and_then(|index| self.spans.get(index))
            .ok_or_else(|| error(&INDEX_ERROR, "no such group"))
    }

    fn text(&self, span: &Option<Range<usize>>) -> Option<Value> {
        Some(
            self.subject
                .like(self.subject.text().ok()?.get(span.clone()?)?),
        )
    }

    fn group(&self, group: &Value) -> Res {
        Ok(self.text(self.span(group)?).into())
    }

    fn groups(&self, default: &Value) -> Vec<Value> {
        self.spans
            .iter()
            .skip(1)
            .map(|span| self.text(span).unwrap_or(default.clone()))
            .collect()
    }

    fn range(&self) -> Range<usize> {
        self.spans[0].clone().unwrap_or_default()
    }

    fn into_value(self) -> Value {
        Value::with_state(&MATCH, self)
    }
}

fn span(a: &Args) -> Res<[Value; 2]> {
    let found = a[0].state::<Match>()?;
    let (text, span) = (
        found.subject.text()?,
        found.span(a.some(1).unwrap_or(&0.into()))?,
    );
    let index = |offset: usize| text[..offset].chars().count().into();
    Ok(span.as_ref().map_or([(-1).into(), (-1).into()], |span| {
        [index(span.start), index(span.end)]
    }))
}

fn compile(vm: &mut Vm, pattern: &Value, flags: &Value, to_end: bool) -> Res {
    let (pattern, flags) = if pattern.is_a(&PATTERN) {
        (pattern.field("pattern"), pattern.field("flags"))
    } else {
        (pattern.clone(), flags.clone())
    };
    let (text, bits) = (pattern.text()?, flags.as_int().unwrap_or(0));
    let cache = vm.shared("re cache", || Value::Dict(Dict::empty()));
    let key = Value::tuple([pattern.clone(), Value::Int(bits), to_end.into()]);
    if let Some(compiled) = cache.dict()?.lookup(&key)? {
        return Ok(compiled);
    }
    if text.len() > MAX_PATTERN_BYTES {
        return Err(limit(format!(
            "a pattern is longer than {MAX_PATTERN_BYTES} bytes"
        )));
    }
    vm.spend(1_000 + text.len())?;
    let ascii = bits & 256 != 0 || matches!(pattern, Value::Bytes(_));
    let flags = Flags {
        ignore_case: bits & 2 != 0,
        multiline: bits & 8 != 0,
        dot_all: bits & 16 != 0,
        verbose: bits & 64 != 0,
        ascii,
    };
    let translated =
        pattern::translate(text, flags, to_end).map_err(|why| error(&ERROR, why.to_string()))?;
    // Python may well accept what only our engine refuses.
    let regex = pattern::build(&translated)
        .map_err(|why| unsupported(format!("the pattern '{text}': {why}")))?;
    let compiled = Value::with_state(&PATTERN, Rc::new(regex));
    compiled.attributes()?.set("pattern", pattern.clone());
    compiled.attributes()?.set("flags", Value::Int(bits));
    cache.dict()?.insert(key, compiled.clone())?;
    Ok(compiled)
}

/// Calls `visit` with each of the first `count` matches, or with all when that is zero.
fn each_match(
    vm: &mut Vm,
    pattern: &Value,
    subject: &Value,
    count: i128,
    mut visit: impl FnMut(&mut Vm, Match, &Captures) -> Res<()>,
) -> Res<()> {
    let (regex, source) = (pattern.state::<Rc<Regex>>()?, pattern.field("pattern"));
    let text = source.peer_text(subject)?;
    // After an empty match, Python looks for a longer one at the same place.
    let (mut position, mut seen, mut was_empty) = (0, 0, false);
    let mut longer = None;
    while count == 0 || seen < count {
        let search = |regex: &Regex, from| {
            regex
                .captures_from_pos(text, from)
                .map_err(|why| limit(why.to_string()))
        };
        let captures = match (was_empty, text[position..].chars().next()) {
            (false, _) => search(regex, position)?,
            (true, None) => None,
            (true, Some(next)) => {
                let longer = longer.get_or_insert_with(|| {
                    pattern::build(&format!(r"\G(?:{})(?!\G)", regex.as_str()))
                });
                match search(
                    longer
                        .as_ref()
                        .map_err(|why| unsupported(why.to_string()))?,
                    position,
                )? {
                    None => search(regex, position + next.len_utf8())?,
                    here => here,
                }
            }
        };
        let Some(captures) = captures else { break };
        let found = Match::new(regex, subject, &captures);
        let range = found.range();
        vm.spend(10 + captures.len() + range.len() / 8)?;
        (position, was_empty) = (range.end, range.is_empty());
        seen += 1;
        visit(vm, found, &captures)?;
    }
    Ok(())
}

/// The matches of `a[0]` in `a[1]`, under the flags in `a[flags]`.
fn matches(vm: &mut Vm, a: &Args, flags: usize, count: i128, to_end: bool) -> Res<Vec<Match>> {
    let (pattern, mut all) = (compile(vm, &a[0], &a[flags], to_end)?, Vec::new());
    each_match(vm, &pattern, &a[1], count, |_, found, _| {
        all.push(found);
        Ok(())
    })?;
    Ok(all)
}

fn search(vm: &mut Vm, a: Args) -> Res {
    Ok(matches(vm, &a, 2, 1, false)?
        .pop()
        .map(Match::into_value)
        .into())
}

/// The leftmost match is the one at the start, if there is one there.
fn anchored(vm: &mut Vm, a: &Args, to_end: bool) -> Res {
    Ok(matches(vm, a, 2, 1, to_end)?
        .pop_if(|found| found.range().start == 0)
        .map(Match::into_value)
        .into())
}

fn at_start(vm: &mut Vm, a: Args) -> Res {
    anchored(vm, &a, false)
}

fn whole(vm: &mut Vm, a: Args) -> Res {
    anchored(vm, &a, true)
}

fn find_each(vm: &mut Vm, a: Args) -> Res {
    Ok(Value::iterator_of(
        matches(vm, &a, 2, 0, false)?
            .into_iter()
            .map(Match::into_value),
    ))
}

fn find_all(vm: &mut Vm, a: Args) -> Res {
    Ok(Value::list(matches(vm, &a, 2, 0, false)?.iter().map(
        |found| match &found.groups(&a[1].like(""))[..] {
            [] => found.text(&found.spans[0]).into(),
            [only] => only.clone(),
            groups => Value::tuple(groups),
        },
    )))
}

fn split(vm: &mut Vm, a: Args) -> Res {
    let (text, mut parts, mut start) = (a[1].text()?, Vec::new(), 0);
    for found in matches(vm, &a, 3, a.int_or(2, 0)?, false)? {
        parts.push(a[1].like(&text[start..found.range().start]));
        parts.extend(found.groups(&Value::None));
        start = found.range().end;
    }
    parts.push(a[1].like(&text[start..]));
    Ok(Value::list(parts))
}

fn replace(vm: &mut Vm, a: Args) -> Res {
    replace_and_count(vm, a).and_then(|both| vm.get_item(&both, 0.into()))
}

fn replace_and_count(vm: &mut Vm, a: Args) -> Res {
    let (pattern, text) = (compile(vm, &a[0], &a[4], false)?, a[2].text()?);
    let (mut out, mut start, mut count) = (String::new(), 0, 0);
    each_match(
        vm,
        &pattern,
        &a[2],
        a.int_or(3, 0)?,
        |vm, found, captures| {
            let range = found.range();
            let replacement = if a[1].is_callable() {
                a[2].peer_text(&vm.call(&a[1], [found.into_value()])?)?
                    .to_owned()
            } else {
                let template = a[2].peer_text(&a[1])?;
                vm.spend_bytes(template.matches('\\').count().saturating_mul(range.len()))?;
                expand_python_template(template, captures)
                    .map_err(|why| error(&ERROR, why.to_string()))?
            };
            out.extend([&text[start..range.start], &replacement]);
            (start, count) = (range.end, count + 1);
            vm.spend_bytes(replacement.len())
        },
    )?;
    Ok(Value::tuple([
        a[2].like(out + &text[start..]),
        count.into(),
    ]))
}
