//! Spoils a test's checks, the way a change to the compiler would.

use bstr::ByteSlice;

/// The test with some checks dropped and others made impossible, so that it fails. Most survive,
/// because the scripts read old checks to keep the names of values stable.
pub fn damage(source: &[u8], seed: u64) -> Vec<u8> {
    let directive: &[u8] = [&b"-NEXT:"[..], b"-LABEL:", b"encoding:", b"error:"]
        .into_iter()
        .find(|mark| source.lines().any(|line| is_check(line, mark)))
        .unwrap_or(b"CHECK:");
    let mut random = fastrand::Rng::with_seed(seed);
    let mut damaged = Vec::with_capacity(source.len());
    let mut first = true;
    for line in source.lines_with_terminator() {
        if !is_check(line, directive) {
            damaged.extend(line);
            continue;
        }
        match if first { 0 } else { random.u8(..16) } {
            0 => {
                let (text, ending) = line.split_at(line.trim_end().len());
                damaged.extend([text, b" damaged", ending].concat());
            }
            1 => {}
            _ => damaged.extend(line),
        }
        first = false;
    }
    damaged
}

fn is_check(line: &[u8], mark: &[u8]) -> bool {
    line.contains_str(mark) && !line.contains_str("RUN:")
}
