//! The new contents of a reference: a file that a test compares its output with, by `diff`.

use bstr::ByteSlice;
use similar::{Algorithm, DiffTag};

use crate::ownership::Owner;

/// `output`, with the remarks of the old `reference` where they stood, and the owner of each old
/// line. A remark is a line that `diff -I` ignores. Those of the output are left out.
pub fn updated(
    reference: &[u8],
    output: &[u8],
    is_remark: impl Fn(&[u8]) -> bool,
) -> (Vec<u8>, Vec<Owner>) {
    let mut owners = Vec::new();
    let mut old = Vec::new();
    // The remarks above each of `old`, and then those at the end.
    let mut remarks: Vec<Vec<&[u8]>> = vec![Vec::new()];
    for line in reference.lines_with_terminator() {
        if is_remark(line) {
            owners.push(Owner::Author);
            remarks[old.len()].push(line);
        } else {
            owners.push(Owner::Job);
            old.push(line);
            remarks.push(Vec::new());
        }
    }
    let new = Vec::from_iter(output.lines_with_terminator().filter(|it| !is_remark(it)));
    if !owners.contains(&Owner::Author) {
        return (new.concat(), owners);
    }
    let mut lines: Vec<&[u8]> = Vec::new();
    for step in similar::capture_diff_slices(Algorithm::Myers, &old, &new) {
        let (tag, mut from, mut to) = step.as_tag_tuple();
        let count = if tag == DiffTag::Insert {
            to.len()
        } else {
            from.len()
        };
        for _ in 0..count {
            lines.extend(from.next().map_or(&[][..], |index| &remarks[index]));
            lines.extend(to.next().map(|index| new[index]));
        }
        lines.extend(&new[to]);
    }
    lines.extend(&remarks[old.len()]);
    let mut text = Vec::new();
    for line in lines {
        if text.last().is_some_and(|&byte| byte != b'\n') {
            text.push(b'\n');
        }
        text.extend(line);
    }
    (text, owners)
}

/// Whether more than half of the lines end in CRLF.
pub fn is_mostly_crlf(text: &[u8]) -> bool {
    2 * text.find_iter("\r\n").count() > text.find_iter("\n").count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn remarks_stay_above_their_lines() {
        for (reference, output, expected) in [
            ("#a\n1\n#b\n2\n#c", "1\n2\n3\n", "#a\n1\n#b\n2\n3\n#c"),
            ("#a\n1\n#b\n2\n", "0\n#time\n5\n", "#a\n0\n#b\n5\n"),
            ("1\n#b\n2\n#c\n3\n", "3\n", "#b\n#c\n3\n"),
            ("#a", "1\n", "1\n#a"),
            ("1\n", "#time\n2", "2"),
        ] {
            let is_remark = |line: &[u8]| line.starts_with(b"#");
            let (text, _) = updated(reference.as_bytes(), output.as_bytes(), is_remark);
            assert_eq!(text.as_bstr(), expected);
        }
    }
}
