//! lit's `diff`: compares two files or folders. Every difference and every error exits with 1.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::path::Path;

use bstr::ByteSlice;

use super::diff_format::{self, Style};
use super::{ToolCall, read_whole};
use crate::builtins::options::{Options, file_error, resolve};
use crate::commands::syntax::lit::is_space;

struct Comparison {
    style: Style,
    /// What stands between the words of a line, when white space is ignored.
    word_separator: Option<&'static str>,
    strips_carriage_return: bool,
    ignored_lines: Option<fancy_regex::Regex>,
}

pub(super) fn run(call: &mut ToolCall<'_>) -> io::Result<i32> {
    let options = match Options::parse(&call.args[1..], "wbuI:U:r", Some("strip-trailing-cr")) {
        Ok(options) => options,
        Err(cause) => return call.fail(1, format!("Unsupported: 'diff': {cause}")),
    };
    let comparison = match Comparison::new(&options) {
        Ok(comparison) => comparison,
        Err(error) => return call.fail(1, error.to_string()),
    };
    let [left, right] = options.operands[..] else {
        return call.fail(1, "Error: missing or extra operand");
    };
    let [left, right] = [left, right].map(|name| match name == "-" {
        true => name.into(),
        false => resolve(call.working_dir, name.as_ref()),
    });
    if !options.has("r") {
        return comparison.files(call, [&left, &right]);
    }
    if options.operands.iter().any(|&name| name == "-") {
        return call.fail(1, "Error: cannot recursively compare '-'");
    }
    comparison.folders(call, [&left, &right])
}

fn cannot_read(call: &mut ToolCall<'_>, error: &io::Error, path: &Path) -> io::Result<i32> {
    call.fail(
        1,
        format!("Error: 'diff' command failed, {}", file_error(error, path)),
    )
}

#[derive(Debug, thiserror::Error)]
enum BadArgument {
    #[error("Error: invalid '-U' argument: {0}")]
    Context(String),
    #[error("Error: invalid '-I' argument: {0}")]
    Pattern(litrun_config::PatternError),
}

impl Comparison {
    fn new(options: &Options<'_>) -> Result<Self, BadArgument> {
        let context = options
            .value("U")
            .map(|lines| (lines.parse::<u32>()).map_err(|_| BadArgument::Context(lines.into())));
        let ignored_lines = options.value("I").map(|pattern| {
            litrun_config::compile_python_regex(pattern).map_err(BadArgument::Pattern)
        });
        Ok(Self {
            style: Style {
                is_unified: options.has("u") || options.has("U"),
                context: context.transpose()?.unwrap_or(3) as usize,
            },
            word_separator: (options.has("w").then_some("")).or(options.has("b").then_some(" ")),
            strips_carriage_return: options.has("strip-trailing-cr"),
            ignored_lines: ignored_lines.transpose()?,
        })
    }

    fn files(&self, call: &mut ToolCall<'_>, paths: [&Path; 2]) -> io::Result<i32> {
        let mut contents = [Vec::new(), Vec::new()];
        for (path, bytes) in paths.iter().zip(&mut contents) {
            match read_whole(call, path)? {
                Ok(read) => *bytes = read,
                Err(error) => return cannot_read(call, &error, path),
            }
        }
        if contents[0] == contents[1] {
            return Ok(0);
        }
        let (lines, style) = match contents.each_ref().map(|bytes| str::from_utf8(bytes)) {
            [Ok(left), Ok(right)] => ([self.lines(left)?, self.lines(right)?], self.style),
            // What is not text is compared exactly, whatever the flags.
            _ => {
                let lines = contents
                    .each_ref()
                    .map(|it| it.lines_with_terminator().map(Cow::from));
                (
                    lines.map(Iterator::collect),
                    Style {
                        is_unified: true,
                        ..self.style
                    },
                )
            }
        };
        if lines[0] == lines[1] {
            return Ok(0);
        }
        call.stdout
            .write_all(diff_format::render(paths, &lines, style).as_bytes())?;
        Ok(1)
    }

    /// The lines of a text as they are compared.
    fn lines<'t>(&self, text: &'t str) -> io::Result<Vec<Cow<'t, [u8]>>> {
        let mut lines = Vec::new();
        for line in text.split_inclusive('\n') {
            if let Some(pattern) = &self.ignored_lines
                && let Some(found) = pattern.find(line).map_err(io::Error::other)?
                && found.start() == 0
            {
                continue;
            }
            lines.push(match (self.word_separator, line.strip_suffix("\r\n")) {
                (Some(separator), _) => {
                    let words: Vec<_> = line.split(is_space).filter(|it| !it.is_empty()).collect();
                    (words.join(separator) + "\n").into_bytes().into()
                }
                (None, Some(bare)) if self.strips_carriage_return => {
                    format!("{bare}\n").into_bytes().into()
                }
                (None, _) => line.as_bytes().into(),
            });
        }
        Ok(lines)
    }

    fn folders(&self, call: &mut ToolCall<'_>, folders: [&Path; 2]) -> io::Result<i32> {
        let mut names = [BTreeSet::<OsString>::new(), BTreeSet::new()];
        for (folder, names) in folders.iter().zip(&mut names) {
            let entries = folder.read_dir();
            match entries.and_then(|it| it.map(|entry| Ok(entry?.file_name())).collect()) {
                Ok(read) => *names = read,
                Err(error) => return cannot_read(call, &error, folder),
            }
        }
        let mut code = 0;
        for name in names[0].union(&names[1]) {
            if (call.cancelled)() {
                return Err(io::Error::other("cancelled"));
            }
            if let Some(lacking) = names.iter().position(|names| !names.contains(name)) {
                let (folder, name) = (folders[1 - lacking].display(), name.display());
                writeln!(call.stdout, "Only in {folder}: {name}")?;
                code = 1;
                continue;
            }
            let [left, right] = folders.map(|folder| folder.join(name));
            code |= match (left.is_dir(), right.is_dir()) {
                (true, true) => self.folders(call, [&left, &right])?,
                (false, false) if [&left, &right].iter().any(|it| litrun_process::is_fifo(it)) => {
                    call.fail(1, format!("Error: {} is a named pipe", name.display()))?
                }
                (false, false) => self.files(call, [&left, &right])?,
                _ => {
                    let (left, right) = (what_it_is(&left), what_it_is(&right));
                    writeln!(call.stdout, "File {left} while file {right}").map(|()| 1)?
                }
            };
        }
        Ok(code)
    }
}

fn what_it_is(path: &Path) -> String {
    let kind = match path.metadata() {
        Ok(metadata) if metadata.is_dir() => "directory",
        Ok(metadata) if metadata.len() == 0 => "regular empty file",
        _ => "regular file",
    };
    format!("{} is a {kind}", path.display())
}
