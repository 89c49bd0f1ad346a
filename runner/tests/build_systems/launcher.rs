//! The file that `--write-launcher` writes.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;

use super::{LITRUN, command_in};
use crate::sandbox::{LIT_CFG, Ran, Sandbox};

/// The end of a config that shows which Python the launcher named.
pub const PRINT_PYTHON: &str = "import os\nprint('python', os.environ['LITRUN_PYTHON'])";

/// The launcher `lit.py`, of a copy of litrun at `program`.
fn launcher_of_a_copy(sandbox: &Sandbox, program: &str) {
    let program = sandbox.path(program);
    fs::create_dir_all(program.parent().unwrap()).unwrap();
    // Another process makes the copy, since a file that this one has open for writing can leak
    // into a child, and then cannot be started.
    Ran::of(command_in(sandbox, "cp").arg(LITRUN).arg(&program)).exits(0);
    Ran::of(command_in(sandbox, program).args(["--write-launcher", "lit.py"])).exits(0);
}

fn through_python(sandbox: &Sandbox, arguments: &[&str]) -> Ran {
    Ran::of(command_in(sandbox, "python3").arg("lit.py").args(arguments))
}

#[test]
fn gives_each_of_litruns_exit_statuses() {
    let suite = Sandbox::suite(&[
        ("pass.test", "RUN: true"),
        ("fail.test", "RUN: false"),
        ("stop.test", "RUN: sh -c 'kill -TERM $PPID; sleep 60'"),
    ]);
    suite.run("--write-launcher lit.py").exits(0);
    for (test, status) in [("pass", 0), ("fail", 1), ("missing", 2), ("stop", 143)] {
        through_python(&suite, &[&format!("{test}.test")]).exits(status);
    }
}

#[test]
fn replaces_an_old_file_with_one_that_runs_by_itself() {
    let old = "#!/usr/bin/python3\nfrom lit.main import main\nmain()\n";
    let suite = Sandbox::suite(&[("a.test", "RUN: true"), ("lit.py", old)]);
    fs::set_permissions(suite.path("lit.py"), PermissionsExt::from_mode(0o640)).unwrap();
    suite.run("--write-launcher lit.py").exits(0);
    let mode = fs::metadata(suite.path("lit.py")).unwrap().permissions();
    assert_eq!(mode.mode() & 0o777, 0o750);
    Ran::of(command_in(&suite, suite.path("lit.py")).arg("."))
        .exits(0)
        .gives(&["PASS a.test"]);
}

#[test]
fn paths_and_arguments_stay_text_in_any_locale() {
    let odd = "é \"q\" 'r' \\n {x}\n$HOME";
    let config = format!("{LIT_CFG}print('got', lit_config.params['p'], 'end')");
    let suite = Sandbox::bare(&[("lit.cfg", &config), ("a é.test", "RUN: true")]);
    launcher_of_a_copy(&suite, &format!("{odd}/litrun"));
    let ran = Ran::of(
        command_in(&suite, "python3")
            .args(["lit.py", "-D", &format!("p={odd}"), "a é.test"])
            .envs([("LC_ALL", "C"), ("PYTHONUTF8", "0")]),
    );
    ran.exits(0).gives(&["PASS a é.test"]);
    assert!(ran.stdout.contains(&format!("got {odd} end")));
}

#[test]
fn names_its_own_python_unless_the_user_named_one() {
    let config = format!("{LIT_CFG}{PRINT_PYTHON}");
    let suite = Sandbox::bare(&[("lit.cfg", &config), ("a.test", "RUN: true")]);
    suite.run("--write-launcher lit.py").exits(0);
    let own = ["-c", "import sys; print(sys.executable)"];
    let own = Ran::of(command_in(&suite, "python3").args(own)).stdout;
    through_python(&suite, &["."]).prints(&format!("CHECK: python {own}"));
    Ran::of(
        command_in(&suite, "python3")
            .args(["lit.py", "."])
            .env("LITRUN_PYTHON", "/chosen/python"),
    )
    .prints("CHECK: python /chosen/python");
}

#[test]
fn leaves_no_signal_ignored() {
    let sandbox = Sandbox::bare(&[]);
    launcher_of_a_copy(&sandbox, "litrun");
    fs::remove_file(sandbox.path("litrun")).unwrap();
    std::os::unix::fs::symlink("/bin/sh", sandbox.path("litrun")).unwrap();
    for (name, signal) in [("PIPE", libc::SIGPIPE), ("XFSZ", libc::SIGXFSZ)] {
        let script = format!("ulimit -c 0; kill -{name} $$");
        let status = command_in(&sandbox, "python3")
            .args(["lit.py", "-c", &script])
            .status();
        assert_eq!(status.unwrap().signal(), Some(signal));
    }
}

