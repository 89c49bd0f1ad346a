//! Each kind of edit to a tool fails the test that it reaches, and most others are left out.

use std::process::Command;

use super::{RUN, build, chosen, edit, expect, link};
use crate::sandbox::{Ran, Sandbox};

const HEADER: &str = "#define APART __attribute__((noinline))
#define JOB(name) APART int job_##name()
extern volatile int two;
inline int inlined(int value) { return value + 20; }";

const OTHER: &str = r#"#include "tool.h"
APART static int local() { return two + 115; }
JOB(other) { return local(); }"#;

const LIBRARY: &str = "int library_data[] = {1, 2, 190};
int library_function() { return 180; }
int library_spare() { return 185; }";

const PLUGIN: &str =
    r#"extern "C" { int plugin_data = 200; int plugin_function() { return 210; } }"#;

const JOBS: &str = "body caller cases catch cold constant constructor exec fork header letter library local \
                    names option other plugin shared string table thread variable virtual";

/// The file, its old text and its new, and the job that then gives another answer.
const NARROW: [(&str, &str, &str, &str); 22] = [
    ("tool.cpp", "\"yc\"", "\"xc\"", "letter"),
    ("tool.cpp", "two + 10;", "two * two + 10;", "body"),
    ("tool.h", "value + 20", "value + 21", "header"),
    ("tool.cpp", "41, 43", "42, 43", "table"),
    ("tool.cpp", "a plain string", "a plain strong", "string"),
    ("tool.cpp", "third name", "third nose", "names"),
    ("tool.cpp", "1234.5", "1235.5", "constant"),
    ("tool.cpp", "scale = 1.5", "scale = 2.5", "variable"),
    (
        "tool.cpp",
        "case 2: return side(72) + 7;\n  case 3:",
        "case 3: return side(72) + 7;\n  case 2:",
        "cases",
    ),
    ("tool.cpp", "rarely(1000)", "rarely(1001)", "cold"),
    (
        "tool.cpp",
        "/* no override */",
        "int corners() override { return 4; }",
        "virtual",
    ),
    ("tool.cpp", "catch (Red &)", "catch (Blue &)", "catch"),
    ("tool.cpp", "two + 110", "two + 111", "local"),
    ("other.cpp", "two + 115", "two + 116", "other"),
    ("tool.cpp", "two + 120", "two + 121", "thread"),
    ("tool.cpp", "two + 130", "two + 131", "fork"),
    ("tool.cpp", "two + 140", "two + 141", "exec"),
    ("library.cpp", "180", "181", "library"),
    ("plugin.cpp", "210", "211", "plugin"),
    ("plugin.cpp", "200", "201", "plugin"),
    (
        "tool.cpp",
        "JOB(caller) { return spare(); }",
        "APART int added() { return two; }\nJOB(caller) { return spare() + added(); }",
        "caller",
    ),
    (
        "tool.cpp",
        "APART static int spare() { return two + 150; }\nJOB(caller) { return spare(); }",
        "JOB(caller) { return two; }",
        "caller",
    ),
];

/// These reach every test.
const WIDE: [(&str, &str, &str, &str); 3] = [
    ("tool.cpp", "option(160)", "option(161)", "option"),
    ("tool.cpp", "two + 170", "two + 171", "constructor"),
    ("library.cpp", "190", "191", "shared"),
];

struct Project {
    suite: Sandbox,
    compiler: &'static str,
    flags: &'static str,
}

impl Project {
    fn new(compiler: &'static str, flags: &'static str) -> Self {
        let suite = Sandbox::suite(&[
            ("tool.cpp", include_str!("tool.cpp")),
            ("tool.h", HEADER),
            ("other.cpp", OTHER),
            ("library.cpp", LIBRARY),
            ("plugin.cpp", PLUGIN),
        ]);
        let project = Self {
            suite,
            compiler,
            flags,
        };
        for file in ["library.cpp", "plugin.cpp", "tool.cpp"] {
            project.compile(file);
        }
        let bin = project.suite.path("bin");
        for job in JOBS.split_whitespace() {
            let answer = Ran::of(Command::new(bin.join("tool")).arg(job).env("PATH", &bin));
            let checks = answer
                .exits(0)
                .stdout
                .lines()
                .map(|line| format!("CHECK: {line}\n"));
            let run = format!("RUN: llvm-tool {job} | FileCheck --match-full-lines %s\n");
            project
                .suite
                .write(&format!("{job}.test"), run + &String::from_iter(checks));
        }
        let ran = project.run();
        assert_eq!(chosen(ran.exits(0)).len(), JOBS.split_whitespace().count());
        project
    }

    fn compile(&self, file: &str) {
        let (output, words) = match file {
            "library.cpp" => ("library.so", "-shared library.cpp -Wl,-soname,library.so"),
            "plugin.cpp" => ("plugin.so", "-shared plugin.cpp"),
            _ => ("tool", "tool.cpp other.cpp bin/library.so -pthread -ldl"),
        };
        link(
            &self.suite,
            &format!("{} -fPIC", self.compiler),
            output,
            words,
        );
        build(&self.suite, "ln -sf tool bin/llvm-tool");
    }

    fn run(&self) -> Ran {
        self.suite.run(&format!("{} {RUN}", self.flags))
    }

    /// Makes the edit and takes it back, and returns how many tests it had run.
    fn try_edit(&self, (file, old, new, job): (&str, &str, &str, &str)) -> usize {
        let before = self.suite.read(file);
        edit(&self.suite, file, old, new);
        self.compile(file);
        let ran = self.run();
        let results = chosen(ran.exits(1));
        let failures = Vec::from_iter(results.iter().filter(|it| !it.starts_with("PASS")));
        assert_eq!(
            failures,
            [&format!("FAIL {job}.test")],
            "{new}\n{}",
            ran.stdout
        );
        self.suite.write(file, before);
        self.compile(file);
        self.run().exits(0);
        results.len()
    }

