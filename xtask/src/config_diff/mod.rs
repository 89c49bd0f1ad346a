//! Compare each folder's resolved configuration with lit's.
//!
//! lit prints only a suite's root configuration, so a small script asks it about every folder.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use litrun_config::{
    Loader, Options, Substitution, Suite, SuiteConfig, TestFormat, checkout_site_config,
};
use serde_json::{Value, json};

const SHOWN_DIFFERENCES: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// The `bin` folder of a Python environment that has lit
    #[arg(long, value_name = "DIR")]
    lit_bin: PathBuf,
    /// The tools for plain LLVM checkouts, whose site config lit is then given too
    #[arg(long, value_name = "DIR")]
    llvm_bin: Option<PathBuf>,
    /// A parameter for both runners
    #[arg(short = 'D', value_name = "NAME=VALUE")]
    params: Vec<String>,
    /// The root folders of the suites
    #[arg(required = true)]
    suites: Vec<PathBuf>,
}

/// What lit made of one folder.
#[derive(serde::Deserialize)]
struct Row {
    /// The path that its suite was found from.
    start: PathBuf,
    folder: PathBuf,
    config: BTreeMap<String, Value>,
}

pub fn run(args: Args) -> Result<()> {
    let mut environment: BTreeMap<String, String> = std::env::vars().collect();
    // Both then take the same program for `sys.executable`.
    let path = format!(
        "{}:{}",
        std::path::absolute(&args.lit_bin)?.display(),
        std::env::var("PATH")?
    );
    environment.insert("PATH".into(), path);
    let params = args
        .params
        .iter()
        .map(|param| param.split_once('=').unwrap_or((param, "")));
    let options = Options {
        environment,
        working_dir: std::env::current_dir()?,
        params: params
            .map(|(name, value)| (name.into(), value.into()))
            .collect(),
        llvm_bin: args.llvm_bin.clone(),
        ..Options::default()
    };
    let mut differences = 0;
    for root in &args.suites {
        let rows = ask_lit(&options, &root.canonicalize()?)
            .with_context(|| format!("lit cannot load {}", root.display()))?;
        let differing = compare(&options, &rows)?;
        println!(
            "{}: {} folders, {differing} differences",
            root.display(),
            rows.len()
        );
        differences += differing;
    }
    ensure!(differences == 0, "{differences} settings differ from lit's");
    Ok(())
}

fn ask_lit(options: &Options, root: &Path) -> Result<Vec<Row>> {
    let scratch = tempfile::tempdir()?;
    let mut config_map = BTreeMap::new();
    for entry in walkdir::WalkDir::new(root).max_depth(2) {
        let main = entry?.into_path();
        if let Some(text) = checkout_site_config(options, &main)? {
            let site = scratch
                .path()
                .join(format!("{}.site.cfg.py", config_map.len()));
            fs::write(&site, text)?;
            config_map.insert(main, site);
        }
    }
    let output = scratch.path().join("configs.json");
    let ran = Command::new("python3")
        .args(["-B", "-c", include_str!("dump.py")])
        .arg(&output)
        .arg(serde_json::to_string(&config_map)?)
        .args(
            options
                .params
                .iter()
                .map(|(name, value)| format!("-D{name}={value}")),
        )
        .arg(root)
        .envs(&options.environment)
        .stdin(Stdio::null())
        .output()?;
    ensure!(
        ran.status.success(),
        "{}",
        String::from_utf8_lossy(&ran.stderr)
    );
    Ok(serde_json::from_slice(&fs::read(output)?)?)
}

/// Prints the first differences, and counts them all.
fn compare(options: &Options, rows: &[Row]) -> Result<usize> {
    let mut loader = Loader::new(options.clone());
    let mut load = |row: &Row| -> Result<_> {
        let (suite, _) = loader
            .suite_of(&row.start)?
            .context("litrun finds no suite")?;
        Ok((loader.config_of(&suite, &row.folder)?, suite))
    };
    // A later folder may change an earlier one's configuration.
    rows.iter().try_for_each(|row| load(row).map(drop))?;
    let mut differences = 0;
    for row in rows {
        let (config, suite) = load(row)?;
        let ours = describe(&suite, &config);
        for (setting, theirs) in row
            .config
            .iter()
            .filter(|(setting, theirs)| ours[setting] != **theirs)
        {
            differences += 1;
            if differences <= SHOWN_DIFFERENCES {
                let texts = [theirs, &ours[setting]].map(|value| format!("{value:#}\n"));
                let diff = similar::TextDiff::from_lines(&texts[0], &texts[1]);
                println!("{} :: {}: {setting}", suite.name, row.folder.display());
                print!(
                    "{}",
                    diff.unified_diff()
                        .context_radius(1)
                        .header("lit", "litrun")
                );
            }
        }
    }
    Ok(differences)
}

/// The same shape that the script writes.
fn describe(suite: &Suite, config: &SuiteConfig) -> Value {
    let listed = |all: &[Substitution]| -> Value {
        all.iter()
            .map(|one| json!([one.pattern, one.replacement, one.captures]))
            .collect()
    };
    let format = config.format.as_ref().map(|format| match format {
        TestFormat::ShTest {
            external_shell,
            extra_substitutions,
            preamble,
        } => json!([external_shell, listed(extra_substitutions), preamble]),
        TestFormat::GoogleTest { .. } => json!("GoogleTest"),
        TestFormat::ExecutableTest => json!("ExecutableTest"),
        TestFormat::Python { class } => json!(class),
    });
    json!({
        "roots": [suite.source_root, suite.exec_root],
        "name": config.name,
        "format": format,
        "suffixes": config.suffixes,
        "excludes": config.excludes,
        "environment": config.environment,
        "substitutions": listed(&config.substitutions),
        "features": config.features,
        "limit_to_features": config.limit_to_features,
        "unsupported": config.unsupported,
        "pipefail": config.pipefail,
        "standalone_tests": config.standalone_tests,
        "retry_attempts": config.retry_attempts,
        "recursive_expansion_limit": config.recursive_expansion_limit,
        "parallelism_group": config.parallelism_group,
    })
}
