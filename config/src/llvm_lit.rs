//! Reads a build's generated `llvm-lit` script, which maps each source tree's main config to
//! the site config that the build made for it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::lit_suite::failure;
use crate::locate::{needs_build, real_path};
use crate::python::{Dict, Res, Vm};
use crate::{Error, Options};

/// What a script says about one main config.
pub(crate) struct Launcher {
    pub site_config: PathBuf,
    /// The `-D` values that it passes to lit.
    pub params: BTreeMap<String, String>,
}

impl Launcher {
    /// Asks the script that the command line leads to about `config`.
    pub fn find(vm: &mut Vm, options: &Options, config: &Path) -> Result<Option<Self>, Error> {
        let Some(named) = options.params.get("config_map") else {
            return match &options.llvm_bin {
                Some(folder) => Self::read(vm, &options.working_dir.join(folder), config),
                // As from a build folder, with `bin/llvm-lit ../test`.
                None if needs_build(config) => {
                    Self::read(vm, &options.working_dir.join("bin"), config)
                }
                None => Ok(None),
            };
        };
        let place = options.working_dir.join(named);
        let script = [
            place.clone(),
            place.join("llvm-lit"),
            place.join("bin/llvm-lit"),
        ]
        .into_iter()
        .find(|path| path.is_file());
        let script = script.ok_or_else(|| {
            Error(format!(
                "-D config_map={named}: there is no llvm-lit script there"
            ))
        })?;
        Self::read_script(vm, &script, config)
    }

    /// Asks the script in `bin_dir`, if there is one.
    pub fn read(vm: &mut Vm, bin_dir: &Path, config: &Path) -> Result<Option<Self>, Error> {
        let script = bin_dir.join("llvm-lit");
        if script.is_file() {
            Self::read_script(vm, &script, config)
        } else {
            Ok(None)
        }
    }

    fn read_script(vm: &mut Vm, script: &Path, config: &Path) -> Result<Option<Self>, Error> {
        // An installed lit, or litrun itself, may go by the same name.
        let text = vm
            .read_source(&script.to_string_lossy())
            .ok()
            .filter(|text| text.starts_with("#!") && text.contains("builtin_parameters"));
        let Some(text) = text else { return Ok(None) };
        Self::evaluate(vm, script, &text, config).map_err(|raised| failure(vm, script, &raised))
    }

    fn evaluate(vm: &mut Vm, script: &Path, text: &str, config: &Path) -> Res<Option<Self>> {
        // Under any name but `__main__`, the script stops short of starting lit.
        let globals = Dict::of([("__name__", "llvm-lit".into())]);
        vm.renew_limits();
        vm.run(&script.to_string_lossy(), text, &globals)?;
        let Some(params) = globals.get("builtin_parameters") else {
            return Ok(None);
        };
        let map = params.dict()?.get("config_map");
        let Some(site_config) =
            map.and_then(|map| map.dict().ok()?.get(&real_path(config).to_string_lossy()))
        else {
            return Ok(None);
        };
        let strings = params
            .dict()?
            .entries()
            .into_iter()
            .filter_map(|(name, value)| Some((name.str().ok()?.into(), value.str().ok()?.into())));
        Ok(Some(Self {
            site_config: site_config.path()?.into(),
            params: strings.collect(),
        }))
    }
}
