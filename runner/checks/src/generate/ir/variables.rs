//! Replaces the values in lines of IR by FileCheck variables: defined at first, then used.

use std::collections::{HashMap, HashSet};

use super::scan::{self, IrValue, Piece, Sigil};
use super::stable::{self, Shape};
use super::tbaa::TypeNames;
use crate::generate::generator::Generator;
use crate::generate::header::Switch;

/// What the scripts write to match the name of a global.
const GLOBAL_NAME: &str = r#"[a-zA-Z0-9_$\"\\.-]*[a-zA-Z_$\"\\.-][a-zA-Z0-9_$\"\\.-]*"#;

type Key = (Sigil, String);
type Variables = HashMap<Key, Variable>;

pub(super) struct Variable {
    name: String,
    pattern: &'static str,
    /// What all mentions of a local start with, such as `%`. The variable captures that too.
    lead: String,
    /// Likewise for what they end with.
    trail: String,
    is_defined: bool,
}

/// The variables for globals, attribute groups and metadata that each prefix has defined so far.
#[derive(Default)]
pub(super) struct GlobalVariables {
    defined: HashMap<String, Variables>,
    /// For each prefix, those of its first RUN line.
    pub type_names: HashMap<String, TypeNames>,
}

impl GlobalVariables {
    pub fn record(&mut self, prefix: &str, defined: Variables) {
        self.defined
            .entry(prefix.to_owned())
            .or_default()
            .extend(defined);
    }
}

/// Names the values of one block of checks.
pub(super) struct Namer<'a> {
    generator: &'a Generator<'a>,
    /// From the prefixes in scope. The last one to define a value wins.
    inherited: Vec<&'a Variables>,
    own: Variables,
    type_names: Option<&'a TypeNames>,
    /// Leave names as they are.
    literal: bool,
}

impl<'a> Namer<'a> {
    pub fn new(
        generator: &'a Generator<'a>,
        globals: &'a GlobalVariables,
        scope: &[String],
        literal: bool,
    ) -> Self {
        Self {
            generator,
            inherited: scope
                .iter()
                .rev()
                .filter_map(|prefix| globals.defined.get(prefix))
                .collect(),
            own: Variables::new(),
            type_names: scope.last().and_then(|it| globals.type_names.get(it)),
            literal,
        }
    }

