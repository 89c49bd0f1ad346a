//! Reads a header's words into options, and writes options as a header.

use super::{
    ARGUMENTS, FilterEffect, Globals, HeaderError, HeaderRegex, NEWEST_VERSION, NOTE, Options,
    Switch,
};
use crate::generate::format::Format;

/// Each switch's spelling, and the one that turns it off again if there is one.
const SPELLINGS: &[(Switch, &str, &str)] = &[
    (Switch::ExtraScrub, "--extra_scrub", ""),
    (
        Switch::KeepStackOffsets,
        "--no_x86_scrub_sp",
        "--x86_scrub_sp",
    ),
    (Switch::ScrubRip, "--x86_scrub_rip", "--no_x86_scrub_rip"),
    (Switch::KeepMemoryShuffles, "--no_x86_scrub_mem_shuffle", ""),
    (Switch::FixedStack, "--print-fixed-stack", ""),
    (Switch::PreserveNames, "-p", ""),
    (Switch::PreserveNames, "--preserve-names", ""),
    (Switch::Signature, "--function-signature", ""),
    (Switch::ScrubAttributes, "--scrub-attributes", ""),
    (Switch::CheckAttributes, "--check-attributes", ""),
    (Switch::GeneratedFunctions, "--include-generated-funcs", ""),
    (Switch::Disabled, "--disable", "--enable"),
    (
        Switch::NoUnusedPrefixes,
        "--no-generate-body-for-unused-prefixes",
        "",
    ),
    (Switch::ResetNames, "--reset-variable-names", ""),
    (Switch::Comments, "--check-inst-comments", ""),
    (Switch::X86ExtraScrub, "--x86_extra_scrub", ""),
    (Switch::Unique, "--unique", ""),
    (Switch::Sort, "--sort", ""),
];

const GLOBALS: [(Globals, &str); 3] = [
    (Globals::None, "none"),
    (Globals::Smart, "smart"),
    (Globals::All, "all"),
];

const FILTERS: [(FilterEffect, &str); 3] = [
    (FilterEffect::Keep, "--filter"),
    (FilterEffect::Drop, "--filter-out"),
    (FilterEffect::DropAllAfter, "--filter-out-after"),
];

impl Options {
    pub fn from_header(line: &str) -> Result<Self, HeaderError> {
        let (_, note) = line.split_once(NOTE).ok_or(HeaderError::Missing)?;
        let script = note.split_whitespace().next().unwrap_or_default();
        let format = (Format::ALL.into_iter())
            .find(|format| script.ends_with(format.script()))
            .ok_or_else(|| HeaderError::UnsupportedScript(script.to_owned()))?;
        let mut options = Self::newest(format);
        options.version = 1;
        if let Some((_, arguments)) = note.rsplit_once(ARGUMENTS) {
            options.read(&split_arguments(arguments)?)?;
        }
        Ok(options)
    }

    fn read(&mut self, mut words: &[String]) -> Result<(), HeaderError> {
        while let [option, rest @ ..] = words {
            let count = rest.iter().take_while(|word| !is_option(word)).count();
            let mut values: Vec<&str> = rest[..count].iter().map(String::as_str).collect();
            let name = option.split_once('=').map_or(&**option, |(name, value)| {
                values.insert(0, value);
                name
            });
            if !(self.format.takes(name) && self.set(name, &values)?) {
                let (given, script) = (words[..=count].join(" "), self.format.script());
                return Err(HeaderError::UnsupportedOption { given, script });
            }
            words = &rest[count..];
        }
        Ok(())
    }

