//! Checks the fast paths against the general matcher, and that against the definition of a match.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::select;

use super::syntax::Node;
use super::*;

fn regexes(atoms: &'static [&'static str]) -> impl Strategy<Value = String> {
    let counts = || select(&["", "", "", "*", "+", "?", "{2}", "{1,3}", "{0,2}", "{2,}"][..]);
    let term = (select(atoms), counts()).prop_map(|(atom, count)| [atom, count].concat());
    term.prop_recursive(3, 12, 4, move |inner| {
        prop_oneof![
            3 => prop::collection::vec(inner.clone(), 2..4).prop_map(|terms| terms.concat()),
            1 => (inner.clone(), inner.clone()).prop_map(|(one, other)| format!("({one}|{other})")),
            1 => (inner, counts()).prop_map(|(body, count)| format!("({body}){count}")),
        ]
    })
}

const ATOMS: &[&str] = &[
    "a",
    "b",
    "ab",
    "bab",
    ".",
    "[ab]",
    "[^a]",
    "[[:space:]]",
    "(^)",
    "$",
];
const PLAIN_ATOMS: &[&str] = &["a", "b", "ab", ".", "[^a]"];
const TEXT: &str = "[aaabbb \n]{0,14}";

/// The match, and then its outermost groups.
fn answer(regex: &Regex, text: &str) -> Option<Vec<Range<usize>>> {
    let found = regex
        .find(text.as_bytes(), 0, &mut Budget::new(&|| false))
        .unwrap()?;
    let outermost = regex.tree.nodes.iter().filter_map(|node| match node {
        Node::Group(group, _) => Some(found.groups[group - 1].clone()),
        _ => None,
    });
    Some(
        std::iter::once(found.span.clone())
            .chain(outermost)
            .collect(),
    )
}

fn compile(regex: &str) -> Regex {
    Regex::new(regex.as_bytes(), false)
        .unwrap()
        .expect("a valid regex")
}

fn without_fast_paths(regex: &str) -> Regex {
    Regex {
        quick: false,
        prefilter: Prefilter::default(),
        ..compile(regex)
    }
}

type Positions = BTreeSet<usize>;

/// Every position at which `nodes` can end, straight from the definition.
fn ends(nodes: &[Node], text: &[u8], starts: Positions) -> Positions {
    nodes.iter().fold(starts, |starts, node| {
        let keep = |next: &dyn Fn(usize) -> Option<usize>, starts: Positions| -> Positions {
            starts.into_iter().filter_map(next).collect()
        };
        let repeat = |count: Count, once: &dyn Fn(Positions) -> Positions| {
            let passes = std::iter::successors(Some(starts.clone()), |at| Some(once(at.clone())));
            passes
                .take(count.max.min(text.len() + 3) + 1)
                .skip(count.min)
                .flatten()
                .collect()
        };
        match node {
            Node::Literal(bytes) => keep(
                &|at| text[at..].starts_with(bytes).then_some(at + bytes.len()),
                starts,
            ),
            Node::Anchor(anchor) => keep(&|at| anchor.holds(text, at).then_some(at), starts),
            Node::Run(set, count) => {
                let step = |at: usize| set.contains(*text.get(at)?).then_some(at + 1);
                repeat(*count, &|starts| keep(&step, starts))
            }
            Node::Repeat(body, count) => repeat(*count, &|starts| {
                ends(std::slice::from_ref(body), text, starts)
            }),
            Node::Group(_, body) => ends(body, text, starts),
            Node::Choice(branches) => branches
                .iter()
                .flat_map(|branch| ends(branch, text, starts.clone()))
                .collect(),
            Node::Backref(_) => unreachable!("not generated"),
        }
    })
}

proptest! {
    #![proptest_config(crate::seeded(1500))]

    #[test]
    fn the_general_matcher_finds_the_leftmost_longest_match(regex in regexes(ATOMS), text in TEXT) {
        let regex = without_fast_paths(&regex);
        prop_assume!(!AnchorRules::matter(&regex.tree) && !restart::is_possible(&regex.tree));
        let expected = (0..=text.len()).find_map(|start| {
            Some(start..*ends(&regex.tree.nodes, text.as_bytes(), [start].into()).last()?)
        });
        prop_assert_eq!(answer(&regex, &text).map(|spans| spans[0].clone()), expected);
    }

    #[test]
    fn fast_paths_give_the_same_match_and_groups(
        parts in [regexes(ATOMS), regexes(ATOMS), regexes(ATOMS)],
        text in TEXT,
    ) {
        let regex = format!("({}){}({})", parts[0], parts[1], parts[2]);
        prop_assert_eq!(answer(&compile(&regex), &text), answer(&without_fast_paths(&regex), &text));
    }

    #[test]
    fn fast_paths_agree_on_back_references(
        parts in [regexes(PLAIN_ATOMS), regexes(PLAIN_ATOMS)],
        text in "[aab]{0,7}",
    ) {
        let regex = format!("({}){}\\1", parts[0], parts[1]);
        prop_assert_eq!(answer(&compile(&regex), &text), answer(&without_fast_paths(&regex), &text));
    }

    #[test]
    fn an_escaped_text_matches_only_itself(wanted in "[ -~\0]{1,6}", before in "[ -~]{0,6}") {
        let mut regex = Vec::new();
        push_literal(&mut regex, wanted.as_bytes());
        let text = before + &wanted;
        let expected = text.find(&wanted).map(|start| start..start + wanted.len());
        let found = answer(&compile(str::from_utf8(&regex).unwrap()), &text);
        prop_assert_eq!(found.map(|spans| spans[0].clone()), expected);
    }

    #[test]
    fn what_is_valid_alone_is_valid_in_a_group(regex in r"[ab1,:=.^$|*+?(){}\[\]\\-]{1,8}") {
        prop_assume!(!regex.contains("\\1"));
        if let Ok(groups) = validate(regex.as_bytes()) {
            prop_assert_eq!(compile(&format!("({regex})")).tree.groups, groups + 1);
        }
    }
}
