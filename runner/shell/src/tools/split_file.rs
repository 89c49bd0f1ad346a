//! LLVM's `split-file`: writes each part that follows a line such as `;--- name` to its own file.

use std::collections::HashSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use bstr::ByteSlice;

use super::{ToolCall, read_whole};
use crate::halt::describe;

const USAGE: &str = "USAGE: split-file [--leading-lines | --no-leading-lines] filename directory";

/// LLVM makes folders that others may not enter.
const FOLDER_MODE: u32 = 0o770;

struct Part<'a> {
    name: &'a [u8],
    /// The number of its separator's line.
    line: usize,
    text: &'a [u8],
}

pub(super) fn run(call: &mut ToolCall<'_>) -> io::Result<i32> {
    let (mut keeps_line_numbers, mut operands, mut flags_ended) = (false, Vec::new(), false);
    for arg in &call.args[1..] {
        match arg
            .to_str()
            .filter(|it| !flags_ended && it.len() > 1 && it.starts_with('-'))
        {
            None => operands.push(Path::new(arg)),
            Some("--") => flags_ended = true,
            Some("--leading-lines" | "--leading-lines=true" | "--leading-lines=1") => {
                keeps_line_numbers = true;
            }
            Some("--no-leading-lines" | "--no-leading-lines=true" | "--no-leading-lines=1")
            | Some("--leading-lines=false" | "--leading-lines=0") => {}
            Some("--help" | "-h") => return writeln!(call.stdout, "{USAGE}").map(|()| 0),
            Some("--version") => {
                let version = env!("CARGO_PKG_VERSION");
                return writeln!(call.stdout, "split-file (litrun {version})").map(|()| 0);
            }
            Some(flag) => {
                let complaint = format!("Unknown command line argument '{flag}'.");
                return call.fail(1, format!("split-file: {complaint}\n{USAGE}"));
            }
        }
    }
    let complaint = match operands[..] {
        [input, folder] if !folder.as_os_str().is_empty() => {
            return split(call, input, folder, keeps_line_numbers);
        }
        [] => "error: input filename is not specified",
        [_] | [_, _] => "error: output directory is not specified",
        _ => "Too many positional arguments specified!",
    };
    call.fail(1, format!("split-file: {complaint}"))
}

fn split(
    call: &mut ToolCall<'_>,
    input: &Path,
    folder: &Path,
    keeps_line_numbers: bool,
) -> io::Result<i32> {
    let about =
        |path: &Path, cause: &str| format!("split-file: error: {}: {cause}", path.display());
    let text = match read_whole(call, input)? {
        Ok(text) => text,
        Err(error) => return call.fail(1, about(input, &describe(&error))),
    };
    let root = call.working_dir.join(folder);
    if let Err(cause) = clear(&root) {
        return call.fail(1, about(folder, &describe(&cause)));
    }
    let (parts, errors) = find_parts(&text);
    for (line, error) in &errors {
        call.fail(1, format!("{}:{line}: error: {error}", input.display()))?;
    }
    if parts.is_empty() {
        return call.fail(1, about(input, "no part separator was found"));
    }
    if !errors.is_empty() {
        return Ok(1);
    }
    let is_crlf = text
        .find_byte(b'\r')
        .is_some_and(|at| text[at..].starts_with(b"\r\n"));
    let newline: &[u8] = if is_crlf { b"\r\n" } else { b"\n" };
    for part in parts {
        let path = root.join(part.name.trim_start_with(|it| it == '/').to_path_lossy());
        let mut contents = newline.repeat(if keeps_line_numbers { part.line } else { 0 });
        contents.extend_from_slice(part.text);
        let written = (fs::DirBuilder::new().recursive(true).mode(FOLDER_MODE))
            .create(path.parent().unwrap_or(&root))
            .and_then(|()| fs::write(&path, &contents));
        match written {
            Err(error) if litrun_process::is_shortage(&error) => return Err(error),
            // LLVM's program notices a file that it could not open only when it writes to it.
            Err(_) if contents.is_empty() && path.parent().is_some_and(Path::is_dir) => {}
            Err(error) => return call.fail(1, about(&path, &describe(&error))),
            Ok(()) => {}
        }
    }
    Ok(0)
}

/// Removes a file, a link or an empty folder that has the output's name, as LLVM's program does.
/// The system refuses that for a name that ends in `.`, and so the program refuses such a name.
fn clear(root: &Path) -> io::Result<()> {
    if root
        .metadata()
        .is_ok_and(|it| !it.is_file() && !it.is_dir())
    {
        return Err(io::Error::other("output cannot be a special file"));
    }
    let removed = root.symlink_metadata().and_then(|it| match it.is_dir() {
        true => fs::remove_dir(root),
        false => fs::remove_file(root),
    });
    removed.or_else(|error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::DirectoryNotEmpty | ErrorKind::AlreadyExists => Ok(()),
        _ => Err(error),
    })
}

/// The parts, and what is wrong with each bad separator, by its line.
fn find_parts(text: &[u8]) -> (Vec<Part<'_>>, Vec<(usize, String)>) {
    let (mut parts, mut errors) = (Vec::<Part<'_>>::new(), Vec::new());
    let mut names = HashSet::new();
    let mut offset = 0;
    // LLVM's program looks for no separator past a NUL.
    let searched = &text[..text.find_byte(0).unwrap_or(text.len())];
    for (line, whole) in (1..).zip(searched.lines_with_terminator()) {
        let from_here = text.len() - offset;
        offset += whole.len();
        let content = whole.lines().next().unwrap_or_default();
        let comment = if content.starts_with(b"//") { 2 } else { 1 };
        let Some(name) = content
            .get(comment..)
            .and_then(|it| it.strip_prefix(b"--- "))
        else {
            continue;
        };
        if name.is_empty() {
            errors.push((line, "empty part name".into()));
        } else if name.trim_ascii() != name {
            errors.push((
                line,
                "part name cannot have leading or trailing space".into(),
            ));
        } else if !names.insert(name) {
            errors.push((
                line,
                format!("'{}' occurs more than once", content.as_bstr()),
            ));
        } else {
            if let Some(previous) = parts.last_mut() {
                previous.text = &previous.text[..previous.text.len() - from_here];
            }
            parts.push(Part {
                name,
                line,
                text: &text[offset..],
            });
        }
    }
    (parts, errors)
}
