//! Compiles the libraries that litrun embeds: the fork server, and the one that `--affected` needs.
//!
//! Cargo cannot embed one crate's shared library in another, so this calls the compiler itself.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=preload");
    println!("cargo::rustc-check-cfg=cfg(fork_server, tracer)");
    let target = setting("TARGET");
    // The library's system call numbers and layouts are those of these two targets.
    if !["x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"].contains(&target.as_str()) {
        return;
    }

    let library = compile("preload/lib.rs", "preload");
    let mut bytes = fs::read(&library).expect("rustc wrote the library");
    initialise_first(&mut bytes);
    fs::write(&library, bytes).expect("the library can be rewritten");
    println!("cargo::rustc-cfg=fork_server");
    if target.starts_with("x86_64") {
        compile("preload/audit.rs", "audit");
        println!("cargo::rustc-cfg=tracer");
    }
}

fn setting(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

/// Makes `NAME.so` in the output folder, and returns its path.
fn compile(source: &str, name: &str) -> PathBuf {
    let library = PathBuf::from(setting("OUT_DIR")).join(format!("{name}.so"));
    let mut rustc = Command::new(setting("RUSTC"));
    rustc
        .args([source, "--edition=2024", "--target", &setting("TARGET")])
        .args([
            &format!("--crate-name=litrun_{name}"),
            "--crate-type=cdylib",
        ])
        .args(["-Copt-level=2", "-Clto", "-Cpanic=abort", "-Cstrip=symbols"])
        // Never call the loader from a child.
        .arg("-Clink-arg=-Wl,-z,now,-z,defs")
        .arg("-o")
        .arg(&library);
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    let status = rustc.status().expect("cargo's compiler can be started");
    assert!(status.success(), "{rustc:?} ended with {status}");
    library
}

/// Has the loader run the library's constructor before the tool's own. This is what
/// `-z initfirst` does, but Zig's linker, which builds the wheel, lacks that option.
fn initialise_first(elf: &mut [u8]) {
    const PT_DYNAMIC: usize = 2;
    const DT_FLAGS_1: usize = 0x6fff_fffb;
    const DF_1_INITFIRST: u8 = 0x20;
    // Both targets are 64-bit and little-endian. The offsets are those of elf(5).
    let field = |offset: usize, size: usize| {
        let bytes = elf[offset..offset + size].iter();
        bytes.rfold(0, |number, &byte| number << 8 | usize::from(byte))
    };
    let (e_phoff, e_phentsize, e_phnum) = (field(32, 8), field(54, 2), field(56, 2));
    let dynamic = (0..e_phnum)
        .map(|index| e_phoff + index * e_phentsize)
        .find(|&header| field(header, 4) == PT_DYNAMIC)
        .expect("a shared library has a dynamic segment");
    let (p_offset, p_filesz) = (field(dynamic + 8, 8), field(dynamic + 32, 8));
    let flags = (p_offset..p_offset + p_filesz)
        .step_by(16)
        .find(|&entry| field(entry, 8) == DT_FLAGS_1)
        .expect("`-z now` makes this entry");
    elf[flags + 8] |= DF_1_INITFIRST;
}