    fn try_every_edit(&self) {
        let all = JOBS.split_whitespace().count();
        let counts = NARROW.map(|edit| self.try_edit(edit));
        assert_eq!(counts, [1; NARROW.len()]);
        assert_eq!(WIDE.map(|edit| self.try_edit(edit)), [all; 3]);
    }
}

#[test]
fn with_gcc() {
    Project::new("g++ -O2", "").try_every_edit();
}

#[test]
fn with_clang_lld_and_warm_tools() {
    Project::new(
        "clang++-19 -O2 -fuse-ld=lld -Wl,-O2,--gc-sections",
        "--warm-tools",
    )
    .try_every_edit();
}

#[test]
fn a_relink_that_moves_everything_runs_nothing_and_names_what_has_no_test() {
    let project = Project::new("g++ -O1", "");
    let suite = &project.suite;
    let unused = "APART int never(int a) { return a ? never(a - 1) * two : 77; }\nJOB(body)";
    edit(suite, "tool.cpp", "JOB(body)", unused);
    edit(suite, "library.cpp", "185", "186");
    project.compile("tool.cpp");
    project.compile("library.cpp");
    expect(suite, &[]).exits(0).prints(
        "CHECK: Excluded: 23
         CHECK: --affected left out 23 test(s), and chose 0.
         CHECK-NEXT: No selected test enters 2 changed function(s):
         CHECK-NEXT: library_spare
         CHECK-NEXT: never",
    );

    edit(
        suite,
        "tool.cpp",
        "int side(int value) { return value + two",
        "int side(int value) { return two + 0 * two + value",
    );
    project.compile("tool.cpp");
    expect(suite, &["PASS cases.test"]).prints("CHECK: chose 1:\nCHECK-NEXT: 1 enter side");

    let covering = |regex: &str| {
        suite
            .run(&format!("--covering '{regex}' ."))
            .exits(0)
            .stdout
            .clone()
    };
    assert_eq!(covering("^local$"), "S :: local.test\nS :: other.test\n");
    assert_eq!(
        covering(r"Shape::corners\(\)|^plugin_f"),
        "S :: plugin.test\nS :: virtual.test\n"
    );
    suite
        .run("--covering never .")
        .complains("no test enters any");
}

#[test]
fn a_name_that_comes_to_mean_another_function_counts() {
    let suite = Sandbox::suite(&[
        ("a.test", "RUN: tool"),
        (
            "library.cpp",
            "int inner() { return 0; } int outer() { return inner(); }",
        ),
        (
            "tool.cpp",
            "int outer(); int main() { return outer(); } // end",
        ),
    ]);
    link(
        &suite,
        "g++ -fPIC",
        "library.so",
        "-shared library.cpp -Wl,-soname,library.so",
    );
    link(&suite, "g++", "tool", "tool.cpp bin/library.so");
    expect(&suite, &["PASS a.test"]);
    edit(&suite, "tool.cpp", "// end", "int inner() { return 1; }");
    link(&suite, "g++", "tool", "tool.cpp bin/library.so");
    expect(&suite, &["FAIL a.test"]);
}

/// Each library is built twice, and the second time makes `last()` give 1.
#[test]
fn a_name_that_moves_between_unchanged_functions_counts() {
    let both = "int first() { return 0; } int second() { return 1; }";
    let versions = |old, new| format!(r#"asm(".symver {old},last@V1; .symver {new},last@@V2");"#);
    let alias = |name| format!(r#"int last() __attribute__((alias("{name}")));"#);
    let body = |value| format!("int last() {{ return {value}; }}");
    for (before, after) in [
        (alias("first"), alias("second")),
        (alias("first"), body(1)),
        // The linker folds it into `first`.
        (body(0), body(1)),
        (versions("second", "first"), versions("first", "second")),
    ] {
        let suite = Sandbox::suite(&[
            ("a.test", "RUN: tool"),
            ("tool.c", "int last(); int main() { return last(); }"),
            ("versions", "V1 {}; V2 {};"),
        ]);
        let make_library = |last: &str| {
            suite.write("library.c", format!("{both} {last}"));
            let words = "-shared library.c -fuse-ld=lld -Wl,--icf=all,--version-script=versions,-soname,library.so";
            link(&suite, "clang-19 -O2 -fPIC", "library.so", words);
        };
        make_library(&before);
        link(&suite, "clang-19", "tool", "tool.c bin/library.so");
        expect(&suite, &["PASS a.test"]);
        expect(&suite, &[]);
        make_library(&after);
        expect(&suite, &["FAIL a.test"]);
    }
}

#[test]
fn the_loss_of_unwinding_tables_counts() {
    let tool = "int through(void (*)()); void raise() { throw 0; }
                int main() { try { return through(raise); } catch (int code) { return code; } }";
    let suite = Sandbox::suite(&[
        ("a.test", "RUN: tool"),
        ("tool.cpp", tool),
        (
            "through.cpp",
            "int through(void (*call)()) { call(); return 1; }",
        ),
    ]);
    let make = |compiling: &str, linking: &str| {
        build(&suite, &format!("g++ -O2 -c through.cpp {compiling}"));
        link(
            &suite,
            "g++",
            "tool",
            &format!("tool.cpp through.o {linking}"),
        );
    };
    for (compiling, linking) in [
        ("-fno-exceptions -fno-asynchronous-unwind-tables", ""),
        ("", "-Wl,--no-eh-frame-hdr"),
    ] {
        make("", "");
        expect(&suite, &["PASS a.test"]);
        make(compiling, linking);
        expect(&suite, &["FAIL a.test"]);
    }
}
