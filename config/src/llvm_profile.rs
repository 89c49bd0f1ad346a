//! The built-in profile for LLVM tests that have no configuration.

use std::collections::BTreeSet;
use std::env::consts;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::llvm::commands::{self, literal, quoted};
use crate::{
    Error, Llvm, Message, Options, Ptxas, Substitution, Suite, SuiteConfig, TestFormat, Toolchain,
    environment, scratch,
};

/// The suite of a folder that no configuration covers.
pub(crate) fn suite(
    options: &Options,
    root: &Path,
    messages: &mut Vec<Message>,
) -> Result<Suite, Error> {
    let config = config(options, &[], messages)?;
    Ok(Suite {
        name: config.name.clone(),
        source_root: root.into(),
        exec_root: scratch::exec_root(options, root)?,
        config: Arc::new(config),
    })
}

/// What every suite without a lit config starts from, whether or not it uses LLVM.
pub(crate) fn base_config(options: &Options) -> SuiteConfig {
    let system = match consts::OS {
        "macos" => "darwin",
        other => other,
    };
    let mut features: BTreeSet<String> = environment::initial_features(options).collect();
    features.insert(format!("system-{system}"));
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
    config.features.extend(features(&llvm));
    config.substitutions = substitutions(&llvm, ptxas.as_ref());
    config
        .features
        .extend(ptxas.into_iter().flat_map(|ptxas| ptxas.features));

    // PATH finds the tools that this LLVM has. The rest must not come from another version,
    // unless the user has named a folder that holds them.
    let named = options.extra_path.iter().chain(own_path);
    let mut folders = vec![llvm.bin_dir.clone()];
    folders.extend(named.map(|folder| options.working_dir.join(folder)));
    let lacking: Vec<String> = commands::llvm_tools()
        .filter(|tool| !folders.iter().any(|folder| folder.join(tool).exists()))
        .collect();
    if !lacking.is_empty() {
        let pin = commands::from_folder(&lacking, &llvm.bin_dir);
        config.substitutions.push(pin);
    }
    Ok(config)
}

/// The features that tests in `llvm/test` ask for, as far as the tools reveal them.
fn features(llvm: &Llvm) -> Vec<String> {
    let triple = llvm.default_triple.as_str();
    let architecture = triple.split('-').next().unwrap_or_default();
    let linux = triple.contains("-linux");
    let x86_64 = architecture == "x86_64";
    let header = llvm.bin_dir.join("../include/llvm/Config/llvm-config.h");
    let header = std::fs::read_to_string(header).unwrap_or_default();
    let enabled = |option| header.contains(&format!("#define LLVM_ENABLE_{option} 1"));
    let no_objects = matches!(architecture, "" | "nvptx" | "nvptx64" | "xcore");
    let native = architecture.starts_with(consts::ARCH) && triple.contains(consts::OS);

    let conditional = [
        ("asserts", llvm.asserts),
        ("can-execute", true),
        ("debug", llvm.debug),
        ("debug_frame", linux),
        ("default_triple", !triple.is_empty()),
        ("host-byteorder-big-endian", cfg!(target_endian = "big")),
        (
            "host-byteorder-little-endian",
            cfg!(target_endian = "little"),
        ),
        ("llvm-64-bits", cfg!(target_pointer_width = "64")),
        ("native", native),
        ("non-root-user", !rustix::process::geteuid().is_root()),
        ("object-emission", !no_objects),
        ("symlinks", true),
        (
            "target-aarch64",
            matches!(architecture, "aarch64" | "arm64"),
        ),
        ("target-x86_64", x86_64),
        ("thread_support", enabled("THREADS")),
        ("x86_64-linux", x86_64 && linux),
        ("zlib", enabled("ZLIB")),
        ("zstd", enabled("ZSTD")),
    ];
    let registered = |target: &String| format!("{}-registered-target", target.to_lowercase());
    (conditional.into_iter())
        .filter(|(_, present)| *present)
        .map(|(feature, _)| feature.to_owned())
        .chain(llvm.targets.iter().map(registered))
        .chain([format!("target={triple}")])
        .chain(native.then(|| format!("host={triple}")))
        .collect()
}

fn substitutions(llvm: &Llvm, ptxas: Option<&Ptxas>) -> Vec<Substitution> {
    // Left alone, `%ptxas` would be read as `%p`, and fail under a puzzling name.
    let absent = || ("ptxas-is-not-enabled".into(), "sm_60".into());
    let (ptxas, gpu) = ptxas.map_or_else(absent, |it| (quoted(&it.path), it.default_gpu()));
    let libraries = llvm.bin_dir.with_file_name("lib");
    vec![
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
    ]
}
