//! Names a test on standard error while it is still running, so that a hang shows in a piped log.

use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::settings::Display;
use super::terminal::style::printable;
use super::{Event, Reporter};
use crate::run::result::Phase;
use crate::suite::test::Test;
use crate::support::console;

/// The seconds that each test in progress has run for, by its identity. They are counted and not
/// measured, so that the time for which litrun is suspended is left out.
#[derive(Default)]
struct Ages(BTreeMap<String, u64>);

impl Ages {
    /// Adds a second. A test is named after one minute, and then after two, four, eight and so on.
    fn tick(&mut self) -> Vec<String> {
        let notices = self.0.iter_mut().filter_map(|(name, seconds)| {
            *seconds += 1;
            let minutes = *seconds / 60;
            (seconds.is_multiple_of(60) && minutes.is_power_of_two()).then(|| {
                let name = printable(name.as_bytes());
                format!("litrun: note: {name} is still running after {minutes} min")
            })
        });
        notices.collect()
    }
}

pub(crate) struct SlowTests {
    ages: Arc<Mutex<Ages>>,
    /// Dropping it ends the thread that counts.
    _stop: Sender<()>,
}

fn lock(ages: &Mutex<Ages>) -> MutexGuard<'_, Ages> {
    ages.lock().unwrap_or_else(PoisonError::into_inner)
}

impl SlowTests {
    pub fn new(display: &Display) -> std::io::Result<Self> {
        let (ages, (stop, stopped)) = (Arc::<Mutex<Ages>>::default(), mpsc::channel());
        let counted = Arc::clone(&ages);
        let count = move || {
            while stopped.recv_timeout(Duration::from_secs(1)) == Err(RecvTimeoutError::Timeout) {
                let notices = lock(&counted).tick();
                notices.iter().for_each(console::eprint_line);
            }
        };
        // The progress bar names the oldest tests itself, and a line through it would spoil it.
        let is_terminal = std::io::stdout().is_terminal() && std::io::stderr().is_terminal();
        if !(is_terminal && display.verbosity.shows_progress(true)) {
            std::thread::Builder::new().spawn(count)?;
        }
        Ok(Self { ages, _stop: stop })
    }

    pub fn start(&self, test: &Test) {
        (lock(&self.ages).0.entry(test.identity().into_owned())).or_default();
    }

    pub fn end(&self, test: &Test) {
        lock(&self.ages).0.remove(&*test.identity());
    }
}

impl Reporter for SlowTests {
    fn report(&mut self, event: &Event<'_>) -> anyhow::Result<()> {
        match *event {
            Event::Entered(test, Phase::AwaitingRewrite) | Event::Finished(test, _) => {
                self.end(test)
            }
            Event::Entered(test, _) => self.start(test),
            // A test that was stopped never finishes.
            Event::AllRan => lock(&self.ages).0.clear(),
            Event::Started { .. } | Event::Ended(_) => {}
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_a_test_after_a_minute_and_then_ever_less_often() {
        let mut ages = Ages([("S :: hung.ll".to_owned(), 0)].into());
        let notices = (1..=300).flat_map(|second| {
            (ages.tick().into_iter()).map(move |notice| format!("{second} {notice}"))
        });
        assert_eq!(
            Vec::from_iter(notices),
            [
                "60 litrun: note: S :: hung.ll is still running after 1 min",
                "120 litrun: note: S :: hung.ll is still running after 2 min",
                "240 litrun: note: S :: hung.ll is still running after 4 min",
            ]
        );
    }
}
