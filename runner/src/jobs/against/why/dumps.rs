//! Reads what `-print-after-all` prints, as the history of each function.

use std::io::{self, BufRead};
use std::rc::Rc;
use std::sync::LazyLock;

use bstr::ByteSlice;
use bstr::io::BufReadExt;
use indexmap::IndexMap;
use litrun_checks::functions::defined_function;
use regex::Regex;

/// The history of a module's global variables goes by this name.
pub(super) const GLOBALS: &str = "";

/// A function as one pass left it.
#[derive(Debug, Clone)]
pub(super) struct Snapshot {
    /// The pass's name on the command line where the dump gives one, since that changes least.
    pub id: String,
    /// The pass as the dump names it.
    pub pass: String,
    /// Shared with the snapshot before, if it is the same.
    pub text: Rc<str>,
    pub is_mir: bool,
    /// A loop pass prints only its loop, and a region pass only its region.
    pub is_partial: bool,
    pub has_changed: bool,
    /// Which dump of the whole output this is from.
    pub position: usize,
}

pub(super) type Histories = IndexMap<String, Vec<Snapshot>>;

/// All that one command printed.
pub(super) struct Dumps {
    pub histories: Histories,
    pub crash: Option<Crash>,
}

/// What a compiler said as it stopped before its last pass.
#[derive(Default)]
pub(super) struct Crash {
    /// Its fatal error or failed assertion.
    pub message: Option<String>,
    /// The pass that its stack dump names.
    pub pass: Option<String>,
}

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

static HEADING: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"\*\*\* IR Dump After (.*?(?: \(([^()]*)\))?)(?: on (\S.*?))?(?: \(invalidated\))? \*\*\*",
    )
});
static LAST_WORDS: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"^(LLVM ERROR: .*|UNREACHABLE executed.*)|^\S+: .*: (Assertion .* failed)|^Stack dump:",
    )
});
static RUNNING_PASS: LazyLock<Regex> =
    LazyLock::new(|| compile(r#"^\d+\.\s+Running pass (?:'([^']*)'|"([^"]*)"|(\S+))"#));
/// A block's label, or the first instruction of an entry block that has none.
static BLOCK: LazyLock<Regex> =
    LazyLock::new(|| compile(r#"^(?:(?:[\w.$-]+|"[^"]*"):\s*(?:;|$)|  [%a-z])"#));
/// What says nothing of the code, or is numbered across the module, or is spelt anew by releases.
static NOISE: LazyLock<Regex> = LazyLock::new(|| {
    compile(r"\s*;.*| #\d+|,? ![\w.-]+ !\d+|, debug-location !\d+| :: \(.*|^\d+B")
});

pub(super) fn read(mut input: impl BufRead) -> io::Result<Dumps> {
    let mut reader = DumpReader::default();
    input.for_byte_line(|line| {
        reader.take(&line.to_str_lossy());
        Ok(true)
    })?;
    reader.end_dump();
    Ok(Dumps {
        histories: reader.histories,
        crash: reader.crash,
    })
}

#[derive(Default)]
struct DumpReader {
    histories: Histories,
    crash: Option<Crash>,
    /// The dump being read, with no text yet.
    dump: Option<Snapshot>,
    /// The functions in it so far.
    texts: IndexMap<String, String>,
    /// The last function seen, which is also the one that a loop or a region is in.
    function: String,
    is_in_function: bool,
}

impl DumpReader {
    fn take(&mut self, line: &str) {
        let group = |found: regex::Captures<'_>| {
            (found.iter().skip(1).flatten().next()).map(|it| it.as_str().to_owned())
        };
        if let Some(found) = LAST_WORDS.captures(line) {
            let crash = self.crash.get_or_insert_default();
            crash.message = crash.message.take().or(group(found));
        }
        if let Some(crash) = &mut self.crash {
            // The innermost pass comes last.
            crash.pass = (RUNNING_PASS.captures(line).and_then(group)).or(crash.pass.take());
            return;
        }
        if line.contains("*** IR Dump") {
            return self.start_dump(line);
        }
        let Some(dump) = &mut self.dump else { return };
        // A region pass prints bare blocks of the function that the pass before it printed.
        if self.texts.is_empty() && !self.is_in_function && BLOCK.is_match(line) {
            (dump.is_partial, self.is_in_function) = (true, true);
        }
        let machine_function = (line.strip_prefix("# Machine code for function "))
            .and_then(|rest| Some(rest.split_once(": ")?.0));
        if let Some(name) = machine_function.or_else(|| defined_function(line)) {
            name.clone_into(&mut self.function);
            (dump.is_mir, self.is_in_function) = (line.starts_with('#'), true);
            // A function's attributes are spelt anew by each release, and are not compared.
            self.texts.entry(self.function.clone()).or_default();
        } else if line == "}" || line.starts_with("# End machine code") {
            self.is_in_function = false;
        } else if line.starts_with("; Preheader:") || line.starts_with("; Loop:") {
            (dump.is_partial, self.is_in_function) = (true, true);
        } else if self.is_in_function || line.starts_with('@') {
            let owner = if self.is_in_function {
                &self.function
            } else {
                GLOBALS
            };
            let line = NOISE.replace_all(line, "");
            if !line.trim().is_empty() {
                self.texts
                    .entry(owner.to_owned())
                    .or_default()
                    .extend([line.trim(), "\n"]);
            }
        }
    }

    fn start_dump(&mut self, heading: &str) {
        let position = self.dump.as_ref().map_or(0, |dump| dump.position + 1);
        self.end_dump();
        self.dump = HEADING.captures(heading).map(|found| {
            let unit = found.get(3).map_or("", |unit| unit.as_str());
            if let Some((_, function)) = unit.rsplit_once(" in function ") {
                function.clone_into(&mut self.function);
            }
            Snapshot {
                id: found.get(2).map_or(&found[1], |id| id.as_str()).to_owned(),
                pass: found[1].to_owned(),
                text: "".into(),
                is_mir: false,
                is_partial: false,
                has_changed: false,
                position,
            }
        });
    }

    fn end_dump(&mut self) {
        self.is_in_function = false;
        let Some(dump) = &self.dump else { return };
        for (function, text) in self.texts.drain(..) {
            let history = self.histories.entry(function).or_default();
            let before = history.iter().rfind(|it| !it.is_partial).map(|it| &it.text);
            let has_changed = match before {
                Some(before) if dump.is_partial => text.lines().any(|line| !before.contains(line)),
                Some(before) => **before != text,
                None => true,
            };
            let text = match before {
                Some(before) if **before == text => Rc::clone(before),
                _ => text.into(),
            };
            history.push(Snapshot {
                text,
                has_changed,
                ..dump.clone()
            });
        }
    }
}
