//! `lit.llvm`, build trees and plain checkouts.

use litrun_config::{Loader, Toolchain};

use crate::{Tree, load_with};

const INITIALIZE: &str = "import lit.formats, lit.llvm
config.llvm_tools_dir = os.path.abspath('bin')
config.host_triple = config.target_triple = 'x86_64-pc-linux-gnu'
lit.llvm.initialize(lit_config, config)
from lit.llvm import llvm_config
from lit.llvm.subst import FindTool, ToolSubst
";

fn llvm_suite(code: &str) -> Tree {
    Tree::new(&[
        ("lit.cfg", &format!("{INITIALIZE}{code}")),
        ("bin/tool", ""),
        ("bin/not", ""),
    ])
}

#[test]
fn tools_become_substitutions() {
    let mut tree = llvm_suite(
        "config.python_executable = '/my/python'
llvm_config.use_default_substitutions()
llvm_config.add_tool_substitutions(['tool', 'lost', 'given', 'split-file', ToolSubst('skipped', unresolved='ignore'),
    ToolSubst('%short', FindTool('tool'), pre='', post='.', extra_args=['-x'])])
assert not llvm_config.add_tool_substitutions([ToolSubst('skipped', 'a'), ToolSubst('lost', unresolved='break')])",
    );
    tree.options
        .params
        .insert("given".into(), "other -v".into());
    let (loaded, bin) = (
        tree.load("").unwrap(),
        tree.path("bin").display().to_string(),
    );
    for (key, expected) in [
        ("%python", "\"/my/python\""),
        (r"(?<!(\.|\-|\^|/|\\|<))\btool\b(?!(\-|\.))", "BIN/tool"),
        (r"%\bshort\b(?!(\.))", "BIN/tool -x"),
        ("lost", "BIN/lost"),
        ("given", "other -v"),
        (r"\| \bnot\b", "| BIN/not"),
        // These are not installed, and so run in-process.
        (r"\| \bcount\b", "| count"),
        ("FileCheck", "FileCheck"),
        ("split-file", "split-file"),
        ("%errc_ENOENT", "'No such file or directory'"),
    ] {
        assert_eq!(loaded.replacement(key), expected.replace("BIN", &bin));
    }
    assert!(
        loaded
            .config
            .substitutions
            .iter()
            .all(|one| !one.pattern.contains("skipped"))
    );
    let required =
        llvm_suite("llvm_config.add_tool_substitutions([ToolSubst('lost', unresolved='fatal')])");
    assert_eq!(
        required.error(),
        "lit.cfg:7: fatal: Did not find lost in bin"
    );
}

#[test]
fn only_suites_for_an_older_lit_get_the_shell_feature() {
    for (arguments, expected) in [
        ("True", true),
        ("False", false),
        ("True, force_execute_external=True", false),
    ] {
        let loaded = llvm_suite(&format!(
            "config.test_format = lit.formats.ShTest({arguments})"
        ))
        .load("")
        .unwrap();
        assert_eq!(
            loaded.config.features.contains("shell"),
            expected,
            "{arguments}"
        );
        assert!(
            ["native", "target-x86_64", "target=x86_64-pc-linux-gnu"]
                .iter()
                .all(|name| loaded.config.features.contains(*name))
        );
    }
}

#[test]
fn a_folder_that_uses_llvm_config_changes_the_suites_config() {
    let tree = llvm_suite("config.environment['P'] = '/a:/b'");
    tree.write("sub/lit.local.cfg", "from lit.llvm import llvm_config\nllvm_config.with_environment('P', ['/b/', '/c'], append_path=True)");
    let mut loader = Loader::new(tree.options.clone());
    let seen = ["plain", "sub", "plain"]
        .map(|folder| load_with(&mut loader, folder).unwrap().config.environment["P"].clone());
    assert_eq!(seen, ["/a:/b", "/a:/b", "/b:/c:/a"]);
}

