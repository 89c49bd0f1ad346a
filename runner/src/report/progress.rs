//! The progress bar, and lit's row of percentages where there is no terminal.

use std::cell::Cell;
use std::fmt::Write;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressState, ProgressStyle};

use crate::run::result::{Phase, TestResult};
use crate::suite::test::Test;
use crate::support::console;

/// The bar is redrawn this often even if no test finishes, so that a hung test's time is seen to grow.
const TICK: Duration = Duration::from_millis(500);

/// How many tests in progress the bar names.
const NAMES_SHOWN: usize = 3;

/// The tests in progress, oldest first.
type InProgress = Arc<Mutex<Vec<Started>>>;

pub(crate) struct Started {
    identity: String,
    path: String,
    at: Instant,
    phase: Phase,
}

pub(crate) enum Progress {
    None,
    Bar {
        bar: ProgressBar,
        failures: usize,
        in_progress: InProgress,
    },
    /// How many tenths are shown on the current row; `None` before it starts.
    Row(Cell<Option<usize>>),
}

impl Progress {
    pub fn new(total: usize, is_terminal: bool, interval: Option<Duration>) -> Self {
        if !is_terminal {
            return Self::Row(Cell::new(None));
        }
        let rate = interval.map_or(20.0, |interval| {
            interval.as_secs_f64().recip().clamp(1.0, 20.0)
        });
        let bar = ProgressBar::with_draw_target(
            Some(total as u64),
            ProgressDrawTarget::stdout_with_hz(rate as u8),
        );
        let in_progress = InProgress::default();
        let shown = Arc::clone(&in_progress);
        let style =
            ProgressStyle::with_template("[{bar:20}] {pos}/{len} {elapsed}{prefix:.red} {oldest}");
        let style = style.expect("the template is valid").progress_chars("=> ");
        bar.set_style(
            style.with_key("oldest", move |_: &ProgressState, out: &mut dyn Write| {
                let _ = out.write_str(&oldest(
                    &shown.lock().unwrap_or_else(PoisonError::into_inner),
                ));
            }),
        );
        bar.enable_steady_tick(TICK.max(interval.unwrap_or_default()));
        Self::Bar {
            bar,
            failures: 0,
            in_progress,
        }
    }

    /// Notes where a test is. `None` once it has its result.
    pub fn follow(&self, test: &Test, phase: Option<Phase>) {
        let Self::Bar { in_progress, .. } = self else {
            return;
        };
        let mut tests = in_progress.lock().unwrap_or_else(PoisonError::into_inner);
        let identity = test.identity();
        let position = tests.iter().position(|it| it.identity == identity);
        match (position, phase.filter(|it| *it != Phase::AwaitingRewrite)) {
            (Some(position), Some(phase)) => tests[position].phase = phase,
            (Some(position), None) => drop(tests.remove(position)),
            (None, Some(phase)) => tests.push(Started {
                identity: identity.into_owned(),
                path: test.name_in_suite().replace(char::is_control, "?"),
                at: Instant::now(),
                phase,
            }),
            (None, None) => {}
        }
    }

    /// Lets `print` have the screen.
    pub fn suspend(&self, print: impl FnOnce()) {
        match self {
            Self::Bar { bar, .. } => bar.suspend(print),
            _ => {
                self.clear();
                print();
            }
        }
    }

    pub fn advance(&mut self, test: &Test, result: &TestResult, finished: usize, total: usize) {
        self.follow(test, None);
        match self {
            Self::None => {}
            Self::Bar { bar, failures, .. } => {
                if result.fails_the_run() {
                    *failures += 1;
                    bar.set_prefix(format!(" {failures} failed"));
                }
                bar.inc(1);
            }
            Self::Row(shown) => {
                let tenths = (finished * 10).div_ceil(total);
                let before = shown.replace(Some(tenths));
                if before != Some(tenths) {
                    let marks =
                        (before.unwrap_or(0)..tenths).map(|tenth| format!("{:2}.. ", tenth * 10));
                    let start = if before.is_none() { "Testing: " } else { "" };
                    console::print(&format!("{start}{}", String::from_iter(marks)));
                }
            }
        }
    }

    pub fn clear(&self) {
        match self {
            Self::Bar { bar, .. } => bar.finish_and_clear(),
            Self::Row(shown) if shown.take().is_some() => console::print("\n"),
            _ => {}
        }
    }
}

/// The tests that have run longest, each with its time.
fn oldest(tests: &[Started]) -> String {
    let describe = |test: &Started| {
        let remark = match test.phase {
            Phase::Waiting => ", waiting".into(),
            Phase::Retrying(attempt) => format!(", attempt {attempt}"),
            _ => String::new(),
        };
        format!("{} ({}s{remark})", test.path, test.at.elapsed().as_secs())
    };
    Vec::from_iter(tests.iter().take(NAMES_SHOWN).map(describe)).join(", ")
}
