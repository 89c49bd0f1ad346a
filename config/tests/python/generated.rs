//! Seeded random configs and patterns. None may panic.

use litrun_config::{compile_python_regex, expand_python_template};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use crate::Tree;

/// Values at the edges. Nothing here reaches a file or a program.
const ATOMS: &str = "0 1 -1 2**126 -2**126*2 10**18 0.5 1e999 None True '' 'é{}' '%5s%' '{0[1]:>{}}' '(a)|\\\\1' b'\\xff' [] [1,'a'] (1,2) {1:2} {1} range(3) x str len iter('ab') Path('/a.b')";
const OPERATORS: &str = "+ - * / // % ** << >> & | ^ < == in and";
const FUNCTIONS: &str = "int float str bytes repr list dict set range round sorted max sum zip enumerate chr format divmod isinstance getattr \
    re.sub re.split re.match json.dumps json.loads os.path.relpath os.path.splitext os.path.commonpath shlex.split copy.deepcopy Path";
const METHODS: &str = "split rsplit find startswith replace center zfill format join strip partition splitlines decode insert pop index sort update union with_suffix";

fn word(words: &'static str) -> impl Strategy<Value = &'static str> {
    select(words.split_whitespace().collect::<Vec<_>>())
}

fn expression() -> impl Strategy<Value = String> {
    word(ATOMS)
        .prop_map(|atom| format!("({atom})"))
        .prop_recursive(2, 8, 3, |inner| {
            let arguments =
                || prop::collection::vec(inner.clone(), 0..4).prop_map(|all| all.join(", "));
            prop_oneof![
                (inner.clone(), word(OPERATORS), inner.clone())
                    .prop_map(|(a, op, b)| format!("({a} {op} {b})")),
                (word(FUNCTIONS), arguments()).prop_map(|(name, all)| format!("{name}({all})")),
                (inner.clone(), word(METHODS), arguments())
                    .prop_map(|(a, name, all)| format!("{a}.{name}({all})")),
                (inner.clone(), prop::collection::vec(inner.clone(), 1..4))
                    .prop_map(|(a, bounds)| format!("{a}[{}]", bounds.join(":"))),
            ]
        })
}

proptest! {
    #![proptest_config(Config { cases: 500, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_config_loads_or_names_its_line(expression in expression()) {
        let text = format!("import copy, json, re, shlex; from pathlib import Path; x = [2, 1]\nconfig.name = repr({expression})");
        if let Err(error) = Tree::new(&[("lit.cfg", &text)]).load("") {
            prop_assert!(error.to_string().contains("lit.cfg:2: "), "{error}");
        }
    }

    #[test]
    fn a_pattern_is_refused_or_can_be_used(pattern in r"[a1é\\(){}\[\]?*+|^$<>=!P,:x-]{0,10}", template in r"[\\g<>01é]{0,6}") {
        if let Ok(Ok(Some(captures))) = compile_python_regex(&pattern).map(|regex| regex.captures("a1é{}").map_err(drop)) {
            let expanded = expand_python_template(&template, &captures);
            prop_assert!(template.contains('\\') || expanded == Ok(template));
        }
    }
}
