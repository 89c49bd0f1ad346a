//! Finds NVIDIA's `ptxas`, and derives the features that tests guard its use with.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Ptxas;
use super::ToolError;
use super::commands::quoted;
use super::probe::{self, Question};
use crate::environment::{self, find_program, variable};
use crate::{Error, Level, Message, Options, PtxasLimits};

/// The first CUDA to reject sm_60 and sm_70, which many tests name.
const FIRST_WITHOUT_OLD_GPUS: u32 = 13;

/// The GPUs that earlier releases knew and that one does not. 101 became 110.
const RETIRED_GPUS: &str = "20 21 30 32 35 37 50 52 53 60 61 62 70 72 101 101a 101f";

/// What comes before the newest PTX version, in ptxas's refusal of a later one.
const NEWEST_PTX_LABEL: &str = "current version is '";

pub(super) const HOW_TO_GET_ONE: &str =
    "NVIDIA's PyPI package nvidia-cuda-nvcc-cu12 has a CUDA 12 ptxas";

/// What ptxas is wanted for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum User {
    /// The built-in profile, which avoids the GPUs that ptxas has dropped.
    Profile,
    /// LLVM's own config, which may name one of them in `%ptxas-verify`.
    Checkout,
}

pub(super) fn find(
    options: &Options,
    user: User,
    messages: &mut Vec<Message>,
) -> Result<Option<Ptxas>, Error> {
    const VARIABLE: &str = "LLVM_PTXAS_EXECUTABLE";
    let environment = environment::for_tests(options);
    let locate = |program: &Path| find_program(program, &environment, &options.working_dir);
    let named = (options.ptxas.as_deref().map(|path| ("--ptxas", path)))
        .or_else(|| variable(options, VARIABLE).map(|path| (VARIABLE, Path::new(path))));

    let objection = |ptxas: &Ptxas| {
        (user == User::Checkout && ptxas.limits().is_some())
            .then(|| PtxasError::TooNew(ptxas.path.clone(), ptxas.release))
    };

    let ptxas = if let Some((source, path)) = named {
        let ptxas = locate(path)
            .ok_or_else(|| PtxasError::Missing(path.to_owned()))
            .and_then(|path| describe(options, path, messages))
            .map_err(|cause| ToolError::Ptxas {
                named_by: source,
                cause,
            })?;
        if let Some(why) = objection(&ptxas) {
            messages.push(Message::new(
                Level::Warning,
                format!("{why}. {HOW_TO_GET_ONE}"),
            ));
        }
        ptxas
    } else {
        let Some(path) = locate(Path::new("ptxas")) else {
            return Ok(None);
        };
        match describe(options, path, messages)
            .and_then(|found| objection(&found).map_or(Ok(found), Err))
        {
            Ok(ptxas) => ptxas,
            Err(why) => {
                let text = format!(
                    "ptxas was not enabled: {why}. Name one with --ptxas PATH; {HOW_TO_GET_ONE}"
                );
                messages.push(Message::new(Level::Summary, text));
                return Ok(None);
            }
        }
    };
    let ((major, minor), path) = (ptxas.release, ptxas.path.display());
    let text = format!("using ptxas {major}.{minor} from {path}");
    messages.push(Message::new(Level::Note, text));
    Ok(Some(ptxas))
}

/// Why a program will not do as the ptxas.
#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum PtxasError {
    #[error("there is no program at {}", .0.display())]
    Missing(PathBuf),
    #[error(transparent)]
    Probe(#[from] probe::ProbeError),
    #[error("`{} --version` names no CUDA release", .0.display())]
    NoRelease(PathBuf),
    #[error("{} is from CUDA {}.{}, which rejects the sm_60 and sm_70 GPUs that LLVM's config and tests name", .0.display(), (.1).0, (.1).1)]
    TooNew(PathBuf, (u32, u32)),
}

fn describe(
    options: &Options,
    path: PathBuf,
    messages: &mut Vec<Message>,
) -> Result<Ptxas, PtxasError> {
    let banner = probe::output(options, &path, &["--version"])?;
    let release =
        version_after("release ", &banner).ok_or_else(|| PtxasError::NoRelease(path.clone()))?;
    let mut features = BTreeSet::from(["ptxas".to_owned()]);
    features.extend(versions_up_to("ptxas-", 9, release));

    let mut do_without = |lost: &str, why: probe::ProbeError| {
        let text = format!("{why}; whatever needs the features {lost} is skipped in this run");
        messages.push(Message::new(Level::Alert, text));
        String::new()
    };
    let help = probe::output(options, &path, &["--help"])
        .unwrap_or_else(|why| do_without("ptxas-sm_NN", why));
    let gpus = allowed_values("--gpu-name", &help).filter(|name| name.starts_with("sm_"));
    features.extend(gpus.map(|gpu| format!("ptxas-{gpu}")));
    if allowed_values("--machine", &help).any(|bits| bits == "32") {
        features.insert("ptxas-ptr32".into());
    }

    // No option of CUDA 12 prints the newest PTX version, but the refusal of a later one does.
    let from_the_future = ["--input-as-string", ".version 99.9\n.target sm_75\n"];
    let question = Question {
        is_answer: |answer| answer.status == 0 || answer.stderr.contains(NEWEST_PTX_LABEL),
        ..Question::new(&path, &from_the_future)
    };
    let refusal = question.ask(options).map_or_else(
        |why| do_without("ptxas-isa-X.Y", why),
        |answer| answer.stderr,
    );
    if let Some(isa) = version_after(NEWEST_PTX_LABEL, &refusal) {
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
        let floor = if self.limits().is_some() { 75 } else { 60 };
        format!("sm_{}", oldest.unwrap_or_default().max(floor))
    }

    /// What tests written for an earlier CUDA ask for, and this one cannot do.
    pub(crate) fn limits(&self) -> Option<PtxasLimits> {
        (self.release.0 >= FIRST_WITHOUT_OLD_GPUS).then(|| PtxasLimits {
            command: quoted(&self.path),
            retired: RETIRED_GPUS.split(' ').collect(),
        })
    }
}

impl PtxasLimits {
    /// The GPU, such as `sm_70`, that an expanded RUN line asks ptxas for in vain. A name that no
    /// release knew is not one of these: that line should run, and fail.
    pub fn refused_gpu<'a>(&self, line: &'a str) -> Option<&'a str> {
        line.split(&self.command).skip(1).find_map(|after| {
            let arguments = after.split(['|', ';', '&']).next()?;
            let words: Vec<&str> = (arguments
                .split(|c: char| c.is_whitespace() || "='\")".contains(c)))
            .filter(|word| !word.is_empty())
            .collect();
            // The last one wins, which is how tests override that of `%ptxas-verify`.
            let gpu = words
                .windows(2)
                .rfind(|pair| matches!(pair[0], "-arch" | "--gpu-name"))?[1];
            self.retired.contains(gpu.split_once('_')?.1).then_some(gpu)
        })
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
