//! `--show-config`: the configuration that applies to a path, and where it came from.

use std::fmt::{Display, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use litrun_config::{Loader, Options, Suite, SuiteConfig, TestFormat};

use crate::support::console::{self, Diagnostics};

pub(crate) fn show_config(
    paths: &[PathBuf],
    options: Options,
    diagnostics: &Diagnostics,
) -> Result<()> {
    let mut loader = Loader::new(options);
    for path in paths {
        let mut load = || {
            let (suite, mut folder) = loader
                .suite_of(path)?
                .with_context(|| format!("'{}' does not exist", path.display()))?;
            let source = suite.source_root.join(&folder);
            anyhow::ensure!(
                source.exists() || path.exists(),
                "'{}' does not exist",
                path.display()
            );
            if source.is_file() {
                folder.pop();
            }
            Ok(describe(&suite, &*loader.config_of(&suite, &folder)?))
        };
        let text = load();
        loader
            .take_messages()
            .iter()
            .for_each(|message| diagnostics.relay(message));
        console::print(&format!(
            "-- Configuration of {} --\n{}",
            path.display(),
            text?
        ));
    }
    Ok(())
}

fn describe(suite: &Suite, config: &SuiteConfig) -> String {
    let format = match &config.format {
        Some(TestFormat::ShTest {
            external_shell: false,
            ..
        }) => "ShTest, internal shell",
        Some(TestFormat::ShTest { .. }) => "ShTest, bash",
        Some(TestFormat::GoogleTest { .. }) => "GoogleTest",
        Some(TestFormat::ExecutableTest) => "ExecutableTest",
        Some(TestFormat::Python { class }) => &format!("{class}, in Python"),
        None => "none",
    };
    let mut text = Fields::default();
    text.list("Suite", [&suite.name]);
    let profile = (suite.config_file.is_none()).then(|| "the built-in LLVM profile".to_owned());
    let files = config.sources.iter().map(|file| file.display().to_string());
    text.list("Loaded from", profile.into_iter().chain(files));
    text.list("Source root", [suite.source_root.display()]);
    text.list("Exec root", [suite.exec_root.display()]);
    text.list("Format", [format]);
    text.words("Suffixes", &config.suffixes);
    text.words(
        "Excludes",
        config.excludes.iter().chain(&config.exclude_globs),
    );
    text.list("Unsupported", [config.unsupported]);
    text.list("Pipefail", [config.pipefail]);
    text.list("Standalone tests", config.standalone_tests.then_some(true));
    text.list("Timeout", config.timeout.map(|limit| format!("{limit:?}")));
    text.list("Retries", config.retry_attempts);
    text.list("Recursion limit", config.recursive_expansion_limit);
    text.list("Parallelism group", &config.parallelism_group);
    text.list("Warm tools", config.warm);
    text.words("Tools under test", &config.real_tools);
    text.words("Features", &config.features);
    text.words("Limit to features", &config.limit_to_features);
    text.list(
        "Environment",
        config
            .environment
            .iter()
            .map(|(name, value)| format!("{name}={value}")),
    );
    text.list(
        "Substitutions",
        config
            .substitutions
            .iter()
            .map(|each| format!("{} => {}", each.pattern, each.replacement)),
    );
    text.0
}

/// Aligned `Name: value` lines. A field with no values is left out.
#[derive(Default)]
pub(super) struct Fields(pub String);

impl Fields {
    /// One value on each line.
    pub fn list(&mut self, name: &str, values: impl IntoIterator<Item = impl Display>) {
        let mut label = format!("{name}:");
        for value in values {
            let _ = writeln!(self.0, "  {:19}{value}", std::mem::take(&mut label));
        }
    }

    /// All the values on one line.
    pub fn words(&mut self, name: &str, values: impl IntoIterator<Item = impl Display>) {
        let line = Vec::from_iter(values.into_iter().map(|value| value.to_string())).join(" ");
        self.list(name, Some(line).filter(|line| !line.is_empty()));
    }
}
