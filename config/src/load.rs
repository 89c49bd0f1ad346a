//! Finds the suite that a path belongs to, and each folder's configuration.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use litrun_python::{paths, pattern};

use crate::error::Cause;
use crate::lit::{LitSuite, LitSuites};
use crate::local_configs::{self, LocalConfigs};
use crate::locate::{self, SuiteFile};
use crate::toml::TomlSuite;
use crate::toolchain::commands::BUILT_IN_TOOLS;
use crate::toolchain::{overrides, profile};
use crate::{Error, Level, Message, Options, Substitution, Suite, SuiteConfig};

/// The `-D` parameters that litrun itself reads.
const OWN_PARAMS: [&str; 2] = ["config_map", "output_limit"];

/// Loads each configuration once. It stays on one thread; what it returns is shared freely.
pub struct Loader {
    options: Options,
    /// By the real path of the suite's file, or of its root when it has none.
    suites: HashMap<PathBuf, Loaded>,
    lit: LitSuites,
    overrides: Overrides,
    messages: Vec<Message>,
}

struct Loaded {
    suite: Arc<Suite>,
    source: Source,
}

enum Source {
    /// The suite before the command line is applied, and its local configs.
    Profile(Arc<Suite>, Box<LocalConfigs>),
    Toml(TomlSuite),
    Lit(Box<LitSuite>),
}

impl Loader {
    /// A loader that has read nothing yet.
    pub fn new(options: Options) -> Self {
        Self {
            lit: LitSuites::new(options.clone()),
            options,
            suites: HashMap::new(),
            overrides: Overrides::default(),
            messages: Vec::new(),
        }
    }

    /// The suite that holds `path`, and `path` relative to it. The path need not exist, since a
    /// build tree mirrors its sources. Equal suites are the same `Arc`. `None` when there is
    /// neither a configuration above the path nor anything at it.
    pub fn suite_of(&mut self, path: &Path) -> Result<Option<(Arc<Suite>, PathBuf)>, Error> {
        let path = paths::normalize(&self.options.working_dir.join(path));
        let configured = path
            .ancestors()
            .find_map(|folder| Some((folder, locate::suite_file(&self.options, folder)?)));
        let (root, file) = match configured {
            Some((folder, file)) => (folder, Some(file)),
            None if !path.exists() => return Ok(None),
            None => (self.profile_root(&path), None),
        };
        let relative = path.strip_prefix(root).unwrap_or(&path).to_owned();
        let real_root = paths::real_path(root);
        let key = match &file {
            Some(SuiteFile::Toml(name) | SuiteFile::Lit(name)) => real_root.join(name),
            None => real_root,
        };
        if !self.suites.contains_key(&key) {
            let loaded = self.load(root, file);
            self.check_not_interrupted()?;
            self.suites.insert(key.clone(), loaded?);
        }
        Ok(Some((self.suites[&key].suite.clone(), relative)))
    }

