//! lit's `mkdir` and `rm`.

use std::ffi::OsString;
use std::fs;
use std::io::ErrorKind;

use super::options::{Options, file_error};
use crate::commands::syntax::Word;
use crate::glob;
use crate::halt::Halt;
use crate::interpreter::State;
use crate::prepare::Reply;

fn parse<'a>(name: &str, args: &'a [OsString], flags: &str) -> Result<Options<'a>, Halt> {
    match Options::parse(args, flags, None) {
        Err(cause) => Err(Halt::Rejected(format!("Unsupported: '{name}':  {cause}"))),
        Ok(options) if options.operands.is_empty() => Err(Halt::Rejected(format!(
            "Error: '{name}' is missing an operand"
        ))),
        Ok(options) => Ok(options),
    }
}

fn reply(errors: String) -> Result<Reply, Halt> {
    Ok(Reply::failure(i32::from(!errors.is_empty()), errors))
}

pub(super) fn mkdir(state: &mut State<'_>, words: &[Word]) -> Result<Reply, Halt> {
    let args = glob::expand_all(&words[1..], &state.working_dir);
    let options = parse("mkdir", &args, "p")?;
    let mut errors = String::new();
    for operand in &options.operands {
        let path = super::options::resolve(&state.working_dir, operand.as_ref());
        let made = fs::DirBuilder::new()
            .recursive(options.has("p"))
            .create(&path);
        // Even without `-p`, a folder that exists is no error to lit.
        if let Some(error) = made.err().filter(|_| !path.is_dir()) {
            let message = format!(
                "Error: 'mkdir' command failed, {}",
                file_error(&error, &path)
            );
            if options.has("p") {
                return Err(Halt::Refused(message));
            }
            errors += &(message + "\n");
        }
    }
    reply(errors)
}

/// Unlike lit's, this never follows a link, and keeps a folder that it says it cannot remove.
pub(super) fn rm(state: &mut State<'_>, words: &[Word]) -> Result<Reply, Halt> {
    let args = glob::expand_all(&words[1..], &state.working_dir);
    let options = parse("rm", &args, "frR")?;
    let mut errors = String::new();
    for operand in &options.operands {
        // An empty operand names nothing, and must not come to mean the working folder.
        let path = if operand.is_empty() {
            operand.into()
        } else {
            state.working_dir.join(operand)
        };
        let removed = match path.symlink_metadata() {
            Ok(metadata) if !metadata.is_dir() => fs::remove_file(&path),
            Ok(_) if options.has("r") || options.has("R") => {
                path.canonicalize().and_then(fs::remove_dir_all)
            }
            Ok(_) => {
                errors += &format!("Error: {} is a directory\n", path.display());
                continue;
            }
            Err(error) => match error.kind() {
                ErrorKind::NotFound | ErrorKind::NotADirectory if options.has("f") => Ok(()),
                _ => Err(error),
            },
        };
        if let Err(error) = removed {
            errors += &format!(
                "Error: 'rm' command failed, {}\n",
                file_error(&error, &path)
            );
        }
    }
    reply(errors)
}
