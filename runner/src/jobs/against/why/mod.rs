//! `--why`: the first pass after which two compilers' IR or MIR differs.

mod align;
mod dumps;

use std::fmt::Write;
use std::fs::File;
use std::io::BufReader;

use crate::run::outputs::{CallSite, OutputDifference, Workbench};
use align::Parting;
use dumps::{Crash, Dumps, GLOBALS, Histories, Snapshot};

/// Reading more than this of one command's dumps would take minutes.
const MAX_DUMP_BYTES: u64 = 2 << 30;
const MAX_DIFF_LINES: usize = 12;

/// These run only because a later pass asks for them, so that one is the likelier cause.
const PREPARING_PASSES: [&str; 5] = [
    "loop-simplify",
    "lcssa",
    "canon-freeze",
    "LoopSimplifyPass",
    "LCSSAPass",
];

/// Explains the first of a test's differences. `None` when the run was stopped.
pub(super) fn explain(
    old: &Workbench<'_>,
    new: &Workbench<'_>,
    differences: &[OutputDifference],
) -> Option<String> {
    let is_traceable = |site: &CallSite| {
        new.call(*site)
            .is_some_and(|call| matches!(call.name(), "llc" | "opt"))
    };
    let traceable = |difference: &OutputDifference| {
        let sites = new.sites_in_pipeline(difference.site).into_iter();
        Some(Vec::from_iter(sites.filter(is_traceable))).filter(|sites| !sites.is_empty())
    };
    let Some(sites) = differences.iter().find_map(traceable) else {
        let site = differences
            .first()
            .map(|it| it.site)
            .or(new.sites().first().copied());
        return Some(
            match site
                .filter(|site| !is_traceable(site))
                .and_then(|it| new.call(it))
            {
                Some(call) => format!(
                    "no pass can be named: only llc and opt print their IR after each, and this is {}",
                    call.name()
                ),
                None if site.is_none() => {
                    "no pass can be named: the test runs neither llc nor opt".into()
                }
                None => "no pass can be named: both compilers print the same here".into(),
            },
        );
    };
    let line = sites[0].line.unwrap_or_default();
    for site in sites {
        let [old_dumps, new_dumps] =
            [old, new].map(|bench| bench.errors_with(site, "-print-after-all"));
        match (read(&old_dumps?), read(&new_dumps?)) {
            (Ok(old), Ok(new)) => {
                if let Some(blame) = answer(old, new) {
                    return Some(format!("RUN line {line}: {blame}"));
                }
            }
            (Err(error), _) | (_, Err(error)) => {
                return Some(format!("no pass can be named: {error}"));
            }
        }
    }
    Some(format!(
        "RUN line {line}: every function is the same after every pass, so the difference is in \
         attributes, metadata or the printing of the output"
    ))
}

fn read(file: &std::path::Path) -> anyhow::Result<Dumps> {
    let file = File::open(file)?;
    let limit = MAX_DUMP_BYTES >> 30;
    anyhow::ensure!(
        file.metadata()?.len() <= MAX_DUMP_BYTES,
        "the dumps are over {limit} GiB; try --reduce"
    );
    let dumps = dumps::read(BufReader::new(file))?;
    anyhow::ensure!(
        !dumps.histories.is_empty() || dumps.crash.is_some(),
        "one compiler ran no pass on this input"
    );
    Ok(dumps)
}

/// Says which compiler crashed, if one did, and where their functions part.
fn answer(mut old: Dumps, mut new: Dumps) -> Option<String> {
    let mut text = String::new();
    let mut note_crash = |side: &str, crashed: &mut Dumps, other: &mut Dumps| {
        let Some(Crash { message, pass }) = &crashed.crash else {
            return;
        };
        let pass = pass.as_ref().map(|pass| format!(" in pass '{pass}'"));
        let message =
            (message.as_ref()).map(|it| format!(": {}", it.replace(char::is_control, " ")));
        let _ = writeln!(
            text,
            "the {side} compiler crashed{}{}",
            pass.unwrap_or_default(),
            message.unwrap_or_default()
        );
        for (function, history) in &mut crashed.histories {
            if let Some(other) = other.histories.get_mut(function) {
                align::cut_where_stopped(history, other);
            }
        }
    };
    note_crash("new", &mut new, &mut old);
    note_crash("old", &mut old, &mut new);
    let (old, new) = (&old.histories, &new.histories);
    match (blame(old, new), text.is_empty()) {
        (None, true) => only_one_has(new, old, "new").or_else(|| only_one_has(old, new, "old")),
        (blame, true) => blame,
        (Some(blame), false) => Some(format!("{text}before that, {blame}")),
        (None, false) => Some(text + "until then, the two compilers' functions are the same"),
    }
}

