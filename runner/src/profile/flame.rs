//! `--flamegraph`: tools at the bottom, then their passes, and on top the tests that kept them busy.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Duration;

use inferno::flamegraph;

use super::instrument::{self, Recording, Slot};
use super::trace::{self, Place};
use crate::format::sh_test::Replay;

/// The tools leave out events shorter than this part of a command, which bounds a trace's size.
const FINEST_EVENT: u32 = 200_000;
/// A frame narrower than this part of the graph is not drawn.
const NARROWEST_FRAME: f64 = 0.0002;
const OUTSIDE_PASSES: &str = "(outside passes)";

/// The CPU microseconds that one command spent in each place.
pub(super) type Traced = Vec<(Place, f64)>;

/// Traces a script whose costliest command took `longest`.
pub(super) fn record(replay: &Replay<'_>, longest: Duration) -> io::Result<BTreeMap<Slot, Traced>> {
    instrument::record(
        replay,
        Recording::Trace(longest / FINEST_EVENT),
        |file, usage| {
            // A trace has wall times, which include the wait for a core or for a pipe.
            let busy = usage.cpu.div_duration_f64(usage.wall).min(1.0);
            let times = trace::self_times(file)?.into_iter();
            Some(
                times
                    .map(|(place, time)| (place, time as f64 * busy))
                    .collect(),
            )
        },
    )
}

/// Microseconds by stack, whose frames are joined with semicolons.
#[derive(Default)]
pub(super) struct FlameGraph {
    stacks: BTreeMap<String, f64>,
    total: f64,
}

impl FlameGraph {
    /// Adds a command that took `cpu` when it was not traced.
    pub fn add(&mut self, test: &str, tool: &str, cpu: Duration, traced: Option<&Traced>) {
        let micros = cpu.as_micros() as f64;
        self.total += micros;
        let Some(traced) = traced else {
            return self.add_stack([tool], || format!("in {test}"), micros);
        };
        let in_passes = traced.iter().filter(|((passes, _), _)| !passes.is_empty());
        let traced_micros: f64 = in_passes.clone().map(|(_, time)| time).sum();
        let scale = (micros / traced_micros).min(1.0);
        for ((passes, unit), time) in in_passes {
            let frames = std::iter::once(tool).chain(passes.iter().map(String::as_str));
            let top = || match unit {
                Some(unit) => format!("{unit} in {test}"),
                None => format!("in {test}"),
            };
            self.add_stack(frames, top, time * scale);
        }
        let rest = micros - traced_micros * scale;
        self.add_stack([tool, OUTSIDE_PASSES], || format!("in {test}"), rest);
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
        options.title = "CPU time by tool and pass".into();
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
            .map(|name| ((vec![name.to_string()], None), 100.0))
            .collect();
        graph.add("t", "llc", Duration::from_millis(1), Some(&traced));
        let mut svg = Vec::new();
        graph.write(&mut svg).unwrap();
        let svg = String::from_utf8(svg).unwrap();
        for name in names.iter().chain(&["bell\u{fffd}"]) {
            let title = format!(
                "<title>{} (100 µs, 10.00%)",
                quick_xml::escape::escape(*name)
            );
            assert!(svg.contains(&title), "{title}");
        }
        assert!(svg.contains("<title>(outside passes) (300 µs"));
    }
}
