//! `--reduce`: makes a small test that fails as a large one does, with `llvm-reduce`.
//!
//! The `goal` says what must stay true, and the `header` is the RUN lines that show it. `llvm-reduce`
//! proposes modules, and asks through the `oracle` whether each still meets the goal. Each is tried
//! as a real test, header and all, so that what is written is what was checked.

mod goal;
mod header;
mod oracle;
mod tools;
mod trial;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use anyhow::{Context, Result, anyhow, bail, ensure};
use bstr::ByteSlice;
use indicatif::ProgressBar;
use litrun_shell::commands::Call;

use crate::jobs::Exit;
use crate::report::{self, short_path};
use crate::run::{Batch, OldCompiler, Session};
use crate::suite::test::Test;
use crate::support::{atomic, console};
use goal::ReductionGoal;
use header::RunLines;
pub(crate) use oracle::answer_for_reducer;
use tools::Reducer;
use trial::{CandidateRunner, Care};

/// llvm-reduce itself crashes on some inputs, MIR above all. Starting again from the best so far
/// often gets past that.
const MAX_STARTS: usize = 5;

/// How many of the best modules are kept, in case the very best does not fail reliably.
const MAX_KEPT: usize = 64;

/// The modules that met the goal, each smaller than the one before.
struct Smallest {
    best: Mutex<Vec<Vec<u8>>>,
    /// The size of the original as LLVM prints it, which is often larger than as it was written.
    printed_size: OnceLock<(usize, usize)>,
    bar: ProgressBar,
}

/// Reduces each selected test. `old_bin` holds a compiler whose difference from the new one is to be
/// kept, and `same_run` is the command that would run a test as this run does.
pub(crate) fn reduce_tests(
    session: &mut Session<'_>,
    old_bin: Option<&Path>,
    same_run: &[String],
) -> Result<Exit> {
    for path in &session.settings.paths {
        ensure!(
            !path.is_dir(),
            "--reduce takes files, and {} is a folder",
            path.display()
        );
    }
    let tests = session.discover()?;
    let mut tests = session.select(tests)?.chosen;
    tests.sort_by(Test::listing_order);
    let old = old_bin
        .map(|folder| OldCompiler::new(session, folder, &tests))
        .transpose()?;
    session.with_batch(|batch| {
        for test in tests.iter().take_while(|_| !session.control.is_cancelled()) {
            if let Err(error) = reduce(batch, test, old.as_ref(), same_run) {
                session.diagnostics.error(format_args!("{error:#}"));
            }
        }
        Ok(())
    })?;
    Ok(match session.diagnostics.errors() {
        0 => Exit::Success,
        _ => Exit::Error,
    })
}

/// Writes the reduced test beside `test`, or says why there can be none.
fn reduce(
    batch: &Batch<'_>,
    test: &Test,
    old: Option<&OldCompiler>,
    same_run: &[String],
) -> Result<()> {
    let input = test.file();
    let shown = short_path(&input).display().to_string();
    // Every try fails once the run is stopped, which says nothing of the test.
    let explain = |error| match batch.executor.control.is_cancelled() {
        true => anyhow!("interrupted before anything smaller was found"),
        false => error,
    };
    (reduce_file(batch, test, old, same_run).map_err(explain))
        .with_context(|| format!("cannot reduce {shown}"))
}

