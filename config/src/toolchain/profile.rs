//! The built-in profile for LLVM tests that have no configuration.

use std::collections::BTreeSet;
use std::env::consts;
use std::path::{Path, PathBuf};

use super::commands::{self, key, literal, quoted};
use super::{clang, features, overrides};
use crate::{
    Error, Llvm, Message, Options, Ptxas, Substitution, Suite, SuiteConfig, TestFormat, Toolchain,
    environment,
};

/// The suite of a folder that no configuration covers.
pub(crate) fn suite(
    options: &Options,
    root: &Path,
    messages: &mut Vec<Message>,
) -> Result<Suite, Error> {
    let config = config(options, &[], messages)?;
    Suite::in_scratch(options, None, root, config)
}

/// What every suite without a lit config starts from, whether or not it uses LLVM.
pub(crate) fn base_config(options: &Options) -> SuiteConfig {
    let mut features: BTreeSet<String> = environment::initial_features(options).collect();
    features.insert(features::system());
    SuiteConfig {
        format: Some(TestFormat::ShTest {
            external_shell: false,
            extra_substitutions: Vec::new(),
            preamble: Vec::new(),
        }),
        excludes: BTreeSet::from(["Inputs".into()]),
        environment: environment::for_tests(options),
        features,
        pipefail: true,
        ..SuiteConfig::default()
    }
}

/// The profile's configuration. `own_path` is where a suite keeps programs of its own.
pub(crate) fn config(
    options: &Options,
    own_path: &[PathBuf],
    messages: &mut Vec<Message>,
) -> Result<SuiteConfig, Error> {
    let toolchain = Toolchain::find(options);
    messages.extend(toolchain.messages);
    let (llvm, ptxas) = (toolchain.llvm?, toolchain.ptxas?);

    let mut config = base_config(options);
    config.name = "LLVM".into();
    config.suffixes = BTreeSet::from([".ll".into(), ".mir".into()]);
    environment::prepend_to_path(&mut config.environment, &llvm.bin_dir);
    config.features.extend(features::of_tools(options, &llvm));
    config.substitutions = substitutions(&llvm, ptxas.as_ref());
    if let Some(ptxas) = ptxas {
        config.ptxas_limits = ptxas.limits();
        config.features.extend(ptxas.features);
    }
    overrides::apply(options, &mut config)?;

    // PATH finds the tools that this LLVM has. The rest must not come from another version,
    // unless the user has named a folder that holds them.
    let named = options.extra_path.iter().chain(own_path);
    let mut folders = vec![llvm.bin_dir.clone()];
    folders.extend(named.map(|folder| options.working_dir.join(folder)));
    clang::add_to_profile(options, &llvm, &folders, &mut config)?;
    let lacking: Vec<String> = commands::llvm_tools()
        .filter(|tool| !options.params.contains_key(tool))
        .filter(|tool| !folders.iter().any(|folder| folder.join(tool).exists()))
        .collect();
    if !lacking.is_empty() {
        let pin = commands::from_folder(&lacking, &llvm.bin_dir);
        config.substitutions.push(pin);
    }
    Ok(config)
}

fn substitutions(llvm: &Llvm, ptxas: Option<&Ptxas>) -> Vec<Substitution> {
    // Left alone, `%ptxas` would be read as `%p`, and fail under a puzzling name.
    let absent = || ("ptxas-is-not-enabled".into(), "sm_60".into());
    let (ptxas, gpu) = ptxas.map_or_else(absent, |it| (quoted(&it.path), it.default_gpu()));
    let libraries = llvm.bin_dir.with_file_name("lib");
    let mut all = vec![
        literal("%ptxas-verify", format!("{ptxas} -arch={gpu} -c -")),
        literal("%ptxas", ptxas),
        literal("%llc_dwarf", "llc"),
        literal("%lli", "lli"),
        literal("%split-file", "split-file"),
        literal("%llvmshlibdir", quoted(&libraries)),
        literal("%shlibext", consts::DLL_SUFFIX),
        literal("%pluginext", consts::DLL_SUFFIX),
        literal("%exeext", consts::EXE_SUFFIX),
        literal("%python", "python3"),
        key("%target_triple", &llvm.default_triple),
        key("%host_cc", "cc"),
        key("%host_cxx", "c++"),
    ];
    let named = [
        "llvm-objcopy",
        "llvm-strip",
        "llvm-install-name-tool",
        "llvm-bitcode-strip",
    ];
    all.extend(named.map(|tool| key(&format!("%{tool}"), tool)));
    all.extend(commands::error_texts().map(|(name, text)| key(name, text)));
    all
}
