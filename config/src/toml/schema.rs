//! The keys of `litrun.toml`, and errors that point at a line of it.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use ::toml::Spanned;
use ::toml::de::{DeTable, DeValue};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::Error;

/// The newest format that this release reads.
const VERSION: i64 = 1;

/// The keys of [`Header`], and the version.
const HEADER_KEYS: &str = "version name extends parallelism-groups folders";

/// The keys of [`Settings`].
const SETTINGS_KEYS: &str = "suffixes exclude shell pipefail timeout retries warm-tools unsupported
    parallelism-group path tools features features-if-found substitutions environment
    pass-environment";

/// A string that remembers where it was written.
pub(super) type Text = Spanned<String>;

/// What only the top of the file can say.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Header {
    pub name: Option<String>,
    pub extends: Option<Profile>,
    #[serde(default)]
    pub parallelism_groups: BTreeMap<String, NonZeroUsize>,
    #[serde(default)]
    pub folders: BTreeMap<Text, Settings>,
}

/// What the whole suite, or one folder, can say.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct Settings {
    pub suffixes: Option<Vec<Text>>,
    pub exclude: Vec<Text>,
    pub shell: Option<Shell>,
    pub pipefail: Option<bool>,
    pub timeout: Option<Spanned<f64>>,
    pub retries: Option<u32>,
    pub warm_tools: Option<bool>,
    pub unsupported: Option<bool>,
    pub parallelism_group: Option<Text>,
    pub path: Vec<String>,
    pub tools: Vec<Text>,
    pub features: Vec<Text>,
    pub features_if_found: BTreeMap<Text, String>,
    pub substitutions: BTreeMap<Text, String>,
    pub environment: BTreeMap<Text, String>,
    pub pass_environment: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Profile {
    Llvm,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Shell {
    Internal,
    Bash,
}

/// Why a `litrun.toml` cannot be used.
#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum TomlError {
    #[error("cannot read {}: {}", .0.display(), .1)]
    Unreadable(PathBuf, std::sync::Arc<std::io::Error>),
    #[error("{}:{line}: {what}", file.display())]
    Invalid {
        file: PathBuf,
        line: usize,
        what: String,
    },
}

/// The text of a `litrun.toml`.
pub(super) struct TomlFile {
    file: PathBuf,
    text: String,
}

impl TomlFile {
    pub fn read(file: &Path) -> Result<Self, Error> {
        let bytes = std::fs::read(file)
            .map_err(|error| TomlError::Unreadable(file.into(), error.into()))?;
        let source = Self {
            file: file.into(),
            text: String::from_utf8_lossy(&bytes).into_owned(),
        };
        match str::from_utf8(&bytes) {
            Ok(_) => Ok(source),
            Err(error) => Err(source.error(error.valid_up_to(), "the file must be saved as UTF-8")),
        }
    }

    pub fn parse(&self) -> Result<(Header, Settings), Error> {
        let table = DeTable::parse(&self.text).map_err(|error| self.toml_error(&error))?;
        let table = table.get_ref();
        // First, because a newer format explains any key that is unknown here.
        self.check_version(table)?;
        self.check_keys(table, &[HEADER_KEYS, SETTINGS_KEYS])?;
        let folders = table.get("folders").and_then(|it| it.get_ref().as_table());
        for (_, folder) in folders.into_iter().flatten() {
            if let DeValue::Table(settings) = folder.get_ref() {
                self.check_keys(settings, &[SETTINGS_KEYS])?;
            }
        }
        Ok((self.deserialize()?, self.deserialize()?))
    }

    /// An error about a key or value.
    pub fn error_in<T>(&self, item: &Spanned<T>, what: impl Display) -> Error {
        self.error(item.span().start, what)
    }

    fn error(&self, offset: usize, what: impl Display) -> Error {
        let before = self.text.bytes().take(offset);
        let line = 1 + before.filter(|&byte| byte == b'\n').count();
        let (file, what) = (self.file.clone(), what.to_string());
        TomlError::Invalid { file, line, what }.into()
    }

    fn toml_error(&self, error: &::toml::de::Error) -> Error {
        self.error(error.span().unwrap_or_default().start, error.message())
    }

    fn deserialize<T: DeserializeOwned>(&self) -> Result<T, Error> {
        ::toml::from_str(&self.text).map_err(|error| self.toml_error(&error))
    }

    fn check_version(&self, table: &DeTable) -> Result<(), Error> {
        let Some(value) = table.get("version") else {
            return Err(self.error(0, format!("start the file with `version = {VERSION}`")));
        };
        let number = value.get_ref().as_integer();
        let what = match number.and_then(|it| i64::from_str_radix(it.as_str(), it.radix()).ok()) {
            Some(1..=VERSION) => return Ok(()),
            Some(newer) if newer > VERSION => format!(
                "this file has format version {newer}, and this litrun reads only up to version \
                 {VERSION}; install a newer litrun"
            ),
            _ => format!("expected `version = {VERSION}`"),
        };
        Err(self.error_in(value, what))
    }

    fn check_keys(&self, table: &DeTable, lists: &[&str]) -> Result<(), Error> {
        let known = || lists.iter().flat_map(|list| list.split_whitespace());
        let is_unknown = |name: &str| !known().any(|key| key == name);
        let Some(key) = table.keys().find(|key| is_unknown(key.get_ref())) else {
            return Ok(());
        };
        let name = key.get_ref();
        if HEADER_KEYS.split(' ').any(|header| header == name) {
            let what = format!("`{name}` is for the whole suite; move it above the first [table]");
            return Err(self.error_in(key, what));
        }
        let likeness = |known| strsim::jaro_winkler(&name.to_lowercase(), known);
        let nearest = known().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        let nearest = nearest.expect("the lists are not empty");
        Err(self.error_in(
            key,
            format!("unknown key `{name}`; did you mean `{nearest}`?"),
        ))
    }
}
