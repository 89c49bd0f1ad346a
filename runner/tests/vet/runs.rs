//! What `--vet` finds by running copies of a test, and that each finding's command shows it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use super::findings;
use crate::sandbox::{LIT_CFG, Ran, Sandbox};

const FUNCTION: &str = "define i32 @f(i32 %n) {
  %slot = alloca i32
  store i32 %n, ptr %slot
  %back = load i32, ptr %slot
  ret i32 %back
}";

fn snapshot(sandbox: &Sandbox) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = walkdir::WalkDir::new(sandbox.path(""))
        .into_iter()
        .map(Result::unwrap);
    let read = |it: walkdir::DirEntry| {
        (
            it.path().to_owned(),
            std::fs::read(it.path()).unwrap_or_default(),
        )
    };
    entries.map(read).collect()
}

/// Vets one file, which must give these findings and leave every file as it was.
#[track_caller]
fn vet(sandbox: &Sandbox, file: &str, expected: &[&str]) -> Ran {
    let before = snapshot(sandbox);
    let ran = sandbox.run(&format!("--vet {file}"));
    let expected = Vec::from_iter(expected.iter().map(|it| format!("{file}:{it}")));
    assert_eq!(findings(&ran), expected, "{}{}", ran.stdout, ran.stderr);
    ran.exits(i32::from(!expected.is_empty()))
        .complains("vetted 1 test(s)");
    assert_eq!(snapshot(sandbox), before);
    ran
}

/// Counts a test's runs, in the one place that `--vet` lets it write and does not clean.
struct RunCounter(tempfile::NamedTempFile);

impl RunCounter {
    fn new() -> Self {
        Self(tempfile::NamedTempFile::new_in("/dev/shm").unwrap())
    }

    /// A test that prints whether the condition on `run` holds, as 1 or 0, and expects this.
    fn test(&self, condition: &str, expected: &str) -> String {
        let file = self.0.path().display();
        format!(
            "RUN: sh -c 'echo >> {file}; run=$(wc -l < {file}); echo is $(({condition}))' | FileCheck %s
            CHECK: is {expected}"
        )
    }
}

/// Runs the command of the last finding.
fn see_it(sandbox: &Sandbox, ran: &Ran) -> Ran {
    let (_, command) = ran.stdout.rsplit_once("To see it: ").unwrap();
    let mut bash = Command::new("bash");
    bash.args(["-c", command]).current_dir(sandbox.path(""));
    Ran::of(bash.env("XDG_CACHE_HOME", sandbox.path("../cache")))
}

#[test]
fn a_test_must_not_need_what_another_left() {
    let suite = Sandbox::suite(&[
        ("maker.test", "RUN: echo made > %t"),
        ("user.test", "RUN: true\nRUN: cat %T/maker.test.tmp"),
    ]);
    let ran = vet(&suite, "user.test", &["2 failing-test"]);
    ran.prints("CHECK: To see it: {{.*}} -v");
    suite.run("maker.test").exits(0);
    suite.run("user.test").exits(0);
    let ran = vet(&suite, "user.test", &["2 needs-leftovers"]);
    ran.prints(
        "CHECK: needs 'maker.test.tmp'\nCHECK-NEXT: Fails on: a clean machine\nCHECK-NEXT: Fix:",
    );
    see_it(&suite, &ran).exits(1).complains("maker.test.tmp");
}

#[test]
fn a_test_must_pass_over_its_own_files() {
    for shell in ["", "shell = 'bash'"] {
        let suite = Sandbox::bare(&[
            ("litrun.toml", &format!("version = 1\n{shell}")),
            (
                "a.test",
                "RUN: test -n \"$(echo bash)\"\nRUN: ln -s %s %t.link",
            ),
            (
                "b.test",
                "RUN: rm -rf %t.dir && mkdir %t.dir && echo $PWD > %t.dir/a",
            ),
        ]);
        let ran = vet(&suite, "a.test", &["2 second-run"]);
        see_it(&suite, &ran).exits(1).complains("File exists");
        vet(&suite, "b.test", &[]);
    }
}

