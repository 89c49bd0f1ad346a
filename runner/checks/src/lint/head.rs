//! The first word of a comment, which is where a directive would stand.

const SUFFIXES: [&str; 6] = ["NEXT", "SAME", "NOT", "DAG", "LABEL", "EMPTY"];

/// No real prefix is longer, and the bound keeps the spelling comparisons cheap.
pub(super) const MAX_NAME: usize = 100;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Colon {
    Present,
    AfterSpace,
    Absent,
}

pub(super) struct Head<'a> {
    /// In bytes, from 1.
    pub column: usize,
    /// Such as `GCN-NEXT`.
    pub word: &'a str,
    /// The word without its suffix.
    pub prefix: &'a str,
    pub colon: Colon,
    /// The rest of the line.
    pub body: &'a str,
    /// A comment character comes before the word.
    pub in_comment: bool,
}

impl<'a> Head<'a> {
    /// The word that opens the line or else, after code, its comment.
    pub fn of(line: &'a str) -> Option<Self> {
        let opening = Self::at(line, 0);
        let stands_alone = |head: &Self| {
            head.in_comment || head.word.starts_with(|c: char| c.is_ascii_uppercase())
        };
        if opening.as_ref().is_some_and(stands_alone) {
            return opening;
        }
        let comment = [" ;", " //", " # "].iter().filter_map(|it| line.find(it));
        comment.min().and_then(|at| Self::at(line, at)).or(opening)
    }

    pub fn at(line: &'a str, start: usize) -> Option<Self> {
        let from = line.get(start..)?;
        let text = from.trim_start_matches([' ', '\t', ';', '#', '/', '*', '!', '@', '-']);
        let after = text.trim_start_matches(is_name_char);
        let word = &text[..text.len() - after.len()];
        if word.len() > MAX_NAME || !word.starts_with(|c: char| c.is_ascii_alphanumeric()) {
            return None;
        }
        let after = after.strip_prefix("{LITERAL}").unwrap_or(after);
        let (colon, body) = match after.trim_start().strip_prefix(':') {
            Some(body) if body.starts_with(':') => (Colon::Absent, after),
            Some(body) if after.starts_with(':') => (Colon::Present, body),
            Some(body) => (Colon::AfterSpace, body),
            None => (Colon::Absent, after),
        };
        Some(Self {
            column: line.len() - text.len() + 1,
            word,
            prefix: without_suffix(word),
            colon,
            body,
            in_comment: !from[..from.len() - text.len()].trim().is_empty(),
        })
    }

    /// With its hyphen. Empty if there is none.
    pub fn suffix(&self) -> &'a str {
        &self.word[self.prefix.len()..]
    }
}

pub(super) fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '-' || c == '_'
}

fn without_suffix(word: &str) -> &str {
    match word.rsplit_once('-') {
        Some((prefix, suffix)) if SUFFIXES.contains(&suffix) => prefix,
        Some((rest, count)) if count.parse::<u32>().is_ok() => {
            let prefix = rest.strip_suffix("-COUNT").unwrap_or(word);
            // `CHECK-NEXT-COUNT-3` has two suffixes, and not the prefix `CHECK-NEXT`.
            let has_another = SUFFIXES.contains(&prefix.rsplit('-').next().unwrap_or_default());
            if has_another { word } else { prefix }
        }
        _ => word,
    }
}

/// The suffix that `tail`, which follows a prefix, was meant to be. It has no hyphen before it.
pub(super) fn intended_suffix(tail: &str) -> Option<String> {
    let tail = tail.trim_matches(['-', '_']).to_ascii_uppercase();
    let letters = tail.trim_end_matches(|c: char| !c.is_ascii_alphabetic());
    let is_combined =
        (letters.strip_suffix("-COUNT")).is_some_and(|first| SUFFIXES.contains(&first));
    if strsim::osa_distance(letters, "COUNT") <= 1 || is_combined {
        let count = tail[letters.len()..].trim_matches(['-', '_']).parse();
        let count = count.ok().filter(|&count: &u32| count > 0);
        return Some(count.map_or("COUNT-<n>".into(), |count| format!("COUNT-{count}")));
    }
    // FileCheck cannot combine suffixes.
    if let Some((first, last)) = tail.rsplit_once('-')
        && first.starts_with("COUNT-")
        && SUFFIXES.contains(&last)
    {
        return intended_suffix(first);
    }
    if tail.split('-').all(|part| SUFFIXES.contains(&part)) {
        let negation = tail.contains("NOT").then_some("NOT");
        return negation.or(tail.rsplit('-').next()).map(String::from);
    }
    // These are a letter away from a suffix, but are more often the end of a prefix.
    if ["SDAG", "SAFE", "OPT", "GOT", "DOT", "HOT", "NOP"].contains(&tail.as_str()) {
        return None;
    }
    let is_near = |suffix: &&str| strsim::osa_distance(&tail, suffix) <= 1;
    SUFFIXES.into_iter().find(is_near).map(String::from)
}
