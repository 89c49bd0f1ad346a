//! `distutils.version.LooseVersion` and `packaging.version`, with which configs compare releases.

use std::sync::LazyLock;

use regex::Regex;

use crate::interpreter::exception::{VALUE_ERROR, exception_class};
use crate::interpreter::operator::too_large;
use crate::interpreter::{Args, Gaps, Res, Table, Value, Vm, error};

pub(super) static DISTUTILS: Table = Table::module("distutils", &[]).with_gaps(Gaps::Sample);
pub(super) static PACKAGING: Table = Table::module("packaging", &[]).with_gaps(Gaps::Sample);

pub(super) static DISTUTILS_VERSION: Table = Table::module(
    "distutils.version",
    &[("LooseVersion", |_, _| Ok(Value::Type(&LOOSE_VERSION)))],
)
.with_gaps(Gaps::Sample);

pub(super) static PACKAGING_VERSION: Table = Table::module(
    "packaging.version",
    &[
        ("Version", |_, _| Ok(Value::Type(&VERSION))),
        ("InvalidVersion", |_, _| Ok(Value::Type(&INVALID_VERSION))),
        ("parse(version)", new_version),
    ],
)
.with_gaps(Gaps::Sample);

static LOOSE_VERSION: Table = Table::class(
    "LooseVersion",
    &[
        ("__new__(vstring?)", |_, a| new_loose_version(&a[0])),
        ("__str__(self)", |vm, a| vm.attribute(&a[0], "vstring")),
        ("__repr__(self)", |vm, a| {
            Ok(format!("LooseVersion ('{}')", vm.str_of(&a[0])?).into())
        }),
        ("__order__(self, other)", order_loosely),
    ],
)
.with_gaps(Gaps::Only("parse component_re"));

static VERSION: Table = Table::class(
    "Version",
    &[
        ("__new__(version)", new_version),
        ("__str__(self)", |_, a| Ok(a[0].field("_text"))),
        ("__repr__(self)", |vm, a| {
            Ok(format!("<Version('{}')>", vm.str_of(&a[0])?).into())
        }),
        ("__order__(self, other)", |vm, a| {
            if a[1].is_a(&VERSION) {
                order(vm, &a[0].field("_key"), &a[1].field("_key"))
            } else {
                Ok(Value::None)
            }
        }),
    ],
);

static INVALID_VERSION: Table = exception_class("InvalidVersion", &VALUE_ERROR);

/// A version as PEP 440 lets it be spelt, once in lower case.
static SPELLING: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x) ^ v? (?: (?<epoch>[0-9]+) ! )? (?<release> [0-9]+ (?:\.[0-9]+)* )
        (?: [-_.]? (?<stage> alpha|a|beta|b|preview|pre|c|rc ) [-_.]? (?<pre>[0-9]*) )?
        (?: - (?<bare_post>[0-9]+) | [-_.]? (?:post|rev|r) [-_.]? (?<post>[0-9]*) )?
        (?: [-_.]? dev [-_.]? (?<dev>[0-9]*) )?
        (?: \+ (?<local> [a-z0-9]+ (?:[-_.][a-z0-9]+)* ) )? $";
    Regex::new(pattern).expect("the pattern is valid")
});

fn order(vm: &mut Vm, left: &Value, right: &Value) -> Res {
    Ok(vm.order(left, right)?.map(|order| order as i32).into())
}

/// No digits mean zero.
fn number(digits: &str) -> Res<i128> {
    if digits.is_empty() {
        Ok(0)
    } else {
        digits.parse().map_err(|_| too_large())
    }
}

/// A run of digits is a number, and anything else stays text.
fn number_or_text(part: &str) -> Res {
    if part.bytes().all(|byte| byte.is_ascii_digit()) {
        number(part).map(Value::Int)
    } else {
        Ok(part.into())
    }
}

/// Its parts are the runs of digits, of small letters, and of anything else but dots.
fn new_loose_version(text: &Value) -> Res {
    if !text.truth() {
        return Ok(Value::object(&LOOSE_VERSION, []));
    }
    let kind = |c: &char| (c.is_ascii_digit(), c.is_ascii_lowercase(), *c == '.');
    let chars: Vec<char> = text.str()?.chars().collect();
    let parts = (chars.chunk_by(|a, b| kind(a) == kind(b)))
        .filter(|run| run[0] != '.')
        .map(|run| number_or_text(&String::from_iter(run)))
        .collect::<Res<Vec<_>>>()?;
    Ok(Value::object(
        &LOOSE_VERSION,
        [("vstring", text.clone()), ("version", Value::list(parts))],
    ))
}

