//! The tree of a RUN line, and the grammar that both dialects share.

pub(super) mod bash;
pub(super) mod lit;
#[cfg(test)]
mod tests;

/// A word after quote removal.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Word {
    pub text: String,
    pub is_glob: bool,
}

/// Such as `2>> log`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Redirect {
    /// The number before the operator.
    pub descriptor: Option<u32>,
    pub operator: &'static str,
    pub target: Word,
}

/// At least one word, and any redirects.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Command {
    pub words: Vec<Word>,
    pub redirects: Vec<Redirect>,
}

/// What stands before a pipeline. All have one precedence, and group to the left.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Joint {
    /// `;`, or the start of the line.
    Then,
    And,
    Or,
    /// `&`, which lit parses and then rejects.
    Background,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Pipeline {
    pub joint: Joint,
    pub commands: Vec<Command>,
}

/// The pipelines of one line.
pub(crate) type List = Vec<Pipeline>;

pub(crate) fn commands(list: &List) -> impl Iterator<Item = &Command> {
    list.iter().flat_map(|pipeline| &pipeline.commands)
}

#[derive(Debug)]
enum Token {
    Word(Word),
    /// `|`, `||`, `&&`, `&` or `;`.
    Control(&'static str),
    Redirect(Option<u32>, &'static str),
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
fn take_quoted(rest: &mut &str, quote: char, text: &mut String) -> Result<(), String> {
    loop {
        match take_char(rest).ok_or_else(|| format!("missing closing {quote}"))? {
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

fn parse_tokens(tokens: Vec<Token>) -> Result<List, String> {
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
        list.push(Pipeline { joint, commands });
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
    tokens: &mut impl Iterator<Item = Token>,
) -> Result<(Command, Option<&'static str>), String> {
    let mut command = Command::default();
    match tokens.next() {
        Some(Token::Word(word)) if !word.text.is_empty() => command.words.push(word),
        Some(Token::Word(_)) => return Err("the name of a command is empty".into()),
        Some(Token::Control(operator) | Token::Redirect(_, operator)) => {
            return Err(format!("expected a command before '{operator}'"));
        }
        None => return Err("expected a command after the last operator".into()),
    }
    loop {
        match tokens.next() {
            None => return Ok((command, None)),
            Some(Token::Control(operator)) => return Ok((command, Some(operator))),
            Some(Token::Word(word)) => command.words.push(word),
            Some(Token::Redirect(descriptor, operator)) => match tokens.next() {
                Some(Token::Word(target)) if !target.text.is_empty() => {
                    command.redirects.push(Redirect {
                        descriptor,
                        operator,
                        target,
                    });
                }
                _ => return Err(format!("expected a file name after '{operator}'")),
            },
        }
    }
}
