//! Test formats written in Python.

use serde_json::{Value, json};

use super::{run, suite, without_python};
use crate::sandbox::{LIT_CFG, Ran, Sandbox};

/// It changes its test's config, as the static analyzer's format does.
const SUBCLASS: &str = "class Named(lit.formats.ShTest):
    def execute(self, test, lit_config):
        assert not test.config.substitutions or '%given' in str(test.config.substitutions)
        test.config.substitutions.append(('%greeting', 'hello'))
        return super().execute(test, lit_config)
config.test_format = Named()
";

/// A test is a Python function's body, which returns the result.
pub const SCRIPTED: &str = "import lit.Test, textwrap, time
NOEXE = lit.Test.ResultCode('NOEXE', 'Executable Missing', True)
NOCHANGE = lit.Test.ResultCode('NOCHANGE', 'Executable Unchanged', False)
class Scripted(lit.formats.FileBasedTest):
    def execute(self, test, lit_config):
        body = textwrap.indent(open(test.getSourcePath()).read(), ' ')
        names = dict(globals(), **vars(lit.Test))
        exec('def run(test):\\n' + body, names)
        return names['run'](test)
config.test_format = Scripted()
";

const GOOD: (&str, &str) = ("good.test", "RUN: echo %greeting | grep -x hello\n");
const BAD: (&str, &str) = ("bad.test", "RUN: echo %greeting | grep -x goodbye\n");

#[test]
fn a_subclass_runs_beside_an_ordinary_suite() {
    let plain = LIT_CFG.replace("'S'", "'T'");
    let sandbox = suite(
        SUBCLASS,
        &[
            GOOD,
            BAD,
            ("t/lit.cfg", &plain),
            ("t/plain.test", "RUN: :\n"),
        ],
    );
    run(&sandbox, "-v . good.test")
        .exits(1)
        .gives(&["FAIL bad.test", "PASS good.test", "PASS plain.test"])
        .prints("CHECK: FAIL: S :: bad.test\nCHECK: echo hello | grep -x goodbye\nCHECK: Total Discovered Tests: 3");
    run(&sandbox, "--filter good .")
        .exits(0)
        .gives(&["PASS good.test"]);
}

#[test]
fn without_python_the_other_tests_run_and_the_run_fails() {
    let local = format!("import lit.formats\n{SUBCLASS}");
    let sandbox = suite(
        "",
        &[
            ("a.test", "RUN: :\n"),
            ("sub/lit.local.cfg", &local),
            ("sub/good.test", GOOD.1),
        ],
    );
    for ran in [
        run(&sandbox, "--no-python ."),
        Ran::of(&mut without_python(&sandbox, ".")),
    ] {
        ran.exits(2)
            .gives(&["PASS a.test"])
            .complains("lit.local.cfg:7: error: the test format Named");
    }
    run(&sandbox, ".")
        .exits(0)
        .gives(&["PASS a.test", "PASS sub/good.test"]);
}

#[test]
fn keywords_and_flags_apply() {
    let flaky = "ALLOW_RETRIES: 2\nRUN: test -e %S/seen || not touch %S/seen\n";
    let sandbox = suite(
        SUBCLASS,
        &[
            ("a.test", "XFAIL: *\nRUN: false\n"),
            ("b.test", "XFAIL: *\nRUN: true\n"),
            (
                "c.test",
                "REQUIRES: gpu\nRUN: echo %given | FileCheck %s\nCHECK: {{^}}text\n",
            ),
            ("d.test", flaky),
            ("e.test", "RUN: false\n"),
            ("f.test", "UNSUPPORTED: true\nRUN: true\n"),
        ],
    );
    run(&sandbox, "--xunit-xml-output junit.xml .").gives(&[
        "XFAIL a.test",
        "XPASS b.test",
        "UNSUPPORTED c.test",
        "FLAKYPASS d.test",
        "FAIL e.test",
        "UNSUPPORTED f.test",
    ]);
    assert!(sandbox.read("junit.xml").contains("feature(s): gpu"));
    let flags = "--xfail-not 'a.test;b.test' --feature gpu --subst %given=text --unsupported d.test \
        --xfail e.test --unsupported-not f.test .";
    run(&sandbox, flags).gives(&[
        "FAIL a.test",
        "PASS b.test",
        "PASS c.test",
        "UNSUPPORTED d.test",
        "XFAIL e.test",
        "PASS f.test",
    ]);
}

