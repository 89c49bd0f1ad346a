//! Finds the files that a link read.
//!
//! The compiler says what it gives the linker, start-up files and default libraries included. The
//! list may have more than the linker took, since `placement` works out what is really there.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use object::{archive, elf};
use regex::Regex;

use super::Unexplained;
use super::link_command::{LinkCommand, output_of, with_response_files};

/// The linker's options that name a file which it writes.
const OUTPUTS: [&str; 5] = ["o", "Map", "dependency-file", "why-extract", "reproduce"];

/// The linker's options that give names a meaning, or sections an order, which no object file shows.
const REARRANGING: [&str; 3] = ["wrap", "defsym", "sort-section"];

/// What a linker script does that with. The other branches pass over comments and quoted names.
static COMMANDS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?s)/\*.*?\*/|#[^\n]*|"[^"]*"|(=|\bSECTIONS\b)"#).expect("it is valid")
});

/// How LLVM's bitcode starts, bare and wrapped.
pub(super) const BITCODE: [&[u8]; 2] = [b"BC\xc0\xde", b"\xde\xc0\x17\x0b"];

/// Each is a real path.
#[derive(Default)]
pub(super) struct Inputs {
    /// Object files, and archives of them.
    pub objects: Vec<PathBuf>,
    /// Shared libraries, and the linker's plugins.
    pub libraries: Vec<PathBuf>,
    /// Whatever else is named, such as a version script.
    pub scripts: Vec<PathBuf>,
    pub linker: PathBuf,
}

struct Search<'a> {
    folder: &'a Path,
    library_folders: Vec<PathBuf>,
    seen: HashSet<PathBuf>,
    found: Inputs,
}

impl Inputs {
    pub fn of(command: &LinkCommand, output: &Path) -> Result<Self, Unexplained> {
        let ask = |question: &str| {
            let mut compiler = Command::new(&command.words[0]);
            let compiler = compiler.args(&command.words[1..]).arg(question);
            output_of(compiler.current_dir(&command.folder))
        };
        // Each command that the compiler would run is on a line that starts with a space.
        let (_, plan) = ask("-###")?;
        let [link] = Vec::from_iter(plan.lines().filter(|line| line.starts_with(' ')))[..] else {
            return Err(Unexplained::NoObjects);
        };
        let words = shlex::split(link).ok_or(Unexplained::NoCompiler)?;
        let words = with_response_files(words, &command.folder)?;
        let (linker, arguments) = words.split_first().ok_or(Unexplained::NoCompiler)?;
        // GCC leaves it to `collect2` to find the linker.
        let linker = match arguments
            .iter()
            .rev()
            .find_map(|it| it.strip_prefix("-fuse-ld="))
        {
            _ if !linker.ends_with("collect2") => linker.clone(),
            Some(kind) => ask(&format!("-print-prog-name=ld.{kind}"))?.0,
            None => ask("-print-prog-name=ld")?.0,
        };
        let linker = which::which_in(linker.trim(), std::env::var_os("PATH"), &command.folder)
            .map_err(|_| Unexplained::Unreadable(linker.trim().into()))?;

        let mut search = Search {
            folder: &command.folder,
            library_folders: Vec::new(),
            // A library's soname looks like an input.
            seen: HashSet::from([output.to_owned()]),
            found: Self {
                linker,
                ..Self::default()
            },
        };
        search.add_arguments(arguments)?;
        Ok(search.found)
    }
}

