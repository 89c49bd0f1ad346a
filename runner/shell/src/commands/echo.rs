//! `echo`, where bash's and the system's agree.

/// What both bash's and the system's `echo` print. `None` where they may differ.
pub fn portable(args: &[&str]) -> Option<Vec<u8>> {
    if let ["--help" | "--version"] = args {
        return None;
    }
    let is_flag = |arg: &&&str| {
        let letters = arg.strip_prefix('-').unwrap_or_default();
        !letters.is_empty() && letters.chars().all(|letter| "neE".contains(letter))
    };
    let (flags, operands) = args.split_at(args.iter().take_while(is_flag).count());
    let flags = flags.concat();
    let mut text = operands.join(" ");
    if flags.rfind('e') > flags.rfind('E') {
        let mut characters = text.chars();
        let mut unescaped = String::new();
        while let Some(character) = characters.next() {
            unescaped.push(match character {
                '\\' => simple_escape(characters.next()?)?,
                _ => character,
            });
        }
        text = unescaped;
    }
    text.extend((!flags.contains('n')).then_some('\n'));
    Some(text.into())
}

/// The character that a backslash and this letter stand for.
pub fn simple_escape(letter: char) -> Option<char> {
    let position = "abfnrtv\\".find(letter)?;
    Some(b"\x07\x08\x0c\n\r\t\x0b\\"[position].into())
}
