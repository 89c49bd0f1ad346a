//! Loads whole files, good and bad.

use std::fs;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::toolchain::tests::{Sandbox, expand};
use crate::{STARTER_TOML, TestFormat};

const VERSION_1: &str = include_str!("../../tests/fixtures/version-1.toml");

fn load(sandbox: &Sandbox, text: impl AsRef<[u8]>) -> Result<TomlSuite, Error> {
    let file = sandbox.path("litrun.toml");
    fs::write(&file, text).unwrap();
    TomlSuite::load(&sandbox.options, &file, &mut Vec::new())
}

/// The files and variables that the version 1 fixture names.
fn fixture_sandbox() -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.set("CUDA_HOME", "/cuda");
    sandbox.script("bin/my-opt", "");
    sandbox.script("own/FileCheck", "");
    fs::create_dir_all(sandbox.path("gpu/slow")).unwrap();
    sandbox
}

fn uses_bash(config: &SuiteConfig) -> bool {
    matches!(config.format, Some(TestFormat::ShTest { external_shell, .. }) if external_shell)
}

#[test]
fn version_1_keeps_its_meaning() {
    let sandbox = fixture_sandbox();
    let loaded = load(&sandbox, VERSION_1).unwrap();
    let suite = loaded.suite();
    let root = suite.source_root.display();
    assert_eq!(suite.name, "fixture");
    assert_eq!(loaded.parallelism_groups(), [("device".into(), 1)].into());

    let top = loaded.config_of(Path::new("other"));
    assert!(top.suffixes.iter().eq([".ll", ".test"]));
    assert_eq!(top.exclude_globs, ["**/*.draft.ll", "gpu/old"]);
    assert_eq!(top.timeout, Some(Duration::from_millis(1500)));
    assert_eq!(top.retry_attempts, Some(2));
    assert!(top.pipefail && top.warm == Some(true) && !top.unsupported && !uses_bash(&top));
    assert!(top.real_tools.contains("FileCheck"));
    let wanted = [
        "fixed",
        "has-my-opt",
        "has-nothing",
        "gpu",
        "default_triple",
    ];
    let present = wanted.map(|feature| top.features.contains(feature));
    assert_eq!(present, [true, true, false, false, true]);
    assert!(top.environment["PATH"].starts_with(&format!("{root}/bin:")));
    assert_eq!(top.environment["DATA"], format!("{root}/data"));
    assert_eq!(top.environment["CUDA_HOME"], "/cuda");
    assert!(!top.environment.contains_key("NOT_SET_BY_THE_CALLER"));
    assert_eq!(
        expand(&top, "%cc1 | %cc | FileCheck my-opt"),
        format!("front-end | {root}/bin/my-opt -O2 -I {root} | {root}/own/FileCheck my-opt")
    );

    let gpu = loaded.config_of(Path::new("gpu/other"));
    assert!(gpu.suffixes.iter().eq([".mir"]));
    assert_eq!(gpu.exclude_globs[2..], ["gpu/**/broken"]);
    assert_eq!((gpu.timeout, gpu.retry_attempts), (top.timeout, Some(0)));
    assert_eq!(gpu.parallelism_group.as_deref(), Some("device"));
    assert!(!gpu.pipefail && gpu.warm == Some(false) && uses_bash(&gpu));
    assert!(gpu.features.contains("gpu") && gpu.features.contains("fixed"));
    assert_eq!(
        expand(&gpu, "%cc"),
        format!("{root}/bin/my-opt -O0 -I {root}")
    );

    let slow = loaded.config_of(Path::new("gpu/slow"));
    assert!(slow.unsupported && slow.timeout.is_none() && uses_bash(&slow));
}

#[test]
fn the_starter_loads_however_it_is_saved() {
    let mut sandbox = Sandbox::new();
    sandbox.set("PATH", "");
    let windows = format!("\u{feff}{}", STARTER_TOML.trim_end().replace('\n', "\r\n"));
    let clean = load(&sandbox, STARTER_TOML).unwrap().suite();
    let saved = load(&sandbox, windows).unwrap().suite();
    assert!(clean.config.suffixes.contains(".ll"));
    assert_eq!(format!("{clean:?}"), format!("{saved:?}"));
}

#[test]
fn a_mistake_is_reported_at_its_line() {
    let cases: &[(&[u8], &str)] = &[
        (
            b"sufixes = []",
            "2: unknown key `sufixes`; did you mean `suffixes`?",
        ),
        (
            b"warm_tools = true",
            "2: unknown key `warm_tools`; did you mean `warm-tools`?",
        ),
        (
            b"[folders.a]\ntimout = 1",
            "3: unknown key `timout`; did you mean `timeout`?",
        ),
        (
            b"[folders.a]\nname = 'a'",
            "3: `name` is for the whole suite",
        ),
        (b"[folders.missing]", "2: there is no folder `missing`"),
        (b"[folders.'..']", "2: there is no folder `..`"),
        (b"timeout = -1", "2: expected seconds"),
        (b"retries = 'two'", "2: invalid type"),
        (
            b"shell = 'zsh'",
            "2: unknown variant `zsh`, expected `internal` or `bash`",
        ),
        (b"suffixes = ['*.ll']", "2: expected a suffix"),
        (b"features = ['a b']", "2: expected a feature"),
        (b"exclude = ['[']", "2: error parsing glob"),
        (
            b"tools = [\n'sh',\n'no-such-program']",
            "4: cannot find the tool `no-such-program`",
        ),
        (
            b"parallelism-group = 'gpu'",
            "2: expected a key of [parallelism-groups]",
        ),
        (b"[parallelism-groups]\ngpu = 0", "3: invalid value"),
        (b"[substitutions]\n'' = 'x'", "3: expected a key"),
        (
            b"[environment]\n'A=B' = 'x'",
            "3: expected the name of a variable",
        ),
        (b"name = 'open", "2: "),
        (b"# caf\xe9", "2: the file must be saved as UTF-8"),
    ];
    let sandbox = Sandbox::new();
    let check = |text: &[u8], expected: &str| {
        let error = load(&sandbox, text).err().expect(expected).to_string();
        let located = format!("litrun.toml:{expected}");
        assert!(error.contains(&located), "{error}, not {expected}");
    };
    for (text, expected) in cases {
        check(&[b"version = 1\n", *text].concat(), expected);
    }
    check(b"name = 'a'", "1: start the file with `version = 1`");
    check(b"version = '1'", "1: expected `version = 1`");
    check(
        b"later = 1\nversion = 2",
        "2: this file has format version 2",
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_file_loads_or_is_refused_by_name(
        place in 0..VERSION_1.len() - 8,
        removed in 0..8_usize,
        inserted in "[ -~\né]{0,3}",
    ) {
        let mut text = VERSION_1.to_owned();
        text.replace_range(place..place + removed, &inserted);
        let text = text.replace("extends = \"llvm\"", "");
        match load(&fixture_sandbox(), text) {
            Ok(loaded) => prop_assert_eq!(expand(&loaded.suite().config, "\t"), "\t"),
            Err(error) => prop_assert!(error.to_string().contains("litrun.toml:"), "{error}"),
        }
    }
}
