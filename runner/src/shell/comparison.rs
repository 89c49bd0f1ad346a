//! Spots a line that may compare the outputs of two commands.
//!
//! Children of one warm server share an address layout, which would hide from such a line the
//! nondeterminism that it is there to catch.

use super::readfile;
use super::syntax::{self, Command, List, Word};

pub(super) fn compares_outputs(line: &List) -> bool {
    syntax::commands(line).any(|command| command.words.iter().any(compares) || gathers(command))
}

fn compares(word: &Word) -> bool {
    let name = file_name(word);
    matches!(
        name,
        "diff" | "cmp" | "comm" | "cksum" | "md5sum" | "sha1sum" | "sha256sum"
    ) || name.starts_with("llvm-diff")
        || word.text.contains(readfile::OPENING)
}

/// Whether it puts two outputs in one place, where FileCheck's variables can compare them.
fn gathers(command: &Command) -> bool {
    match file_name(&command.words[0]) {
        "echo" => false,
        "cat" | "paste" if command.words.len() > 2 => true,
        _ => (command.redirects.iter()).any(|it| it.operator.ends_with(">>")),
    }
}

fn file_name(word: &Word) -> &str {
    word.text.rsplit('/').next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lines_that_bring_outputs_together_compare_them() {
        let cases = [
            ("not /usr/bin/cmp a b", true),
            ("llc a.ll | grep x >> log", true),
            ("llc a.ll 2>> log", true),
            ("llc a.ll | cat - first | FileCheck a.ll", true),
            ("llc a.ll | FileCheck -DA=%{readfile:first} a.ll", true),
            ("cat a.ll | llc > out", false),
            ("echo text >> a.ll", false),
            ("llc a.ll 2>&1 | FileCheck a.ll", false),
        ];
        for (text, expected) in cases {
            let line = syntax::lit::parse(text).unwrap();
            assert_eq!(compares_outputs(&line), expected, "{text}");
        }
    }
}
