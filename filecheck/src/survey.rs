//! One pass over the input for a large group of DAG or NOT directives.
//!
//! Each directive of a group searches from the same place, which alone would take quadratic time.

use std::collections::HashMap;
use std::ops::Range;

use aho_corasick::AhoCorasick;

use crate::directive::ParsedDirective;
use crate::limits::{Budget, Refusal};

/// A pass costs about as much as this many plain searches.
const SMALLEST_GROUP: usize = 200;
const SMALLEST_RANGE: usize = 16 << 10;
/// Bounds the memory of one pass.
const TEXT_PER_PASS: usize = 1 << 19;
const LONGEST_TEXT: usize = 128;

/// For each directive, an offset before which its required text does not occur.
#[derive(Default)]
pub(crate) struct Survey(Vec<usize>);

impl Survey {
    pub fn new(
        group: &[ParsedDirective<'_>],
        input: &[u8],
        range: Range<usize>,
        ignore_case: bool,
        budget: &mut Budget<'_>,
    ) -> Result<Self, Refusal> {
        if group.len() < SMALLEST_GROUP || range.len() < SMALLEST_RANGE {
            return Ok(Self::default());
        }
        let required = group
            .iter()
            .map(|directive| directive.pattern.required_text());
        let texts: Vec<&[u8]> = required
            .map(|text| &text[..text.len().min(LONGEST_TEXT)])
            .collect();
        let mut first: HashMap<&[u8], usize> = HashMap::from([(&[][..], 0)]);
        let (mut batch, mut size) = (Vec::new(), 0);
        for (index, &text) in texts.iter().enumerate() {
            first.entry(text).or_insert_with(|| {
                batch.push(text);
                size += text.len();
                0
            });
            if size >= TEXT_PER_PASS || index + 1 == texts.len() {
                let offsets = first_offsets(&batch, &input[range.clone()], ignore_case, budget)?;
                first.extend(
                    batch
                        .drain(..)
                        .zip(offsets.into_iter().map(|at| range.start + at)),
                );
                size = 0;
            }
        }
        Ok(Self(texts.into_iter().map(|text| first[text]).collect()))
    }

    pub fn earliest(&self, directive: usize) -> usize {
        self.0.get(directive).copied().unwrap_or(0)
    }
}

/// Where each of `texts` first occurs in `input`, or the input's length.
fn first_offsets(
    texts: &[&[u8]],
    input: &[u8],
    ignore_case: bool,
    budget: &mut Budget<'_>,
) -> Result<Vec<usize>, Refusal> {
    let mut builder = AhoCorasick::builder();
    let automaton = builder
        .ascii_case_insensitive(ignore_case)
        .build(texts)
        .expect("a pass is small");
    let mut offsets = vec![input.len(); texts.len()];
    let mut unseen = texts.len();
    let mut occurrences = automaton.find_overlapping_iter(input);
    while unseen > 0
        && let Some(found) = occurrences.next()
    {
        budget.poll(1)?;
        let offset = &mut offsets[found.pattern().as_usize()];
        if *offset == input.len() {
            *offset = found.start();
            unseen -= 1;
        }
    }
    budget.poll(input.len())?;
    Ok(offsets)
}
