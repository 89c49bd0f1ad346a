//! Finds the "possible intended match" of a pattern that was not found.

/// How far into the searched text a near miss is looked for.
const WINDOW: usize = 4096;
/// A place scores this for each edit and 1 for each line skipped. The lowest score wins.
const EDIT_SCORE: usize = 100;
const TOO_DIFFERENT: usize = 50 * EDIT_SCORE;
/// The comparisons that one call may make: enough for hundreds of failures, in about a second.
pub(crate) const ALLOWANCE: usize = 500_000_000;

/// The offset in `text` that most resembles `pattern`, unless that is where the search began.
/// There is none once `allowance` is used up.
pub(crate) fn find(pattern: &[u8], text: &[u8], allowance: &mut usize) -> Option<usize> {
    let (mut best, mut best_score, mut lines) = (0, TOO_DIFFERENT, 0);
    let mut row = Vec::new();
    for (at, &byte) in text.iter().enumerate().take(WINDOW) {
        lines += usize::from(byte == b'\n');
        if *allowance == 0 {
            return None;
        }
        if lines >= best_score {
            break;
        }
        if crate::cursor::is_blank(byte) {
            continue;
        }
        let candidate = &text[at..text.len().min(at + pattern.len())];
        let line = &candidate[..memchr::memchr(b'\n', candidate).unwrap_or(candidate.len())];
        *allowance = allowance.saturating_sub(line.len() + 1);
        let most_edits = (best_score - lines - 1) / EDIT_SCORE;
        if let Some(edits) = distance_within(pattern, line, most_edits, &mut row, allowance) {
            (best, best_score) = (at, edits * EDIT_SCORE + lines);
        }
    }
    (best > 0).then_some(best)
}

/// The edit distance, if it is at most `limit`. Only the diagonals within the limit are computed.
pub(crate) fn distance_within(
    one: &[u8],
    other: &[u8],
    limit: usize,
    row: &mut Vec<usize>,
    allowance: &mut usize,
) -> Option<usize> {
    if one.len().abs_diff(other.len()) > limit {
        return None;
    }
    row.clear();
    row.extend(0..=other.len());
    for (index, &byte) in one.iter().enumerate() {
        let first = index.saturating_sub(limit);
        let last = other.len().min(index + limit + 1);
        *allowance = allowance.saturating_sub(last - first);
        let mut diagonal = std::mem::replace(&mut row[first], index + 1);
        let mut least = row[first];
        for column in first..last {
            let replaced = diagonal + usize::from(byte != other[column]);
            diagonal = row[column + 1];
            row[column + 1] = replaced.min(diagonal.min(row[column]) + 1);
            least = least.min(row[column + 1]);
        }
        if least > limit {
            return None;
        }
    }
    Some(row[other.len()]).filter(|&distance| distance <= limit)
}