impl Search<'_> {
    fn add_arguments(&mut self, arguments: &[String]) -> Result<(), Unexplained> {
        let (mut words, mut names) = (arguments.iter().map(String::as_str), Vec::new());
        while let Some(word) = words.next() {
            let (option, value) = word.split_once('=').unwrap_or((word, ""));
            let option = option
                .strip_prefix('-')
                .map(|it| it.trim_start_matches('-'));
            let mut or_next = |value| match value {
                "" => words.next().unwrap_or_default(),
                value => value,
            };
            match option {
                Some(option) if REARRANGING.contains(&option) => {
                    return Err(Unexplained::Option(option.into()));
                }
                Some(option) if OUTPUTS.contains(&option) => _ = or_next(value),
                _ if let Some(folder) = word.strip_prefix("-L") => {
                    self.library_folders.push(self.folder.join(or_next(folder)));
                }
                _ if let Some(name) = word.strip_prefix("-l") => {
                    names.push(format!("-l{}", or_next(name)));
                }
                _ if let Some(script) = word.strip_prefix("-T") => names.push(script.into()),
                Some(_) => names.push(value.into()),
                None if is_object_name(word) && !self.folder.join(word).exists() => {
                    return Err(Unexplained::Unreadable(self.folder.join(word)));
                }
                None => names.push(word.into()),
            }
        }
        let is_static = arguments
            .iter()
            .any(|it| it.ends_with("static") && it.starts_with('-'));
        names
            .iter()
            .try_for_each(|name| self.add_name(name, is_static))
    }

    /// A name that is no file's is something else, such as an option's value.
    fn add_name(&mut self, name: &str, is_static: bool) -> Result<(), Unexplained> {
        let names = match name.strip_prefix("-l") {
            Some(rest) if let Some(exact) = rest.strip_prefix(':') => vec![exact.to_owned()],
            Some(stem) => vec![format!("lib{stem}.so"), format!("lib{stem}.a")],
            None if self.folder.join(name).is_file() => {
                return self.add_file(&self.folder.join(name));
            }
            // The linker looks for a script where it looks for libraries.
            None => vec![name.to_owned()],
        };
        let folders = self.library_folders.iter();
        let files = folders.flat_map(|folder| names.iter().map(|name| folder.join(name)));
        let files = files.filter(|file| file.is_file());
        // Where some libraries are static, any of them may be the one.
        let files = Vec::from_iter(files.take(if is_static { usize::MAX } else { 1 }));
        files.iter().try_for_each(|file| self.add_file(file))
    }

    fn add_file(&mut self, path: &Path) -> Result<(), Unexplained> {
        let path = path.canonicalize().ok().filter(|path| path.is_file());
        let Some(path) = path.filter(|path| self.seen.insert(path.clone())) else {
            return Ok(());
        };
        let mut start = Vec::new();
        let read = File::open(&path).and_then(|file| file.take(18).read_to_end(&mut start));
        read.map_err(|_| Unexplained::Unreadable(path.clone()))?;
        let is_elf = start.starts_with(&elf::ELFMAG);
        if BITCODE.iter().any(|magic| start.starts_with(magic)) {
            return Err(Unexplained::Bitcode(path));
        } else if start.starts_with(&archive::MAGIC)
            || start.starts_with(&archive::THIN_MAGIC)
            || (is_elf && start.ends_with(&elf::ET_REL.to_le_bytes()))
        {
            self.found.objects.push(path);
        } else if is_elf {
            self.found.libraries.push(path);
        } else {
            self.add_named_in(&path)?;
            self.found.scripts.push(path);
        }
        Ok(())
    }

    /// A linker script may name more inputs, as `libc.so` does.
    fn add_named_in(&mut self, script: &Path) -> Result<(), Unexplained> {
        let text = fs::read(script).map_err(|_| Unexplained::Unreadable(script.into()))?;
        let text = String::from_utf8_lossy(&text);
        if COMMANDS.captures_iter(&text).any(|it| it.get(1).is_some()) {
            return Err(Unexplained::Script(script.into()));
        }
        let words = text.split(|it: char| it.is_whitespace() || "(),;\"".contains(it));
        let mut is_included = false;
        for word in words.filter(|word| !word.is_empty()) {
            if word.starts_with("-l") || is_included || is_object_name(word) || word.contains(".so")
            {
                self.add_name(word, false)?;
            }
            is_included = word == "INCLUDE";
        }
        Ok(())
    }
}

fn is_object_name(word: &str) -> bool {
    word.ends_with(".o") || word.ends_with(".a")
}
