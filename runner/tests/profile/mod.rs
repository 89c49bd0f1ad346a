//! Drives the real program, on real `llc` and `opt`, to test budgets and profiles.

mod budgets;
mod comparison;
mod reports;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../suites/compile-time");

/// A suite whose one test, `a.ll`, is the given lines as comments.
struct Suite(TempDir);

struct Ran {
    status: Option<i32>,
    text: String,
}

impl Suite {
    fn new(lines: &[&str]) -> Self {
        let suite = Self(TempDir::new().unwrap());
        suite.configure("");
        fs::copy(
            format!("{EXAMPLES}/Inputs/loops.awk"),
            suite.path("loops.awk"),
        )
        .unwrap();
        let comments = lines.iter().map(|line| format!("; {line}\n"));
        let function = "define i32 @\"a<b>&;\\22c\"(i32 %x) {\n  ret i32 %x\n}\n";
        suite.write("a.ll", &(String::from_iter(comments) + function));
        suite
    }

    fn configure(&self, settings: &str) {
        let loops = "'%loops' = 'awk -f %S/loops.awk -v functions=1'";
        let config =
            format!("version = 1\nextends = 'llvm'\n{settings}\n[substitutions]\n{loops}\n");
        self.write("litrun.toml", &config);
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn run(&self, args: &[&str]) -> Ran {
        let output = Command::new(env!("CARGO_BIN_EXE_litrun"))
            .args(["-a", "--timeout=300"])
            .args(args)
            .current_dir(self.0.path())
            .env("XDG_CACHE_HOME", self.path("cache"))
            .output()
            .unwrap();
        Ran {
            status: output.status.code(),
            text: String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned(),
        }
    }
}

impl Ran {
    #[track_caller]
    fn expect(self, status: i32, phrases: &[&str]) -> String {
        assert_eq!(self.status, Some(status), "{}", self.text);
        for phrase in phrases {
            assert!(
                self.text.contains(phrase),
                "no {phrase:?} in:\n{}",
                self.text
            );
        }
        self.text
    }
}
