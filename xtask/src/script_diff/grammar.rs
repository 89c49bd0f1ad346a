//! Draws texts from a grammar that is itself a text.
//!
//! ```text
//! greeting:
//!   3 hello ‹name›‹nl›
//!   1 bye‹!A row of the docs›
//! ```
//!
//! A rule lists its forms, each after its weight. `‹name›` draws from another rule. `‹!text›` adds
//! nothing, but marks the script as one on which litrun differs from lit on purpose, as the row of
//! the docs that starts with that text says. The first form of a rule must not lead back to it.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result, ensure};

/// Past this depth each rule takes its first form, so that a draw ends.
const MAX_DEPTH: usize = 14;

/// What a line of the grammar could not hold, or not show.
const CHARACTERS: [(&str, &[u8]); 7] = [
    ("", b""),
    ("sp", b" "),
    ("tab", b"\t"),
    ("nl", b"\n"),
    ("cr", b"\r"),
    ("bom", b"\xef\xbb\xbf"),
    ("not-utf8", b"\xe9"),
];

pub struct Grammar {
    rules: HashMap<&'static str, Vec<(u32, &'static str)>>,
}

#[derive(Default)]
pub struct Drawn {
    pub text: Vec<u8>,
    /// The deliberate differences that the text may meet.
    pub excuses: BTreeSet<&'static str>,
}

impl Grammar {
    /// A rule of a later source replaces one of the same name.
    pub fn parse(sources: &[&'static str]) -> Result<Self> {
        let (mut rules, mut name) = (HashMap::new(), "");
        for line in sources.iter().flat_map(|source| source.lines()) {
            if let Some(form) = line.strip_prefix("  ") {
                let (weight, form) = form.trim_start().split_once(' ').context(line)?;
                let forms: &mut Vec<_> = rules.get_mut(name).context(line)?;
                forms.push((weight.parse().context(line)?, form));
            } else if !line.is_empty() && !line.starts_with('#') {
                name = line.strip_suffix(':').context(line)?;
                rules.insert(name, Vec::new());
            }
        }
        let grammar = Self { rules };
        for name in grammar.references().filter(|name| !name.starts_with('!')) {
            let is_character = CHARACTERS.iter().any(|(known, _)| *known == name);
            ensure!(
                is_character || grammar.rules.contains_key(name),
                "no rule '{name}'"
            );
        }
        Ok(grammar)
    }

    fn references(&self) -> impl Iterator<Item = &'static str> {
        let forms = self.rules.values().flatten();
        forms.flat_map(|(_, form)| form.split(['‹', '›']).skip(1).step_by(2))
    }

    pub fn excuses(&self) -> impl Iterator<Item = &'static str> {
        self.references().filter_map(|name| name.strip_prefix('!'))
    }

    pub fn draw(&self, rule: &str, random: &mut fastrand::Rng) -> Drawn {
        let mut drawn = Drawn::default();
        self.add(rule, 0, random, &mut drawn);
        drawn
    }

    fn add(&self, rule: &str, depth: usize, random: &mut fastrand::Rng, drawn: &mut Drawn) {
        let forms = &self.rules[rule];
        let total: u32 = forms.iter().map(|(weight, _)| weight).sum();
        let mut left = if depth < MAX_DEPTH {
            random.u32(..total)
        } else {
            0
        };
        let chosen = forms.iter().find(|(weight, _)| {
            let is_chosen = left < *weight;
            left = left.saturating_sub(*weight);
            is_chosen
        });
        let (_, form) = chosen.expect("the draw is below the total");
        for (index, piece) in form.split(['‹', '›']).enumerate() {
            if index % 2 == 0 {
                drawn.text.extend(piece.as_bytes());
            } else if let Some(excuse) = piece.strip_prefix('!') {
                drawn.excuses.insert(excuse);
            } else if let Some((_, bytes)) = CHARACTERS.iter().find(|(name, _)| *name == piece) {
                drawn.text.extend(*bytes);
            } else {
                self.add(piece, depth + 1, random, drawn);
            }
        }
    }
}
