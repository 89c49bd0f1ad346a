//! Splits a line into words and operators as lit's internal shell does.

use super::{
    List, ParseError, Token, Word, is_number, parse_tokens, take_char, take_operator, take_quoted,
    tokenize,
};

const REDIRECTS: [&str; 7] = ["&>", ">&", ">>", ">", "<&", "<>", "<"];
const CONTROLS: [&str; 5] = ["||", "&&", "|", "&", ";"];
const WILDCARDS: [char; 2] = ['*', '?'];

/// White space as Python sees it.
pub fn is_space(character: char) -> bool {
    character.is_whitespace() || ('\x1c'..='\x1f').contains(&character)
}

pub fn parse(line: &str) -> Result<List, ParseError> {
    parse_tokens(tokenize(line, is_space, take_token)?).map_err(
        |error| match super::bash_only_hint(line) {
            Some(hint) => ParseError::BashOnly {
                cause: Box::new(error),
                hint,
            },
            None => error,
        },
    )
}

fn take_token(rest: &mut &str) -> Result<Token, ParseError> {
    if let Some(operator) = take_operator(rest, &REDIRECTS) {
        return Ok(Token::Redirect(None, operator));
    }
    if let Some(operator) = take_operator(rest, &CONTROLS) {
        return Ok(Token::Control(operator));
    }
    let end = rest.find(|next| is_space(next) || "|&;<>'\"\\".contains(next));
    let (plain, after) = rest.split_at(end.unwrap_or(rest.len()));
    if after.is_empty() || after.starts_with(is_space) {
        *rest = after;
        return Ok(Token::Word(Word {
            text: plain.to_owned(),
            is_glob: plain.contains(WILDCARDS),
        }));
    }
    let word = take_mixed_word(rest)?;
    if is_number(&word.text)
        && rest.starts_with(['<', '>'])
        && let Some(operator) = take_operator(rest, &REDIRECTS)
    {
        let descriptor = word.text.parse().unwrap_or(u32::MAX);
        return Ok(Token::Redirect(Some(descriptor), operator));
    }
    Ok(Token::Word(word))
}

/// Takes a word that has quotes or escapes, or that touches an operator.
fn take_mixed_word(rest: &mut &str) -> Result<Word, ParseError> {
    let mut word = Word::default();
    // In lit, such a word's first character is never an escape or a wildcard.
    match take_char(rest) {
        Some(quote @ ('\'' | '"')) => take_quoted(rest, quote, &mut word.text)?,
        first => word.text.extend(first),
    }
    let mut has_quoted_wildcard = false;
    while !rest.starts_with(|next| is_space(next) || "|&;<>".contains(next)) {
        match take_char(rest) {
            None => break,
            Some('\\') => word.text.extend(take_char(rest)),
            Some(quote @ ('\'' | '"')) => {
                let start = word.text.len();
                take_quoted(rest, quote, &mut word.text)?;
                has_quoted_wildcard |= word.text[start..].contains(WILDCARDS);
            }
            Some(next) => {
                word.is_glob |= WILDCARDS.contains(&next);
                word.text.push(next);
            }
        }
    }
    if word.is_glob && has_quoted_wildcard {
        return Err(ParseError::MixedWildcards(word.text));
    }
    Ok(word)
}
