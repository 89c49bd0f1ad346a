//! Makes small cases from a grammar, to reach the corners of the language that real tests do not.

use anyhow::Result;
use fastrand::Rng;

use super::compare::{self, Case, pick};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    compare: compare::Args,
}

/// Each rule's alternatives. `<name>` expands a rule, and the first alternative ends recursion.
#[rustfmt::skip]
const GRAMMAR: &[(&str, &[&str])] = &[
    ("regex-check", &["CHECK: <piece><piece>", "CHECK: <piece><piece><piece><piece>"]),
    ("piece", &["[[<name>:<regex>]]", "[[<name>:<regex>]]", "{{<regex><atom>}}", "{{(<regex>)}}", "<letter>", "[[X:<term>]]<piece>[[X]]"]),
    ("edge-check", &["CHECK<suffix>: <edgy>", "CHECK: <edgy>", "CHECK: <edgy>", "CHECK: <edgy>\nCHECK<suffix>: <edgy>",
        "CHECK: <edgy>\nCHECK-LABEL: <letter>", "CHECK-NOT: <edgy>\nCHECK: <letter>"]),
    ("edgy", &["<spot><echo><spot>", "<echo><spot><spot>", "<spot>[[X:<small>]]<spot>[[X]]<spot>", "<spot><letter><spot>", "<spot><spot><piece>"]),
    ("echo", &["[[X:<small>]][[X]]", "[[X:<small>]]<spot>[[X]]", "{{(<small>)\\1}}", "{{(<small>)<small>\\1<count>}}", "{{(<small>)(\\1|<small>)<small>}}"]),
    ("spot", &["", "", "", "{{<anchor>}}", "{{<anchor>}}", "{{<small>}}", "[[Y:<small>]]", "<letter>"]),
    ("small", &["a", "<atom>", "<atom>", "<atom><count>", "<anchor>", "<small><small>", "(<small>|<small>)", "(<small>)<count>", "[[:space:]]", "()"]),
    ("anchor", &["$", "$", "^", "^", "[[:<:]]", "[[:>:]]"]),
    ("short", &["<edge><edge>", "<edge><short>", "<edge><short>", "<edge>"]),
    ("edge", &["a", "a", "a", "aa", "b", "\n", "\n", " "]),
    ("name", &["X", "X", "Y", "$Z"]),
    ("regex", &["<term>", "<term>", "<term><regex>", "<term><regex>", "<term><term>|<regex>"]),
    ("term", &["<atom>", "<atom><count>", "<atom><count>", "<atom>?", "(<regex>)<count>", "(<regex>)", "<rare>"]),
    ("atom", &["a", "a", "b", "b", ".", "[ab]", "[^a]", "ab"]),
    ("count", &["*", "*", "+", "?", "{2}", "{0,2}", "{1,3}", "{2,}"]),
    ("rare", &["^", "$", "[[:<:]]", "[[:>:]]", "[[:space:]]", "()", "(a|b)\\1", "<bracket>", "<junk>"]),
    ("bracket", &["[<member>]", "[^<member><member>]", "[<member><member><member>]"]),
    ("member", &["a", "-", "]", "a-c", "[:alpha:]", "[.a.]", "[=b=]", "[.space.]", "[:", "[.", "\\", "^", "é"]),
    ("junk", &["{", "}", "(", ")", "[", "]", "\\", "|", "*", "{1", "{0}", "{2,1}", "\\a", "\\2", ":", " "]),
    ("letter", &["a", "b", "a", "b", "a", "b", " ", "A", "c"]),
    ("letters", &["<letter>", "<letter><letter>", "<letter><letter><letter><letters>", "<letter><letter><letters>"]),
    ("lines", &["<letters><break>", "<letters><break><lines>", "<letters><break><lines>", "<letters><letters>"]),
    ("break", &["\n", "\n", "\n", "\n", "\n", "\n", "\n\n", "<odd-break>"]),
    ("odd-break", &["\r\n", "\r", "\t \n", "\n\r"]),
    ("order-check", &["CHECK<suffix>: <simple>\n", "CHECK<suffix>:<simple>\n<order-check>", "<odd>\n<order-check>",
        "CHECK<suffix>: <simple>\n<order-check>", "CHECK-DAG: <simple>\nCHECK-DAG: <simple>\n<order-check>", "CHECK: <simple>\n<order-check>"]),
    ("suffix", &["", "", "-NEXT", "-SAME", "-NOT", "-NOT", "-DAG", "-DAG", "-LABEL", "-COUNT-2", "{LITERAL}"]),
    ("simple", &["a", "b", "a", "b", "ab", "c", "{{a*}}", "{{.}}", "{{$}}", "{{^}}b", "[[<name>:.]]", "[[<name>]]"]),
    ("odd", &["CHECK-EMPTY:", "CHECK-EMPTY:", "COM: CHECK: z", "xCHECK: z", "CHECK<bit><bit><bit>: a", "\u{feff}CHECK: a"]),
    ("bit", &["", "", "-", "_", "-NOT", "-DAG", "_NEXT", "-COUNT-", "0", "1", "{ LITERAL, LITERAL}", "{", ":", " CHECK"]),
    ("number-check", &["CHECK: [[#<format>N:]] [[#<format>M:]]\nCHECK<suffix>: <block>\n", "CHECK: <block> <block>\nCHECK: <block>"]),
    ("block", &["[[#<format><define><sum>]]", "[[#<format><define><sum>]]", "[[#<format><define>]]", "[[#<sum>]]", "[[#N]]", "[[@LINE<tail>]]"]),
    ("format", &["", "", "", "%d,", "<odd-format>"]),
    ("odd-format", &["%x,", "%X, ", "%#x,", "%.2u,", "%.2d,", "%.3,", "%#.2X,", "%<slip>,"]),
    ("define", &["", "", "", "", "", "", "", "", "K:", "K:", "N: ", "K: ==", "== ", "<slip>:"]),
    ("sum", &["<operand>", "<operand>", "<operand>+<sum>", "<operand> - <sum>", "<operand>", "<operand>", "<operand>+1", "<operand><slip>"]),
    ("operand", &["N", "M", "N", "1", "<literal>", "@LINE", "(<sum>)", "<function>(<sum>, <sum>)", "M", "2", "N", "<slip><operand>"]),
    ("function", &["add", "sub", "mul", "div", "min", "max "]),
    ("literal", &["2", "0", "-3", "0x1f", "010", "0b11", "18446744073709551616", "-9223372036854775809"]),
    ("tail", &["", "+1", "-1", "+01", "<slip>", "+<slip>", "+1<slip>"]),
    ("slip", &["", " ", ",", "(", ")", "*", "=", "-", "+", ".", "#", "@", "$", "x", "0x", "08", "0o", "d", "add(", "@L"]),
    ("numbers", &["<number> <number>\n<number>\n", "<number> <number>\n<numbers>", "<number> <number>\n<numbers>"]),
    ("number", &["1", "2", "3", "0", "4", "-1", "-2", "002", "1f", "0x1F", "0x02", "A", "18446744073709551617"]),
    ("flag", &["-DX=a", "-DX=b", "-DY=", "-D$Z=a", "-D#M=2", "-D#<format>K=1+<literal>", "--implicit-check-not=<simple>",
        "--implicit-check-not=c<piece>"]),
];

