//! Which files configure a folder, and what the command line adds.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use litrun_config::{Level, Loader, TestFormat};

use crate::{Tree, load_with};

#[test]
fn a_site_config_comes_first_and_names_the_roots() {
    let tree = Tree::new(&[
        (
            "build/lit.site.cfg.py",
            "config.test_exec_root = 'build'\nlit_config.load_config(config, 'src/lit.cfg')",
        ),
        ("build/lit.cfg", "assert False"),
        (
            "src/lit.cfg",
            "config.name = lit_config.params['name']\nconfig.test_source_root = os.path.dirname(__file__)\nsys.exit()\nassert False",
        ),
        ("src/sub/lit.local.cfg", "config.suffixes.add('.x')"),
    ]);
    let mut options = tree.options.clone();
    options.params.insert("name".into(), "given".into());
    let mut loader = Loader::new(options);
    let loaded = load_with(&mut loader, "build/sub/not/there").unwrap();
    assert_eq!(loaded.suite.name, "given");
    assert_eq!(
        [&loaded.suite.source_root, &loaded.suite.exec_root],
        [&tree.path("src"), &tree.path("build")]
    );
    assert_eq!(
        loaded.config.sources,
        [
            "build/lit.site.cfg.py",
            "src/lit.cfg",
            "src/sub/lit.local.cfg"
        ]
        .map(|name| tree.path(name))
    );
    assert!(loaded.config.suffixes.contains(".x"));
    assert!(Arc::ptr_eq(
        &loaded.suite,
        &load_with(&mut loader, "src/../build").unwrap().suite
    ));
    assert!(loader.holds_suite(Path::new("src")) && !loader.holds_suite(Path::new("src/sub")));
    assert!(loader.suite_of(Path::new("nothing")).unwrap().is_none());
}

#[test]
fn the_prefix_and_litrun_toml_choose_the_file() {
    let mut tree = Tree::new(&[
        ("lit.cfg", "config.name = 'lit'"),
        ("my.cfg", "config.name = 'my'"),
    ]);
    tree.options.config_prefix = Some("my".into());
    assert_eq!(tree.load("").unwrap().suite.name, "my");
    tree.write(
        "litrun.toml",
        "version = 1\nname = 'toml'\nsuffixes = ['.x']",
    );
    assert_eq!(tree.load("").unwrap().suite.name, "toml");
}

#[test]
fn a_folder_changes_its_own_deep_copy() {
    let tree = Tree::new(&[
        ("lit.cfg", "config.own = {'list': []}"),
        (
            "a/lit.local.cfg",
            "config.own['list'].append(1)\nconfig.root.available_features.add('a')\nconfig.environment['A'] = '1'",
        ),
        (
            "a/FileCheck/deep/lit.local.cfg",
            "assert config.own == {'list': [1]}",
        ),
        (
            "b/lit.local.cfg.py",
            "assert config.own == {'list': []}\nconfig.unsupported = True\nconfig.substitutions.append(('%unused', None))",
        ),
        ("unvisited/lit.local.cfg", "assert False"),
    ]);
    let mut loader = Loader::new(tree.options.clone());
    let [deep, b, root, plain] = ["a/FileCheck/deep", "b", "", "plain"]
        .map(|folder| load_with(&mut loader, folder).unwrap().config);
    assert!(
        deep.features.contains("a")
            && deep.environment["A"] == "1"
            && deep.real_tools.contains("FileCheck")
    );
    assert!(
        b.unsupported
            && b.features.is_empty()
            && !b.environment.contains_key("A")
            && b.real_tools.is_empty()
    );
    assert!(!root.unsupported && Arc::ptr_eq(&root, &plain));
}

#[test]
fn the_command_line_overrides_the_suite() {
    let text = "lit_config.maxIndividualTestTime = 5\nconfig.substitutions.append(('%b', SubstituteCaptures('x')))\nlit_config.parallelism_groups['g'] = 2";
    let mut tree = Tree::new(&[
        ("lit.cfg", text),
        ("sub/lit.local.cfg", "config.test_retry_attempts = 1"),
    ]);
    assert_eq!(
        tree.load("").unwrap().config.timeout,
        Some(Duration::from_secs(5))
    );
    tree.options.features = vec!["extra".into()];
    tree.options.substitutions = vec![("%{a.b}".into(), "c".into())];
    tree.options.timeout = Some(Duration::ZERO);
    tree.options.max_retries = Some(3);
    let mut loader = Loader::new(tree.options.clone());
    let [root, sub] = ["", "sub"].map(|folder| load_with(&mut loader, folder).unwrap().config);
    assert_eq!(
        (root.retry_attempts, sub.retry_attempts, sub.timeout),
        (Some(3), Some(1), None)
    );
    let substitutions: Vec<_> = sub
        .substitutions
        .iter()
        .map(|one| (one.pattern.as_str(), one.captures))
        .collect();
    assert_eq!(substitutions, [(r"%\{a\.b\}", false), ("%b", true)]);
    assert!(sub.features.contains("extra"));
    assert_eq!(loader.parallelism_groups()["g"], 2);
}

#[test]
fn formats_are_data_unless_they_run_python() {
    let own = "class Own(lit.formats.ShTest):\n    def __init__(self): super().__init__(True, preamble_commands=['a'])\n";
    for (code, expected) in [
        (
            format!("{own}made = Own()"),
            Some(TestFormat::ShTest {
                external_shell: true,
                extra_substitutions: vec![],
                preamble: vec!["a".into()],
            }),
        ),
        (
            "made = lit.formats.GoogleTest('a;b', 'Tests', run_under='env \"A B\"')".into(),
            Some(TestFormat::GoogleTest {
                sub_dirs: vec!["a".into(), "b".into()],
                prefix: String::new(),
                suffix: "Tests".into(),
                run_under: vec!["env".into(), "A B".into()],
            }),
        ),
        (
            "made = lit.formats.ExecutableTest()".into(),
            Some(TestFormat::ExecutableTest),
        ),
        (
            format!("{own}    def execute(self, test, lit_config): pass\nmade = Own()"),
            None,
        ),
    ] {
        let text = format!("import lit.formats\n{code}\nconfig.test_format = made");
        let loaded = Tree::new(&[("lit.cfg", &text)]).load("").unwrap();
        let is_refused = loaded.messages.iter().any(|said| {
            said.level == Level::Omission && said.text.contains("Own is written in Python")
        });
        assert_eq!(
            (is_refused, &loaded.config.format),
            (expected.is_none(), &expected)
        );
    }
}

#[test]
fn what_a_config_says_is_kept_with_its_line() {
    let tree = Tree::new(&[(
        "lit.cfg",
        "print('a', 1)\nlit_config.warning('b')\nos.system('echo c')\nlit_config.fatal('d')",
    )]);
    let mut loader = Loader::new(tree.options.clone());
    assert!(loader.suite_of(Path::new("")).is_err());
    let messages = loader.take_messages();
    let said: Vec<_> = messages
        .iter()
        .map(|said| {
            (
                said.level,
                said.origin.as_ref().unwrap().rsplit('/').next().unwrap(),
                said.text.as_str(),
            )
        })
        .collect();
    assert_eq!(
        said,
        [
            (Level::Print, "lit.cfg:1", "a 1"),
            (Level::Warning, "lit.cfg:2", "b"),
            (Level::Print, "lit.cfg:3", "c")
        ]
    );
}
