//! GoogleTest, on a real program, and ExecutableTest.

use std::process::Command;

use crate::sandbox::{Sandbox, check};

const CASES: &str = r#"
#include <gtest/gtest.h>
#include <cstdlib>
TEST(Math, Adds) { EXPECT_EQ(2, 1 + 1); }
TEST(Math, Wrong) { puts("said first"); EXPECT_EQ(3, 1 + 1); }
TEST(Math, Skips) { GTEST_SKIP(); }
TEST(Math, DISABLED_Never) { abort(); }
TEST(Math, Ends) {
  if (getenv("CRASH")) abort();
  if (getenv("LEAK")) atexit([] { _Exit(23); });
}
"#;

const GOOGLE_TEST_CFG: &str = "import lit.formats
config.name = 'G'
config.test_format = lit.formats.GoogleTest('bin', 'Tests')
config.environment.update(lit_config.params)
";

#[test]
fn google_test_reports_each_case() {
    let suite = Sandbox::bare(&[("lit.cfg", GOOGLE_TEST_CFG), ("bin/cases.cpp", CASES)]);
    let mut compile = Command::new("g++");
    compile
        .args([
            "cases.cpp",
            "-o",
            "MathTests",
            "-lgtest_main",
            "-lgtest",
            "-pthread",
        ])
        .current_dir(suite.path("bin"));
    assert!(compile.status().expect("g++ is installed").success());

    suite.run("-v --xunit-xml-output r.xml .").exits(1).prints(
        "CHECK:      FAIL: G :: bin/MathTests/{{[0-9]+/[0-9]+}} (
         CHECK:      MathTests --gtest_filter=Math.Wrong
         CHECK:      said first
         CHECK:      Failed Tests (1):
         CHECK-NEXT:   G :: bin/MathTests/Math/Wrong
         CHECK:      Total Discovered Tests: 4
         CHECK-NEXT:   Skipped: 1
         CHECK-NEXT:   Passed : 2",
    );
    check(
        &suite.read("r.xml"),
        r#"CHECK: <testcase name="Adds" {{[^>]*}}classname="G.bin/MathTests/Math"/>"#,
    );

    // Single cases go by the names that the summary prints.
    let wrong = "'G :: bin/MathTests/Math/Wrong'";
    let counts = |flags: &str, status, counts: &str| {
        let ran = suite.run(&format!("{flags} ."));
        ran.exits(status)
            .prints(&format!("CHECK: Total Discovered Tests: {counts}"));
    };
    counts("--filter 'Math/(Adds|Ends)'", 0, "2\nCHECK-NEXT: Passed: 2");
    counts(
        "--no-gtest-sharding --filter Math/Adds",
        0,
        "1\nCHECK-NEXT: Passed: 1",
    );
    counts("--filter-out Math/Wrong", 0, "3");
    counts(
        &format!("--xfail {wrong}"),
        0,
        "4\nCHECK: Expectedly Failed: 1",
    );
    counts(
        "--xfail bin/MathTests/Math/Adds --filter Adds",
        1,
        "1\nCHECK: Unexpectedly Passed: 1",
    );
    suite.write("list", wrong.trim_matches('\''));
    counts("--quarantine list", 0, "4\nCHECK: Quarantined: 1");
    // The program's own failure is not excused with its case's.
    let leaks = "--no-gtest-sharding -DLEAK=1 --xfail Math/Wrong";
    counts(
        leaks,
        1,
        "5\nCHECK: Expectedly Failed: 1\nCHECK: Failed : 1",
    );

    // A program that dies, or fails after its cases have passed, fails in its own name.
    for (fault, evidence) in [
        ("CRASH", "shard JSON output does not exist"),
        ("LEAK", "Exit Code: 23"),
    ] {
        let ran = suite.run(&format!(
            "-v --no-gtest-sharding -D{fault}=1 -DGTEST_FILTER=Math.Ends ."
        ));
        ran.exits(1).prints(&format!(
            "CHECK: {evidence}\nCHECK: Failed Tests (1):\nCHECK-NEXT: G :: bin/MathTests{{{{$}}}}"
        ));
    }
}

#[test]
fn a_program_that_cannot_list_its_cases_fails() {
    let suite = Sandbox::bare(&[
        ("lit.cfg", GOOGLE_TEST_CFG),
        ("bin/BadTests", "#!/bin/sh\nexit 1"),
    ]);
    suite
        .run(".")
        .exits(1)
        .gives(&["FAIL bin/BadTests/failed_to_discover_tests_from_gtest"]);
}

#[test]
fn an_executable_test_passes_by_its_status() {
    let config = "import lit.formats\nconfig.suffixes = ['.sh']\nconfig.test_format = lit.formats.ExecutableTest()";
    let suite = Sandbox::bare(&[
        ("lit.cfg", config),
        ("a b.sh", "#!/bin/sh\n"),
        ("c.sh", "#!/bin/sh\necho why >&2; exit 3"),
    ]);
    suite
        .run("-j1 -v .")
        .gives(&["PASS a b.sh", "FAIL c.sh"])
        .prints("CHECK: why\nCHECK-NEXT: Exit Code: 3");
}
