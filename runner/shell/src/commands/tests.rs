use std::path::{Path, PathBuf};

use super::{Dialect, Input, Line, LineModel, Model, Output, Role};

fn line(text: &str) -> LineModel {
    LineModel::of(text, Dialect::Lit, Path::new("/w"))
}

fn script(dialect: Dialect, texts: &[&str]) -> Model {
    let to_line = |text: &&str| Line {
        label: String::new(),
        text: (*text).to_owned(),
    };
    let lines: Vec<_> = texts.iter().map(to_line).collect();
    Model::of(&lines, dialect, Path::new("/w"))
}

#[test]
fn a_tool_that_names_no_output_is_taken_to_write_nothing() {
    for text in [
        "llc -mtriple=amdgcn -mcpu gfx900 -verify-machineinstrs < a.ll | FileCheck a.ll",
        "not --crash /bin/llc-19 -run-pass none -o - a.mir 2>&1 | FileCheck a.mir",
        "llc -filetype=obj a.ll -o /dev/null",
        "llc -O0 -filetype=obj -o- a.ll | llvm-objdump -d - > /dev/null",
        "opt -S -passes='function(instcombine<max-iterations=2>,print<loops>)' a.ll",
        "llvm-as < a.ll | llvm-dis | grep -c x | count 1",
        "llc -a-flag-of-some-fork=1.5 < a.ll",
        "llvm-objdump -d /w/a.tmp.o /w/a.tmp2.o",
        "llvm-mc -triple amdgcn -show-encoding a.s",
        "clang -cc1 -triple x86_64 -Wall -DA=1 -emit-llvm -o - a.c",
        "clang -cc1 -fsyntax-only -verify a.c",
        "mlir-opt a.mlir -pass-pipeline='builtin.module(func.func(cse,canonicalize{a=b}))'",
        "sed -e s/A/4/g -e 's|B|5|;s/[a-z]*//' a.ll | env LC_ALL=C sort",
        "",
    ] {
        assert!(line(text).has_no_effect(), "{text}");
    }
}

#[test]
fn an_output_or_an_unknown_program_is_taken_for_an_effect() {
    for text in [
        "llc a.ll",
        "llc -o a.s",
        "llc -o=a.s",
        "llc -o - a.ll -pass-remarks-output=/w/a.tmp.yaml",
        "llvm-mc < a.s -split-dwarf-file /w/a.tmp.dwo",
        "llc -o - *.ll",
        "llc > out",
        "llc >&2",
        "llc < /dev/stdin",
        "llc -mcpu=%{readfile:gpu}",
        "clang -cc1 -emit-llvm a.c",
        "clang -fsyntax-only a.c",
        "sed -i s/A/4/ a.ll",
        "sort -o out",
        "ptxas -c -",
        "cd a",
        "tool",
        "llc '",
    ] {
        assert!(!line(text).has_no_effect(), "{text}");
    }
}

#[test]
fn a_checked_line_may_write_only_the_object_of_ptxas() {
    for (text, expected) in [
        ("llc < a.ll | ptxas -arch=sm_60 -c -", true),
        ("llc < a.ll | FileCheck a.ll && llc a.ll -o /dev/null", true),
        ("llc < a.ll | ptxas -c - -o kept.o", false),
        ("llc < a.ll > elf.o", false),
        ("llc < a.ll", false),
    ] {
        let line = line(text);
        let is_checked = line.has_no_effect_but_ptxas_object() && line.ends_in_check();
        assert_eq!(is_checked, expected, "{text}");
    }
}

#[test]
fn a_call_is_seen_behind_its_wrappers() {
    let text = "env A=1 not --crash llc -mcpu a --mcpu=b <in 2>&1 |  FileCheck f --check-prefix X";
    let model = line(text);
    let pipeline = &model.pipelines[0];
    let [llc, checker] = &pipeline.calls[..] else {
        panic!("{pipeline:?}");
    };
    assert_eq!((llc.name(), llc.role), ("llc", Role::Compiler));
    assert!(llc.programs().eq(["env", "not", "llc"]));
    assert!(llc.is_negated() && llc.expects_crash() && !checker.is_negated());
    assert_eq!(
        (llc.variable("A"), llc.option("mcpu")),
        (Some("1"), Some("b"))
    );
    assert_eq!(llc.input, Input::File("/w/in".into()));
    assert_eq!((&llc.output, &llc.errors), (&Output::Pipe, &Output::Pipe));
    assert!(pipeline.text_before(1, text).ends_with("<in 2>&1"));
    assert_eq!(checker.filecheck_usage(None).unwrap().check_prefixes, ["X"]);
    assert_eq!(checker.reads.named, [PathBuf::from("/w/f")]);
}

#[test]
fn files_are_resolved_through_cd() {
    let model = script(
        Dialect::Lit,
        &["cd a && pushd ../b", "llc x.ll -o y", "popd && cat z"],
    );
    let calls: Vec<_> = model.calls().collect();
    assert_eq!(calls[2].reads.named, [PathBuf::from("/w/b/x.ll")]);
    assert_eq!(calls[2].writes.named, [PathBuf::from("/w/b/y")]);
    assert_eq!(calls[4].reads.named, [PathBuf::from("/w/a/z")]);
    assert!(calls.iter().all(|call| call.writes.is_complete));
}