#[test]
fn machine_code_must_verify_where_that_is_the_default() {
    let module = "
declare void @may_throw()
declare i32 @__gxx_personality_sj0(...)
define i32 @guarded() personality ptr @__gxx_personality_sj0 {
  invoke void @may_throw() to label %fine unwind label %caught
fine:
  ret i32 0
caught:
  %thrown = landingpad { ptr, i32 } catch ptr null
  ret i32 1
}";
    let test = |flag: &str| {
        format!("; RUN: llc -mtriple=x86_64-linux -exception-model=sjlj {flag} < %s > %t{module}")
    };
    let folder = Sandbox::bare(&[
        ("X86/a.ll", &test("")),
        ("X86/opted-out.ll", &test("-verify-machineinstrs=0")),
        (
            "X86/excused.ll",
            &format!("{}\n; XFAIL: expensive_checks", test("")),
        ),
        ("branch.ll", "; RUN: %if expensive_checks %{ false %}"),
        (
            "NVPTX/a.ll",
            "; RUN: llc -mtriple=nvptx64 -debug-pass=Structure < %s 2>&1 | FileCheck %s\n; CHECK-NOT: Verify generated",
        ),
    ]);
    let ran = vet(&folder, "X86/a.ll", &["1 expensive-checks"]);
    see_it(&folder, &ran).complains("Bad machine code");
    vet(&folder, "branch.ll", &["1 expensive-checks"]);
    for sound in ["X86/opted-out.ll", "X86/excused.ll", "NVPTX/a.ll"] {
        vet(&folder, sound, &[]);
    }
}

#[test]
fn checks_must_not_match_the_tests_path() {
    let test = |input: &str, word: &str| {
        format!(
            "; RUN: opt -S -passes=mem2reg {input} | FileCheck %s\n; CHECK-NOT: bitcast\n; CHECK-NOT: {word}\n; CHECK: ret i32 %n\n{FUNCTION}"
        )
    };
    let folder = Sandbox::bare(&[
        (
            "a.ll",
            &test("%s", "store").replace("CHECK-NOT: bitcast", "CHECK-NOT: bitcast i32"),
        ),
        ("b.ll", &test("< %s", "store")),
        ("c.ll", &test("%s", "litrun-")),
    ]);
    let ran = vet(&folder, "a.ll", &["3 path-in-output"]);
    ran.prints("CHECK: its path holds 'store'");
    see_it(&folder, &ran)
        .exits(1)
        .complains("excluded string found");
    assert!(snapshot(&folder).keys().all(|it| !it.is_symlink()));
    vet(&folder, "b.ll", &[]);
    for name in ["my_func", "llvm.trap"] {
        folder.write("d.ll", test("%s", name).replace("bitcast", "1 + 1"));
        vet(&folder, "d.ll", &["3 path-in-output"]);
    }
    folder.write("d.ll", "; RUN: opt -S %s | not grep load");
    vet(&folder, "d.ll", &["1 path-in-output"]);
    // The copy's own folder has this word, and that is no reason to call the test broken.
    vet(&folder, "c.ll", &["3 path-in-output"]);
}

#[test]
fn output_must_be_the_same_each_time_but_for_addresses_and_timings() {
    let suite = Sandbox::suite(&[
        (
            "a.test",
            "RUN: not FileCheck %s --input-file %S/lit.cfg\nRUN: seq 40 | shuf | FileCheck %s\nCHECK: 17",
        ),
        (
            "b.test",
            "RUN: date '+at 0x%%N in 0.%%N s' | FileCheck %s\nCHECK: at",
        ),
    ]);
    let ran = vet(&suite, "a.test", &["2 unstable-output"]);
    let shown = see_it(&suite, &ran).stdout;
    assert!(shown.lines().any(|sum| !shown.starts_with(sum)), "{shown}");
    vet(&suite, "b.test", &[]);
}

#[test]
fn four_runs_are_compared_and_a_difference_that_their_surroundings_cause_is_allowed() {
    let (fourth, fifth) = (RunCounter::new(), RunCounter::new());
    let suite = Sandbox::suite(&[
        ("fourth.test", &fourth.test("run >= 4", "")),
        ("fifth.test", &fifth.test("run >= 5", "")),
        ("temp.test", "RUN: sh -c 'mkdir $TMPDIR/cache'"),
        (
            "grows.test",
            "RUN: echo ok %s >> %t\nRUN: FileCheck %s < %t\nCHECK: ok",
        ),
    ]);
    vet(&suite, "fourth.test", &["1 unstable-output"]);
    vet(&suite, "fifth.test", &[]);
    vet(&suite, "grows.test", &[]);
    vet(&suite, "temp.test", &[]);
}

#[test]
fn no_machine_is_blamed_for_a_test_that_fails_by_chance() {
    for failing_runs in ["run <= 3", "run == 2 || run == 4 || run == 7"] {
        let counter = RunCounter::new();
        let suite = Sandbox::suite(&[("a.test", &counter.test(failing_runs, "0"))]);
        vet(&suite, "a.test", &["1 unstable-output"]);
    }
}

#[test]
fn a_second_run_must_not_write_through_a_link_of_the_first() {
    let suite = Sandbox::suite(&[
        (
            "a.test",
            "RUN: echo new > %t\nRUN: ln -sf %S/Inputs/data %t",
        ),
        ("b.test", "RUN: ln -sf %S/Inputs %t"),
        ("Inputs/data", "old"),
    ]);
    see_it(&suite, &vet(&suite, "a.test", &["1 stray-file"]));
    assert_eq!(suite.read("Inputs/data"), "old");
    let ran = vet(&suite, "b.test", &["1 stray-file"]);
    ran.prints("CHECK: a second run writes outside %t: 'Inputs/Inputs'");
    see_it(&suite, &ran).exits(0);
}

