//! JUnit, JSON, traces and GitHub's formats.

use quick_xml::events::Event;
use serde_json::Value;

use crate::sandbox::{Ran, Sandbox, check};

const FILLS_MEMORY: &str = "dd if=/dev/zero of=/dev/null bs=64M count=1";

fn awkward_suite() -> Sandbox {
    let suite = Sandbox::suite(&[
        ("d.x/a<&\",.test", "RUN: cat %S/bytes\nRUN: false"),
        ("b.test", &format!("RUN: {FILLS_MEMORY} 2> /dev/null")),
        ("c.test", "REQUIRES: gpu\nRUN: true"),
    ]);
    suite.write(
        "d.x/bytes",
        b"]]> ]\0]> \x1b[31m \xff \xef\xbf\xbf\t</pre>\n\n::error::# x\n",
    );
    suite
}

fn json(suite: &Sandbox, file: &str) -> Value {
    serde_json::from_str(&suite.read(file)).unwrap()
}

#[test]
fn junit_holds_any_output_as_text() {
    let suite = awkward_suite();
    suite.run("--xunit-xml-output r.xml .").exits(1);
    let report = suite.read("r.xml");
    check(
        &report,
        r#"CHECK: <testsuite {{[^>]*}}name="S" {{[^>]*}}tests="3" errors="0" failures="1"
           CHECK: <testcase name="b.test" time="{{[0-9]+(\.[0-9]{1,3})?}}" classname="S.S"/>
           CHECK: <skipped type="UNSUPPORTED" message="Missing required feature(s): gpu"/>
           CHECK: <testcase name="a&lt;&amp;&quot;,.test" {{[^>]*}}classname="S.d_x"><failure"#,
    );
    let mut reader = quick_xml::Reader::from_str(&report);
    let mut text = String::new();
    loop {
        match reader.read_event().unwrap() {
            Event::CData(data) => text += str::from_utf8(&data).unwrap(),
            Event::Eof => break,
            _ => {}
        }
    }
    assert!(
        text.contains("# | ]]> ]]> [31m \u{fffd} \t</pre>\n"),
        "{text}"
    );
}

#[test]
fn report_flags_narrow_and_rename_the_file() {
    let suite = awkward_suite();
    std::fs::create_dir(suite.path("out")).unwrap();
    for _ in 0..2 {
        suite.run(
            "--xunit-xml-output out/r.xml --report-failures-only --use-unique-output-file-name .",
        );
    }
    let files = suite
        .path("out")
        .read_dir()
        .unwrap()
        .map(|entry| std::fs::read_to_string(entry.unwrap().path()).unwrap());
    assert_eq!(
        Vec::from_iter(files.map(|report| report.matches("<testcase ").count())),
        [1, 1]
    );
}

#[test]
fn an_unwritable_report_is_refused_before_any_test_runs() {
    let ran = awkward_suite().run("--xunit-xml-output nowhere/r.xml .");
    ran.exits(2)
        .gives(&[])
        .complains("cannot write the report nowhere/r.xml");
}

#[test]
fn json_reports_give_verdicts_and_costs() {
    let suite = awkward_suite();
    let ran = suite
        .run("-o r.json --resultdb-output db.json --time-trace-output trace.json --time-tests=1 .");
    ran.prints("CHECK: Slowest Tests (1 of 3):\nCHECK: Test Times (3):\nCHECK: Costliest Commands (1 of 3):");

    let results = json(&suite, "r.json");
    let passed = &results["tests"][0];
    assert_eq!(
        (&passed["name"], &passed["code"]),
        (&"S :: b.test".into(), &"PASS".into())
    );
    assert!(
        passed["output"]
            .as_str()
            .unwrap()
            .contains("# executed command: dd")
    );
    let command = &passed["commands"][0];
    assert_eq!(
        (&command["command"], &command["line"]),
        (&FILLS_MEMORY.into(), &1.into())
    );
    assert!(
        command["wall"].as_f64() > Some(0.0) && command["peak_memory"].as_u64() > Some(64 << 20)
    );

    let statuses = json(&suite, "db.json")["tests"]
        .as_array()
        .unwrap()
        .iter()
        .map(|test| test["status"].clone())
        .collect::<Vec<_>>();
    assert_eq!(statuses, ["PASS", "SKIP", "FAIL"]);
    let events = &json(&suite, "trace.json")["traceEvents"];
    assert_eq!(
        (&events[0]["name"], &events[1]["name"]),
        (&"S :: b.test".into(), &FILLS_MEMORY.into())
    );
}

#[test]
fn github_gets_the_failing_check_and_only_text() {
    let suite = awkward_suite();
    suite.write("e.test", "RUN: echo one | FileCheck %s\n\nCHECK: two\n");
    let ran = Ran::of(
        suite
            .command("-j1 --github .")
            .env("GITHUB_STEP_SUMMARY", "summary.md"),
    );
    ran.prints(
        r#"CHECK:      ::error file=d.x/a<&"%2C.test,line=2,title=FAIL%3A S %3A%3A d.x/{{.*}}::false exited with status 1%0A{{.*}}Exit Code: 1%0A
           CHECK-NEXT: ::error file=e.test,line=3,title={{.*}}::CHECK: expected string not found in input"#,
    );
    check(
        &suite.read("summary.md"),
        "CHECK: | Failed | 2 |\nCHECK: <summary>FAIL: S :: d.x/a&lt;&amp;{{.*}}&lt;/pre&gt;&#10;",
    );
}

