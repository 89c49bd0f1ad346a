//! Lays one table of `litrun.toml` over the configuration that it inherits.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::schema::{Settings, Shell, Text, TomlFile};
use crate::environment::{find_program, prepend_to_path, variable};
use crate::toolchain::commands::{self, literal};
use crate::{Error, Options, Substitution, SuiteConfig, TestFormat};

/// Stands for the folder that holds the file.
pub(super) const SUITE_ROOT: &str = "%{suite-root}";

/// What all the tables of one file share.
pub(super) struct Context<'a> {
    pub options: &'a Options,
    pub source: &'a TomlFile,
    pub root: &'a Path,
    pub groups: &'a BTreeMap<String, usize>,
}

impl Context<'_> {
    /// Applies the settings of `folder`, which is relative to the root.
    pub fn apply(
        &self,
        settings: &Settings,
        folder: &Path,
        config: &mut SuiteConfig,
    ) -> Result<(), Error> {
        self.discovery(settings, folder, config)?;
        self.execution(settings, config)?;
        self.environment(settings, config)?;
        self.tools(settings, config)?;
        self.features(settings, config)?;
        self.substitutions(settings, config)
    }

    /// The folders that `path` names.
    pub fn path(&self, settings: &Settings) -> Vec<PathBuf> {
        let absolute = |folder| self.root.join(folder);
        settings.path.iter().map(absolute).collect()
    }

    fn discovery(
        &self,
        settings: &Settings,
        folder: &Path,
        config: &mut SuiteConfig,
    ) -> Result<(), Error> {
        if let Some(suffixes) = &settings.suffixes {
            let valid = |suffix: &str| suffix.starts_with('.') && !suffix.contains(['*', '/']);
            let checked = |suffix| self.checked(suffix, valid, "a suffix such as \".ll\"");
            config.suffixes = suffixes.iter().map(checked).collect::<Result<_, _>>()?;
        }
        let prefix: String = (folder.iter())
            .map(|name| globset::escape(&name.to_string_lossy()) + "/")
            .collect();
        for pattern in &settings.exclude {
            let glob = pattern.get_ref().trim_end_matches('/');
            globset::Glob::new(glob).map_err(|error| self.source.error_in(pattern, error))?;
            // As in .gitignore, a pattern without a slash matches at any depth.
            let depth = if glob.contains('/') { "" } else { "**/" };
            let glob = glob.trim_start_matches("./").trim_start_matches('/');
            config.exclude_globs.push(format!("{prefix}{depth}{glob}"));
        }
        Ok(())
    }

    fn execution(&self, settings: &Settings, config: &mut SuiteConfig) -> Result<(), Error> {
        if let Some(shell) = &settings.shell
            && let Some(TestFormat::ShTest { external_shell, .. }) = &mut config.format
        {
            *external_shell = *shell == Shell::Bash;
        }
        config.pipefail = settings.pipefail.unwrap_or(config.pipefail);
        config.warm = settings.warm_tools.or(config.warm);
        config.unsupported = settings.unsupported.unwrap_or(config.unsupported);
        config.retry_attempts = settings.retries.or(config.retry_attempts);
        if let Some(seconds) = &settings.timeout {
            const A_YEAR: Duration = Duration::from_secs(365 * 24 * 60 * 60);
            let what = "expected seconds up to a year, or 0 for no limit";
            let limit = (Duration::try_from_secs_f64(*seconds.get_ref()).ok())
                .filter(|limit| *limit <= A_YEAR)
                .ok_or_else(|| self.source.error_in(seconds, what))?;
            config.timeout = (!limit.is_zero()).then_some(limit);
        }
        if let Some(group) = &settings.parallelism_group {
            let declared = |name: &str| self.groups.contains_key(name);
            let name = self.checked(group, declared, "a key of [parallelism-groups]")?;
            config.parallelism_group = Some(name);
        }
        Ok(())
    }

    fn environment(&self, settings: &Settings, config: &mut SuiteConfig) -> Result<(), Error> {
        for (name, value) in &settings.environment {
            let valid = |name: &str| !name.is_empty() && !name.contains(['=', '\0']);
            let name = self.checked(name, valid, "the name of a variable")?;
            let value = value.replace(SUITE_ROOT, &self.root.to_string_lossy());
            config.environment.insert(name, value);
        }
        // The caller's PATH is passed already, behind the folders of the tools.
        for name in settings.pass_environment.iter().filter(|it| *it != "PATH") {
            if let Some(value) = variable(self.options, name) {
                config.environment.insert(name.clone(), value.into());
            }
        }
        for folder in self.path(settings).iter().rev() {
            prepend_to_path(&mut config.environment, folder);
        }
        Ok(())
    }

    fn tools(&self, settings: &Settings, config: &mut SuiteConfig) -> Result<(), Error> {
        for tool in &settings.tools {
            let program = find_program(tool.get_ref(), &config.environment, self.root);
            let parts = (program.as_deref()).and_then(|it| it.parent().zip(it.file_name()));
            let Some((folder, name)) = parts else {
                let what =
                    format!("cannot find the tool `{tool}`; build it, or add its folder to `path`");
                return Err(self.source.error_in(tool, what));
            };
            let name = name.to_string_lossy().into_owned();
            // After the suite's own substitutions, whose values may name the tool, and before
            // any earlier choice of it.
            let pin = commands::from_folder(std::slice::from_ref(&name), folder);
            let place = config.substitutions.partition_point(|it| !it.captures);
            config.substitutions.insert(place, pin);
            config.real_tools.insert(name);
        }
        Ok(())
    }

    fn features(&self, settings: &Settings, config: &mut SuiteConfig) -> Result<(), Error> {
        let fixed = settings.features.iter().map(|feature| (feature, true));
        let conditional = settings.features_if_found.iter().map(|(feature, tool)| {
            let program = find_program(tool, &config.environment, self.root);
            (feature, program.is_some())
        });
        for (feature, present) in fixed.chain(conditional) {
            let allowed = |c: char| c.is_ascii_alphanumeric() || "-+=._".contains(c);
            let valid = |name: &str| !name.is_empty() && name.chars().all(allowed);
            let name = self.checked(feature, valid, "a feature of letters, digits and -+=._")?;
            config.features.extend(present.then_some(name));
        }
        Ok(())
    }

    fn substitutions(&self, settings: &Settings, config: &mut SuiteConfig) -> Result<(), Error> {
        let mut as_written: Vec<_> = settings.substitutions.iter().collect();
        as_written.sort_by_key(|(key, _)| key.span().start);
        for (key, value) in as_written {
            let key = self.checked(key, |key| !key.is_empty(), "a key such as \"%cc\"")?;
            define(&mut config.substitutions, literal(&key, value));
        }
        Ok(())
    }

    fn checked(
        &self,
        text: &Text,
        valid: impl Fn(&str) -> bool,
        expected: &str,
    ) -> Result<String, Error> {
        if valid(text.get_ref()) {
            return Ok(text.get_ref().clone());
        }
        let what = format!("expected {expected}, found {:?}", text.get_ref());
        Err(self.source.error_in(text, what))
    }
}

/// Puts a substitution first, so that its value can use the keys defined before it.
fn define(substitutions: &mut Vec<Substitution>, mut new: Substitution) {
    let mut longer_keys = String::new();
    for old in substitutions.iter_mut().filter(|old| !old.captures) {
        match old.pattern.strip_prefix(&new.pattern) {
            // The same key. Inherited values that use it get the new meaning too.
            Some(rest) if rest.is_empty() || rest.starts_with("(?!") => {
                old.replacement.clone_from(&new.replacement);
            }
            // `%cc` must leave `%cc1` alone.
            Some(rest) => longer_keys += &format!("(?!{rest})"),
            None => {}
        }
    }
    new.pattern += &longer_keys;
    substitutions.insert(0, new);
}