#[test]
fn a_command_has_the_environment_of_the_suite() {
    let config = format!("{LIT_CFG}\nconfig.environment['COUNT'] = '40'");
    let test = "RUN: sh -c 'seq $COUNT' | shuf | FileCheck %s --input-file=-\nCHECK: 17";
    let suite = Sandbox::suite(&[("lit.cfg", &config), ("a.test", test)]);
    let shown = see_it(&suite, &vet(&suite, "a.test", &["1 unstable-output"])).stdout;
    assert!(shown.lines().any(|sum| !shown.starts_with(sum)), "{shown}");
}

#[test]
fn a_test_must_write_only_its_own_files() {
    let outside = tempfile::tempdir().unwrap();
    let suite = Sandbox::suite(&[
        ("a.test", "RUN: true\nRUN: touch x0 x1\nRUN: rm x1"),
        ("x0", "from an earlier run"),
        ("shared.test", "RUN: touch %T/a"),
        (
            "far.test",
            &format!("RUN: touch {}/a", outside.path().display()),
        ),
        (
            "own.test",
            "RUN: mkdir -p %t && cd %t && touch x0 %t.o\nRUN: mktemp > /dev/null",
        ),
        (
            "allowed.test",
            "litrun-allow-next-line(stray-file)\nRUN: touch x2",
        ),
    ]);
    let ran = vet(&suite, "a.test", &["2 stray-file"]);
    ran.prints("CHECK: 'x0' and 1 more, in the working directory");
    ran.prints("CHECK: To see it: # this would change {{.*}}/x0: ");
    assert_eq!(see_it(&suite, &ran).stdout, "");
    std::fs::remove_file(suite.path("x0")).unwrap();
    let ran = vet(&suite, "a.test", &["2 stray-file"]);
    see_it(&suite, &ran).exits(0).prints("CHECK: -rw{{.*}}/x0");
    for line in ["cp %s scratch && rm scratch", "chmod +x %s"] {
        suite.write("b.test", format!("RUN: {line}"));
        vet(&suite, "b.test", &["1 stray-file"]);
    }
    suite.write("b.test", "RUN: echo a > %t && sed -i s/a/b/ %t");
    vet(&suite, "b.test", &[]);
    vet(&suite, "shared.test", &["1 stray-file"]);
    vet(&suite, "far.test", &["1 stray-file"]);
    vet(&suite, "own.test", &[]);
    vet(&suite, "allowed.test", &[]);
    let assembles = "; RUN: llc -mtriple=nvptx64 -mcpu=sm_60 < %s | %ptxas-verify";
    vet(
        &Sandbox::bare(&[("NVPTX/a.ll", assembles)]),
        "NVPTX/a.ll",
        &[],
    );
}

#[test]
fn a_copy_sees_every_source_and_can_change_none() {
    let config = format!(
        "{LIT_CFG}import os\nconfig.substitutions.append(('%data', os.path.dirname(__file__) + '/Inputs'))"
    );
    let suite = Sandbox::bare(&[
        ("é s/lit.cfg", LIT_CFG),
        (
            "é s/reads.test",
            "RUN: %S/../s/Inputs/tool | FileCheck %s\nRUN: ls %S/link/ | grep deep\n\
          RUN: rm -rf %t && cp -r %S/link/deep %t && grep kept %t/b\nCHECK: kept",
        ),
        ("s/lit.cfg", &config),
        ("s/Inputs/tool", "#!/bin/sh\ncat \"$(dirname \"$0\")/a\""),
        ("s/Inputs/a", "kept"),
        ("s/Inputs/deep/b", "kept"),
        ("s/Output/spoils.test.tmp", "kept"),
        (
            "s/spoils.test",
            "RUN: %S/Inputs/tool > %t && chmod -x %S/Inputs/tool\nRUN: echo more | tee -a %data/a\n\
          RUN: rm -rf %t.d && mv %S/Inputs/deep %t.d && grep kept %t.d/b && mkdir %S/Inputs/deep\n\
          RUN: rm %s\nlitrun-allow-file(second-run)",
        ),
    ]);
    std::os::unix::fs::symlink(suite.path("s/Inputs"), suite.path("é s/link")).unwrap();
    let before = snapshot(&suite);
    suite
        .run("--vet 'é s/reads.test'")
        .exits(0)
        .complains("vetted 1 test(s)");
    assert_eq!(snapshot(&suite), before);
    vet(
        &suite,
        "s/spoils.test",
        &[
            "1 stray-file",
            "2 stray-file",
            "3 stray-file",
            "4 stray-file",
        ],
    );
    Command::new(suite.path("s/Inputs/tool")).output().unwrap();
}