#[test]
fn the_progress_bar_names_a_test_that_hangs() {
    let hangs = "RUN: sh -c 'until [ -e %S/go ]; do sleep 0.05; done'";
    let suite = Sandbox::suite(&[("hangs.test", hangs), ("quick.test", "RUN: true")]);
    let command = format!("stty cols 100; {} -j2 .", env!("CARGO_BIN_EXE_litrun"));
    let mut terminal = suite.on_terminal(&command);
    let screen = std::fs::File::create(suite.path("screen")).unwrap();
    let mut running = terminal
        .env("TERM", "xterm")
        .stdout(screen)
        .spawn()
        .unwrap();
    let bar = regex::Regex::new(r"1/2 .* hangs.test \([1-9]\d*s\)").unwrap();
    crate::sandbox::wait_until(|| bar.is_match(&suite.read("screen")));
    suite.write("go", "");
    running.wait().unwrap();
}

#[test]
fn github_gets_a_crashs_message_however_long_its_stack_is() {
    let module = "; RUN: llc -mtriple=nvptx64 < %s
declare float @llvm.amdgcn.rcp.f32(float)
define float @f(float %a) {
  %b = call float @llvm.amdgcn.rcp.f32(float %a)
  ret float %b
}";
    let suite = Sandbox::bare(&[("a.ll", module)]);
    let mut command = suite.command("--github a.ll");
    Ran::of(command.env("GITHUB_STEP_SUMMARY", "summary.md"))
        .prints("CHECK: ::error file=a.ll,{{.*}}::llc crashed{{[^%]*}}%0Allc: Cannot select");
    check(&suite.read("summary.md"), "CHECK: llc: Cannot select");
}

#[test]
fn github_takes_no_output_of_a_test_for_a_command() {
    let printed = "first\n::stop-commands::a\n \t::error::b\n10%\r::error::c\nold ##[error]d\n";
    let suite = Sandbox::suite(&[("a.test", "RUN: cat %S/in %S/absent"), ("in", printed)]);
    for view in ["--failure-view", "-v"] {
        let ran = suite.run(&format!("--github {view} a.test"));
        let lines = [&ran.stdout, &ran.stderr].map(|it| it.split(['\r', '\n']));
        let (ours, others): (Vec<_>, Vec<_>) =
            (lines.into_iter().flatten()).partition(|line| line.trim_start().starts_with("::"));
        assert!(
            matches!(ours[..], [one] if one.starts_with("::error file=a.test")),
            "{ours:?}"
        );
        let others = others.join("\n");
        assert!(
            others.contains("stop-commands") && !others.contains("##["),
            "{others}"
        );
    }
}

#[test]
fn a_flag_that_writes_a_file_replaces_its_own_and_never_a_test() {
    let kept = [
        ("a.test", "Written with care.\nRUN: true"),
        ("b.json", "{\"RUN: true\": 1}"),
        ("no-run-line.ll", "declare void @f()"),
    ];
    let suite = Sandbox::suite(&kept);
    suite.write("c.test", "RUN: cat %s\nRUN: /usr/bin/env true");
    suite.run("--xunit-xml-output shard.xml c.test").exits(0);
    for (flag, input) in [
        ("output", "c.test"),
        ("xunit-xml-output", "c.test"),
        ("resultdb-output", "c.test"),
        ("time-trace-output", "c.test"),
        ("save-times", "c.test"),
        ("flamegraph", "c.test"),
        ("save-profile", "c.test"),
        ("merge-junit", "shard.xml"),
        ("write-launcher", ""),
    ] {
        for (file, text) in kept {
            let ran = suite.run(&format!("--{flag} {file} {input}"));
            ran.exits(2).gives(&[]).complains("would be overwritten");
            assert_eq!(suite.read(file), text);
        }
        for _ in 0..2 {
            suite.run(&format!("--{flag} {flag}.out {input}")).exits(0);
            assert!(!suite.read(&format!("{flag}.out")).is_empty());
        }
    }
}

#[test]
fn json_has_enough_to_understand_a_failure_elsewhere() {
    let fails = "; RUN: llc -mtriple=nvptx64 < %s | %S/tool | FileCheck %s\n; CHECK: absent";
    let folder = Sandbox::bare(&[
        ("a.ll", fails),
        ("b.ll", "; RUN: true"),
        ("tool", "#!/bin/sh\ntouch \"$0$1.ran\"; cat"),
    ]);
    folder.run("-o r.json a.ll b.ll").exits(1);
    let report = json(&folder, "r.json");
    let (failure, pass) = (&report["tests"][0], &report["tests"][1]);
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    assert!(
        folder
            .read(&text(&failure["actual_output"]))
            .contains(".address_size 64")
    );
    let (_, arguments) = failure["reproduce"]
        .as_str()
        .unwrap()
        .split_once(' ')
        .unwrap();
    folder.run(arguments).gives(&["FAIL a.ll"]);
    let tools = failure["tools"].as_array().unwrap();
    let version = |name| {
        &tools
            .iter()
            .find(|it| text(&it["path"]).ends_with(name))
            .unwrap()["version"]
    };
    assert!(text(version("/llc")).contains("LLVM version"));
    assert!(version("/tool").is_null() && !folder.path("tool--version.ran").exists());
    assert!(pass.get("tools").is_none());
}

#[test]
fn github_hears_of_every_cause_before_it_hears_of_one_again() {
    let suite = Sandbox::suite(&[("z.test", "RUN: echo one | FileCheck %s\nCHECK: two")]);
    for number in 10..22 {
        suite.write(&format!("a{number}.test"), "RUN: false");
    }
    suite.run("-j1 --order=lexical --github .").prints(
        "CHECK:      ::error file=a10.test{{.*}}11 more have the same cause.
         CHECK-NEXT: ::error file=z.test
         CHECK-NEXT: ::error file=a11.test",
    );
}
