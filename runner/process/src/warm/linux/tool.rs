//! What a program's file says about it: whether it can have a server, and whether it is a tool that
//! litrun knows.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bstr::ByteSlice;
use litrun_config::is_llvm_library;
use object::elf::{self, FileHeader64};
use object::read::elf::{Dyn, FileHeader, SectionHeader};
use object::{NativeEndian, ReadCache};

use crate::warm::Known;

/// LLVM's default build links its libraries into each tool, whose name then has one of these words.
const LLVM_WORDS: [&str; 4] = ["llc", "opt", "clang", "lld"];

/// LLVM's own tools that only turn their input into output. Those that run their input, such as
/// `lli`, are left out.
const KNOWN_LLVM_TOOLS: [&str; 17] = [
    "clang",
    "llc",
    "llvm-as",
    "llvm-bcanalyzer",
    "llvm-dis",
    "llvm-dwarfdump",
    "llvm-extract",
    "llvm-link",
    "llvm-mc",
    "llvm-mca",
    "llvm-nm",
    "llvm-objdump",
    "llvm-readelf",
    "llvm-readobj",
    "mlir-opt",
    "mlir-translate",
    "opt",
];

/// Each of those tools starts with `InitLLVM`, or leaves all of `main` to a library that does.
const LLVM_START_SYMBOLS: [&str; 3] = ["_ZN4llvm8InitLLVM", "optMain", "MlirOptMain"];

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

const PLUGIN_FLAGS: [&str; 5] = [
    "load",
    "load-pass-plugin",
    "load-dialect-plugin",
    "fplugin",
    "fpass-plugin",
];

/// The time by the clock that stamps files.
pub(super) fn now() -> SystemTime {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::RealtimeCoarse);
    UNIX_EPOCH + Duration::try_from(time).unwrap_or_default()
}

/// A dynamically linked program that is built on LLVM, or is ptxas, and is not instrumented.
pub(super) struct Tool {
    pub known: Option<Known>,
    /// Where the program itself asks the loader to look for libraries.
    pub library_dirs: Vec<PathBuf>,
}

impl Tool {
    pub fn examine(program: &Path) -> Option<Self> {
        let metadata = fs::metadata(program).ok()?;
        // The loader ignores a preload for a set-user-id or set-group-id program.
        if !metadata.is_file() || metadata.mode() & (libc::S_ISUID | libc::S_ISGID) != 0 {
            return None;
        }
        let file = File::open(program).ok()?;
        let cache = &ReadCache::new(&file);
        let header = FileHeader64::<NativeEndian>::parse(cache).ok()?;
        let sections = header.sections(NativeEndian, cache).ok()?;
        let (dynamic, names_index) = sections.dynamic(NativeEndian, cache).ok()??;
        let data = |index| sections.section(index).ok()?.data(NativeEndian, cache).ok();
        let names = data(names_index)?;
        let section_names = data(header.section_strings_index(NativeEndian, cache).ok()?)?;
        let values = |tag: u32| {
            let entries = dynamic
                .iter()
                .filter(move |entry| entry.tag32(NativeEndian) == Some(tag));
            entries.filter_map(|entry| {
                let start = usize::try_from(entry.d_val(NativeEndian)).ok()?;
                names.get(start..)?.split_str("\0").next()
            })
        };

        let needs = |name: &str| values(elf::DT_NEEDED).any(|it| it.starts_with_str(name));
        let needs_llvm = values(elf::DT_NEEDED).any(|it| is_llvm_library(&it.to_str_lossy()));
        let claimed = claimed_by_name(program);
        let is_worth_it = claimed.is_some() || needs_llvm || has_llvm_name(program);
        if !needs("libc.so.6")
            || !is_worth_it
            || is_instrumented(names)
            || is_instrumented(section_names)
        {
            return None;
        }
        // mold keeps strings in a section of their own, `.rodata.str`.
        let constants = sections.iter().filter(|section| {
            let name = sections.section_name(NativeEndian, section);
            name.is_ok_and(|name| name.starts_with(b".rodata"))
        });
        let ranges = Vec::from_iter(constants.filter_map(|it| it.file_range(NativeEndian)));
        let holds = |text| holds_text(&file, &ranges, text);
        if holds(GCOV_TEXT)? {
            return None;
        }
        let known = claimed.filter(|claimed| match claimed {
            Known::Llvm => {
                contains_any(names, &LLVM_START_SYMBOLS) || holds(LLVM_START_TEXT) == Some(true)
            }
            Known::Ptxas => holds(PTXAS_BANNER) == Some(true),
        });

        let real_path = fs::canonicalize(program).ok()?;
        let origin = real_path.parent()?.as_os_str().as_bytes();
        let library_dirs = values(elf::DT_RPATH)
            .chain(values(elf::DT_RUNPATH))
            .flat_map(|list| list.split_str(":"))
            .map(|dir| dir.replace("${ORIGIN}", origin).replace("$ORIGIN", origin))
            .map(|dir| OsStr::from_bytes(&dir).into())
            .collect();
        Some(Self {
            known,
            library_dirs,
        })
    }
}

/// Whether the text is in one of these parts of the file, each a start and a size. They can be tens of
/// megabytes, and are read in pieces.
fn holds_text(file: &File, ranges: &[(u64, u64)], text: &str) -> Option<bool> {
    const STEP: usize = 256 << 10;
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

/// Whether the file is named for this tool, as `llc`, `llc-19` and `llc.old` are for llc.
fn is_named(program: &Path, tool: &str) -> bool {
    let name = program.file_name().unwrap_or_default().as_bytes();
    let rest = name.strip_prefix(tool.as_bytes());
    matches!(rest, Some([] | [b'-' | b'.' | b'_' | b'+', ..]))
}

/// What the program is, if its contents bear its name out.
pub(super) fn claimed_by_name(program: &Path) -> Option<Known> {
    if is_named(program, "ptxas") {
        return Some(Known::Ptxas);
    }
    let is_listed = KNOWN_LLVM_TOOLS.iter().any(|tool| is_named(program, tool));
    is_listed.then_some(Known::Llvm)
}

/// Whether a known tool runs nothing but its own code for this command: it loads no plugin, and is
/// not clang's driver.
pub(super) fn keeps_to_itself(program: &Path, args: &[OsString]) -> bool {
    let loads_plugin = |argument: &OsString| {
        let flag = argument.as_bytes().split_str("=").next().unwrap_or(b"");
        let name = flag.trim_start_with(|it| it == '-');
        name.len() < flag.len() && PLUGIN_FLAGS.iter().any(|it| it.as_bytes() == name)
    };
    let is_driver = is_named(program, "clang") && args.get(1).is_none_or(|it| it != "-cc1");
    !is_driver && !args.iter().any(loads_plugin)
}

fn has_llvm_name(program: &Path) -> bool {
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    // Such as `llvm-ar`, `triton-opt` and `ld.lld`.
    name.starts_with("llvm-")
        || name
            .split(['-', '.'])
            .any(|word| LLVM_WORDS.contains(&word))
}

pub(super) fn is_instrumented(names: &[u8]) -> bool {
    contains_any(names, &INSTRUMENTATION)
}

fn contains_any(names: &[u8], marks: &[&str]) -> bool {
    marks.iter().any(|mark| names.contains_str(mark))
}
