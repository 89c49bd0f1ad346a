//! Which Python is used, and which lit.

use std::process::Command;

use super::{GAP, python, run, suite, without_python};
use crate::sandbox::{LIT_CFG, Ran, Sandbox};

const PASSES: (&str, &str) = ("a.test", "RUN: :\n");

/// Writes a Python that adds its name to the file `started`. Without `-S` it has lit.
fn write_python(sandbox: &Sandbox, name: &str, flags: &str) {
    let (log, python) = (sandbox.path("started"), python());
    let script = format!(
        "#!/bin/sh\necho {name} >> '{}'\nexec '{}' {flags} \"$@\"\n",
        log.display(),
        python.display()
    );
    sandbox.write(name, script);
}

#[test]
fn a_suite_within_the_evaluator_starts_none() {
    let sandbox = suite("", &[PASSES, ("started", "")]);
    write_python(&sandbox, "bin/python3", "");
    Ran::of(&mut without_python(&sandbox, ".")).exits(0);
    assert_eq!(sandbox.read("started"), "");
}

#[test]
fn the_first_that_has_lit_is_used() {
    let names = ["launcher", "site", "bin/python3"];
    for first_with_lit in 0..names.len() {
        let sandbox = suite(
            &format!("{GAP}config.python_executable = './site'\n"),
            &[PASSES],
        );
        for (index, name) in names.iter().enumerate() {
            write_python(
                &sandbox,
                name,
                if index < first_with_lit { "-S" } else { "" },
            );
        }
        let mut litrun = without_python(&sandbox, ".");
        Ran::of(litrun.env("LITRUN_PYTHON", sandbox.path("launcher"))).exits(0);
        let started = sandbox.read("started");
        assert_eq!(Vec::from_iter(started.lines()), names[..=first_with_lit]);
    }
}

#[test]
fn one_that_cannot_start_is_named() {
    let broken = (
        "bin/python3",
        "#!/bin/sh\necho 'no such version' >&2\nexit 3\n",
    );
    Ran::of(&mut without_python(&suite(GAP, &[PASSES, broken]), "."))
        .exits(2)
        .complains("bin/python3: ended (exit status: 3) after saying: no such version");
}

#[test]
fn a_checkouts_own_lit_comes_first() {
    let main = format!("{LIT_CFG}{GAP}import lit.only_in_checkout\n");
    let site = "lit_config.load_config(config, os.path.join(os.path.dirname(__file__), '../src/clang/test/lit.cfg'))\n";
    let like_libcxx =
        format!("import site\nsite.addsitedir(os.path.join('../src/clang', 'test'))\n{main}");
    let sandbox = Sandbox::bare(&[
        ("src/clang/test/lit.cfg", &main),
        ("src/clang/test/a.test", PASSES.1),
        ("src/llvm/utils/lit/lit/only_in_checkout.py", ""),
        ("build/lit.site.cfg", site),
        ("build/a.test", PASSES.1),
        ("runtime/lit.site.cfg", &like_libcxx),
        ("runtime/a.test", PASSES.1),
    ]);
    let copy = "import lit, shutil, sys; shutil.copytree(lit.__path__[0], sys.argv[1], dirs_exist_ok=True)";
    let mut copying = Command::new(python());
    Ran::of(
        copying
            .args(["-c", copy])
            .arg(sandbox.path("src/llvm/utils/lit/lit")),
    )
    .exits(0);
    for path in ["src/clang/test", "build", "runtime"] {
        run(&sandbox, path).exits(0).gives(&["PASS a.test"]);
    }
}

#[test]
fn files_in_the_working_folder_hide_no_module() {
    let sandbox = suite(
        GAP,
        &[PASSES, ("json.py", "1/0"), ("lit/__init__.py", "1/0")],
    );
    run(&sandbox, ".").exits(0).gives(&["PASS a.test"]);
}
