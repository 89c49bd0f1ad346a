//! Finds NVIDIA's `ptxas`, and derives the features that tests guard its use with.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{Ptxas, message, probe};
use crate::environment::{self, find_program, variable};
use crate::{Error, Level, Message, Options};

/// The first CUDA to reject sm_60 and sm_70, which most tests name.
const FIRST_WITHOUT_OLD_GPUS: u32 = 13;

const HOW_TO_GET_ONE: &str = "NVIDIA's PyPI package nvidia-cuda-nvcc-cu12 has a CUDA 12 ptxas";

pub(super) fn find(options: &Options, messages: &mut Vec<Message>) -> Result<Option<Ptxas>, Error> {
    const VARIABLE: &str = "LLVM_PTXAS_EXECUTABLE";
    let environment = environment::for_tests(options);
    let locate = |program: &Path| find_program(program, &environment, &options.working_dir);
    let named = (options.ptxas.as_deref().map(|path| ("--ptxas", path)))
        .or_else(|| variable(options, VARIABLE).map(|path| (VARIABLE, Path::new(path))));

    let ptxas = if let Some((source, path)) = named {
        let ptxas = locate(path)
            .ok_or_else(|| format!("there is no program at {}", path.display()))
            .and_then(|path| describe(options, path))
            .map_err(|why| Error(format!("{source}: {why}. {HOW_TO_GET_ONE}")))?;
        if let Some(why) = objection(&ptxas) {
            messages.push(message(Level::Warning, format!("{why}. {HOW_TO_GET_ONE}")));
        }
        ptxas
    } else {
        let Some(path) = locate(Path::new("ptxas")) else {
            return Ok(None);
        };
        match describe(options, path).and_then(|found| objection(&found).map_or(Ok(found), Err)) {
            Ok(ptxas) => ptxas,
            Err(why) => {
                let text = format!(
                    "ptxas was not enabled: {why}. Name one with --ptxas PATH; {HOW_TO_GET_ONE}"
                );
                messages.push(message(Level::Summary, text));
                return Ok(None);
            }
        }
    };
    let ((major, minor), path) = (ptxas.release, ptxas.path.display());
    let text = format!("using ptxas {major}.{minor} from {path}");
    messages.push(message(Level::Note, text));
    Ok(Some(ptxas))
}

fn objection(ptxas: &Ptxas) -> Option<String> {
    let ((major, minor), path) = (ptxas.release, ptxas.path.display());
    (major >= FIRST_WITHOUT_OLD_GPUS).then(|| {
        format!(
            "{path} is from CUDA {major}.{minor}, which rejects the sm_60 and sm_70 GPUs that \
             most tests name"
        )
    })
}

fn describe(options: &Options, path: PathBuf) -> Result<Ptxas, String> {
    let banner = probe::output(options, &path, &["--version"])?;
    let release = version_after("release ", &banner)
        .ok_or_else(|| format!("`{} --version` names no CUDA release", path.display()))?;
    let mut features = BTreeSet::from(["ptxas".to_owned()]);
    features.extend(versions_up_to("ptxas-", 9, release));

    let help = probe::output(options, &path, &["--help"]).unwrap_or_default();
    let gpus = allowed_values("--gpu-name", &help).filter(|name| name.starts_with("sm_"));
    features.extend(gpus.map(|gpu| format!("ptxas-{gpu}")));
    if allowed_values("--machine", &help).any(|bits| bits == "32") {
        features.insert("ptxas-ptr32".into());
    }

    // No option of CUDA 12 prints the newest PTX version, but the refusal of a later one does.
    let from_the_future = ["--input-as-string", ".version 99.9\n.target sm_75\n"];
    if let Ok(refusal) = probe::ask(options, &path, &from_the_future)
        && let Some(isa) = version_after("current version is '", &refusal.stderr)
    {
        features.extend(versions_up_to("ptxas-isa-", 1, isa));
    }
    Ok(Ptxas {
        path,
        release,
        features,
    })
}

impl Ptxas {
    /// The GPU that `%ptxas-verify` assembles for: sm_60, or else the oldest that is accepted.
    pub(crate) fn default_gpu(&self) -> String {
        let oldest = (self.features.iter())
            .filter_map(|feature| feature.strip_prefix("ptxas-sm_")?.parse::<u32>().ok())
            .min();
        format!("sm_{}", oldest.unwrap_or_default().max(60))
    }
}

/// The `major.minor` that follows `label`.
fn version_after(label: &str, text: &str) -> Option<(u32, u32)> {
    let mut numbers = text
        .split_once(label)?
        .1
        .split(|c: char| !c.is_ascii_digit());
    let mut next = || numbers.next()?.parse::<u8>().ok().map(u32::from);
    Some((next()?, next()?))
}

/// A feature for `last` and each version before it, since ptxas accepts what older ones did.
fn versions_up_to(prefix: &str, first_major: u32, last: (u32, u32)) -> Vec<String> {
    let last_minor = |major| if major == last.0 { last.1 } else { 9 };
    (first_major..=last.0)
        .flat_map(|major| (0..=last_minor(major)).map(move |minor| (major, minor)))
        .map(|(major, minor)| format!("{prefix}{major}.{minor}"))
        .collect()
}

/// The values that `--help` lists for an option.
fn allowed_values<'a>(option: &str, help: &'a str) -> impl Iterator<Item = &'a str> {
    let after = |text: &'a str, label: &str| text.split_once(label).unwrap_or_default().1;
    let entry = after(help, &format!("\n{option} "));
    let list = after(entry, "Allowed values for this option:");
    (list.split_once('.').unwrap_or_default().0)
        .split(',')
        .map(|value| value.trim().trim_matches('\''))
}
