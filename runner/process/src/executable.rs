//! Which tool a file is, by its name and by its contents.

use std::collections::HashMap;
use std::fs::{File, Metadata};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use bstr::ByteSlice;
use litrun_config::{Stamp, is_llvm_library};
use object::elf::{self, FileHeader64};
use object::read::elf::{Dyn, FileHeader, SectionHeader};
use object::{NativeEndian, ReadCache};

use crate::{ColdReason, lock, trace};

/// LLVM's own tools. A name may go on after a `-`, `.`, `_` or `+`, as in `llvm-mc` and `clang++`.
const LLVM_TOOLS: [&str; 14] = [
    "clang",
    "dsymutil",
    "ld.lld",
    "ld64.lld",
    "llc",
    "lld",
    "llvm",
    "mlir-opt",
    "mlir-translate",
    "obj2yaml",
    "opt",
    "sancov",
    "wasm-ld",
    "yaml2obj",
];

/// LLVM's default build links its libraries into each tool, so a project's own tool may show that it
/// is built on LLVM only by one of these words in its name, as `triton-opt` does.
const LLVM_WORDS: [&str; 6] = ["clang", "llc", "lld", "llvm", "opt", "translate"];

/// Each of LLVM's tools starts with `InitLLVM`, or leaves all of `main` to a library that does.
const LLVM_START_SYMBOLS: [&str; 4] = [
    "_ZN4llvm8InitLLVM",
    "optMain",
    "MlirOptMain",
    "mlirTranslateMain",
];

/// The text that `InitLLVM` brings with it, for a tool that shows no symbols.
const LLVM_START_TEXT: &str = "and include the crash backtrace";

const PTXAS_BANNER: &str = "Ptx optimizing assembler";

/// In the name of a symbol, section or library, these mean a runtime that is set up for one process.
const INSTRUMENTATION: [&str; 14] = [
    "__asan_",
    "__hwasan_",
    "__lsan_",
    "__msan_",
    "__tsan_",
    "__ubsan_",
    "__sanitizer_",
    "__sancov_",
    "libclang_rt.",
    "san.so",
    "__llvm_profile_",
    "__llvm_prf_",
    "__monstartup",
    "xray_instr_map",
];

/// gcov's runtime shows no symbol and has no section, but it holds the name of this variable.
const GCOV_TEXT: &str = "GCOV_PREFIX";

/// In a table of names, the C library's functions that start a process or a timer. The signal from
/// either would interrupt a system call that a watcher holds.
const STARTS_A_PROCESS_OR_TIMER: [&str; 12] = [
    "\0alarm\0",
    "\0execl",
    "\0execv",
    "\0fork\0",
    "\0vfork\0",
    "\0popen",
    "\0posix_spawn",
    "\0pthread_kill",
    "\0setitimer",
    "\0system\0",
    "\0timer_create",
    "\0ualarm",
];

/// The most files that are remembered. A suite may build any number.
const MAX_REMEMBERED: usize = 1024;

/// One version of a program's file. Each fact is read when it is first asked for.
pub struct Executable {
    path: PathBuf,
    metadata: Metadata,
    elf: OnceLock<Option<ElfFacts>>,
    origin: OnceLock<Result<Origin, ColdReason>>,
    texts: Mutex<HashMap<&'static str, bool>>,
}

/// Who made a program that can be started warm.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    /// It is one of LLVM's own tools, or ptxas.
    Known,
    BuiltOnLlvm,
}

/// What the headers of a dynamically linked program say.
struct ElfFacts {
    needs_glibc: bool,
    needs_llvm: bool,
    is_instrumented: bool,
    starts_as_llvm: bool,
    starts_others: bool,
    /// The start and size of each section of constants.
    constants: Vec<(u64, u64)>,
}

/// Whether a program of this name would be one of LLVM's own tools, or ptxas.
pub(crate) fn has_known_name(program: &Path) -> bool {
    is_named(program, "ptxas") || LLVM_TOOLS.iter().any(|tool| is_named(program, tool))
}

/// Whether it is named like one of those, or like a project's own tool that is built on LLVM.
pub fn has_llvm_name(program: &Path) -> bool {
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    has_known_name(program) || name.split(['-', '.']).any(|it| LLVM_WORDS.contains(&it))
}

fn is_named(program: &Path, tool: &str) -> bool {
    let name = program.file_name().unwrap_or_default().as_encoded_bytes();
    let rest = name.strip_prefix(tool.as_bytes());
    matches!(rest, Some([] | [b'-' | b'.' | b'_' | b'+', ..]))
}

pub(crate) fn is_instrumented(names: &[u8]) -> bool {
    contains_any(names, &INSTRUMENTATION)
}

pub(crate) fn is_set_id(metadata: &Metadata) -> bool {
    metadata.mode() & 0o6000 != 0
}

fn contains_any(names: &[u8], marks: &[&str]) -> bool {
    marks.iter().any(|mark| names.contains_str(mark))
}

impl Executable {
    /// The file at `path`, which has this metadata.
    pub fn at(path: &Path, metadata: Metadata) -> Arc<Self> {
        static SEEN: LazyLock<Mutex<HashMap<PathBuf, Arc<Executable>>>> =
            LazyLock::new(Mutex::default);
        let mut seen = lock(&SEEN);
        let stamp = Stamp::of_metadata(&metadata);
        if let Some(known) = seen.get(path).filter(|it| it.stamp() == stamp) {
            return Arc::clone(known);
        }
        if seen.len() == MAX_REMEMBERED {
            seen.clear();
        }
        let new = Arc::new(Self {
            path: path.into(),
            metadata,
            elf: OnceLock::new(),
            origin: OnceLock::new(),
            texts: Mutex::default(),
        });
        seen.insert(path.into(), Arc::clone(&new));
        new
    }