#[test]
fn a_folder_of_sources_holds_still_while_it_is_read() {
    let suite = Sandbox::suite(&[
        (
            "a.test",
            "RUN: tar cf %t.tar -C %S/Inputs d\nRUN: tar cf %t.tar -C %S/Inputs e\nRUN: tar xOf %t.tar | grep kept",
        ),
        ("Inputs/d/deep/a", "kept"),
        ("Inputs/e/a", "kept"),
    ]);
    vet(&suite, "a.test", &[]);
}

#[test]
fn a_real_file_cannot_be_changed_by_any_name() {
    use std::os::unix::fs::{MetadataExt, symlink};
    let config = format!(
        "{LIT_CFG}import os\nhere = os.path.dirname(__file__)\n\
         config.substitutions += [('%far', os.path.dirname(here) + '/far'), ('%here', here)]\n\
         config.environment['HERE'] = here"
    );
    let suite = Sandbox::bare(&[
        ("s/lit.cfg", &config),
        ("s/tool", "#!/bin/sh\necho more >> \"$(dirname \"$0\")/a\""),
        ("s/a", "kept"),
        ("far/a", "kept"),
    ]);
    std::fs::create_dir(suite.path("far/empty")).unwrap();
    symlink(suite.path("s"), suite.path("link")).unwrap();
    let changed_at = || {
        let found = std::fs::metadata(suite.path("far/a")).unwrap();
        (found.ctime(), found.ctime_nsec())
    };
    let before = changed_at();
    let python = |code| format!("python3 -c \"import os, socket; a = '%far/a'; {code}\"");
    for line in [
        "echo more > %far/a",
        "echo more >> %far/a",
        "echo new > %far/new",
        "rm -f %far/a",
        "rm -f %far/a || true",
        "rmdir %far/empty",
        "mkdir -p %far/new",
        "mv %far/a %t",
        "touch %t && mv %t %far/a",
        "ln %far/a %t",
        "ln -s %s %far/new",
        "ln -sf %far/a %t && echo more > %t",
        "ln -sf %far/new %t && echo new > %t",
        "chmod 600 %far/a",
        "touch -c %far/a",
        "%here/tool",
        "echo more | tee -a %here/tool",
        "sh -c 'echo more >> $HERE/a'",
        &python("os.open(a, os.O_RDWR)"),
        &python("os.truncate(a, 0)"),
        &python("os.chown(a, os.getuid(), -1)"),
        &python("os.setxattr(a, 'user.a', b'')"),
        &python("os.fchmod(os.open(a, os.O_RDONLY), 0o600)"),
        &python("os.utime(os.open(a, os.O_RDONLY))"),
        &python("os.chdir('%far'); socket.socket(socket.AF_UNIX).bind('new')"),
    ] {
        suite.write("s/a.test", format!("RUN: {line}"));
        vet(&suite, "s/a.test", &["1 stray-file"]).prints("CHECK: --vet refused that");
        assert_eq!(changed_at(), before, "{line}");
    }

    suite.write("s/a.test", "RUN: rm -f %here/a");
    let ran = suite.run("--vet link/a.test");
    ran.exits(1).prints("CHECK: warning[stray-file]");
    assert_eq!(suite.read("s/a"), "kept");

    let harmless = "RUN: mkdir -p %far && rm -f %far/absent && ln -sf %far/a %t && cat %t > /dev/null\n\
                    RUN: rm %t && sh -c 'echo a > /dev/stderr' && mktemp";
    suite.write("s/a.test", harmless);
    vet(&suite, "s/a.test", &[]);
}

#[test]
fn it_lints_too_and_says_what_it_did_not_run() {
    let suite = Sandbox::suite(&[
        (
            "a.test",
            "RUN: touch stray\nRUN: echo a | FileCheck %s\nCHECK: a\nCHECK-NOT b",
        ),
        ("b.test", "REQUIRES: gpu\nRUN: false"),
        ("c.test", "XFAIL: *\nRUN: false"),
    ]);
    let ran = suite.run("--vet --github -o r.json .");
    assert_eq!(
        findings(&ran),
        ["a.test:1 stray-file", "a.test:4 missing-colon"]
    );
    ran.exits(1)
        .complains("vetted 1 test(s), and only linted 2");
    ran.prints("CHECK: ::error file=a.test,line=1,title=stray-file::{{.*}}%0A  To see it: ");
    let report: serde_json::Value = serde_json::from_str(&suite.read("r.json")).unwrap();
    assert!(
        ["fails_on", "fix", "command"]
            .iter()
            .all(|it| report["findings"][0][it].is_string())
    );

    suite.write("d.test", "RUN: echo 'open");
    suite
        .run("--vet d.test")
        .exits(2)
        .complains("cannot vet S :: d.test");
}
