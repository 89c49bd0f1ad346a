//! The progress bar, and lit's row of percentages where there is no terminal.

use std::cell::Cell;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::console;
use crate::test::{Test, TestResult};

pub(super) enum Progress {
    None,
    Bar {
        bar: ProgressBar,
        failures: usize,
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
        let style = ProgressStyle::with_template(
            "[{bar:30}] {pos}/{len} {elapsed}{prefix:.red} {wide_msg}",
        );
        bar.set_style(style.expect("the template is valid").progress_chars("=> "));
        bar.tick();
        Self::Bar { bar, failures: 0 }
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
        match self {
            Self::None => {}
            Self::Bar { bar, failures } => {
                if result.verdict.is_failure() {
                    *failures += 1;
                    bar.set_prefix(format!(" {failures} failed"));
                }
                bar.set_message(test.name.clone());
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
