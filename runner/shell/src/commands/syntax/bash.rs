//! The part of bash's language that our own shell runs with the same meaning.
//!
//! Everything here is a list of what is allowed. Whatever is not on it is left to bash.

use super::{
    Command, Joint, List, Redirect, Token, Word, is_number, parse_tokens, take_char, take_operator,
    take_quoted, tokenize,
};
use crate::commands::{READFILE, depends_on_process, echo, is_listed};

/// Those that we do not run are listed so that they are not read as two shorter ones.
const REDIRECTS: [&str; 10] = ["&>>", "&>", ">&", ">>", ">|", ">", "<<", "<&", "<>", "<"];
const CONTROLS: [&str; 5] = ["||", "&&", "|", "&", ";"];

/// Bash's reserved words and built-ins, but for those that [`is_plain`] knows.
const BASH_ONLY: &str = "! . [ [[ ]] alias bg bind break builtin caller case command compgen \
    complete compopt continue coproc declare dirs disown do done elif else enable esac eval exec \
    exit fc fg fi for function getopts hash help history if in jobs kill let local logout mapfile \
    popd printf pushd pwd read readarray readonly return select set shift shopt source suspend \
    test then time times trap type typeset ulimit umask unalias unset until wait while";

/// Variables that change how bash behaves, or that it sets or guards itself.
const BASH_VARIABLES: &str = "_ CDPATH DIRSTACK EPOCHREALTIME EPOCHSECONDS EUID EXECIGNORE \
    FUNCNAME GROUPS HISTCMD LINENO OPTIND PIPESTATUS POSIXLY_CORRECT PPID PS4 RANDOM SECONDS \
    SHELLOPTS SRANDOM UID";

pub(in crate::commands) fn is_bash_variable(name: &str) -> bool {
    name.starts_with("BASH") || is_listed(BASH_VARIABLES, name)
}

/// Parses a line, unless it needs bash.
pub fn parse(line: &str) -> Option<List> {
    if line.contains(['\n', '\0']) || line.contains(READFILE) {
        return None;
    }
    let is_space = |next| matches!(next, ' ' | '\t');
    let tokens = tokenize(line, is_space, |rest| take_token(rest).ok_or(())).ok()?;
    let list = parse_tokens(tokens).ok()?;
    let all_plain = list.iter().all(|pipeline| {
        let is_alone = pipeline.commands.len() == 1;
        let mut commands = pipeline.commands.iter().enumerate();
        pipeline.joint != Joint::Background
            && commands.all(|(index, command)| is_plain(command, index == 0, is_alone))
    });
    all_plain.then_some(list)
}

fn take_token(rest: &mut &str) -> Option<Token> {
    if let Some(operator) = take_operator(rest, &REDIRECTS) {
        return Some(Token::Redirect(None, operator));
    }
    if let Some(operator) = take_operator(rest, &CONTROLS) {
        return Some(Token::Control(operator));
    }
    let start = *rest;
    let mut text = String::new();
    while !rest.is_empty() && !rest.starts_with([' ', '\t', '|', '&', ';', '<', '>']) {
        match take_char(rest)? {
            '\\' => text.push(take_char(rest)?),
            quote @ ('\'' | '"') => {
                let inside = *rest;
                take_quoted(rest, quote, &mut text).ok()?;
                if quote == '"' && inside[..inside.len() - rest.len()].contains(['$', '`']) {
                    return None;
                }
            }
            '#' if !text.is_empty() => text.push('#'),
            next if next.is_alphanumeric() || "_-+=.,:/@%^!".contains(next) => text.push(next),
            _ => return None,
        }
    }
    if rest.starts_with(['<', '>']) && is_number(&start[..start.len() - rest.len()]) {
        let operator = take_operator(rest, &REDIRECTS)?;
        return Some(Token::Redirect(Some(text.parse().ok()?), operator));
    }
    let is_glob = false;
    Some(Token::Word(Word { text, is_glob }))
}

fn is_plain(command: &Command, is_first: bool, is_alone: bool) -> bool {
    let words: Vec<&str> = command.words.iter().map(|word| &*word.text).collect();
    let changes_shell = is_alone && command.redirects.is_empty();
    let words_are_plain = match words[..] {
        ["cd", folder] => {
            let is_simple = |part| part != ".." && part != ".";
            let is_name = !folder.is_empty() && !folder.starts_with('-');
            changes_shell && is_name && folder.split('/').all(is_simple)
        }
        ["export", assignment] => {
            let name = assigned_name(assignment);
            changes_shell && name.is_some_and(|name| name != "PWD" && !is_bash_variable(name))
        }
        ["cd" | "export", ..] => false,
        ["echo", ref args @ ..] => is_first && echo::portable(args).is_some(),
        ["true" | "false" | ":", ..] => is_first && !words.contains(&"--help"),
        [name, ..] if name.contains('=') || name.starts_with('%') => false,
        [name, ..] => !is_listed(BASH_ONLY, name) && is_plain_program(&words),
        [] => false,
    };
    let mut redirects = command.redirects.iter();
    words_are_plain && redirects.all(|redirect| is_plain_redirect(redirect, is_first))
}

/// Looks through `not` and `env`, of which only assignments before a command are ours to run.
fn is_plain_program(mut words: &[&str]) -> bool {
    loop {
        words = match words {
            ["env", rest @ ..] => {
                let assignments = rest.iter().take_while(|it| assigned_name(it).is_some());
                &rest[assignments.count()..]
            }
            [name, "--crash", rest @ ..] | [name, rest @ ..]
                if *name == "not" || name.ends_with("/not") =>
            {
                rest
            }
            // These would see the variables that bash adds, or open a pipe in another order.
            [] | ["printenv" | "mkfifo", ..] => return false,
            [name, ..] => return !name.starts_with('-') && !name.contains('='),
        };
    }
}

/// The name in `NAME=value`.
fn assigned_name(word: &str) -> Option<&str> {
    let (name, _) = word.split_once('=')?;
    let is_name = name.starts_with(|first: char| !first.is_ascii_digit())
        && name
            .bytes()
            .all(|it| it.is_ascii_alphanumeric() || it == b'_');
    is_name.then_some(name)
}

fn is_plain_redirect(redirect: &Redirect, is_first: bool) -> bool {
    let target = redirect.target.text.as_str();
    let is_file = !depends_on_process(target.as_ref());
    match (redirect.descriptor, redirect.operator) {
        (None, "<") => is_file && is_first,
        (None | Some(1 | 2), ">" | ">>") | (None, "&>") => is_file,
        (None | Some(1 | 2), ">&") => matches!(target, "1" | "2"),
        _ => false,
    }
}
