//! Rewrites LLVM's spellings of flags as clap's, and words their errors as LLVM does.

use std::ffi::OsString;

use bstr::{ByteSlice, ByteVec};
use clap::{Arg, Command};

use super::Reply;

/// The flags whose value is a list.
const LISTS: [&str; 2] = ["check-prefixes", "comment-prefixes"];

/// What is wrong with one flag's value.
#[derive(Debug, thiserror::Error)]
enum ValueError {
    #[error("requires a value!")]
    Missing,
    #[error("Cannot find option named '{0}'!")]
    NotAChoice(String),
    #[error("'{0}' value invalid for uint argument!")]
    NotANumber(String),
    #[error("'{0}' is invalid value for boolean argument! Try 0 or 1")]
    NotABoolean(String),
}

/// The words for clap, or the lines that say what is wrong.
pub(super) fn respell(
    command: &Command,
    program: &str,
    words: Vec<OsString>,
) -> Result<Vec<OsString>, Reply> {
    let tool = std::path::Path::new(program)
        .file_name()
        .unwrap_or_default()
        .display();
    let mut words = words.into_iter().map(OsString::into_encoded_bytes);
    let (mut respelled, mut files, mut errors) = (Vec::new(), Vec::new(), String::new());
    while let Some(word) = words.next() {
        if word == b"--" {
            files.extend(words.by_ref());
            break;
        }
        let Some(flag) = word.strip_prefix(b"-").filter(|flag| !flag.is_empty()) else {
            files.push(word);
            continue;
        };
        let flag = flag.strip_prefix(b"-").unwrap_or(flag);
        let (name, value) = match (flag, flag.split_once_str("=")) {
            ([b'D', definition @ ..], _) => {
                (&flag[..1], Some(definition).filter(|text| !text.is_empty()))
            }
            (_, Some((name, value))) => (name, Some(value)),
            (_, None) => (flag, None),
        };
        let name = name.to_str_lossy();
        let Some(known) = command
            .get_arguments()
            .find(|known| names(known).any(|known| known == name))
        else {
            let word = word.as_bstr();
            errors += &format!(
                "{tool}: Unknown command line argument '{word}'.  Try: '{program} --help'\n"
            );
            let value = value
                .map(|value| format!("={}", value.as_bstr()))
                .unwrap_or_default();
            errors += &format!(
                "{tool}: Did you mean '{}{value}'?\n",
                dashed(nearest(command, &name))
            );
            continue;
        };
        let needs_value = known
            .get_num_args()
            .is_some_and(|count| count.min_values() > 0);
        let added = if needs_value {
            // LLVM does not let a space follow -D.
            let value = value
                .map(<[u8]>::to_vec)
                .or_else(|| (name != "D").then(|| words.next())?);
            add_value(&mut respelled, known, &name, value)
        } else {
            add_switch(&mut respelled, &name, value)
        };
        if let Err(problem) = added {
            errors += &format!("{tool}: for the {} option: {problem}\n", dashed(&name));
        }
    }
    if files.len() > 1 {
        errors += &format!(
            "{tool}: Too many positional arguments specified!\n\
             Can specify at most 1 positional arguments: See: {program} --help\n"
        );
    }
    if !errors.is_empty() {
        return Err(Reply::Error(errors));
    }
    respelled.push(b"--".to_vec());
    respelled.append(&mut files);
    let restore = |word: Vec<u8>| {
        word.into_os_string()
            .unwrap_or_else(|error| error.as_bytes().to_os_str_lossy().into_owned())
    };
    Ok(respelled.into_iter().map(restore).collect())
}

fn names(flag: &Arg) -> impl Iterator<Item = &str> {
    let short = ["D", "v", "h"]
        .into_iter()
        .filter(|short| short.chars().next() == flag.get_short());
    let aliases = (flag.get_long() == Some("check-prefix")).then_some(LISTS[0]);
    flag.get_long().into_iter().chain(aliases).chain(short)
}

fn nearest<'a>(command: &'a Command, name: &str) -> &'a str {
    let known = command.get_arguments().flat_map(names);
    known
        .min_by_key(|known| strsim::levenshtein(known, name))
        .unwrap_or("help")
}

fn dashed(name: &str) -> String {
    [if name.len() == 1 { "-" } else { "--" }, name].concat()
}

fn add_value(
    words: &mut Vec<Vec<u8>>,
    flag: &Arg,
    name: &str,
    value: Option<Vec<u8>>,
) -> Result<(), ValueError> {
    let value = value.ok_or(ValueError::Missing)?;
    let text = value.to_str_lossy();
    let choices = flag.get_possible_values();
    if !choices.is_empty() && !choices.iter().any(|choice| choice.matches(&text, false)) {
        return Err(ValueError::NotAChoice(text.into()));
    }
    if name == "dump-input-context" && text.parse::<u32>().is_err() {
        return Err(ValueError::NotANumber(text.into()));
    }
    let items = value.split(|&byte| byte == b',' && LISTS.contains(&name));
    words.extend(items.map(|item| [dashed(name).as_bytes(), b"=", item].concat()));
    Ok(())
}

fn add_switch(
    words: &mut Vec<Vec<u8>>,
    name: &str,
    value: Option<&[u8]>,
) -> Result<(), ValueError> {
    let word = dashed(name).into_bytes();
    match value.unwrap_or_default() {
        b"" | b"1" | b"true" | b"True" | b"TRUE" => words.push(word),
        b"0" | b"false" | b"False" | b"FALSE" if name == "color" => {
            words.push(b"--color=false".into())
        }
        b"0" | b"false" | b"False" | b"FALSE" => words.retain(|earlier| *earlier != word),
        other => return Err(ValueError::NotABoolean(other.to_str_lossy().into())),
    }
    Ok(())
}
