//! `--flamegraph`: tools at the bottom, then their passes, and on top the tests that kept them busy.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Duration;

use inferno::flamegraph;

use super::trace::{self, PassStack};
use crate::run::OpenTest;
use crate::run::timing::instrument::{self, Position, Recording};
use crate::run::timing::units::Quantity;

/// The tools leave out events shorter than this part of a command, which bounds a trace's size.
const FINEST_EVENT: u32 = 200_000;
/// A frame narrower than this part of the graph is not drawn.
const NARROWEST_FRAME: f64 = 0.0002;

/// The microseconds that one command spent in each place.
pub(super) type Traced = BTreeMap<PassStack, u64>;

/// Traces a script whose costliest command took `longest`.
///
/// A trace has wall times, in which one wait for a core can dwarf every pass. So there are two,
/// and each place gets the lower of its times.
pub(super) fn record(
    open: &OpenTest<'_>,
    longest: Duration,
) -> io::Result<BTreeMap<Position, Traced>> {
    let recording = Recording::Trace(longest / FINEST_EVENT);
    let trace = || instrument::record(open, recording, |file, _| trace::self_times(file));
    let (mut first, second) = (trace()?, trace()?);
    for (position, again) in second {
        for (place, time) in first.get_mut(&position).into_iter().flatten() {
            *time = again.get(place).copied().unwrap_or(0).min(*time);
        }
    }
    Ok(first)
}

/// Microseconds by stack, whose frames are joined with semicolons.
#[derive(Default)]
pub(super) struct FlameGraph {
    stacks: BTreeMap<String, f64>,
    total: f64,
    /// Not drawn, since in small tests it would leave no room for the passes.
    outside_passes: f64,
}

impl FlameGraph {
    /// Adds a command that took `cpu` when it was not traced.
    pub fn add(&mut self, test: &str, tool: &str, cpu: Duration, traced: Option<&Traced>) {
        let micros = cpu.as_micros() as f64;
        let places = traced.into_iter().flatten();
        let in_passes = places.filter(|((passes, _), time)| !passes.is_empty() && **time > 0);
        let traced_micros: f64 = in_passes.clone().map(|(_, time)| *time as f64).sum();
        if traced_micros == 0.0 {
            self.total += micros;
            return self.add_stack([tool], || format!("in {test}"), micros);
        }
        let scale = (micros / traced_micros).min(1.0);
        self.total += traced_micros * scale;
        self.outside_passes += micros - traced_micros * scale;
        for ((passes, unit), time) in in_passes {
            let frames = std::iter::once(tool).chain(passes.iter().map(String::as_str));
            let top = || match unit {
                Some(unit) => format!("{unit} in {test}"),
                None => format!("in {test}"),
            };
            self.add_stack(frames, top, *time as f64 * scale);
        }
    }

    /// `top` is kept only if it could be seen, so memory does not grow with the suite.
    fn add_stack<'a>(
        &mut self,
        frames: impl IntoIterator<Item = &'a str>,
        top: impl Fn() -> String,
        micros: f64,
    ) {
        let top = (micros >= self.total * NARROWEST_FRAME).then(|| frame(&top()));
        let frames = Vec::from_iter(frames.into_iter().map(frame).chain(top));
        *self.stacks.entry(frames.join(";")).or_default() += micros;
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let stacks = self.stacks.iter().filter(|(_, micros)| **micros >= 0.5);
        let lines = Vec::from_iter(stacks.map(|(stack, micros)| format!("{stack} {micros:.0}")));
        let mut options = flamegraph::Options::default();
        options.title = "Time by tool and pass".into();
        options.subtitle = (self.outside_passes > 0.0).then(|| {
            let time = Quantity::Seconds.show(self.outside_passes / 1e6);
            format!("Not drawn: {time} that llc and opt spent outside passes, as in start-up and parsing")
        });
        options.count_name = "µs".into();
        options.name_type = "Frame:".into();
        options.min_width = NARROWEST_FRAME * 100.0;
        options.deterministic = true;
        options.text_truncate_direction = flamegraph::TextTruncateDirection::Right;
        let mut svg = Vec::new();
        flamegraph::from_lines(&mut options, lines.iter().map(String::as_str), &mut svg)?;
        let svg = String::from_utf8_lossy(&svg).replace(SEMICOLON, ";");
        out.write_all(svg.replace(FRAME_END, "").as_bytes())
    }
}

// Inferno's input has no quoting. It splits frames at `;`, and gives a meaning to a name that ends
// in a number or in `_[k]`. These two noncharacters hide that from it, and are gone from the SVG.
const SEMICOLON: char = '\u{fdd0}';
const FRAME_END: char = '\u{fdd1}';

fn frame(name: &str) -> String {
    let characters = name.chars().map(|character| match character {
        ';' => SEMICOLON,
        // XML has no way to write most of these.
        '\0'..='\x1f' | '\u{fffe}' | '\u{ffff}' | SEMICOLON | FRAME_END => '\u{fffd}',
        other => other,
    });
    characters.chain([FRAME_END]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text() {
        let names = [
            "a<b>&amp;\"c\"'",
            "x;y",
            "pass 2",
            "f_[k]",
            "]]><script>",
            "--",
        ];
        let mut graph = FlameGraph::default();
        let traced = (names.iter().chain(&["bell\x07"]))
            .map(|name| ((vec![name.to_string()], None), 100))
            .collect();
        graph.add("t", "llc", Duration::from_millis(1), Some(&traced));
        let mut svg = Vec::new();
        graph.write(&mut svg).unwrap();
        let svg = String::from_utf8(svg).unwrap();
        for name in names.iter().chain(&["bell\u{fffd}"]) {
            let title = format!(
                "<title>{} (100 µs, 14.29%)",
                quick_xml::escape::escape(*name)
            );
            assert!(svg.contains(&title), "{title}");
        }
        assert!(svg.contains("Not drawn: 0.3 ms"));
    }
}
