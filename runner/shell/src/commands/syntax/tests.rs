//! Tables of the two dialects' quirks, and seeded property tests of their parsers.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::{Command, Joint, List, ListItem, Redirect, Word, bash, lit};

/// Such as `[a] <*.o> 2>[log] | [b]`, where angle brackets mark a glob.
fn outline(list: &List) -> String {
    write_list(list, |word| match word.is_glob {
        true => format!("<{}>", word.text),
        false => format!("[{}]", word.text),
    })
}

fn write_list(list: &List, write: impl Fn(&Word) -> String) -> String {
    let write_command = |command: &Command| {
        let redirects = command.redirects.iter().map(|redirect| {
            let number = redirect.descriptor.map(|it| it.to_string());
            let (operator, target) = (redirect.operator, write(&redirect.target));
            format!("{}{operator}{target}", number.unwrap_or_default())
        });
        let parts: Vec<_> = command.words.iter().map(&write).chain(redirects).collect();
        parts.join(" ")
    };
    let mut text = String::new();
    for pipeline in list {
        text += match pipeline.joint {
            _ if text.is_empty() => "",
            Joint::Then => " ; ",
            Joint::And => " && ",
            Joint::Or => " || ",
            Joint::Background => " & ",
        };
        let commands: Vec<_> = pipeline.commands.iter().map(write_command).collect();
        text += &commands.join(" | ");
    }
    text
}

