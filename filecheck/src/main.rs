//! FileCheck as a program of its own, to link or copy as `FileCheck`.

fn main() -> std::process::ExitCode {
    litrun_filecheck::cli::main()
}
