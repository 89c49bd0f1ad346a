//! The program itself, as a Makefile or lit starts it.

use std::fs;
use std::process::Command;

#[test]
fn it_reads_its_environment_response_files_and_streams() {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [
        ("é checks", "X: Hello\n"),
        ("input", "hello\n"),
        ("flags", "-check-prefix\r\n'X'\r\n"),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    for (env_opts, exit_code, first_line) in [
        ("--ignore-case", 0, None),
        (
            "",
            1,
            Some("é checks:1:4: error: X: expected string not found in input"),
        ),
    ] {
        let output = Command::new(env!("CARGO_BIN_EXE_litrun-filecheck"))
            .args(["é checks", "@flags"])
            .env("FILECHECK_OPTS", env_opts)
            .current_dir(folder.path())
            .stdin(fs::File::open(folder.path().join("input")).unwrap())
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(exit_code));
        assert_eq!(
            String::from_utf8(output.stderr).unwrap().lines().next(),
            first_line
        );
        assert!(output.stdout.is_empty());
    }
}