    pub(crate) fn stamp(&self) -> Stamp {
        Stamp::of_metadata(&self.metadata)
    }

    /// Whether it is machine code that has this text among its constants.
    pub fn holds(&self, text: &'static str) -> bool {
        let search = || {
            let file = File::open(&self.path).ok()?;
            let whole = [(0, self.metadata.len())];
            match self.elf() {
                Some(elf) => holds_text(&file, &elf.constants, text),
                None => is_machine_code(&file).then(|| holds_text(&file, &whole, text))?,
            }
        };
        let mut texts = lock(&self.texts);
        *(texts.entry(text)).or_insert_with(|| trace::unobserved(search) == Some(true))
    }

    /// Whether the program does its own work. A script, or a program such as `env` or `sh`, can start
    /// any other, and a set-id one changes its user.
    pub(crate) fn does_its_own_work(&self) -> bool {
        let is_compiler = |elf: &ElfFacts| elf.needs_llvm || has_llvm_name(&self.path);
        !is_set_id(&self.metadata)
            && (self.elf()).is_some_and(|elf| !elf.starts_others || is_compiler(elf))
    }

    /// Fails with the reason why the program cannot have a fork server.
    pub(crate) fn origin(&self) -> Result<Origin, ColdReason> {
        *self.origin.get_or_init(|| {
            let elf = (self.elf().filter(|it| it.needs_glibc)).ok_or(ColdReason::NotDynamic)?;
            let is_known = || match is_named(&self.path, "ptxas") {
                true => self.holds(PTXAS_BANNER),
                false => elf.starts_as_llvm || self.holds(LLVM_START_TEXT),
            };
            match () {
                () if !elf.needs_llvm && !has_llvm_name(&self.path) => {
                    Err(ColdReason::NotBuiltOnLlvm)
                }
                // The loader ignores a preload for such a program.
                () if is_set_id(&self.metadata) => Err(ColdReason::SetId),
                () if elf.is_instrumented || self.holds(GCOV_TEXT) => Err(ColdReason::Instrumented),
                () if has_known_name(&self.path) && is_known() => Ok(Origin::Known),
                () => Ok(Origin::BuiltOnLlvm),
            }
        })
    }

    fn elf(&self) -> Option<&ElfFacts> {
        let read = || ElfFacts::read(&self.path).filter(|_| self.metadata.is_file());
        self.elf.get_or_init(|| trace::unobserved(read)).as_ref()
    }
}

impl ElfFacts {
    fn read(path: &Path) -> Option<Self> {
        let cache = &ReadCache::new(File::open(path).ok()?);
        let header = FileHeader64::<NativeEndian>::parse(cache).ok()?;
        let sections = header.sections(NativeEndian, cache).ok()?;
        let (dynamic, names_index) = sections.dynamic(NativeEndian, cache).ok()??;
        let data = |index| sections.section(index).ok()?.data(NativeEndian, cache).ok();
        let names = data(names_index)?;
        let section_names = data(header.section_strings_index(NativeEndian, cache).ok()?)?;
        let needed = (dynamic.iter())
            .filter(|entry| entry.tag32(NativeEndian) == Some(elf::DT_NEEDED))
            .filter_map(|entry| {
                let start = usize::try_from(entry.d_val(NativeEndian)).ok()?;
                names.get(start..)?.split_str("\0").next()
            });
        // mold keeps strings in a section of their own, `.rodata.str`.
        let constants = sections.iter().filter(|section| {
            let name = sections.section_name(NativeEndian, section);
            name.is_ok_and(|name| name.starts_with(b".rodata"))
        });
        Some(Self {
            needs_glibc: needed.clone().any(|it| it == b"libc.so.6"),
            needs_llvm: needed.clone().any(|it| is_llvm_library(&it.to_str_lossy())),
            is_instrumented: is_instrumented(names) || is_instrumented(section_names),
            starts_as_llvm: contains_any(names, &LLVM_START_SYMBOLS),
            starts_others: contains_any(names, &STARTS_A_PROCESS_OR_TIMER),
            constants: Vec::from_iter(constants.filter_map(|it| it.file_range(NativeEndian))),
        })
    }
}

/// Whether the file is ELF or Mach-O, and not a script that could do anything.
fn is_machine_code(file: &File) -> bool {
    let mut magic = [0; 4];
    file.read_exact_at(&mut magic, 0).is_ok()
        && matches!(
            &magic,
            b"\x7fELF" | b"\xcf\xfa\xed\xfe" | b"\xca\xfe\xba\xbe"
        )
}

/// Whether the text is in one of these parts of the file, each a start and a size. They can be tens of
/// megabytes, and are read in pieces.
fn holds_text(file: &File, ranges: &[(u64, u64)], text: &str) -> Option<bool> {
    const STEP: usize = 64 << 10;
    let mut buffer = vec![0; STEP + text.len()];
    for &(start, size) in ranges {
        for offset in (0..size).step_by(STEP) {
            let length = (size - offset).min(buffer.len() as u64) as usize;
            let piece = &mut buffer[..length];
            file.read_exact_at(piece, start.checked_add(offset)?).ok()?;
            if piece.contains_str(text) {
                return Some(true);
            }
        }
    }
    Some(false)
}