#[test]
fn a_source_path_runs_against_the_build_that_maps_it() {
    let script = "#!/usr/bin/python3
import os
here = os.path.dirname(os.path.dirname(__file__))
source = os.path.join(os.path.dirname(here), 'src/lit.cfg.py')
builtin_parameters = {'mode': 'built', 'config_map': {source: here + '/test/lit.site.cfg.py'}}
if __name__ == '__main__':
    assert False";
    let site = "config.test_exec_root = os.path.dirname(__file__)\nconfig.mode = lit_config.substitute('%(mode)s')\nlit_config.load_config(config, 'src/lit.cfg.py')";
    let mut tree = Tree::new(&[
        ("build/bin/llvm-lit", script),
        ("build/test/lit.site.cfg.py", site),
        ("src/lit.cfg.py", "config.name = config.mode"),
        ("src/lit.site.cfg.py.in", ""),
    ]);
    assert!(
        tree.load("src")
            .err()
            .unwrap()
            .to_string()
            .contains("-D config_map=PATH")
    );
    tree.options.llvm_bin = Some("build/bin".into());
    let suite = tree.load("src").unwrap().suite;
    assert_eq!(
        (suite.name.as_str(), &suite.exec_root),
        ("built", &tree.path("build/test"))
    );
    tree.options.llvm_bin = None;
    tree.options.params = [("config_map", "build"), ("mode", "given")]
        .map(|(name, value)| (name.into(), value.into()))
        .into();
    assert_eq!(tree.load("src").unwrap().suite.name, "given");
}

#[test]
fn a_plain_checkout_is_configured_from_the_installed_tools() {
    let template = r#"@LIT_SITE_CFG_IN_HEADER@
config.llvm_tools_dir = path(r"@LLVM_TOOLS_DIR@")
config.test_exec_root = path(r"@LLVM_BINARY_DIR@") + "/test"
config.available_features.update("@TARGETS_TO_BUILD@".split())
assert (@NEW_SWITCH@, "@NEW_PATH@") == (0, "")
import subprocess
compress = ["@LLVM_TOOLS_DIR@/llvm-mc", "--compress-debug-sections=zlib", "/dev/null"]
has_zlib = @LLVM_ENABLE_ZLIB@
assert has_zlib == (subprocess.run(compress, capture_output=True).returncode == 0)
import lit.llvm
lit.llvm.initialize(lit_config, config)
lit_config.load_config(config, "@LLVM_SOURCE_DIR@/test/lit.cfg.py")"#;
    let main = "from lit.llvm import llvm_config\nllvm_config.add_tool_substitutions(['llc'])\nconfig.name = os.environ['LLVM_PTXAS_EXECUTABLE']";
    let mut tree = Tree::new(&[
        ("llvm/test/lit.site.cfg.py.in", template),
        ("llvm/test/lit.cfg.py", main),
    ]);
    tree.write(
        "cmake/Modules/LLVMVersion.cmake",
        "set(LLVM_VERSION_MAJOR 3)",
    );
    // The tree hides this variable from its configs.
    tree.options.ptxas = std::env::var_os("LLVM_PTXAS_EXECUTABLE").map(Into::into);
    let toolchain = Toolchain::find(&tree.options);
    let ptxas = toolchain
        .ptxas
        .unwrap()
        .expect("the tests need a ptxas")
        .path;
    tree.options.ptxas = Some(ptxas.clone());
    let loaded = tree.load("llvm/test").unwrap();
    assert_eq!(
        loaded.replacement("llc"),
        toolchain
            .llvm
            .unwrap()
            .bin_dir
            .canonicalize()
            .unwrap()
            .join("llc")
            .to_str()
            .unwrap()
    );
    assert!(
        loaded
            .messages
            .iter()
            .any(|said| said.text.starts_with("the checkout is LLVM 3 but"))
    );
    assert_eq!(loaded.suite.name, ptxas.to_str().unwrap());
    assert!(
        loaded.config.features.contains("NVPTX")
            && loaded.suite.exec_root.starts_with(tree.path("cache"))
    );
    assert_eq!(
        walkdir::WalkDir::new(tree.path("llvm")).into_iter().count(),
        4
    );
}
