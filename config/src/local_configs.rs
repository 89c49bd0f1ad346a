//! Applies `lit.local.cfg` files on top of the built-in profile.
//!
//! A folder that is copied out of a lit suite keeps its local config, which needs a parent. So the
//! profile is written out as a lit config, and from there on is loaded as any other suite is.

use std::collections::HashMap;
use std::fmt::Write;
use std::path::Path;
use std::sync::Arc;

use serde_json::json;
use tempfile::TempDir;

use crate::lit::{LitError, LitSuite, LitSuites};
use crate::{Error, Llvm, Message, Options, Suite, SuiteConfig, TestFormat, Toolchain, locate};

/// The local configs of one suite that has the profile.
#[derive(Default)]
pub(crate) struct LocalConfigs {
    /// Loaded when the first local config is met, with the folder of the file that stands for the
    /// profile.
    root: Option<(LitSuite, TempDir)>,
    /// By the address of the lit suite's own, which keeping that makes unique.
    completed: HashMap<usize, (Arc<SuiteConfig>, Arc<SuiteConfig>)>,
}

/// The outermost folder, at or above `folder`, that has a local config.
pub(crate) fn outermost<'a>(options: &Options, folder: &'a Path) -> Option<&'a Path> {
    let has_one = |it: &&Path| locate::lit_file(options, it, "local.").is_some();
    folder.ancestors().filter(has_one).last()
}

impl LocalConfigs {
    /// The configuration of `folder` in `profile`, a suite as the profile alone makes it.
    pub fn config_of(
        &mut self,
        options: &Options,
        lit: &mut LitSuites,
        profile: &Suite,
        folder: &Path,
        messages: &mut Vec<Message>,
    ) -> Result<Arc<SuiteConfig>, Error> {
        let source = |above: &Path| profile.source_root.join(above);
        if (folder.ancestors()).all(|it| locate::lit_file(options, &source(it), "local.").is_none())
        {
            return Ok(profile.config.clone());
        }
        let (suite, holder) = match &mut self.root {
            Some(root) => root,
            unloaded => unloaded.insert(load_root(options, lit, profile, messages)?),
        };
        let loaded = lit.config_of(suite, folder, messages)?;
        let complete = || {
            let mut config = SuiteConfig::clone(&loaded);
            config
                .sources
                .retain(|file| !file.starts_with(holder.path()));
            config.real_tools.extend(profile.config.real_tools.clone());
            config.ptxas_limits.clone_from(&profile.config.ptxas_limits);
            (loaded.clone(), Arc::new(config))
        };
        let entry = self.completed.entry(Arc::as_ptr(&loaded).addr());
        Ok(entry.or_insert_with(complete).1.clone())
    }
}

fn load_root(
    options: &Options,
    lit: &mut LitSuites,
    profile: &Suite,
    messages: &mut Vec<Message>,
) -> Result<(LitSuite, TempDir), Error> {
    let text = as_lit_config(profile, &Toolchain::find(options).llvm?);
    let holder = TempDir::with_prefix("litrun-profile-")
        .map_err(|why| LitError::file(&std::env::temp_dir(), why))?;
    let prefix = options.config_prefix.as_deref().unwrap_or("lit");
    let file = holder.path().join(format!("{prefix}.cfg"));
    std::fs::write(&file, text).map_err(|why| LitError::file(&file, why))?;
    Ok((lit.load(&file, messages)?.1, holder))
}

/// The profile in Python, with what LLVM's local configs ask of its site config. JSON's strings,
/// lists and objects are Python's too.
fn as_lit_config(profile: &Suite, llvm: &Llvm) -> String {
    let config = &profile.config;
    let [.., machine] = litrun_python::stdlib::sys::uname();
    let site = json!({
        "name": config.name,
        "test_source_root": profile.source_root.to_string_lossy(),
        "test_exec_root": profile.exec_root.to_string_lossy(),
        "llvm_tools_dir": llvm.bin_dir.to_string_lossy(),
        "llvm_shlib_ext": std::env::consts::DLL_SUFFIX,
        "llvm_use_sanitizer": "",
        "target_triple": llvm.default_triple,
        "host_triple": llvm.default_triple,
        "host_arch": machine,
        "targets": llvm.targets,
        "targets_to_build": llvm.targets.join(" "),
        "enable_assertions": u8::from(llvm.asserts),
        "python_executable": "python3",
        "suffixes": config.suffixes,
        "excludes": config.excludes,
    });
    let substitutions = Vec::from_iter(
        (config.substitutions.iter())
            .map(|it| (&it.pattern, &it.replacement, u8::from(it.captures))),
    );
    let is_bash = matches!(
        config.format,
        Some(TestFormat::ShTest {
            external_shell: true,
            ..
        })
    );
    let mut text = String::from("import lit.formats, lit.llvm\n");
    for (name, value) in site.as_object().into_iter().flatten() {
        let _ = writeln!(text, "config.{name} = {value}");
    }
    // `initialize` gives local configs their `llvm_config`. What it adds itself is replaced.
    let _ = writeln!(
        text,
        "lit.llvm.initialize(lit_config, config)
config.test_format = lit.formats.ShTest({})
config.available_features = set({})
config.environment = {}
config.substitutions = [(a, SubstituteCaptures(b) if captures else b) for a, b, captures in {}]",
        if is_bash { "True" } else { "" },
        json!(config.features),
        json!(config.environment),
        json!(substitutions),
    );
    text
}
