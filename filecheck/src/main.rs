//! FileCheck as a program of its own, to link or copy as `FileCheck`.
#![forbid(unsafe_code)]

fn main() -> std::process::ExitCode {
    litrun_filecheck::cli::main()
}
