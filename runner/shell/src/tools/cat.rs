//! lit's `cat`, which knows only `-v`, and takes `-` for a file's name.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use super::ToolCall;
use crate::builtins::options::{Options, file_error};

pub(super) fn run(call: &mut ToolCall<'_>) -> io::Result<i32> {
    let options = match Options::parse(&call.args[1..], "v", Some("show-nonprinting")) {
        Ok(options) => options,
        Err(cause) => return call.fail(1, format!("Unsupported: 'cat':  {cause}")),
    };
    if options.operands.is_empty() {
        // lit applies `-v` to files only.
        io::copy(call.stdin, call.stdout)?;
    }
    for name in &options.operands {
        let mut input = match open(&call.working_dir.join(name)) {
            Ok(input) => input,
            Err(error) if litrun_process::is_shortage(&error) => return Err(error),
            Err(error) => return call.fail(1, file_error(&error, Path::new(name))),
        };
        while let bytes @ [_, ..] = input.fill_buf()? {
            let length = bytes.len();
            match options.flags.is_empty() {
                true => call.stdout.write_all(bytes)?,
                false => call.stdout.write_all(&made_visible(bytes))?,
            }
            input.consume(length);
        }
    }
    Ok(0)
}

/// Reads no more than the file holds now, so that `cat a >> a` ends.
fn open(path: &Path) -> io::Result<impl BufRead + use<>> {
    let file = File::open(path)?;
    let length = Some(file.metadata()?.len()).filter(|&length| length > 0);
    let mut input = BufReader::with_capacity(64 << 10, file.take(length.unwrap_or(u64::MAX)));
    // A folder can be opened, but not read.
    input.fill_buf()?;
    Ok(input)
}

fn made_visible(bytes: &[u8]) -> Vec<u8> {
    let mut visible = Vec::with_capacity(bytes.len());
    for &byte in bytes {
        if !byte.is_ascii() {
            visible.extend(b"M-");
        }
        match byte & 0x7f {
            low if low.is_ascii_control() && !b"\t\n".contains(&byte) => {
                visible.extend([b'^', low ^ 0x40]);
            }
            low => visible.push(low),
        }
    }
    visible
}
