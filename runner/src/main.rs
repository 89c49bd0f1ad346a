//! The `litrun` program.

fn main() -> std::process::ExitCode {
    litrun::main()
}
