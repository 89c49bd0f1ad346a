//! Configs that Python loads, and whose tests litrun runs itself.

use super::{GAP, command, run, suite, without_python};
use crate::sandbox::Ran;

const CAUGHT_IMPORT: &str = "try:
    import zlib
    config.available_features.add('zlib')
except ImportError:
    pass
";
const NEEDS_ZLIB: (&str, &str) = ("a.test", "REQUIRES: zlib\nRUN: false\n");

#[test]
fn a_caught_import_keeps_its_feature() {
    let ran = run(&suite(CAUGHT_IMPORT, &[NEEDS_ZLIB]), ".");
    ran.exits(1).gives(&["FAIL a.test"]);
    ran.complains("lit.cfg:6: note: litrun has no Python module 'zlib'; using ");
    assert_eq!(ran.stderr.lines().count(), 1, "{}", ran.stderr);
}

#[test]
fn a_version_is_compared_as_python_would() {
    let config = "try:
    from distutils.version import LooseVersion
    if LooseVersion('2.36') >= LooseVersion('2.27'):
        config.available_features.add('new-libc')
except Exception:
    pass
";
    let sandbox = suite(config, &[("a.test", "REQUIRES: new-libc\nRUN: false\n")]);
    run(&sandbox, ".").exits(1).gives(&["FAIL a.test"]);
}

#[test]
fn without_python_what_every_python_has_is_an_error_even_if_caught() {
    for line in [
        "import xml.dom.minidom",
        "from concurrent import futures",
        "import importlib.util; importlib.util.find_spec('zlib')",
        "import lit.BooleanExpression",
        "'threading' in sys.modules",
    ] {
        let config = format!("try:\n    {line}\nexcept BaseException:\n    pass\n");
        Ran::of(&mut without_python(&suite(&config, &[NEEDS_ZLIB]), "."))
            .exits(2)
            .gives(&[])
            .complains("lit.cfg:6")
            .complains("needs a real Python");
    }
}

#[test]
fn without_python_a_caught_import_of_a_package_warns_even_when_quiet() {
    let config = CAUGHT_IMPORT.replace("import zlib", "import psutil");
    let sandbox = suite(&config, &[NEEDS_ZLIB, ("b.test", "RUN: :\n")]);
    Ran::of(&mut without_python(&sandbox, "-q ."))
        .exits(0)
        .complains("lit.cfg:6: warning: litrun has no Python module 'psutil'")
        .complains("no Python with the lit package was found");
}

#[test]
fn a_suite_that_only_python_cannot_load_still_runs() {
    let breaks = "try:\n    import psutil\n    psutil.nothing\nexcept ImportError:\n    pass\n";
    let passes = ("sub/a.test", "RUN: :\n");
    let in_root = suite(breaks, &[passes]);
    let in_folder = suite("", &[passes, ("sub/lit.local.cfg", breaks)]);
    let moves = CAUGHT_IMPORT.replace("import zlib", "import psutil");
    let after_moving = suite(&moves, &[passes, ("sub/lit.local.cfg", breaks)]);
    for sandbox in [in_root, in_folder, after_moving] {
        run(&sandbox, "-q .").exits(0).complains("warning: ");
        let ran = run(&sandbox, ".");
        ran.gives(&["PASS sub/a.test"]);
        assert_eq!(
            ran.stderr.matches("has no attribute 'nothing'").count(),
            1,
            "{}",
            ran.stderr
        );
    }
}

#[test]
fn a_gap_is_an_error_where_python_is_forbidden_or_missing() {
    for (config, place) in [(GAP, "lit.cfg:5"), (CAUGHT_IMPORT, "lit.cfg:6")] {
        let ran = run(&suite(config, &[NEEDS_ZLIB]), "--no-python .");
        ran.exits(2)
            .gives(&[])
            .complains(place)
            .complains("--no-python");
    }
    let ran = Ran::of(&mut without_python(&suite(GAP, &[NEEDS_ZLIB]), "."));
    ran.exits(2)
        .complains("lit.cfg:5")
        .complains("pip install lit");
}

#[test]
fn an_installed_package_computes_a_substitution() {
    let package =
        "import hashlib\ndef stamp(text):\n    return hashlib.sha256(text.encode()).hexdigest()\n";
    let sandbox = suite(
        "import stamps\nconfig.substitutions.append(('%{stamp}', stamps.stamp('kernel')))\n",
        &[
            ("packages/stamps/__init__.py", package),
            (
                "bad.test",
                "RUN: printf other | sha256sum | grep %{stamp}\n",
            ),
            (
                "good.test",
                "RUN: printf kernel | sha256sum | grep %{stamp}\n",
            ),
        ],
    );
    Ran::of(command(&sandbox, ".").env("PYTHONPATH", sandbox.path("packages")))
        .exits(1)
        .gives(&["FAIL bad.test", "PASS good.test"]);
}

