//! What the wording of a failed directive says of why it failed.

use bstr::ByteSlice;

use super::{Change, Rewording, Wording};
use crate::cli::Failure;
use crate::scan::Kind;

/// Each method takes the input of the [`Mismatch`](crate::cli::Mismatch) that holds the failure.
impl Failure {
    /// The nearest line to the pattern, of those on which the directive may match.
    pub fn nearest<'t>(
        &self,
        input: &'t [u8],
        allow: &dyn Fn(&Change<'_>) -> bool,
    ) -> Option<Rewording<'t>> {
        let searched = &input[self.searched.clone()];
        let text = match self.kind {
            Kind::Not | Kind::Empty => return None,
            Kind::Same => searched.lines().next()?,
            Kind::Next => searched.lines().nth(1)?,
            _ => searched,
        };
        self.wording.nearest(text, allow)
    }

    /// Each word of the pattern that differs in the nearest line, with what stands there, such as
    /// `(".u32", ".b32")` or `("+0", "")`. It is empty when no line is near.
    pub fn differing_words(&self, input: &[u8]) -> Vec<(String, String)> {
        let nearest = self.nearest(input, &|_| true);
        let mut words = Vec::new();
        for change in nearest.into_iter().flat_map(|nearest| nearest.changes) {
            let pair = self.wording.describe(&change);
            if !words.contains(&pair) {
                words.push(pair);
            }
        }
        words
    }

    /// The line of the next `CHECK-LABEL`, if that ended the search too soon: the pattern would have
    /// matched by the end of the label's line of input, or before the label's second match.
    pub fn cut_by_label(&self, input: &[u8]) -> Option<usize> {
        let (line, label) = self.next_label.as_ref()?;
        if self.found.is_some() || matches!(self.kind, Kind::Not | Kind::Label | Kind::Empty) {
            return None;
        }
        let find = |wording: &Wording, text| wording.finder(0..wording.tokens.len()).find(text);
        let (start, cut) = (self.searched.start, self.searched.end);
        let rest = &input[cut..];
        let line_end = rest.find_byte(b'\n').unwrap_or(rest.len());
        let further = find(label, rest).map_or(line_end, |again| again.start.max(line_end));
        let lines = match self.kind {
            Kind::Same => 1,
            Kind::Next => 2,
            _ => usize::MAX,
        };
        let wider = &input[start..cut + further];
        let length = wider.lines_with_terminator().take(lines).map(<[u8]>::len);
        let found = find(&self.wording, &wider[..length.sum()])?;
        (start + found.end > cut).then_some(*line)
    }
}

impl Wording {
    /// A change's old text and its new, each with the word's [sigil](Self::sigil).
    pub fn describe(&self, change: &Change<'_>) -> (String, String) {
        let sigil = match change.new {
            [] => &[],
            _ => self.sigil(change.tokens.start),
        };
        let shown = |text: &[u8]| String::from_utf8_lossy(&[sigil, text].concat()).into_owned();
        (
            shown(self.text_of(change.tokens.clone())),
            shown(change.new),
        )
    }
}