#[test]
fn lit_dialect_keeps_its_quirks() {
    let table = [
        ("  ", ""),
        ("a|b&&c||d;e&f", "[a] | [b] && [c] || [d] ; [e] & [f]"),
        ("a $B `c` (d) #e", "[a] [$B] [`c`] [(d)] [#e]"),
        (
            r#"a "b\"\\\$\n" 'c\' d\ e """#,
            r#"[a] [b"\$\n] [c\] [d e] []"#,
        ),
        (r"a \b\c d\", r"[a] [\bc] [d]"),
        (
            "a b2>c 2>>d '2'>e 2>&1 &>f <g",
            "[a] [b2] >[c] 2>>[d] 2>[e] 2>&[1] &>[f] <[g]",
        ),
        (
            "a *.o b? '*' [c] x*|d",
            "[a] <*.o> <b?> [*] [[c]] <x*> | [d]",
        ),
        ("a *.o|b", "[a] [*.o] | [b]"),
        (r"a 'b*'/c* d\*", r"[a] <b*/c*> [d*]"),
    ];
    for (line, expected) in table {
        assert_eq!(outline(&lit::parse(line).unwrap()), expected, "{line}");
    }
}

#[test]
fn lit_dialect_says_what_is_wrong() {
    let table = [
        ("a \"b", "missing closing \""),
        ("a 'b", "missing closing '"),
        ("a;", "after the last operator"),
        ("a &", "after the last operator"),
        ("a |& b", "before '&'"),
        ("> f a", "before '>'"),
        ("a >", "file name after '>'"),
        ("a << b", "file name after '<'"),
        ("'' a", "empty"),
        ("a b*'*'", "both quoted and unquoted"),
    ];
    for (line, expected) in table {
        let message = lit::parse(line).unwrap_err().to_string();
        assert!(message.contains(expected), "{line}: {message}");
    }
}

#[test]
fn usual_lines_do_not_need_bash() {
    for line in [
        "llc -mtriple=amdgcn -mattr=+a,-b < /s/a.ll | /bin/FileCheck -check-prefixes=A,B /s/a.ll",
        "not --crash llc -o /dev/null a.ll 2>&1 | FileCheck --implicit-check-not='{{.*}}' a.ll",
        "rm -rf /t && split-file a.ll /t && cd /t",
        "env A=1 not opt -passes='default<O2>' a.ll >> /t 2> /u ; diff /t /u || true",
        "echo -n \"a b\" > /t",
    ] {
        assert!(bash::parse(line).is_some(), "{line}");
    }
}

#[test]
fn anything_that_bash_could_read_otherwise_is_left_to_it() {
    let lines = r#"a $B | a "$B" | a `b` | a "`b`" | a *.o | a b? | a [b] | a {b,c} | a ~ | a #b
        (a) | A=1 b | ! a | a & b | a |& b | a; | a <<b | a <(b) | a 3>b | a >|b | a >&b | a 2>&-
        a > /dev/stderr | a "b | a b\ | printf a | test a | exit 1 | cd | cd .. | cd a > b
        export A | export SHELLOPTS=a | env | env -i a | not env | echo -e '\x41' | a|echo b
        a|b < c | mkfifo a | a %{readfile:b} | time a | %1"#;
    for line in lines.lines().flat_map(|row| row.trim().split(" | ")) {
        assert_eq!(bash::parse(line), None, "{line}");
    }
}

fn any_list() -> impl Strategy<Value = List> {
    let word = || {
        "[ -~é]{1,6}".prop_map(|text| Word {
            text,
            is_glob: false,
        })
    };
    let forms = [
        (None, "<"),
        (None, ">"),
        (None, "&>"),
        (Some(2), ">>"),
        (Some(2), ">&"),
    ];
    let redirect = (prop::sample::select(forms.to_vec()), word()).prop_map(
        |((descriptor, operator), target)| Redirect {
            descriptor,
            operator,
            target,
        },
    );
    let command = (
        prop::collection::vec(word(), 1..4),
        prop::collection::vec(redirect, 0..3),
    )
        .prop_map(|(words, redirects)| Command {
            words,
            redirects,
            span: 0..0,
        });
    let joint = prop::sample::select(vec![Joint::Then, Joint::And, Joint::Or]);
    let pipeline = (joint, prop::collection::vec(command, 1..3))
        .prop_map(|(joint, commands)| ListItem { joint, commands });
    prop::collection::vec(pipeline, 1..4).prop_map(|mut list| {
        list[0].joint = Joint::Then;
        list
    })
}

fn without_spans(mut list: List) -> List {
    let commands = list.iter_mut().flat_map(|pipeline| &mut pipeline.commands);
    commands.for_each(|command| command.span = 0..0);
    list
}

fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(23),
        failure_persistence: None,
        ..Config::default()
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_quoted_list_parses_back_to_itself(list in any_list()) {
        let line = write_list(&list, |word| format!("'{}'", word.text.replace('\'', r#"'"'"'"#)));
        prop_assert_eq!(lit::parse(&line).map(without_spans), Ok(list.clone()));
        prop_assert!(bash::parse(&line).is_none_or(|parsed| without_spans(parsed) == list));
    }

    #[test]
    fn no_line_panics_or_gives_an_empty_command(line in r#"[ab12é \t'"\\|&;<>*$]{0,16}"#) {
        for list in lit::parse(&line).into_iter().chain(bash::parse(&line)) {
            prop_assert!(super::commands(&list).all(|it| !it.words[0].text.is_empty()));
        }
    }
}

#[test]
fn bash_splits_the_words_that_we_accept_as_we_do() {
    let mut random = fastrand::Rng::with_seed(23);
    let alphabet: Vec<char> = r##"aaé1   ''""\\#!=%^-,$*~{"##.chars().collect();
    let (mut script, mut expected) = (String::new(), String::new());
    for _ in 0..5000 {
        let length = random.usize(1..10);
        let words: String = (0..length)
            .filter_map(|_| random.choice(&alphabet))
            .collect();
        if let Some(list) = bash::parse(&format!("show {words}")) {
            script += &format!("printf '[%s] ' show {words}; echo\n");
            expected += &format!("{} \n", outline(&list));
        }
    }
    assert!(expected.lines().count() > 500);
    let output = std::process::Command::new("bash")
        .args(["-c", &script])
        .output();
    assert_eq!(String::from_utf8(output.unwrap().stdout).unwrap(), expected);
}
