//! The language and the standard modules, and what happens beyond them.

use litrun_config::Level;

use crate::Tree;

#[test]
fn the_language_and_the_modules_behave_as_pythons() {
    let folder = std::env::current_dir().unwrap();
    for text in [include_str!("language.cfg"), include_str!("modules.cfg")] {
        let loaded = Tree::new(&[("lit.cfg", text)])
            .load("")
            .unwrap_or_else(|why| panic!("{why}"));
        assert_eq!(loaded.suite.name, "finished");
    }
    assert_eq!(std::env::current_dir().unwrap(), folder);
    assert!(std::env::var_os("LITRUN_PROBE").is_none());
}

#[test]
fn an_error_has_a_place_and_a_traceback() {
    let tree = Tree::new(&[
        ("lit.cfg", "import helper\nhelper.fail()\n"),
        ("helper.py", "def fail():\n    return {}['key']\n"),
    ]);
    let expected = "helper.py:2: KeyError: 'key'\nTraceback (most recent call last):\n  File \"lit.cfg\", line 2, in <module>\n    helper.fail()\n  File \"helper.py\", line 2, in fail\n    return {}['key']";
    assert_eq!(tree.error(), expected);
}

#[test]
fn what_is_unsupported_cannot_be_caught() {
    for (code, named) in [
        ("os.fork()", "os.fork"),
        ("import logging; logging.info", "logging.info"),
        ("hasattr(os, 'getlogin')", "os.getlogin"),
        ("'a'.swapcase()", "str.swapcase"),
        ("bytearray()", "bytearray"),
        ("os.listdir('.', 1)", "listdir"),
        ("open('x', opener=1)", "'opener'"),
        ("2 ** 200", "integers"),
        ("os.path.join = 1", "replacing os.path.join"),
        ("async def f(): pass", "async"),
        ("class A(dict): pass", "dict"),
        ("exec('class A:\\n def __eq__(a, b): pass\\nA()')", "__eq__"),
        ("__import__('subprocess').run('true', preexec_fn=id)", "id"),
        ("__import__('subprocess').run('true', user=1)", "'user'"),
    ] {
        let text = format!("try:\n    {code}\nexcept:\n    pass\n");
        let error = Tree::new(&[("lit.cfg", &text)]).error();
        let headline = error.lines().next().unwrap();
        assert!(
            headline.contains("litrun does not support") && headline.contains(named),
            "{error}"
        );
        assert!(error.contains("\"lit.cfg\", line 2"), "{error}");
    }
}

#[test]
fn a_missing_module_may_be_caught_but_is_reported() {
    let tree = Tree::new(&[("lit.cfg", "\nimport yaml\n")]);
    assert!(
        tree.error()
            .starts_with("lit.cfg:2: ModuleNotFoundError: No module named 'yaml'")
    );
    tree.write(
        "lit.cfg",
        "try:\n    import yaml\nexcept ImportError:\n    config.unsupported = True\n",
    );
    let loaded = tree.load("").unwrap();
    assert!(loaded.config.unsupported);
    assert_eq!(loaded.messages[0].level, Level::Error);
    assert!(loaded.messages[0].text.contains("'yaml'"));
}

#[test]
fn packages_are_imported_once() {
    let tree = Tree::new(&[
        (
            "suite/lit.cfg",
            "sys.path.insert(0, 'lib')\nimport kit.a\nfrom kit import b as again\nfrom kit.a import *\nconfig.name = name + str(again.runs)",
        ),
        ("lib/kit/__init__.py", ""),
        (
            "lib/kit/a.py",
            "from . import b\nfrom .b import runs\nruns.append(1)\nname = __name__",
        ),
        ("lib/kit/b.py", "runs = []"),
    ]);
    assert_eq!(tree.load("suite").unwrap().suite.name, "kit.a[1]");
    assert!(!tree.path("lib/kit/__pycache__").exists());
}

#[test]
fn bad_and_endless_configs_are_refused() {
    let nested =
        |open: &str, close: &str| format!("x = {}1{}", open.repeat(100_000), close.repeat(100_000));
    for (text, expected) in [
        ("x = 1\nif x\n".to_owned(), "lit.cfg:2: SyntaxError"),
        ("return".into(), "lit.cfg:1: SyntaxError"),
        (
            "while True:\n    try: pass\n    except: pass".into(),
            "steps",
        ),
        ("def f(): f()\nf()".into(), "recursion"),
        (
            "lit_config.load_config(config, __file__)".into(),
            "recursion",
        ),
        ("x = []\nx.append(x)\nrepr(x)".into(), "recursion"),
        (
            "x = iter([])\nfor _ in range(9999): x = map(str, x)\nlist(x)".into(),
            "recursion",
        ),
        ("x = 'a'\nwhile True: x += x".into(), "steps"),
        ("x = [0] * 10**12".into(), "steps"),
        ("'%99999999999d' % 1".into(), "steps"),
        (
            "x = ()\nfor _ in range(99): x = x, x\n{x}".into(),
            "a key holds",
        ),
        ("open('/dev/zero')".into(), "MiB"),
        ("#".repeat(5 << 20), "larger than"),
        (
            nested("(", ")"),
            "lit.cfg:1: the statement is nested too deeply",
        ),
        (nested("-", ""), "nested too deeply"),
        (nested("lambda a, b: ", ""), "nested too deeply"),
        (nested("1, (]", ""), "nested too deeply"),
        (nested("", "+1"), "nested too deeply"),
        ("sys.exit(3)".into(), "lit.cfg:1: SystemExit: 3"),
        ("\nlit_config.fatal('no')".into(), "lit.cfg:2: fatal: no"),
        ("config.suffixes = None".into(), "config.suffixes"),
        (
            "config.substitutions.append(('%a', None))".into(),
            "config.substitutions: expected a string to replace %a",
        ),
        ("config.recursiveExpansionLimit = -4".into(), "non-negative"),
    ] {
        let error = Tree::new(&[("lit.cfg", &text)]).error();
        assert!(error.contains(expected), "{text:.60}: {error}");
    }
}

#[test]
fn depth_below_the_limits_is_fine() {
    let text = format!(
        "x = {}1{}\nfor _ in range(100000): x = [x]\ndel x\ndef f(n): return n and f(n - 1)\nf(500)\nconfig.name = 'deep'",
        "[(".repeat(900),
        ")]".repeat(900)
    );
    assert_eq!(
        Tree::new(&[("lit.cfg", &text)])
            .load("")
            .unwrap()
            .suite
            .name,
        "deep"
    );
}

#[test]
fn a_file_means_the_same_however_it_was_saved() {
    let tree = Tree::new(&[]);
    for bytes in [
        &b"\xef\xbb\xbfconfig.name = '''a\nb'''"[..],
        b"config.name = \\\r\n'''a\r\nb'''\r\n",
        b"# caf\xe9\nconfig.name = 'a\\nb'",
    ] {
        tree.write("my tést/lit.cfg", bytes);
        assert_eq!(tree.load("my tést").unwrap().suite.name, "a\nb");
    }
    tree.write("lit.cfg", b"\nconfig.name = 'caf\xe9'");
    assert!(tree.error().contains("lit.cfg:2: the file is not UTF-8"));
}