#[test]
fn a_gap_in_a_folder_moves_the_suite_and_repeats_no_message() {
    let speaks = |name| format!("print('{name} prints')\nlit_config.note('{name} notes')\n");
    let late = format!("{}{CAUGHT_IMPORT}", speaks("late"));
    let sandbox = suite(
        &speaks("root"),
        &[
            ("early/lit.local.cfg", &speaks("early")),
            ("early/a.test", NEEDS_ZLIB.1),
            ("late/lit.local.cfg", &late),
            ("late/deeper/a.test", NEEDS_ZLIB.1),
        ],
    );
    let ran = run(&sandbox, ".");
    ran.gives(&["UNSUPPORTED early/a.test", "FAIL late/deeper/a.test"]);
    for name in ["root", "early", "late"] {
        assert_eq!(ran.stdout.matches(&format!("{name} prints")).count(), 1);
        assert_eq!(ran.stderr.matches(&format!("{name} notes")).count(), 1);
    }
}

#[test]
fn a_later_folder_can_change_an_earlier_one() {
    let sandbox = suite(
        "import zlib\nzlib.root_config = config\n",
        &[
            ("a.test", "REQUIRES: late\nRUN: :\n"),
            (
                "z/lit.local.cfg",
                "import zlib\nzlib.root_config.available_features.add('late')\n",
            ),
        ],
    );
    run(&sandbox, ".").gives(&["PASS a.test"]);
}

#[test]
fn the_command_line_reaches_the_config() {
    let config = "import zlib
assert lit_config.params['colour'] == 'blue'
assert config.environment['PASSED'] == 'on' and 'HIDDEN' not in config.environment
assert config.environment['PATH'].startswith('/first:')
assert os.environ['LIT_OPTS'] == '--feature=given'
";
    let sandbox = suite(config, &[("a.test", "REQUIRES: given\nRUN: :\n")]);
    let mut litrun = command(
        &sandbox,
        "-Dcolour=blue --pass-env PASSED --path /first --timeout 900 .",
    );
    litrun.envs([
        ("PASSED", "on"),
        ("HIDDEN", "on"),
        ("LIT_OPTS", "--feature=given"),
    ]);
    Ran::of(&mut litrun).exits(0).gives(&["PASS a.test"]);
}

#[test]
fn a_failure_in_python_has_its_place() {
    let cases = [
        (
            "import no_such_module\n",
            "lit.cfg:6: ModuleNotFoundError: No module named 'no_such_module'",
        ),
        ("lit_config.fatal('no GPU')\n", "lit.cfg:6: fatal: no GPU"),
        ("lit_config.error('no GPU')\n", "lit.cfg:6: error: no GPU"),
        ("os._exit(7)\n", "ended (exit status: 7)"),
        ("os.kill(os.getpid(), 9)\n", "ended (signal: 9"),
    ];
    for (line, complaint) in cases {
        let sandbox = suite(&format!("{GAP}{line}"), &[("a.test", "RUN: :\n")]);
        run(&sandbox, ".").exits(2).gives(&[]).complains(complaint);
    }
}

#[test]
fn what_plain_data_cannot_hold_runs_in_python() {
    let computed = "class Shout:
    def replace(self, old, new):
        return self
    def __str__(self):
        return 'HEY' if 'lit-tmp-' in os.environ.get('TMPDIR', '') else 'too early'
config.substitutions.append((r'%shout\\(hey\\)', Shout()))
";
    let patched = "import lit.TestRunner
standard = lit.TestRunner.getDefaultSubstitutions
def more(*arguments, **keywords):
    return [(r'%shout\\(hey\\)', 'HEY')] + standard(*arguments, **keywords)
lit.TestRunner.getDefaultSubstitutions = more
";
    let files = [
        ("bad.test", "RUN: echo %shout(hey) | grep hey\n"),
        ("good.test", "RUN: echo %shout(hey) | grep HEY\n"),
    ];
    for config in [computed, patched] {
        run(&suite(config, &files), ".").gives(&["FAIL bad.test", "PASS good.test"]);
    }
}

#[test]
fn parallelism_groups_hold() {
    let alone = "RUN: mkdir %S/busy\nRUN: sleep 0.2\nRUN: rmdir %S/busy\n";
    let files = [("a.test", alone), ("b.test", alone), ("c.test", alone)];
    for group in ["'gpu'", "lambda test: 'gpu'"] {
        let config = format!(
            "{GAP}lit_config.parallelism_groups['gpu'] = 1\nconfig.parallelism_group = {group}\n"
        );
        let sandbox = suite(&config, &files);
        assert_eq!(run(&sandbox, "-j3 .").exits(0).results().len(), 3);
    }
}
