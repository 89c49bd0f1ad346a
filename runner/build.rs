//! Compiles the library that `--warm-tools` preloads, for litrun to embed.
//!
//! Cargo cannot embed one crate's shared library in another, so this calls the compiler itself.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=preload");
    println!("cargo::rustc-check-cfg=cfg(fork_server)");
    let setting = |name| env::var(name).unwrap_or_default();
    let target = setting("TARGET");
    // The library's system call numbers and layouts are those of these two targets.
    if !["x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"].contains(&target.as_str()) {
        return;
    }

    let mut rustc = Command::new(setting("RUSTC"));
    rustc
        .args(["preload/lib.rs", "--edition=2024", "--target", &target])
        .args(["--crate-name=litrun_preload", "--crate-type=cdylib"])
        .args(["-Copt-level=2", "-Clto", "-Cpanic=abort", "-Cstrip=symbols"])
        // Run before the tool's own constructors, and never call the loader from a child.
        .arg("-Clink-arg=-Wl,-z,initfirst,-z,now,-z,defs")
        .arg("-o")
        .arg(PathBuf::from(setting("OUT_DIR")).join("preload.so"));
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    let status = rustc.status().expect("cargo's compiler can be started");
    assert!(status.success(), "{rustc:?} ended with {status}");
    println!("cargo::rustc-cfg=fork_server");
}