fn reduce_file(
    batch: &Batch<'_>,
    test: &Test,
    old: Option<&OldCompiler>,
    same_run: &[String],
) -> Result<()> {
    let (executor, input) = (batch.executor, test.file());
    let control = &executor.control;
    atomic::check_writable(&output_names(&input).next().unwrap_or_default())
        .context("cannot write beside it")?;
    if let Ok(ready) = executor.preparer.prepare(test) {
        let writes_input = |call: &Call| call.writes.named.contains(&input);
        ensure!(
            !ready.model(test).calls().any(writes_input),
            "its command would write over it"
        );
    }
    let old_test = old.and_then(|old| old.counterpart(test));
    let mut trial = CandidateRunner::new(batch, test, old_test)?;
    let (mut goal, lines) = ReductionGoal::of(&mut trial)?;
    let header = RunLines::new(&executor.preparer, test, lines.as_deref())?;
    let reducer = Reducer::find(&trial, old.map(|old| old.folder.as_path()))?;
    let module = header::module_of(&reducer.text_of()?);
    goal.calibrate(&trial, &header, &module)?;
    console::print(&format!(
        "Reducing {} lines, to keep this: {goal}\n",
        line_count(&module)
    ));

    let record = Smallest {
        best: Mutex::new(vec![module]),
        printed_size: OnceLock::new(),
        bar: ProgressBar::new_spinner(),
    };
    let workers = if goal.is_timed() {
        1
    } else {
        batch.workers.count
    };
    // llvm-reduce first asks about the original as LLVM prints it, and gives up if that is no good.
    let first_answer = OnceLock::new();
    let ask = |worker: usize, module: &[u8]| {
        let module = header::module_of(module);
        let text = header.bare(&module);
        let is_met = goal.is_met(&trial, worker, &text, Care::Quick);
        first_answer.get_or_init(|| (text, is_met));
        record.note(is_met.then_some(module));
        is_met
    };
    let mut trouble = None;
    for _ in 0..MAX_STARTS {
        let start = record.smallest();
        trouble = oracle::serve(trial.folder(), control, workers, &ask, |socket| {
            reducer.run(&start, socket, workers)
        })?;
        if trouble.is_none() || control.is_cancelled() || record.smallest() == start {
            break;
        }
    }
    record.bar.finish_and_clear();

    if let Some((printed, false)) = first_answer.get() {
        goal.rule_out_chance(&trial, printed)?;
        bail!("its module does not fail in that way once llvm-reduce has read and printed it");
    }
    let modules = record
        .best
        .into_inner()
        .unwrap_or_else(PoisonError::into_inner);
    match (trouble, modules.len()) {
        (_, 1) if control.is_cancelled() => bail!("interrupted"),
        (Some(trouble), 1) => bail!("{trouble}\nIt needs IR or MIR that passes the verifier"),
        (Some(trouble), _) if !control.is_cancelled() => {
            console::eprint_line(format_args!(
                "litrun: note: this may not be the smallest: {trouble}"
            ));
        }
        (None, 1) => console::eprint_line("litrun: note: llvm-reduce found nothing to take out"),
        _ => {}
    }
    let is_sure = |text: &Vec<u8>| (0..2).all(|_| goal.is_met(&trial, 0, text, Care::Exact));
    let forms = |module: &Vec<u8>| header.forms(module);
    let sure = (modules.iter().rev())
        .take_while(|_| !control.is_cancelled())
        .find_map(|module| Some((module, forms(module).into_iter().find(is_sure)?)));
    if (sure.as_ref()).is_some_and(|(module, _)| Some(*module) != modules.last()) {
        console::eprint_line(
            "litrun: note: this is not the smallest: in a smaller module the failure comes and goes",
        );
    }
    let sure = sure.map(|(_, text)| text);
    // After Ctrl-C nothing can be run, so the best is written in the form in which it was tried.
    let unsure = modules
        .last()
        .filter(|_| control.is_cancelled())
        .map(|it| header.bare(it));
    let text = sure
        .or(unsure)
        .context("the failure comes and goes: no module gave it twice in a row")?;

    let file = write_new(&input, &text)?;
    let mut words = same_run.to_vec();
    words.retain(|word| !word.starts_with("--command="));
    words.extend(old.map(|old| format!("--against={}", old.folder.display())));
    words.push(report::as_argument(&file));
    console::print(&format!(
        "Wrote {} ({} lines{}). Run it with:\n  {}\n",
        short_path(&file).display(),
        line_count(&text),
        if control.is_cancelled() {
            ", the best so far"
        } else {
            ""
        },
        crate::support::quote::command(&words)
    ));
    Ok(())
}

impl Smallest {
    fn smallest(&self) -> Vec<u8> {
        let best = self.best.lock().unwrap_or_else(PoisonError::into_inner);
        best.last().cloned().unwrap_or_default()
    }

    /// Counts one try, with its module if that met the goal.
    fn note(&self, met: Option<Vec<u8>>) {
        let mut best = self.best.lock().unwrap_or_else(PoisonError::into_inner);
        let size = |module: &Vec<u8>| (line_count(module), module.len());
        let before = match (&best[..], &met) {
            // The first module that llvm-reduce asks about is the original.
            ([_], Some(module)) => *self.printed_size.get_or_init(|| size(module)),
            _ => best.last().map_or((0, 0), size),
        };
        if let Some(module) = met.filter(|module| size(module) < before) {
            // Away from a terminal there is no bar, and each halving gets a line.
            let lines = line_count(&module);
            if self.bar.is_hidden() && lines.checked_ilog2() < before.0.checked_ilog2() {
                console::eprint_line(format_args!("  down to {lines} lines"));
            }
            best.push(module);
            if best.len() > MAX_KEPT {
                best.remove(1);
            }
        }
        let lines = best.last().map_or(0, |module| line_count(module));
        self.bar.inc(1);
        self.bar
            .set_message(format!("{lines} lines after {} tries", self.bar.position()));
    }
}

fn line_count(text: &[u8]) -> usize {
    text.lines().count()
}

/// `a.reduced.ll`, `a.reduced-2.ll` and so on. Bitcode becomes text.
fn output_names(input: &Path) -> impl Iterator<Item = PathBuf> {
    let suffix = header::suffix_for(input);
    (1..1000).map(move |number| match number {
        1 => input.with_extension(format!("reduced.{suffix}")),
        _ => input.with_extension(format!("reduced-{number}.{suffix}")),
    })
}

fn write_new(input: &Path, text: &[u8]) -> Result<PathBuf> {
    let mut draft = atomic::draft_beside(input)?;
    draft.write_all(text)?;
    for file in output_names(input) {
        match draft.persist_noclobber(&file) {
            Ok(_) => return Ok(file),
            Err(failed) => {
                let is_taken = failed.error.kind() == std::io::ErrorKind::AlreadyExists;
                ensure!(
                    is_taken,
                    "cannot write {}: {}",
                    file.display(),
                    failed.error
                );
                draft = failed.file;
            }
        }
    }
    bail!("every name for the result is taken")
}
