//! The tree of a RUN line, and the grammar that both dialects share.

pub mod bash;
mod hint;
pub mod lit;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub use hint::bash_only_hint;

/// A word after quote removal.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Word {
    pub text: String,
    pub is_glob: bool,
}

/// Such as `2>> log`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Redirect {
    /// The number before the operator.
    pub descriptor: Option<u32>,
    pub operator: &'static str,
    pub target: Word,
}

/// At least one word, and any redirects.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Command {
    pub words: Vec<Word>,
    pub redirects: Vec<Redirect>,
    /// Where it stands in the line, in bytes.
    pub span: Range<usize>,
}

/// What stands before a pipeline. All have one precedence, and group to the left.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Joint {
    /// `;`, or the start of the line.
    Then,
    And,
    Or,
    /// `&`, which lit parses and then rejects.
    Background,
}

/// A pipeline, and what joins it to the one before.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ListItem {
    pub joint: Joint,
    pub commands: Vec<Command>,
}

/// The pipelines of one line.
pub type List = Vec<ListItem>;

pub fn commands(list: &List) -> impl Iterator<Item = &Command> {
    list.iter().flat_map(|pipeline| &pipeline.commands)
}

/// What is wrong with a line.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ParseError {
    #[error("missing closing {0}")]
    OpenQuote(char),
    #[error("'{0}' has both quoted and unquoted wildcards")]
    MixedWildcards(String),
    #[error("the name of a command is empty")]
    EmptyName,
    #[error("expected a command before '{0}'")]
    NoCommandBefore(&'static str),
    #[error("expected a command after the last operator")]
    NoCommandAtEnd,
    #[error("expected a file name after '{0}'")]
    NoFileAfter(&'static str),
    /// The line has syntax that only bash knows. The hint says what to write instead.
    #[error("{cause}; {hint}")]
    BashOnly { cause: Box<Self>, hint: String },
}

#[derive(Debug)]
enum Token {
    Word(Word),
    /// `|`, `||`, `&&`, `&` or `;`.
    Control(&'static str),
    Redirect(Option<u32>, &'static str),
}

/// A token, and where it stands in the line.
type Placed = (Token, Range<usize>);

/// Splits a line with a dialect's idea of a space and of a token.
fn tokenize<E>(
    line: &str,
    is_space: fn(char) -> bool,
    take_token: fn(&mut &str) -> Result<Token, E>,
) -> Result<Vec<Placed>, E> {
    let mut tokens = Vec::new();
    let mut rest = line.trim_start_matches(is_space);
    while !rest.is_empty() {
        let start = line.len() - rest.len();
        tokens.push((take_token(&mut rest)?, start..line.len() - rest.len()));
        rest = rest.trim_start_matches(is_space);
    }
    Ok(tokens)
}

/// Takes the first of `operators` that `rest` starts with.
fn take_operator(rest: &mut &str, operators: &[&'static str]) -> Option<&'static str> {
    let operator = operators.iter().find(|it| rest.starts_with(**it))?;
    *rest = &rest[operator.len()..];
    Some(operator)
}

fn take_char(rest: &mut &str) -> Option<char> {
    let next = rest.chars().next()?;
    *rest = &rest[next.len_utf8()..];
    Some(next)
}

/// Takes the inside of a quoted string and its closing quote.
/// Within double quotes, a backslash is dropped before `"`, `\` and `$` only.
fn take_quoted(rest: &mut &str, quote: char, text: &mut String) -> Result<(), ParseError> {
    loop {
        match take_char(rest).ok_or(ParseError::OpenQuote(quote))? {
            next if next == quote => return Ok(()),
            '\\' if quote == '"' && rest.starts_with(['"', '\\', '$']) => {
                text.extend(take_char(rest));
            }
            next => text.push(next),
        }
    }
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn parse_tokens(tokens: Vec<Placed>) -> Result<List, ParseError> {
    let mut list = List::new();
    if tokens.is_empty() {
        return Ok(list);
    }
    let mut tokens = tokens.into_iter();
    let (mut joint, mut commands) = (Joint::Then, Vec::new());
    loop {
        let (command, operator) = parse_command(&mut tokens)?;
        commands.push(command);
        if operator == Some("|") {
            continue;
        }
        let commands = std::mem::take(&mut commands);
        list.push(ListItem { joint, commands });
        joint = match operator {
            None => return Ok(list),
            Some("&&") => Joint::And,
            Some("||") => Joint::Or,
            Some("&") => Joint::Background,
            Some(_) => Joint::Then,
        };
    }
}

/// Parses a command and the operator that ends it.
fn parse_command(
    tokens: &mut impl Iterator<Item = Placed>,
) -> Result<(Command, Option<&'static str>), ParseError> {
    let mut command = Command::default();
    match tokens.next() {
        Some((Token::Word(word), span)) if !word.text.is_empty() => {
            command.words.push(word);
            command.span = span;
        }
        Some((Token::Word(_), _)) => return Err(ParseError::EmptyName),
        Some((Token::Control(operator) | Token::Redirect(_, operator), _)) => {
            return Err(ParseError::NoCommandBefore(operator));
        }
        None => return Err(ParseError::NoCommandAtEnd),
    }
    loop {
        command.span.end = match tokens.next() {
            None => return Ok((command, None)),
            Some((Token::Control(operator), _)) => return Ok((command, Some(operator))),
            Some((Token::Word(word), span)) => {
                command.words.push(word);
                span.end
            }
            Some((Token::Redirect(descriptor, operator), _)) => match tokens.next() {
                Some((Token::Word(target), span)) if !target.text.is_empty() => {
                    command.redirects.push(Redirect {
                        descriptor,
                        operator,
                        target,
                    });
                    span.end
                }
                _ => return Err(ParseError::NoFileAfter(operator)),
            },
        }
    }
}
