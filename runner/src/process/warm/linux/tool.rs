//! Which programs are worth a server, judged from their files, and whether those files have changed.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use object::elf::{self, FileHeader64};
use object::read::elf::{Dyn, FileHeader};
use object::{NativeEndian, ReadCache};

/// A program that links one of these spends milliseconds in the loader and in constructors.
const LLVM_LIBRARIES: [&str; 3] = ["libLLVM", "libclang-cpp", "libMLIR"];

/// LLVM's default build links its libraries into each tool, which is then known by its name.
const LLVM_TOOLS: [&str; 4] = ["llc", "opt", "clang", "lld"];

/// In a symbol or a library's name, these mean a runtime that sets itself up for one process.
const INSTRUMENTATION: [&str; 10] = [
    "__asan_",
    "__hwasan_",
    "__lsan_",
    "__msan_",
    "__tsan_",
    "__ubsan_",
    "__sanitizer_",
    "libclang_rt.",
    "san.so",
    "__llvm_profile_",
];

/// Enough of a file's state to tell that it was rewritten or replaced.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Stamp {
    identity: (u64, u64),
    size: u64,
    /// The inode's change time, which no program can set back.
    pub changed: Moment,
}

/// Seconds and nanoseconds, by the clock that stamps files.
pub(super) type Moment = (i64, i64);

pub(super) fn now() -> Moment {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::RealtimeCoarse);
    (time.tv_sec, time.tv_nsec)
}

pub(super) fn stamp(path: &Path) -> Option<Stamp> {
    let file = fs::metadata(path).ok()?;
    Some(Stamp {
        identity: (file.dev(), file.ino()),
        size: file.size(),
        changed: (file.ctime(), file.ctime_nsec()),
    })
}

/// A dynamically linked program that is built on LLVM.
pub(super) struct Tool {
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
        let file = &ReadCache::new(File::open(program).ok()?);
        let header = FileHeader64::<NativeEndian>::parse(file).ok()?;
        let sections = header.sections(NativeEndian, file).ok()?;
        let (dynamic, names_index) = sections.dynamic(NativeEndian, file).ok()??;
        let names = sections.section(names_index).ok()?;
        let names = object::read::elf::SectionHeader::data(names, NativeEndian, file).ok()?;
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
        let built_on_llvm = LLVM_LIBRARIES.into_iter().any(needs) || has_llvm_name(program);
        if !needs("libc.so.6") || !built_on_llvm || is_instrumented(names) {
            return None;
        }
        let real_path = fs::canonicalize(program).ok()?;
        let origin = real_path.parent()?.as_os_str().as_bytes();
        let library_dirs = values(elf::DT_RPATH)
            .chain(values(elf::DT_RUNPATH))
            .flat_map(|list| list.split_str(":"))
            .map(|dir| dir.replace("${ORIGIN}", origin).replace("$ORIGIN", origin))
            .map(|dir| OsStr::from_bytes(&dir).into())
            .collect();
        Some(Self { library_dirs })
    }
}

fn has_llvm_name(program: &Path) -> bool {
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    // Such as `llc-19`, `mlir-opt` and `ld.lld`.
    name.starts_with("llvm-")
        || name
            .split(['-', '.'])
            .any(|word| LLVM_TOOLS.contains(&word))
}

pub(super) fn is_instrumented(names: &[u8]) -> bool {
    INSTRUMENTATION.iter().any(|mark| names.contains_str(mark))
}