    /// The values of this kind that earlier checks have mentioned.
    pub fn mentioned(&self, sigil: Sigil) -> Vec<&'a str> {
        let keys = self.inherited.iter().flat_map(|variables| variables.keys());
        keys.filter(|key| key.0 == sigil)
            .map(|key| key.1.as_str())
            .collect()
    }

    pub fn into_new_globals(mut self) -> Variables {
        self.own.retain(|key, _| key.0 != Sigil::Local);
        self.own
    }

    pub fn signature(&mut self, line: &str) -> String {
        // The body may use any argument.
        self.patterns(&[line], &[], true).concat()
    }

    /// Lines of a function as patterns, with the names of the `old` patterns where they fit.
    pub fn code(&mut self, lines: &[&str], old: &[&str]) -> Vec<String> {
        self.patterns(lines, old, false)
    }

    fn patterns(&mut self, lines: &[&str], old: &[&str], are_used_later: bool) -> Vec<String> {
        let code = match self.generator.options.has(Switch::Comments) {
            true => scan::without_predecessors,
            false => scan::without_comment,
        };
        let lines: Vec<String> = lines.iter().map(|line| self.prepare(code(line))).collect();
        if self.literal {
            return lines;
        }
        let version = self.generator.options.version;
        let lines: Vec<_> = lines.iter().map(|line| scan::code(line, version)).collect();
        lines.iter().for_each(|pieces| self.observe(pieces));
        let mentions = lines.iter().flat_map(|pieces| values(pieces)).map(key);
        let mentions = Vec::from_iter(mentions);
        self.tell_apart(
            mentions
                .iter()
                .chain(mentions.iter().filter(|_| are_used_later)),
        );
        let renamed = if old.is_empty() {
            HashMap::new()
        } else {
            self.rename(&lines, old)
        };
        lines
            .iter()
            .map(|pieces| self.render(pieces, &renamed))
            .collect()
    }

    /// The definition of a global as a pattern.
    pub fn definition(&mut self, line: &str) -> String {
        let line = self.prepare(scan::without_comment(line));
        if self.literal {
            return line;
        }
        let pieces = scan::definition(&line);
        self.observe(&pieces);
        self.render(&pieces, &HashMap::new())
    }

    /// A variable's name cannot start with a dot.
    fn prepare(&self, line: &str) -> String {
        match self.literal {
            true => line.to_owned(),
            false => line.replace("%.", "%dot"),
        }
    }

    fn variable(&self, key: &Key) -> Option<&Variable> {
        (self.own.get(key)).or_else(|| self.inherited.iter().find_map(|known| known.get(key)))
    }

    fn observe(&mut self, pieces: &[Piece<'_>]) {
        for value in values(pieces) {
            let key = key(value);
            if let Some(variable) = self.own.get_mut(&key) {
                if variable.lead != value.lead {
                    variable.lead.clear();
                }
                if variable.trail != value.trail {
                    variable.trail.clear();
                }
            } else if self.variable(&key).is_none() {
                let variable = Variable::new(value, self.generator);
                self.own.insert(key, variable);
            }
        }
    }

    /// Two values may get one variable, as `%1` and `%tmp1` do. The scripts let that be, and it does
    /// no harm unless the first is mentioned again. Then the second gets another name.
    fn tell_apart<'k>(&mut self, mentions: impl Iterator<Item = &'k Key>) {
        let known = (self.inherited.iter().copied().flatten()).chain(&self.own);
        let mut names: HashSet<String> = known.clone().map(|(_, it)| it.name.clone()).collect();
        let defined = known.filter(|(_, variable)| variable.is_defined);
        let mut seen: HashSet<Key> = defined.map(|(key, _)| key.clone()).collect();
        // For each name, the values that these lines define under it, in order.
        let mut holders: HashMap<String, Vec<&Key>> = HashMap::new();
        for key in mentions {
            let Some(name) = self.variable(key).map(|it| it.name.clone()) else {
                continue;
            };
            let namesakes = holders.entry(name).or_default();
            if seen.insert(key.clone()) {
                namesakes.push(key);
                continue;
            }
            let later = namesakes
                .iter()
                .position(|it| *it == key)
                .map_or(0, |at| at + 1);
            for other in namesakes.split_off(later) {
                let variable = self.own.get_mut(other).expect("these lines define it");
                while !names.insert(variable.name.clone()) {
                    variable.name.push('_');
                }
            }
        }
    }

    fn rename(&self, lines: &[Vec<Piece<'_>>], old: &[&str]) -> HashMap<String, String> {
        // Arguments and globals are named in other checks too, so their names are fixed.
        let own = self
            .own
            .iter()
            .filter(|(key, variable)| key.0 != Sigil::Local || variable.is_defined);
        let fixed = own.chain(self.inherited.iter().copied().flatten());
        let fixed: HashSet<&str> = fixed.map(|(_, variable)| variable.name.as_str()).collect();
        let shape = |pieces: &Vec<Piece<'_>>| {
            let mut shape = Shape::default();
            for piece in pieces {
                match piece {
                    Piece::Text(text) => shape.push_text(text),
                    Piece::Value(value) => {
                        shape.push_variable(self.variable(&key(value)).map_or("", |v| &v.name));
                    }
                }
            }
            shape
        };
        let new: Vec<Shape<'_>> = lines.iter().map(shape).collect();
        let old: Vec<Shape<'_>> = old
            .iter()
            .map(|pattern| Shape::of_pattern(pattern))
            .collect();
        stable::rename(&old, &new, fixed, self.generator.release)
    }

    fn render(&mut self, pieces: &[Piece<'_>], renamed: &HashMap<String, String>) -> String {
        let mut line = String::new();
        for piece in pieces {
            match piece {
                Piece::Text(text) => line.push_str(text),
                Piece::Value(value) => {
                    let key = key(value);
                    if let Some(variable) = self.variable(&key) {
                        let name = renamed.get(&variable.name).unwrap_or(&variable.name);
                        line += &variable.mention(value, &self.with_type(name, value));
                    }
                    self.own
                        .entry(key)
                        .and_modify(|variable| variable.is_defined = true);
                }
            }
        }
        line
    }

    /// The name, with the accessed type before it if it is a TBAA tag's.
    fn with_type(&self, name: &str, value: &IrValue<'_>) -> String {
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        match self.type_names.and_then(|names| names.get(value.name)) {
            Some(accessed) if stem.trim_start_matches('$') == "TBAA" => {
                name.replace("TBAA", &format!("{accessed}TBAA"))
            }
            _ => name.to_owned(),
        }
    }
}

impl Variable {
    fn new(value: &IrValue<'_>, generator: &Generator<'_>) -> Self {
        let is_number = |text: &str| !text.is_empty() && text.bytes().all(|c| c.is_ascii_digit());
        let bare = value.name.trim_start_matches('!');
        let looks_numbered = bare
            .to_uppercase()
            .strip_prefix(value.stem)
            .is_some_and(is_number);
        let start = match generator.options.clash_prefix.as_deref() {
            _ if is_number(bare) => value.stem,
            Some(prefix) if looks_numbered => prefix,
            _ => "",
        };
        let captured = |text: &str| {
            if value.sigil == Sigil::Local {
                text
            } else {
                ""
            }
            .to_owned()
        };
        let mark = if value.sigil == Sigil::Local {
            ""
        } else {
            generator.global_mark()
        };
        Self {
            name: format!("{mark}{start}{bare}")
                .replace(['.', '-'], "_")
                .to_uppercase(),
            pattern: match value.sigil {
                Sigil::Local => ".*",
                Sigil::Metadata => "![0-9]+",
                _ if is_number(bare) => "[0-9]+",
                _ => GLOBAL_NAME,
            },
            lead: captured(value.lead),
            trail: captured(value.trail),
            is_defined: false,
        }
    }

    fn mention(&self, value: &IrValue<'_>, name: &str) -> String {
        let before = if self.lead.is_empty() { value.lead } else { "" };
        let after = if self.trail.is_empty() {
            value.trail
        } else {
            ""
        };
        let Self {
            lead,
            pattern,
            trail,
            ..
        } = self;
        match self.is_defined {
            true => format!("{before}[[{name}]]{after}"),
            false => format!("{before}[[{name}:{lead}{pattern}{trail}]]{after}"),
        }
    }
}

fn key(value: &IrValue<'_>) -> Key {
    (value.sigil, value.name.to_owned())
}

fn values<'p, 'a>(pieces: &'p [Piece<'a>]) -> impl Iterator<Item = &'p IrValue<'a>> {
    pieces.iter().filter_map(|piece| match piece {
        Piece::Value(value) => Some(value),
        Piece::Text(_) => None,
    })
}