/// A check file and an input. Short inputs put matches at the very ends of the text and of its parts.
const TOPICS: [(&str, &str); 6] = [
    ("<regex-check>\n", "<lines><lines><lines>"),
    ("<regex-check>\n", "<short>"),
    ("<edge-check>\n", "<short>"),
    ("<edge-check>\n", "<short><short>"),
    (
        "CHECK<suffix>: {{^}}\n<order-check>",
        "<lines><lines><lines>",
    ),
    ("<number-check>", "<numbers>"),
];
const MAX_DEPTH: usize = 9;

pub fn run(args: &Args) -> Result<()> {
    compare::run(&args.compare, |rng| {
        let (check, input) = TOPICS[rng.usize(..TOPICS.len())];
        let mut flags = compare::random_flags(rng, 8);
        // The diagnostics then show each match and capture.
        flags.extend(
            ["-v".to_owned(), "--dump-input=always".to_owned()]
                .into_iter()
                .filter(|_| rng.u32(..4) > 0),
        );
        flags.extend((0..rng.usize(..3)).map(|_| expand("<flag>", 0, rng)));
        Ok(Case {
            check: expand(check, 0, rng).into(),
            input: expand(input, 0, rng).into(),
            flags,
        })
    })
}

fn expand(text: &str, depth: usize, rng: &mut Rng) -> String {
    let mut parts = text.split('<');
    let mut expanded = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (name, rest) = part.split_once('>').unwrap_or_default();
        match GRAMMAR.iter().find(|(rule, _)| *rule == name) {
            Some((_, choices)) => {
                let choice = if depth < MAX_DEPTH {
                    pick(rng, choices)
                } else {
                    choices[0]
                };
                expanded.extend([&expand(choice, depth + 1, rng), rest]);
            }
            None => expanded.extend(["<", part]),
        }
    }
    expanded
}
