//! Flags that choose tools and feed configurations.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use litrun_config::Options;

use super::{Args, UsageError};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Tools and configuration (docs/configuration.md)")]
pub(super) struct SuiteArgs {
    /// The folder that holds llc, opt and the other LLVM tools
    #[arg(long, value_name = "DIR")]
    pub llvm_bin: Option<PathBuf>,

    /// The ptxas to use [default: LLVM_PTXAS_EXECUTABLE, or one on PATH]
    #[arg(long, value_name = "PATH")]
    pub ptxas: Option<PathBuf>,

    /// Set a parameter that configurations can read
    #[arg(short = 'D', long = "param", value_name = "NAME=VALUE")]
    params: Vec<String>,

    /// Add a feature to every suite
    #[arg(long = "feature", value_name = "NAME")]
    features: Vec<String>,

    /// Replace KEY with VALUE in every RUN line
    #[arg(long = "subst", value_name = "KEY=VALUE", value_parser = substitution)]
    substitutions: Vec<(String, String)>,

    /// Fail the run if a test or a %if branch is skipped because this feature is missing
    #[arg(long = "require-feature", value_name = "NAME")]
    pub required_features: Vec<String>,

    /// Put a folder in front of the tests' PATH
    #[arg(long = "path", value_name = "DIR")]
    extra_path: Vec<PathBuf>,

    /// Pass this environment variable on to the tests
    #[arg(long, value_name = "NAME", value_parser = variable_name)]
    pass_env: Vec<String>,

    /// Never start Python for a configuration or a test format that needs it
    #[arg(long)]
    no_python: bool,

    /// Look for NAME.cfg and the like instead of lit.cfg
    #[arg(long, value_name = "NAME")]
    config_prefix: Option<String>,

    /// Say which config files are loaded, and why a tool did not start warm
    #[arg(long)]
    debug: bool,
}

impl SuiteArgs {
    fn params(&self) -> impl DoubleEndedIterator<Item = (&str, &str)> {
        self.params
            .iter()
            .map(|param| param.split_once('=').unwrap_or((param, "")))
    }

    pub(super) fn output_limit(&self) -> Result<usize, UsageError> {
        match self.params().rfind(|(name, _)| *name == "output_limit") {
            Some((_, value)) => value
                .parse()
                .map_err(|_| UsageError::OutputLimit(value.to_owned())),
            None => Ok(10240),
        }
    }
}

impl Args {
    /// What the command line tells configurations.
    pub(super) fn config(&self) -> Result<Options, UsageError> {
        let working_dir = std::env::current_dir().map_err(UsageError::NoWorkingFolder)?;
        let text = |text: OsString| text.to_string_lossy().into_owned();
        let (suites, execution) = (&self.suites, &self.execution);
        Ok(Options {
            environment: std::env::vars_os()
                .map(|(name, value)| (text(name), text(value)))
                .collect(),
            params: suites
                .params()
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
            config_prefix: suites.config_prefix.clone(),
            extra_path: suites
                .extra_path
                .iter()
                .map(|folder| working_dir.join(folder).components().collect())
                .collect(),
            llvm_bin: suites.llvm_bin.clone(),
            ptxas: suites.ptxas.clone(),
            features: suites.features.clone(),
            substitutions: suites.substitutions.clone(),
            timeout: execution.timeout.map(Duration::from_secs),
            max_retries: execution.max_retries_per_test,
            valgrind: execution.vg,
            valgrind_leak_check: execution.vg_leak,
            no_execute: execution.no_execute,
            per_test_coverage: execution.per_test_coverage,
            debug: suites.debug,
            working_dir,
            pass_env: suites.pass_env.clone(),
            no_python: suites.no_python,
            argv: std::env::args_os().map(text).collect(),
            update_tests: self.jobs.update.update_tests,
            ..Options::default()
        })
    }

    /// The program, and the flags that another run needs to give a test the same meaning.
    pub(super) fn same_run(&self) -> Vec<String> {
        let suites = &self.suites;
        let paths = [
            ("llvm-bin", suites.llvm_bin.as_slice()),
            ("ptxas", suites.ptxas.as_slice()),
            ("path", &suites.extra_path),
        ];
        let texts = [
            ("param", &suites.params[..]),
            ("command", self.execution.command.as_slice()),
            ("pass-env", &suites.pass_env),
            ("feature", &suites.features),
            ("config-prefix", suites.config_prefix.as_slice()),
        ];
        let program = std::env::args_os().next().unwrap_or_default();
        let mut flags = vec![program.display().to_string()];
        for (flag, values) in paths {
            flags.extend(
                values
                    .iter()
                    .map(|value| format!("--{flag}={}", value.display())),
            );
        }
        for (flag, values) in texts {
            flags.extend(values.iter().map(|value| format!("--{flag}={value}")));
        }
        flags.extend(
            suites
                .substitutions
                .iter()
                .map(|(key, value)| format!("--subst={key}={value}")),
        );
        flags.extend(
            self.execution
                .timeout
                .map(|seconds| format!("--timeout={seconds}")),
        );
        let switches = [
            ("--external-tools", self.execution.external_tools),
            ("--no-python", suites.no_python),
            ("--clean", self.execution.clean),
            ("--vg", self.execution.vg),
            ("--vg-leak", self.execution.vg_leak),
        ];
        flags.extend(
            switches
                .iter()
                .filter(|(_, on)| *on)
                .map(|(flag, _)| flag.to_string()),
        );
        flags
    }
}

fn substitution(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text
        .split_once('=')
        .filter(|(key, _)| !key.is_empty())
        .ok_or("expected KEY=VALUE")?;
    Ok((key.into(), value.into()))
}

fn variable_name(text: &str) -> Result<String, &'static str> {
    let is_name = !text.is_empty() && !text.contains('=');
    (is_name.then(|| text.to_owned())).ok_or("expected a name; set its value in your environment")
}
