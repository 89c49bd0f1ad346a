//! The names of configuration files.

use std::path::{Path, PathBuf};

use crate::Options;

/// The name of the file that makes a folder a suite's root.
pub(crate) enum SuiteFile {
    Toml(String),
    Lit(String),
}

pub(crate) fn suite_file(options: &Options, folder: &Path) -> Option<SuiteFile> {
    const TOML: &str = "litrun.toml";
    if folder.join(TOML).exists() {
        return Some(SuiteFile::Toml(TOML.to_owned()));
    }
    let name = lit_file(options, folder, "site.").or_else(|| lit_file(options, folder, ""));
    name.map(SuiteFile::Lit)
}

/// The name of the folder's lit config of one kind: `site.`, `local.`, or empty for the main one.
pub(crate) fn lit_file(options: &Options, folder: &Path, kind: &str) -> Option<String> {
    let prefix = options.config_prefix.as_deref().unwrap_or("lit");
    let names = ["cfg.py", "cfg"].map(|ending| format!("{prefix}.{kind}{ending}"));
    names.into_iter().find(|name| folder.join(name).exists())
}

/// The template that a build turns into the site config for the main config `file`.
pub(crate) fn site_template(file: &Path) -> Option<PathBuf> {
    let is_main = file.ends_with("lit.cfg.py") || file.ends_with("lit.cfg");
    let templates = ["lit.site.cfg.py.in", "lit.site.cfg.in"].map(|name| file.with_file_name(name));
    templates
        .into_iter()
        .find(|template| is_main && template.is_file())
}

pub(crate) fn needs_build(file: &Path) -> bool {
    site_template(file).is_some()
}