/// Describes the earliest parting of any function.
fn blame(old: &Histories, new: &Histories) -> Option<String> {
    let partings = (new.iter())
        .filter_map(|(name, history)| Some((name, align::parting(old.get(name)?, history)?)));
    let partings = Vec::from_iter(partings);
    // Where releases print a function differently from the start, another may still have an answer.
    let earliest = partings
        .iter()
        .min_by_key(|(_, it)| (!it.was_ever_same, it.new.position));
    let (function, parting) = earliest?;
    let unit = match function.as_str() {
        GLOBALS => "the global variables".to_owned(),
        name => format!("function {name}"),
    };
    let (culprit, remark) = culprit(parting);
    let form = if parting.new.is_mir { "MIR" } else { "IR" };
    let mut text = format!(
        "the {form} of {unit} first differs after pass '{}'{remark}\n",
        culprit.pass
    );
    let elsewhere = partings
        .iter()
        .filter(|(_, other)| self::culprit(other).0.id != culprit.id);
    if let count @ 1.. = elsewhere.count() {
        let _ = writeln!(
            text,
            "{count} other function(s) first differ after other passes"
        );
    }
    let diff = similar::TextDiff::configure()
        .timeout(std::time::Duration::from_secs(1))
        .diff_lines(&*parting.old.text, &*parting.new.text);
    let diff = diff.unified_diff().context_radius(1).to_string();
    let lines = Vec::from_iter(
        diff.lines()
            .skip(1)
            .map(|it| if it.starts_with("@@") { "…" } else { it }),
    );
    for line in lines.iter().take(MAX_DIFF_LINES) {
        let _ = writeln!(text, "  {}", line.replace(char::is_control, " "));
    }
    if lines.len() > MAX_DIFF_LINES {
        let _ = writeln!(text, "  … {} more lines", lines.len() - MAX_DIFF_LINES);
    }
    Some(text)
}

/// The pass to blame, and what must be said with it.
fn culprit<'a>(parting: &Parting<'a>) -> (&'a Snapshot, String) {
    let Parting {
        only_old, only_new, ..
    } = parting;
    let first = (only_new.iter().chain(only_old).copied())
        .min_by_key(|it| PREPARING_PASSES.contains(&it.id.as_str()));
    let mut remark = match first {
        Some(first) if !only_new.iter().any(|it| std::ptr::eq(*it, first)) => {
            ", which only the old compiler runs here".to_owned()
        }
        Some(_) => ", which only the new compiler runs here".to_owned(),
        None => String::new(),
    };
    let culprit = first.unwrap_or(parting.new);
    let mut others = Vec::from_iter(
        only_new
            .iter()
            .chain(only_old)
            .filter(|it| it.id != culprit.id)
            .map(|it| format!("'{}'", it.pass)),
    );
    others.dedup();
    others.truncate(3);
    if !others.is_empty() {
        let _ = write!(
            remark,
            "\nunsure: the pipelines differ here, and it may also be {}",
            others.join(" or ")
        );
    } else if !parting.was_ever_same && first.is_none() {
        remark += "\nunsure: that is the first dump, so two releases may only read or print it differently";
    }
    (culprit, remark)
}

/// A function that one compiler makes, and the other does not.
fn only_one_has(histories: &Histories, others: &Histories, side: &str) -> Option<String> {
    let (name, history) = histories
        .iter()
        .find(|(name, _)| !others.contains_key(*name))?;
    let unit = if name == GLOBALS {
        "global variables".into()
    } else {
        format!("a function {name}")
    };
    let pass = &history.first()?.pass;
    Some(format!(
        "only the {side} compiler has {unit}, first seen after pass '{pass}'"
    ))
}
