//! Which files are tests, and the flags that show what was found.

use crate::sandbox::{LIT_CFG, Sandbox};

const PASSES: &str = "RUN: true";

#[test]
fn follows_local_configs_excludes_and_nested_suites() {
    let inner = LIT_CFG.replace("'S'", "'Inner'");
    let suite = Sandbox::suite(&[
        ("a.test", PASSES),
        (".hidden.test", PASSES),
        ("other.txt", PASSES),
        ("Output/old.test", PASSES),
        (
            "d/lit.local.cfg",
            "config.suffixes = ['.txt']\nconfig.excludes = ['Inputs', 'no.txt']",
        ),
        ("d/e/b.txt", PASSES),
        ("d/e/c.test", PASSES),
        ("d/no.txt", PASSES),
        ("d/Inputs/x.txt", PASSES),
        ("nested/lit.cfg", &inner),
        ("nested/n.test", PASSES),
    ]);
    std::os::unix::fs::symlink("..", suite.path("d/loop")).unwrap();
    let listed = suite.run("--show-tests . a.test").stdout;
    assert_eq!(
        listed,
        "-- Available Tests --\n  Inner :: n.test\n  S :: a.test\n  S :: d/e/b.txt\n"
    );
    suite
        .run("--show-suites .")
        .prints("CHECK: Inner - 1 tests\nCHECK: S - 2 tests\nCHECK-NEXT: Source Root: /");
    suite.run("--show-config d/e/b.txt").prints(
        "CHECK: Loaded from: /{{.*}}/lit.cfg\nCHECK-NEXT: /d/lit.local.cfg\nCHECK: Suffixes: .txt{{$}}",
    );
}

#[test]
fn a_star_in_an_exclude_stays_in_one_folder() {
    let config = "version = 1\nsuffixes = ['.test']\nexclude = ['a*.test', 'drafts']";
    let files =
        ["a1.test", "d/a2.test", "abc/kept.test", "d/drafts/b.test"].map(|name| (name, PASSES));
    let suite = Sandbox::bare(&[&files[..], &[("litrun.toml", config)]].concat());
    suite.run(".").gives(&["PASS abc/kept.test"]);
}

#[test]
fn a_build_tree_runs_its_sources() {
    let site = "import os
here = os.path.dirname(__file__)
config.test_exec_root = here
config.test_source_root = os.path.join(here, '..', 'src')
lit_config.load_config(config, os.path.join(config.test_source_root, 'lit.cfg'))";
    let tree = Sandbox::bare(&[
        ("build/lit.site.cfg", site),
        ("src/lit.cfg", LIT_CFG),
        ("src/d/a.test", "RUN: echo x > %t"),
    ]);
    tree.run("build/d/a.test").gives(&["PASS d/a.test"]);
    assert_eq!(tree.read("build/d/Output/a.test.tmp"), "x\n");
}

#[test]
fn a_missing_path_is_an_error_and_the_rest_still_run() {
    let suite = Sandbox::suite(&[("a.test", PASSES), ("b.txt", PASSES)]);
    suite
        .run("a.test typo.test")
        .exits(2)
        .gives(&["PASS a.test"])
        .complains("'typo.test' does not exist");
    suite
        .run("b.txt")
        .exits(2)
        .complains("contained no tests")
        .complains("did not discover any tests");
}

#[test]
fn a_broken_config_names_its_line() {
    let suite = Sandbox::suite(&[
        ("a.test", PASSES),
        ("lit.local.cfg", "\nconfig.nothing.here"),
    ]);
    suite
        .run(".")
        .exits(2)
        .gives(&[])
        .complains("lit.local.cfg")
        .complains("line 2");
}

#[test]
fn a_format_written_in_python_is_an_error_and_the_rest_still_run() {
    let own = "import lit.formats
class Own(lit.formats.ShTest):
    def execute(self, test, lit_config): pass
config.test_format = Own()";
    let suite = Sandbox::suite(&[
        ("a.test", PASSES),
        ("d/b.test", PASSES),
        ("d/lit.local.cfg", own),
    ]);
    suite
        .run(".")
        .exits(2)
        .gives(&["PASS a.test"])
        .complains("Own is written in Python");
}

#[test]
fn arguments_may_come_from_a_file() {
    let suite = Sandbox::suite(&[
        ("a b.test", PASSES),
        ("c.test", PASSES),
        ("list", "\u{feff}-j1\r\na b.test\r\n"),
        ("loop", "@loop"),
    ]);
    suite.run("@list").gives(&["PASS a b.test"]);
    suite.run("@loop").exits(2).complains("nest more than");
}

#[test]
fn lists_the_features_that_tests_use() {
    let suite = Sandbox::suite(&[(
        "a.test",
        "REQUIRES: b && !a{{.*}}\nXFAIL: *\nUNSUPPORTED: c, b",
    )]);
    assert_eq!(suite.run("--show-used-features .").stdout, "a{{.*}} b c\n");
}

#[test]
fn init_writes_a_working_suite_and_overwrites_nothing() {
    let folder = Sandbox::bare(&[("a.test", PASSES)]);
    folder.run("--init").exits(0);
    folder.run(".").gives(&["PASS a.test"]);
    folder.write("litrun.toml", "# mine");
    folder
        .run("--init")
        .exits(2)
        .complains("cannot create litrun.toml");
    assert_eq!(folder.read("litrun.toml"), "# mine");
}

#[test]
fn completions_name_the_flags() {
    Sandbox::bare(&[])
        .run("--completions bash")
        .exits(0)
        .prints("CHECK: --xunit-xml-output");
}