    fn profile_root<'a>(&self, path: &'a Path) -> &'a Path {
        let working_dir = path
            .ancestors()
            .find(|folder| *folder == self.options.working_dir);
        let root = working_dir
            .or_else(|| path.ancestors().find(|folder| folder.is_dir()))
            .unwrap_or(path);
        // A local config holds for all below it, wherever the run starts.
        local_configs::outermost(&self.options, root).unwrap_or(root)
    }

    fn load(&mut self, root: &Path, file: Option<SuiteFile>) -> Result<Loaded, Error> {
        let (suite, source) = match file {
            None => {
                let suite = profile::suite(&self.options, root, &mut self.messages)?;
                let suite = Arc::new(suite);
                (suite.clone(), Source::Profile(suite, Box::default()))
            }
            Some(SuiteFile::Toml(name)) => {
                let toml = TomlSuite::load(&self.options, &root.join(name), &mut self.messages)?;
                (toml.suite(), Source::Toml(toml))
            }
            Some(SuiteFile::Lit(name)) => {
                let (suite, lit) = self.lit.load(&root.join(name), &mut self.messages)?;
                (Arc::new(suite), Source::Lit(Box::new(lit)))
            }
        };
        let has_profile = match &source {
            Source::Profile(..) => true,
            Source::Toml(toml) => toml.extends_llvm,
            Source::Lit(_) => false,
        };
        if !matches!(source, Source::Lit(_)) {
            self.disclose_unused_params(&suite, has_profile);
        }
        if !has_profile {
            self.disclose_unused_tools(&suite);
        }
        if let (Some(own), Some(forced)) = (suite.config.timeout, self.options.timeout)
            && own != forced
            && !own.is_zero()
        {
            self.messages.push(Message {
                level: Level::Note,
                origin: None,
                text: format!(
                    "The test suite '{}' configuration requested an individual test timeout of {} seconds but a timeout of {forced} seconds was requested on the command line. Forcing timeout to be {forced} seconds.",
                    suite.name,
                    own.as_secs_f64(),
                    forced = forced.as_secs_f64(),
                ),
            });
        }
        let suite = Arc::new(Suite {
            config: self.overrides.apply(&self.options, suite.config.clone()),
            ..Suite::clone(&suite)
        });
        Ok(Loaded { suite, source })
    }

    /// A lit config may read any `-D`. In other suites, most have no meaning.
    fn disclose_unused_params(&mut self, suite: &Suite, has_profile: bool) {
        for name in self.options.params.keys() {
            if !(OWN_PARAMS.contains(&name.as_str()) || has_profile && overrides::is_known(name)) {
                let text = format!(
                    "-D {name} has no effect on the suite '{}', which has no lit config to read it",
                    suite.name
                );
                self.messages.push(Message::new(Level::Warning, text));
            }
        }
    }

    /// A config chooses its own tools, unless it is LLVM's or takes them from us.
    fn disclose_unused_tools(&mut self, suite: &Suite) {
        let (options, config) = (&self.options, &suite.config);
        let replacements = config.substitutions.iter().map(|it| &it.replacement);
        let texts = Vec::from_iter(
            config
                .environment
                .get("PATH")
                .into_iter()
                .chain(replacements),
        );
        for (flag, path) in [("llvm-bin", &options.llvm_bin), ("ptxas", &options.ptxas)] {
            let Some(path) = path else { continue };
            let names = [
                path.components().collect(),
                paths::real_path(&options.working_dir.join(path)),
            ];
            let is_used = |name: &PathBuf| {
                texts
                    .iter()
                    .any(|text| text.contains(&*name.to_string_lossy()))
            };
            if !names.iter().any(is_used) {
                let text = format!(
                    "--{flag} has no effect on the suite '{}', whose config chooses its own tools; \
                     --path puts a folder first on PATH",
                    suite.name
                );
                self.messages.push(Message::new(Level::Warning, text));
            }
        }
    }

    /// Whether a folder is the root of a suite.
    pub fn holds_suite(&self, folder: &Path) -> bool {
        locate::suite_file(&self.options, &self.options.working_dir.join(folder)).is_some()
    }

    /// The configuration of `folder`, which is relative to the suite's source root.
    ///
    /// Under lit, one folder's local config can change the suite's own. Asking again once every
    /// folder has been visited is cheap, and gives what lit's tests would see.
    pub fn config_of(
        &mut self,
        suite: &Arc<Suite>,
        folder: &Path,
    ) -> Result<Arc<SuiteConfig>, Error> {
        let loaded = self
            .suites
            .values_mut()
            .find(|loaded| Arc::ptr_eq(&loaded.suite, suite));
        let config = match loaded.map(|loaded| &mut loaded.source) {
            None => Err(Cause::ForeignSuite(suite.name.clone()).into()),
            Some(Source::Profile(profile, local)) => local.config_of(
                &self.options,
                &mut self.lit,
                profile,
                folder,
                &mut self.messages,
            ),
            Some(Source::Toml(toml)) => Ok(toml.config_of(folder)),
            Some(Source::Lit(lit)) => self.lit.config_of(lit, folder, &mut self.messages),
        };
        self.check_not_interrupted()?;
        let config = config?;
        Ok(self.overrides.apply(&self.options, config))
    }

    /// Fails once the run is interrupted. What a config made of that, and said of it, means nothing.
    pub fn check_not_interrupted(&mut self) -> Result<(), Error> {
        if (self.options.host.as_ref()).is_some_and(|host| host.is_cancelled()) {
            self.messages.clear();
            return Err(Cause::Interrupted.into());
        }
        Ok(())
    }

    /// The size of each parallelism group that the loaded configurations declared.
    pub fn parallelism_groups(&self) -> BTreeMap<String, usize> {
        let mut groups = self.lit.parallelism_groups();
        for loaded in self.suites.values() {
            if let Source::Toml(toml) = &loaded.source {
                groups.extend(toml.parallelism_groups().clone());
            }
        }
        groups
    }

    /// What configurations have said since the last call, including one that failed.
    pub fn take_messages(&mut self) -> Vec<Message> {
        std::mem::take(&mut self.messages)
    }
}

/// Applies the command line to configurations, so that folders which shared one still do.
#[derive(Default)]
struct Overrides {
    /// By the original's address, which keeping the original makes unique.
    applied: HashMap<usize, (Arc<SuiteConfig>, Arc<SuiteConfig>)>,
}

impl Overrides {
    fn apply(&mut self, options: &Options, original: Arc<SuiteConfig>) -> Arc<SuiteConfig> {
        let replaced = BUILT_IN_TOOLS
            .into_iter()
            .filter(|tool| options.params.contains_key(*tool));
        if options.features.is_empty()
            && replaced.clone().next().is_none()
            && options.substitutions.is_empty()
            && options.timeout.is_none()
            && options.max_retries.is_none()
        {
            return original;
        }
        let entry = self
            .applied
            .entry(Arc::as_ptr(&original).addr())
            .or_insert_with(|| {
                let mut config = SuiteConfig::clone(&original);
                config.features.extend(options.features.iter().cloned());
                // A command given as `-D FileCheck=…` must not be taken for the built-in one.
                config.real_tools.extend(replaced.map(String::from));
                let first = options
                    .substitutions
                    .iter()
                    .map(|(key, value)| Substitution {
                        pattern: pattern::escape(key),
                        replacement: value.clone(),
                        captures: false,
                    });
                config.substitutions.splice(0..0, first);
                config.timeout = options
                    .timeout
                    .or(config.timeout)
                    .filter(|limit| !limit.is_zero());
                config.retry_attempts = config.retry_attempts.or(options.max_retries);
                (original, Arc::new(config))
            });
        entry.1.clone()
    }
}
