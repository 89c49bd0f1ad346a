//! The commands that a shell runs itself, and those among them that change its state.
//!
//! As in lit, the ones listed by [`of_lit`] ignore their redirects.

pub mod echo;
mod files;
pub(super) mod options;

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::halt::Halt;
use super::interpreter::State;
use super::prepare::Reply;
use crate::commands::syntax::Word;
use litrun_process::Resource;

/// Takes the command's words, its name first.
pub(super) type Builtin = fn(&mut State<'_>, &[Word]) -> Result<Reply, Halt>;

pub(super) fn of_lit(name: &str) -> Option<Builtin> {
    Some(match name {
        ":" => |_, _| Ok(Reply::default()),
        "cd" => cd,
        "export" => export,
        "mkdir" => files::mkdir,
        "popd" => popd,
        "pushd" => pushd,
        "rm" => files::rm,
        "ulimit" => ulimit,
        "umask" => umask,
        _ => return None,
    })
}

/// These get only the forms that `syntax::bash` lets through.
pub(super) fn of_bash(name: &str) -> Option<Builtin> {
    match name {
        "cd" => Some(cd_as_bash),
        "export" => Some(export),
        _ => None,
    }
}

/// lit stops with an internal error when one of its built-ins is given a wildcard.
fn literal(word: &Word) -> Result<&str, Halt> {
    if word.is_glob {
        let text = &word.text;
        let reason = format!("this built-in does not expand wildcards: put '{text}' in quotes");
        return Err(Halt::Refused(reason));
    }
    Ok(&word.text)
}

pub(super) fn literal_operands(words: &[Word]) -> Result<Vec<&str>, Halt> {
    words[1..].iter().map(literal).collect()
}

fn only_operand(words: &[Word]) -> Result<&str, Halt> {
    match words {
        [_, operand] => literal(operand),
        _ => Err(Halt::Rejected(format!(
            "'{}' supports only one argument",
            words[0].text
        ))),
    }
}

/// lit's `cd` never fails: the next program does.
fn cd(state: &mut State<'_>, words: &[Word]) -> Result<Reply, Halt> {
    let folder = options::resolve(&state.working_dir, only_operand(words)?.as_ref());
    state.working_dir = folder.into();
    Ok(Reply::default())
}

/// Bash stays in the folder that it entered, while `PWD` keeps the name that led there.
fn cd_as_bash(state: &mut State<'_>, words: &[Word]) -> Result<Reply, Halt> {
    let name = only_operand(words)?;
    let left = (state.environment.get("PWD")).map_or(state.working_dir.to_path_buf(), Into::into);
    let named: PathBuf = left.join(name).components().collect();
    // Looking up `.` needs the same permission as entering.
    let folder = match named
        .join(".")
        .metadata()
        .and_then(|_| named.canonicalize())
    {
        Ok(folder) => folder,
        Err(error) => {
            let cause = super::halt::describe(&error);
            return Ok(Reply::failure(1, format!("bash: cd: {name}: {cause}\n")));
        }
    };
    for (variable, path) in [("OLDPWD", left), ("PWD", named)] {
        let value = path.to_string_lossy().into_owned();
        state.environment.to_mut().insert(variable.into(), value);
    }
    state.working_dir = folder.into();
    Ok(Reply::default())
}

fn pushd(state: &mut State<'_>, words: &[Word]) -> Result<Reply, Halt> {
    state.pushed_dirs.push(state.working_dir.to_path_buf());
    cd(state, words)
}

fn popd(state: &mut State<'_>, words: &[Word]) -> Result<Reply, Halt> {
    if words.len() > 1 {
        return Err(Halt::Rejected("'popd' does not support arguments".into()));
    }
    let folder = state.pushed_dirs.pop();
    let folder = folder.ok_or_else(|| Halt::Rejected("popd: directory stack empty".into()))?;
    state.working_dir = folder.into();
    Ok(Reply::default())
}

fn export(state: &mut State<'_>, words: &[Word]) -> Result<Reply, Halt> {
    only_operand(words)?;
    apply_variables(state.environment.to_mut(), &words[1..])?;
    Ok(Reply::default())
}

/// Applies the leading `NAME=value`, `-u NAME` and `-i` of `words`, and returns the rest.
pub(super) fn apply_variables<'w>(
    environment: &mut BTreeMap<String, String>,
    words: &'w [Word],
) -> Result<&'w [Word], Halt> {
    let mut unsets_next = false;
    for (index, word) in words.iter().enumerate() {
        match literal(word)? {
            "-u" => unsets_next = true,
            "-i" => environment.clear(),
            name if std::mem::take(&mut unsets_next) => drop(environment.remove(name)),
            text => match text.split_once('=') {
                Some((name, value)) => drop(environment.insert(name.into(), value.into())),
                None => return Ok(&words[index..]),
            },
        }
    }
    Ok(&[])
}

fn not_a_number(builtin: &str, base: u32, text: &str) -> Halt {
    let cause = format!("invalid literal for int() with base {base}: '{text}'");
    Halt::Rejected(format!("Error: '{builtin}': {cause}"))
}

fn umask(state: &mut State<'_>, words: &[Word]) -> Result<Reply, Halt> {
    let text = only_operand(words)?;
    let mask = u32::from_str_radix(text.strip_prefix("0o").unwrap_or(text), 8);
    state.umask = Some(mask.map_err(|_| not_a_number("umask", 8, text))?);
    Ok(Reply::default())
}

fn ulimit(state: &mut State<'_>, words: &[Word]) -> Result<Reply, Halt> {
    let [flag, amount] = literal_operands(words)?[..] else {
        return Err(Halt::Rejected("'ulimit' requires two arguments".into()));
    };
    let amount: Option<u64> = match amount {
        "unlimited" | "-1" => None,
        _ => Some(
            amount
                .parse()
                .map_err(|_| not_a_number("ulimit", 10, amount))?,
        ),
    };
    let (resource, unit) = match flag {
        "-v" => (Resource::As, 1024),
        "-s" => (Resource::Stack, 1024),
        "-n" => (Resource::Nofile, 1),
        "-f" => (Resource::Fsize, 1),
        _ => {
            return Err(Halt::Rejected(format!(
                "'ulimit' does not support option: {flag}"
            )));
        }
    };
    state.limits.retain(|&(limited, _)| limited != resource);
    (state.limits).push((resource, amount.map(|amount| amount.saturating_mul(unit))));
    Ok(Reply::default())
}