    /// Whether the option is one that we know.
    fn set(&mut self, name: &str, values: &[&str]) -> Result<bool, HeaderError> {
        let switch = (SPELLINGS.iter()).find(|(_, on, off)| [*on, *off].contains(&name));
        let filter = meaning(&FILTERS, name);
        let patterns = |wrap: fn(&str) -> String| -> Result<Vec<HeaderRegex>, HeaderError> {
            values
                .iter()
                .map(|text| HeaderRegex::new(text, wrap))
                .collect()
        };
        match (name, values) {
            (_, []) if let Some(&(switch, on, _)) = switch => {
                self.switches.retain(|other| *other != switch);
                self.switches.extend((name == on).then_some(switch));
            }
            (_, [text]) if let Some(effect) = filter => {
                (self.filters).push((effect, HeaderRegex::new(text, str::to_owned)?));
            }
            ("--force-update" | "--update-only" | "-u" | "--verbose" | "-v", []) => {}
            ("--function", [name]) => self.function = Some(name.to_string()),
            ("--tool", [name]) => self.tool = Some(name.to_string()),
            ("--default-march", [name]) => self.default_march = Some(name.to_string()),
            ("--prefix-filecheck-ir-name", [text]) => self.clash_prefix = Some(text.to_string()),
            ("--check-globals", []) => self.globals = Some(Globals::All),
            ("--check-globals", [which]) if let Some(globals) = meaning(&GLOBALS, which) => {
                self.globals = Some(globals);
            }
            ("--global-value-regex", [_, ..]) => {
                self.global_patterns = patterns(|name| format!("^[@!]{name} = "))?;
            }
            ("--global-hex-value-regex", [_, ..]) => {
                self.hex_patterns = patterns(|name| format!("^@{name} = "))?;
            }
            ("--replace-value-regex", [_, ..]) => self.value_patterns = patterns(str::to_owned)?,
            ("--functions", [_, ..]) => self.function_patterns = patterns(str::to_owned)?,
            ("--version", [number]) if let Ok(version @ 1..=NEWEST_VERSION) = number.parse() => {
                self.version = version;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// The header without its comment marker. Like the scripts, it leaves out defaults and gives
    /// the options in a fixed order.
    pub fn header(&self) -> String {
        let switch = |switch: Switch| {
            let (_, on, _) = SPELLINGS.iter().find(|(other, ..)| *other == switch)?;
            self.switches.contains(&switch).then(|| on.to_string())
        };
        let valued = |name: &str, value: Option<&str>| Some(format!("{name} {}", value?));
        let listed = |name: &str, patterns: &[HeaderRegex]| {
            let quoted = patterns.iter().map(|it| format!("\"{}\"", it.text));
            valued(
                name,
                quoted.reduce(|all, next| all + " " + &next).as_deref(),
            )
        };
        let signature = switch(Switch::Signature).filter(|_| self.version < 2);
        let function = valued("--function", self.function.as_deref());
        let mut words = match self.format {
            Format::Assembly => vec![
                function,
                switch(Switch::ExtraScrub),
                switch(Switch::KeepStackOffsets),
                switch(Switch::ScrubRip),
                switch(Switch::KeepMemoryShuffles),
                valued("--tool", self.tool.as_deref()),
                valued("--default-march", self.default_march.as_deref()),
            ],
            Format::Mir => vec![switch(Switch::FixedStack)],
            Format::Ir => vec![
                valued("--tool", self.tool.as_deref().filter(|tool| *tool != "opt")),
                function,
                switch(Switch::PreserveNames),
                signature,
                switch(Switch::ScrubAttributes),
                switch(Switch::CheckAttributes),
                self.globals_argument(),
                switch(Switch::Comments),
            ],
            Format::Analysis => vec![function],
            Format::Assembler => vec![
                valued("--tool", self.tool.as_deref()),
                valued("--default-march", self.default_march.as_deref()),
                switch(Switch::Unique),
                switch(Switch::Sort),
            ],
            Format::Clang => vec![
                listed("--functions", &self.function_patterns),
                switch(Switch::X86ExtraScrub),
                signature,
                switch(Switch::CheckAttributes),
                self.globals_argument(),
            ],
        };
        for (effect, pattern) in &self.filters {
            let word = Some(format!(
                "{} \"{}\"",
                spelling(&FILTERS, *effect),
                pattern.text
            ));
            if !words.contains(&word) {
                words.push(word);
            }
        }
        words.extend([
            switch(Switch::GeneratedFunctions),
            switch(Switch::Disabled),
            listed("--replace-value-regex", &self.value_patterns),
            valued("--prefix-filecheck-ir-name", self.clash_prefix.as_deref()),
            listed("--global-value-regex", &self.global_patterns),
            listed("--global-hex-value-regex", &self.hex_patterns),
            switch(Switch::NoUnusedPrefixes),
            (self.version > 1).then(|| format!("--version {}", self.version)),
        ]);
        let note = format!("{NOTE}utils/{}", self.format.script());
        match words.into_iter().flatten().collect::<Vec<_>>().join(" ") {
            arguments if arguments.is_empty() => note,
            arguments => format!("{note} {ARGUMENTS} {arguments}"),
        }
    }

    fn globals_argument(&self) -> Option<String> {
        match self.globals() {
            globals if globals == self.default_globals() => None,
            Globals::All if self.version < 4 => Some("--check-globals".to_owned()),
            globals => Some(format!("--check-globals {}", spelling(&GLOBALS, globals))),
        }
    }
}

fn meaning<T: Copy>(table: &[(T, &str)], word: &str) -> Option<T> {
    table.iter().find(|row| row.1 == word).map(|row| row.0)
}

fn spelling<T: PartialEq>(table: &[(T, &'static str)], value: T) -> &'static str {
    table
        .iter()
        .find(|row| row.0 == value)
        .map_or("", |row| row.1)
}

fn is_option(word: &str) -> bool {
    word.starts_with('-') && !word.contains(' ')
}

/// Splits as Python's `shlex` does. The `shlex` crate would change regexes: it takes `#` for a
/// comment, and drops the backslash of `"\$"`.
fn split_arguments(text: &str) -> Result<Vec<String>, HeaderError> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut quote = None;
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        if quote.is_none() && c.is_whitespace() {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match (quote, c) {
            (None, '"' | '\'') => quote = Some(c),
            (Some(open), _) if open == c => quote = None,
            (None, '\\') => word.extend(chars.next()),
            (Some('"'), '\\') => word.push(chars.next_if(|c| "\"\\".contains(*c)).unwrap_or(c)),
            _ => word.push(c),
        }
    }
    if quote.is_some() {
        return Err(HeaderError::OpenQuote);
    }
    words.extend(word.filter(|word| !word.is_empty()));
    Ok(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_header_is_written_in_the_scripts_order_without_defaults() {
        for (script, given, written) in [
            (
                "llc_",
                "--version=2 --x86_scrub_rip --x86_scrub_sp",
                "--x86_scrub_rip --version 2",
            ),
            (
                "llc_",
                r##"--filter '#' --filter-out "\$a b""##,
                r##"--filter "#" --filter-out "\$a b""##,
            ),
            (
                "llc_",
                "--force-update --disable --enable --tool x",
                "--tool x",
            ),
            (
                "",
                "--function-signature --check-globals all --version 3",
                "--check-globals --version 3",
            ),
            (
                "",
                "--check-globals --version 4",
                "--check-globals all --version 4",
            ),
            (
                "",
                "--check-globals smart --preserve-names --version 5",
                "-p --version 5",
            ),
            (
                "",
                "--global-value-regex a b.* --tool opt",
                r#"--global-value-regex "a" "b.*""#,
            ),
        ] {
            let header =
                |words| format!("{NOTE}utils/update_{script}test_checks.py {ARGUMENTS} {words}");
            let options = Options::from_header(&header(given)).unwrap();
            assert_eq!(options.header(), header(written));
        }
    }
}