#[test]
fn says_what_to_do_when_litrun_has_moved() {
    let sandbox = Sandbox::bare(&[]);
    launcher_of_a_copy(&sandbox, "old/litrun");
    fs::rename(sandbox.path("old"), sandbox.path("new")).unwrap();
    through_python(&sandbox, &["."])
        .exits(2)
        .complains("old/litrun: No such file or directory")
        .complains("--write-launcher");
}

#[test]
fn refuses_a_place_that_cannot_hold_it() {
    let sandbox = Sandbox::bare(&[]);
    launcher_of_a_copy(&sandbox, "litrun");
    let litrun = || command_in(&sandbox, sandbox.path("litrun"));
    Ran::of(litrun().args(["--write-launcher", "litrun"]))
        .exits(2)
        .complains("litrun is not a launcher");
    for (file, text) in [("lit.cfg.py", LIT_CFG), ("build.sh", "#!/bin/sh\nmake\n")] {
        sandbox.write(file, text);
        Ran::of(litrun().args(["--write-launcher", file]))
            .exits(2)
            .complains("is not a launcher");
        assert_eq!(sandbox.read(file), text);
    }
    for file in ["missing/lit.py", "."] {
        Ran::of(litrun().args(["--write-launcher", file]))
            .exits(2)
            .complains(&format!("cannot write {file}: "));
    }
    Ran::of(litrun().arg("--version")).exits(0);
}

/// A checkout of LLVM, and a build of it whose `llc` fails. Only `llvm-lit` joins the two.
fn checkout_and_build() -> Sandbox {
    let script = "#!/usr/bin/env python3
import os
def path(p): return os.path.realpath(os.path.join(os.path.dirname(__file__), p))
builtin_parameters = {'build_mode': 'mine'}
builtin_parameters['config_map'] = {path('../../llvm/test/lit.cfg.py'): path('../test/lit.site.cfg.py')}
if __name__=='__main__':
    raise SystemExit('this is lit')
";
    let site = "assert lit_config.params['build_mode'] == 'mine'
here = os.path.dirname(__file__)
config.environment['PATH'] = here + '/../bin:' + os.environ['PATH']
lit_config.load_config(config, here + '/../../llvm/test/' + 'lit.cfg.py')
";
    let llc = which::which("llc").unwrap();
    let llc = format!(
        "#!/bin/sh\n[ \"$1\" = --version ] && exec {} \"$1\"\nexit 1\n",
        llc.display()
    );
    let main = format!("{LIT_CFG}config.test_source_root = os.path.dirname(__file__)");
    Sandbox::bare(&[
        ("llvm/test/lit.cfg.py", &main),
        (
            "llvm/test/lit.site.cfg.py.in",
            "lit_config.load_config(config, '@LLVM_SOURCE_DIR@/test/lit.cfg.py')",
        ),
        ("llvm/test/a.test", "RUN: llc < /dev/null"),
        ("loose.ll", "; RUN: llc < %s"),
        ("build/CMakeCache.txt", "CMAKE_PROJECT_NAME:STATIC=LLVM\n"),
        ("build/bin/llc", &llc),
        ("build/bin/llvm-lit", script),
        ("build/test/lit.site.cfg.py", site),
    ])
}

#[test]
fn tests_its_own_build_from_any_folder_and_in_place_of_llvm_lit() {
    let sandbox = checkout_and_build();
    sandbox.run("llvm/test/a.test loose.ll").exits(0);
    for launcher in [
        "build/litrun-lit",
        "build/bin/llvm-lit",
        "build/bin/llvm-lit",
    ] {
        sandbox
            .run(&format!("--write-launcher {launcher}"))
            .exits(0);
        for (test, result) in [
            ("llvm/test/a.test", "FAIL a.test"),
            ("loose.ll", "FAIL loose.ll"),
        ] {
            Ran::of(command_in(&sandbox, sandbox.path(launcher)).arg(test)).gives(&[result]);
        }
    }
}

#[test]
fn refuses_what_its_build_cannot_test() {
    let sandbox = checkout_and_build();
    for file in ["build/bin/llvm-lit", "build/bin/llc"] {
        fs::remove_file(sandbox.path(file)).unwrap();
    }
    sandbox.run("--write-launcher build/lit").exits(0);
    for (test, why) in [
        ("llvm/test/a.test", "has no site config for"),
        ("loose.ll", "has no bin/llc"),
    ] {
        let ran = Ran::of(command_in(&sandbox, sandbox.path("build/lit")).arg(test));
        ran.exits(2).complains(why);
    }
}
