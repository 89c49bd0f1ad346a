//! What is known of each program: its role, and the files that its arguments make it touch.
//!
//! Everything here is a list of what is known. A program, option or form that is not on it may
//! read and write anything.

mod flags;
mod utilities;

use std::sync::LazyLock;

use super::model::PTXAS_OBJECT;
use super::{Call, Role, is_listed, unversioned_name};
use flags::{Flags, Scan};

static LLVM: LazyLock<Flags> =
    LazyLock::new(|| Flags::parse(&[include_str!("llvm.txt"), include_str!("llvm_passes.txt")]));
static CLANG: LazyLock<Flags> = LazyLock::new(|| Flags::parse(&[include_str!("clang.txt")]));
static MLIR: LazyLock<Flags> = LazyLock::new(|| Flags::parse(&[include_str!("mlir.txt")]));
static INSPECTORS: LazyLock<Flags> =
    LazyLock::new(|| Flags::parse(&[include_str!("inspectors.txt")]));
static PTXAS: LazyLock<Flags> = LazyLock::new(|| {
    Flags::parse(&["o> output-file> arch= gpu-name= machine= opt-level= \
        c compile-only m32 m64 O0 O1 O2 O3 g lineinfo v verbose w"])
});

const INSPECTOR_NAMES: &str = "llvm-bcanalyzer llvm-dwarfdump llvm-mca llvm-nm llvm-objdump \
    llvm-readelf llvm-readobj llvm-size";
const COMPARERS: &str = "cksum cmp comm diff llvm-diff md5sum sha1sum sha256sum";
/// The actions of `clang -cc1` that write beside their input when there is no `-o`.
const CLANG_MAKERS: &str = "-S -emit-llvm -emit-llvm-bc -emit-obj -emit-pch";

/// Whether a word names a program that tells if two files are equal.
pub(super) fn compares(word: &str) -> bool {
    is_listed(COMPARERS, unversioned_name(word))
}

/// Fills in the call's role and what its arguments say of files.
pub(super) fn describe(call: &mut Call) {
    let args = std::mem::take(&mut call.args);
    let program = call.program.clone();
    call.role = match unversioned_name(&program) {
        name @ ("llc" | "opt" | "llvm-mc" | "llvm-as" | "llvm-dis") => llvm_tool(call, name, &args),
        "mlir-opt" => {
            call.note(&MLIR.scan(&args));
            Role::Compiler
        }
        "clang" | "clang++" if args.first().is_some_and(|first| first == "-cc1") => {
            clang(call, &args[1..])
        }
        "ptxas" => {
            let scan = PTXAS.scan(&args);
            call.note(&scan);
            if scan.writes.is_empty() {
                call.writes.add(&call.folder, PTXAS_OBJECT);
            }
            Role::Ptxas
        }
        "FileCheck" => filecheck(call, &args),
        "count" => Role::Count,
        name if is_listed(INSPECTOR_NAMES, name) => {
            call.note(&INSPECTORS.scan(&args));
            Role::Filter
        }
        name => utilities::describe(call, name, &args),
    };
    call.args = args;
}

fn llvm_tool(call: &mut Call, name: &str, args: &[String]) -> Role {
    let scan = LLVM.scan(args);
    call.note(&scan);
    let reads_file = !scan.operands.is_empty();
    call.writes.is_complete &= match name {
        // Given a file and no `-o`, these write beside it.
        "llc" | "llvm-as" => scan.names_output || !reads_file,
        // For an input of several modules it numbers its output's name, even when that is `-`.
        "llvm-dis" => !scan.names_output && !reads_file,
        _ => true,
    };
    // Assembly may have `.include`.
    call.reads.is_complete &= name != "llvm-mc";
    Role::Compiler
}

fn clang(call: &mut Call, args: &[String]) -> Role {
    let scan = CLANG.scan(args);
    call.note(&scan);
    let makes_file = args.iter().any(|arg| is_listed(CLANG_MAKERS, arg));
    call.writes.is_complete &= scan.names_output || !makes_file;
    // Source may have `#include`.
    call.reads.is_complete = false;
    Role::Compiler
}

/// No option of FileCheck writes a file.
fn filecheck(call: &mut Call, args: &[String]) -> Role {
    static FLAGS: LazyLock<Flags> = LazyLock::new(|| {
        Flags::parse(&[
            "input-file< check-prefix= check-prefixes= comment-prefixes= \
            implicit-check-not= dump-input= dump-input-filter= dump-input-context= D=",
        ])
    });
    let has_response_file = args.iter().any(|arg| arg.starts_with('@'));
    call.note(&Scan {
        has_unknown: false,
        ..FLAGS.scan(args)
    });
    call.reads.is_complete &= !has_response_file;
    Role::FileCheck
}

impl Call {
    /// Takes the operands for inputs.
    fn note(&mut self, scan: &Scan<'_>) {
        for name in scan.operands.iter().chain(&scan.reads) {
            self.reads.add(&self.folder, name);
        }
        for name in &scan.writes {
            self.writes.add(&self.folder, name);
        }
        if scan.has_unknown {
            self.forget_files();
        }
    }
}
