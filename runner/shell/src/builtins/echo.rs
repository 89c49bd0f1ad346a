//! `echo`, as lit has it.

pub(crate) use crate::commands::echo::portable;
use crate::commands::echo::simple_escape;
use crate::halt::Halt;

/// What lit's own `echo` prints. It knows `-e` and `-n`, but not `-en`.
pub(crate) fn as_lit(args: &[&str]) -> Result<Vec<u8>, Halt> {
    let flag_count = args
        .iter()
        .take_while(|arg| matches!(**arg, "-e" | "-n"))
        .count();
    let (flags, operands) = args.split_at(flag_count);
    let mut text = if flags.contains(&"-e") {
        let unescaped = operands.iter().map(|operand| {
            unescape_as_python(operand)
                .ok_or_else(|| Halt::Refused(format!("echo -e: bad escape in '{operand}'")))
        });
        unescaped.collect::<Result<Vec<_>, _>>()?.join(" ")
    } else {
        operands.join(" ")
    };
    text.extend((!flags.contains(&"-n")).then_some('\n'));
    Ok(text.into())
}

/// Python's escapes, in which every byte and number stands for a character: `\xff` is two bytes.
fn unescape_as_python(text: &str) -> Option<String> {
    let mut characters = text.bytes().map(char::from).peekable();
    let mut unescaped = String::new();
    while let Some(character) = characters.next() {
        if character != '\\' {
            unescaped.push(character);
            continue;
        }
        match characters.next()? {
            '\n' => {}
            'N' => return None,
            quote @ ('\'' | '"') => unescaped.push(quote),
            first @ '0'..='7' => {
                let more = std::iter::from_fn(|| characters.next_if(|next| next.is_digit(8)));
                let digits: String = [first].into_iter().chain(more.take(2)).collect();
                unescaped.push(char::from_u32(u32::from_str_radix(&digits, 8).ok()?)?);
            }
            kind @ ('x' | 'u' | 'U') => {
                let length = 2 << "xuU".find(kind)?;
                let code = (0..length).try_fold(0, |code, _| {
                    Some(code << 4 | characters.next()?.to_digit(16)?)
                })?;
                unescaped.push(char::from_u32(code)?);
            }
            other => match simple_escape(other) {
                Some(meaning) => unescaped.push(meaning),
                None => unescaped.extend(['\\', other]),
            },
        }
    }
    Some(unescaped)
}
