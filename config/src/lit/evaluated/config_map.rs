//! Finds the site config that a build made for a source tree's main config. A build of LLVM maps
//! the one to the other in its generated `llvm-lit` script.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::failure;
use crate::build_tree::{self, BuildTree};
use crate::lit::LitError;
use crate::locate::needs_build;
use crate::{Error, Options};
use litrun_python::paths::real_path;
use litrun_python::{Dict, Res, Vm};

/// What a build says about one main config.
pub(crate) struct Mapping {
    pub site_config: PathBuf,
    /// The `-D` values that it passes to lit.
    pub params: BTreeMap<String, String>,
}

impl Mapping {
    /// Asks the script that the command line leads to about `config`.
    pub fn find(vm: &mut Vm, options: &Options, config: &Path) -> Result<Option<Self>, Error> {
        let Some(named) = options.params.get("config_map") else {
            return match &options.llvm_bin {
                Some(folder) => Self::read(vm, &options.working_dir.join(folder), config),
                None => Self::of_own_build(vm, options, config),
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
        let script = script.ok_or_else(|| LitError::NoConfigMap(named.clone()))?;
        Self::read_script(vm, &script, config)
    }

    /// Asks the launcher's build, and then the one that holds the working folder. A launcher in a
    /// build never leaves a suite that needs one to some installed LLVM.
    fn of_own_build(vm: &mut Vm, options: &Options, config: &Path) -> Result<Option<Self>, Error> {
        let plain = |site_config| Self {
            site_config,
            params: BTreeMap::new(),
        };
        let launchers = build_tree::launcher_paths(options);
        // A launcher that has replaced llvm-lit holds that script's map.
        let beside =
            (launchers.iter().flat_map(|it| it.ancestors())).map(|it| it.join("bin/llvm-lit"));
        for script in launchers.iter().cloned().chain(beside) {
            if let Some(mapping) = Self::read_script(vm, &script, config)? {
                return Ok(Some(mapping));
            }
        }
        if !needs_build(config) {
            return Ok(None);
        }
        let (build, near) = (
            BuildTree::of_launcher(options),
            build_tree::site_config_near(&options.working_dir, config),
        );
        let found = build.iter().flat_map(|it| it.site_configs_for(config));
        match (&Vec::from_iter(found)[..], &near) {
            ([only], _) => return Ok(Some(plain(only.clone()))),
            ([one, other, ..], None) => {
                let (config, found) = (config.to_owned(), [one.clone(), other.clone()]);
                return Err(LitError::SeveralSiteConfigs { config, found }.into());
            }
            _ => {}
        }
        for folder in options.working_dir.ancestors() {
            if let Some(mapping) = Self::read(vm, &folder.join("bin"), config)? {
                return Ok(Some(mapping));
            }
        }
        match (near, build) {
            (None, Some(BuildTree(build))) => {
                let config = config.to_owned();
                Err(LitError::NotInBuild { build, config }.into())
            }
            (near, _) => Ok(near.map(plain)),
        }
    }

    /// Asks the script in `bin_dir`, if there is one.
    pub fn read(vm: &mut Vm, bin_dir: &Path, config: &Path) -> Result<Option<Self>, Error> {
        Self::read_script(vm, &bin_dir.join("llvm-lit"), config)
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