#[test]
fn codes_and_metrics_reach_every_report() {
    let measured = "result, part = Result(PASS), Result(PASS)
result.addMetric('exec_time', toMetricValue(1.5))
result.addMetric('ratio', toMetricValue(float('nan')))
part.addMetric('loops', toMetricValue(7))
result.addMicroResult('inner', part)
return result";
    let sandbox = suite(
        SCRIPTED,
        &[
            ("a.test", measured),
            ("b.test", "return NOCHANGE, ''"),
            ("c.test", "return NOEXE, 'no <a.out>'"),
        ],
    );
    run(&sandbox, "-o report.json --xunit-xml-output junit.xml .")
        .exits(1)
        .gives(&["PASS a.test", "NOCHANGE b.test", "NOEXE c.test"])
        .prints(
            "CHECK: TEST 'S :: a.test' RESULTS
            CHECK-NEXT: exec_time: 1.5000
            CHECK: *** MICRO-TEST: inner
            CHECK-NEXT: loops: 7
            CHECK: Executable Missing Tests (1):
            CHECK: Passed : 1
            CHECK-NEXT: Executable Missing : 1
            CHECK-NEXT: Executable Unchanged: 1",
        );
    let report: Value = serde_json::from_str(&sandbox.read("report.json")).unwrap();
    let rows = report["tests"].as_array().unwrap().iter();
    let rows =
        Value::from_iter(rows.map(|test| json!([test["name"], test["code"], test["metrics"]])));
    let expected = json!([
        ["S :: a.test:inner", "PASS", {"loops": 7}],
        ["S :: a.test", "PASS", {"exec_time": 1.5, "ratio": null}],
        ["S :: b.test", "NOCHANGE", null],
        ["S :: c.test", "NOEXE", null],
    ]);
    assert_eq!(rows, expected);
    assert_eq!(sandbox.read("junit.xml").matches("<failure").count(), 1);
    run(&sandbox, "b.test").exits(0);
}

#[test]
fn a_format_finds_its_own_tests() {
    let config = "import lit.Test
class Rows(lit.formats.TestFormat):
    def getTestsInDirectory(self, suite, folder, lit_config, config):
        table = suite.getSourcePath(folder + ('table',))
        for row in open(table).read().split():
            test = lit.Test.Test(suite, folder + ('table', row), config, file_path=table)
            test.holds = eval(row)
            yield test
    def execute(self, test, lit_config):
        return lit.Test.PASS if test.holds else lit.Test.FAIL, ''
config.test_format = Rows()
";
    let sandbox = suite(
        config,
        &[
            ("table", "1<2"),
            ("sub/table", "2<1 3<4"),
            ("ignored.test", ""),
        ],
    );
    run(&sandbox, ". sub").gives(&["FAIL sub/table/2<1", "PASS sub/table/3<4", "PASS table/1<2"]);
    sandbox.write("sub/table", "1/0");
    run(&sandbox, ".")
        .exits(2)
        .complains("lit.cfg:11: ZeroDivisionError");
}

#[test]
fn a_format_that_breaks_costs_one_test() {
    let sandbox = suite(
        SCRIPTED,
        &[
            ("a.test", "raise KeyError('oops')"),
            ("b.test", "os._exit(0)"),
            ("c.test", "os.kill(os.getpid(), 9)"),
            ("d.test", "return None"),
            ("e.test", "return PASS, b'\\xff'"),
        ],
    );
    run(&sandbox, "-v --xfail 'a.test;b.test' .")
        .exits(1)
        .gives(&[
            "UNRESOLVED a.test",
            "UNRESOLVED b.test",
            "UNRESOLVED c.test",
            "UNRESOLVED d.test",
            "PASS e.test",
        ])
        .prints("CHECK: KeyError: 'oops'\nCHECK: exited with status 0\nCHECK: ended by signal 9");
}

#[test]
fn a_google_test_subclass_reports_each_case() {
    let program = r#"#!/bin/sh
if [ "$1" = --gtest_list_tests ]; then printf 'Math.\n  Adds\n  Divides\n'; exit; fi
case $GTEST_SHARD_INDEX in
    0) status=0 fields='"name": "Adds"' ;;
    *) status=1 fields='"name": "Divides", "failures": [{"failure": "by zero"}]' ;;
esac
cat > "${GTEST_OUTPUT#json:}" <<END
{"testsuites": [{"name": "Math", "testsuite": [{$fields, "result": "COMPLETED", "time": "0s"}]}]}
END
printf '[ RUN      ] Math.Divides\n[  FAILED  ] Math.Divides\n'
exit $status
"#;
    let config = "import lit.formats
class Own(lit.formats.GoogleTest):
    def execute(self, test, lit_config):
        return super().execute(test, lit_config)
config.name = 'S'
config.test_format = Own('.', 'Tests')
";
    let sandbox = Sandbox::bare(&[("lit.cfg", config), ("MathTests", program)]);
    run(&sandbox, ".").exits(1).prints(
        "CHECK: FAIL: S :: ./MathTests/1/2
        CHECK: Failed Tests (1):
        CHECK-NEXT: MathTests/Math/Divides
        CHECK: Total Discovered Tests: 2",
    );
}