#[test]
fn after_an_unknown_change_of_state_nothing_is_known() {
    for (dialect, first) in [
        (Dialect::Lit, "true || cd a"),
        (Dialect::Bash, "llc() { touch a; }"),
    ] {
        let model = script(dialect, &[first, "llc < a.ll"]);
        assert!(!model.lines[1].has_no_effect(), "{first}");
    }
}

#[test]
fn a_line_needs_those_that_prepare_its_files_or_the_shell() {
    let cases: [(&[&str], &[usize]); 9] = [
        (&["llc a -o b", "llc a -o c", "FileCheck a < b"], &[0]),
        (
            &["opt a -o b", "llc b -o c", "llc < a | count 1", "cat c"],
            &[0, 1],
        ),
        (&["rm -rf t", "split-file a t", "llc < t/x"], &[0, 1]),
        (&["mkdir -p t/u", "llc a -o t/x"], &[0]),
        (&["llc a -o b", "export LANG=C", "count 1 < a"], &[1]),
        (&["ln -s b c", "llc a -o b", "cat c"], &[0, 1]),
        (&["llc a -o b", "llc < a | count 1", "tool"], &[0]),
        // The input may have `.include "b"`.
        (&["echo nop > b", "llc < a | count 1"], &[0]),
        (&["llc < a | ptxas -c -", "llc < a | ptxas -c -"], &[]),
    ];
    for (texts, expected) in cases {
        let needed = script(Dialect::Lit, texts).needs(texts.len() - 1);
        assert_eq!(needed, expected, "{texts:?}");
    }
}

#[test]
fn output_is_only_checked_if_no_file_and_no_second_run_can_get_it() {
    for (text, expected) in [
        ("llc < a.ll 2>&1 | FileCheck a.ll", true),
        (
            "llvm-mc -filetype=obj a.s | llvm-readobj - | grep x | count 1",
            true,
        ),
        ("llc < a.ll | ptxas -c -", true),
        ("llc < a.ll | ptxas -c - -o a.o", false),
        ("llc < a.ll | grep x >> log", false),
        ("clang -### a.c 2>&1 | FileCheck a.c", true),
        ("ld.lld a.o -o a | count 0", false),
        ("llc < a.ll 2> log | FileCheck a.ll", false),
        ("opt a.ll | opt -S | FileCheck a.ll", false),
    ] {
        assert_eq!(
            line(text).pipelines[0].is_only_checked(0),
            expected,
            "{text}"
        );
    }
}

#[test]
fn a_script_may_compare_wherever_two_outputs_can_meet() {
    for (text, expected) in [
        ("not /usr/bin/cmp a b", true),
        ("python3 check.py", true),
        ("llc | tee log | FileCheck /s/a.ll", true),
        ("triton-opt a.mlir | FileCheck /tmp/.tmpA/a.mlir", false),
        ("cat a.yaml b.yaml | FileCheck /s/a.ll", true),
        ("llc a.ll | cat - first | FileCheck /s/a.ll", true),
        ("llc a.ll | FileCheck first.s", true),
        ("llc a.ll | FileCheck -DA=%{readfile:first} /s/a.ll", true),
        ("sed s/A/1/ a.ll | llc 2>&1 | FileCheck /s/a.ll", false),
        (
            "ld.lld a.o -o b && llvm-readobj b | FileCheck /s/a.s",
            false,
        ),
    ] {
        let model = script(Dialect::Lit, &[text]);
        assert_eq!(model.may_compare_outputs(), expected, "{text}");
    }
}

#[test]
fn an_unknown_program_still_mentions_paths() {
    let model = line("tool -I/s/include --list=/s/a.txt /s/many/*.c");
    let paths = model.calls().next().unwrap().mentioned_paths();
    for path in ["/s/include", "/s/a.txt", "/s/many"] {
        assert!(paths.contains(&path.into()), "{path} in {paths:?}");
    }
}

#[test]
fn a_script_needs_bash_when_what_bash_remembers_may_go_stale() {
    let environment = [("PATH".to_owned(), "/w/bin:/usr/bin".to_owned())].into();
    for (text, needs_bash) in [
        (
            "rm -rf t && split-file a t && cd t && llc < a | FileCheck a",
            false,
        ),
        ("cd t && rm -r ../t", true),
        ("cd t && tool", true),
        ("llc a -o b && llc b -o c && tool", false),
        ("tool | cat && tool | cat", false),
        ("/bin/tool && /bin/tool", false),
        ("tool && tool", true),
        ("llc < a && cp b bin/llc && llc < a | cat", true),
    ] {
        let (label, text) = (String::new(), text.to_owned());
        let line = [Line { label, text }];
        let parsed = super::parse_without_bash(&line, &environment, Path::new("/w"));
        assert_eq!(parsed.is_none(), needs_bash, "{line:?}");
    }
}
