//! Reads `litrun.toml`.
//!
//! Every folder's configuration is resolved while loading, so a mistake is reported whichever
//! tests are selected.

mod schema;
mod settings;
mod starter;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

pub(crate) use self::schema::TomlError;
use self::schema::{Profile, Text, TomlFile};
use self::settings::{Context, SUITE_ROOT};
pub use self::starter::STARTER_TOML;
use crate::toolchain::commands::{literal, quoted};
use crate::toolchain::profile;
use crate::{Error, Message, Options, Suite, SuiteConfig};

/// A suite that a `litrun.toml` describes.
pub(crate) struct TomlSuite {
    /// It starts from the built-in profile.
    pub extends_llvm: bool,
    suite: Arc<Suite>,
    /// The folders that have settings of their own.
    folders: BTreeMap<PathBuf, Arc<SuiteConfig>>,
    groups: BTreeMap<String, usize>,
}

impl TomlSuite {
    pub(crate) fn load(
        options: &Options,
        file: &Path,
        messages: &mut Vec<Message>,
    ) -> Result<Self, Error> {
        let file = options.working_dir.join(file);
        let root = file.parent().expect("a file is inside a folder");
        let source = TomlFile::read(&file)?;
        let (header, settings) = source.parse()?;
        let groups: BTreeMap<_, _> = (header.parallelism_groups.into_iter())
            .map(|(name, size)| (name, size.get()))
            .collect();
        let context = Context {
            options,
            source: &source,
            root,
            groups: &groups,
        };

        let mut config = match header.extends {
            Some(Profile::Llvm) => profile::config(options, &context.path(&settings), messages)?,
            None => SuiteConfig {
                suffixes: [".test".into()].into(),
                ..profile::base_config(options)
            },
        };
        let folder_name = root.file_name().unwrap_or_default().to_string_lossy();
        config.name = header.name.unwrap_or_else(|| folder_name.into());
        config.sources.push(file.clone());
        let suite_root = literal(SUITE_ROOT, quoted(root));
        config.substitutions.insert(0, suite_root);
        context.apply(&settings, Path::new(""), &mut config)?;

        let mut loaded = Self {
            extends_llvm: header.extends.is_some(),
            suite: Arc::new(Suite::in_scratch(options, Some(&file), root, config)?),
            folders: BTreeMap::new(),
            groups: groups.clone(),
        };
        let mut tables = Vec::new();
        for (key, settings) in &header.folders {
            tables.push((folder_named(&context, key)?, settings));
        }
        // Parents sort before their children, which inherit from them.
        tables.sort_by(|a, b| a.0.cmp(&b.0));
        for (folder, settings) in tables {
            let mut config = SuiteConfig::clone(&loaded.config_of(&folder));
            context.apply(settings, &folder, &mut config)?;
            loaded.folders.insert(folder, Arc::new(config));
        }
        Ok(loaded)
    }

    pub(crate) fn suite(&self) -> Arc<Suite> {
        Arc::clone(&self.suite)
    }

    /// The configuration of `folder`, which is relative to the suite's root.
    pub(crate) fn config_of(&self, folder: &Path) -> Arc<SuiteConfig> {
        let nearest = folder.ancestors().find_map(|it| self.folders.get(it));
        Arc::clone(nearest.unwrap_or(&self.suite.config))
    }

    pub(crate) fn parallelism_groups(&self) -> BTreeMap<String, usize> {
        self.groups.clone()
    }
}

/// The folder that a key of `[folders]` names, relative to the root.
fn folder_named(context: &Context, key: &Text) -> Result<PathBuf, Error> {
    let parts = Path::new(key.get_ref()).components();
    let folder: PathBuf = parts.filter(|part| *part != Component::CurDir).collect();
    let inside = (folder.components()).all(|part| matches!(part, Component::Normal(_)));
    if inside && context.root.join(&folder).is_dir() {
        return Ok(folder);
    }
    let what = format!("there is no folder `{key}` inside this suite");
    Err(context.source.error_in(key, what))
}