fn order_loosely(vm: &mut Vm, a: Args) -> Res {
    let other = match &a[1] {
        text @ Value::Str(_) => new_loose_version(text)?,
        other if other.is_a(&LOOSE_VERSION) => other.clone(),
        _ => return Ok(Value::None),
    };
    let (left, right) = (
        vm.attribute(&a[0], "version")?,
        vm.attribute(&other, "version")?,
    );
    order(vm, &left, &right)
}

/// A PEP 440 version.
struct Version {
    epoch: i128,
    release: Vec<i128>,
    /// `a`, `b` or `rc`, and its number.
    pre: Option<(&'static str, i128)>,
    post: Option<i128>,
    dev: Option<i128>,
    local: Vec<Value>,
}

impl Version {
    fn parse(text: &str) -> Res<Self> {
        let lower = text.trim().to_ascii_lowercase();
        let found = (SPELLING.captures(&lower))
            .ok_or_else(|| error(&INVALID_VERSION, format!("Invalid version: '{text}'")))?;
        let part = |name| found.name(name).map(|part| part.as_str());
        let number_in = |name| part(name).map(number).transpose();
        let stage = part("stage").map(|stage| match stage {
            "a" | "alpha" => "a",
            "b" | "beta" => "b",
            _ => "rc",
        });
        let local = part("local")
            .into_iter()
            .flat_map(|local| local.split(['-', '_', '.']));
        Ok(Self {
            epoch: number_in("epoch")?.unwrap_or(0),
            release: found["release"]
                .split('.')
                .map(number)
                .collect::<Res<_>>()?,
            pre: stage.zip(number_in("pre")?),
            post: number_in("bare_post")?.or(number_in("post")?),
            dev: number_in("dev")?,
            local: local.map(number_or_text).collect::<Res<_>>()?,
        })
    }

    /// A tuple that orders as versions do.
    fn key(&self) -> Value {
        let significant = self
            .release
            .iter()
            .rposition(|number| *number != 0)
            .map_or(0, |last| last + 1);
        // 1.0.dev1 comes before 1.0a1, which comes before 1.0.
        let (stage, stage_number) = match self.pre {
            Some(pre) => pre,
            None if self.post.is_none() && self.dev.is_some() => ("", 0),
            None => ("z", 0),
        };
        // In a local label, a number is later than any text.
        let label = |part: &Value| Value::tuple([part.as_int().is_some().into(), part.clone()]);
        Value::tuple([
            Value::Int(self.epoch),
            Value::list(self.release[..significant].iter().copied().map(Value::Int)),
            stage.into(),
            Value::Int(stage_number),
            Value::Int(self.post.unwrap_or(-1)),
            Value::Int(self.dev.unwrap_or(i128::MAX)),
            Value::list(self.local.iter().map(label)),
        ])
    }

    fn base(&self) -> String {
        let release: Vec<_> = self.release.iter().map(i128::to_string).collect();
        match self.epoch {
            0 => release.join("."),
            epoch => format!("{epoch}!{}", release.join(".")),
        }
    }

    fn public(&self) -> String {
        let suffixes = [
            self.pre,
            self.post.map(|post| (".post", post)),
            self.dev.map(|dev| (".dev", dev)),
        ];
        (suffixes.into_iter().flatten()).fold(self.base(), |text, (label, number)| {
            format!("{text}{label}{number}")
        })
    }
}

fn new_version(vm: &mut Vm, a: Args) -> Res {
    let version = Version::parse(a[0].str()?)?;
    let labels = version
        .local
        .iter()
        .map(|part| vm.str_of(part))
        .collect::<Res<Vec<_>>>()?;
    let local = (!labels.is_empty()).then(|| labels.join("."));
    let text = local
        .iter()
        .fold(version.public(), |text, local| format!("{text}+{local}"));
    let release = |index| Value::Int(version.release.get(index).copied().unwrap_or(0));
    let pre = version
        .pre
        .map(|(stage, number)| Value::tuple([stage.into(), Value::Int(number)]));
    let fields = [
        ("_key", version.key()),
        ("_text", text.into()),
        ("epoch", Value::Int(version.epoch)),
        (
            "release",
            Value::tuple(Vec::from_iter((0..version.release.len()).map(release))),
        ),
        ("major", release(0)),
        ("minor", release(1)),
        ("micro", release(2)),
        (
            "is_prerelease",
            (pre.is_some() || version.dev.is_some()).into(),
        ),
        ("is_postrelease", version.post.is_some().into()),
        ("is_devrelease", version.dev.is_some().into()),
        ("pre", pre.into()),
        ("post", version.post.map(Value::Int).into()),
        ("dev", version.dev.map(Value::Int).into()),
        ("local", local.into()),
        ("public", version.public().into()),
        ("base_version", version.base().into()),
    ];
    Ok(Value::object(&VERSION, fields))
}
