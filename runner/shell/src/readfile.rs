//! The `%{readfile:…}` substitution, which is made only when its command runs.

use std::borrow::Cow;
use std::io;
use std::path::Path;

use super::halt::{Halt, describe};
use crate::commands::READFILE;
use crate::commands::syntax::Word;

/// Replaces each `%{readfile:NAME}` in `text` by what `text_for` gives for the name.
pub(crate) fn replace(
    mut text: &str,
    mut text_for: impl FnMut(&str) -> Result<String, Halt>,
) -> Result<String, Halt> {
    let mut replaced = String::new();
    while let Some((before, after)) = text.split_once(READFILE)
        && let Some((name, after)) = after.split_once('}')
    {
        replaced += before;
        replaced += &text_for(name)?;
        text = after;
    }
    Ok(replaced + text)
}

/// The words with each file's text in place, as lit's shell has them.
pub(crate) fn expand<'w>(words: &'w [Word], working_dir: &Path) -> Result<Cow<'w, [Word]>, Halt> {
    let read = |name: &str| {
        let path = working_dir.join(name);
        let shown = path.display();
        match std::fs::read_to_string(&path) {
            Ok(text) => Ok(text.replace("\r\n", "\n").replace('\r', "\n")),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(Halt::Rejected(format!(
                "File specified in readfile substitution does not exist: {shown}"
            ))),
            Err(error) => Err(Halt::Refused(format!("{shown}: {}", describe(&error)))),
        }
    };
    let mut replaced = Cow::Borrowed(words);
    for (index, word) in words.iter().enumerate() {
        if !word.is_glob && word.text.contains(READFILE) {
            replaced.to_mut()[index].text = replace(&word.text, read)?;
        }
    }
    Ok(replaced)
}
