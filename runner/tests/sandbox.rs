//! A folder of test files, and `litrun` run in it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Once};

use litrun_filecheck::FileCheck;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTSTP};

pub const LIT_CFG: &str = "import lit.formats
config.name = 'S'
config.suffixes = ['.test']
config.test_format = lit.formats.ShTest()
";

pub struct Sandbox(tempfile::TempDir);

/// What a run of `litrun` gave.
pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// `nohup` and a shell's `&` start the tests with signals ignored, and litrun would ignore them too.
/// A signal that has a handler here has its default action in every child.
fn stop_ignoring_signals() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTSTP] {
            signal_hook::flag::register_conditional_default(signal, Arc::new(true.into())).unwrap();
        }
    });
}

impl Sandbox {
    /// A folder with these files and no configuration.
    pub fn bare(files: &[(&str, &str)]) -> Self {
        stop_ignoring_signals();
        let sandbox = Self(tempfile::tempdir().unwrap());
        fs::create_dir(sandbox.path("")).unwrap();
        for (name, text) in files {
            sandbox.write(name, text);
        }
        sandbox
    }

    /// A lit suite named `S`, of `.test` files.
    pub fn suite(files: &[(&str, &str)]) -> Self {
        Self::bare(&[&[("lit.cfg", LIT_CFG)], files].concat())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("work").join(name)
    }

    /// Writes a file, which is a program if it starts with `#!`.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, &contents).unwrap();
        if contents.as_ref().starts_with(b"#!") {
            fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        }
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// `litrun` with these arguments, split as by a shell, and with none of the caller's settings.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_litrun"));
        let is_setting = |name: &str| {
            ["LIT_", "GITHUB_", "FILECHECK_", "CLICOLOR", "NO_COLOR"]
                .iter()
                .any(|start| name.starts_with(start))
        };
        for (name, _) in std::env::vars_os().filter(|(name, _)| is_setting(&name.to_string_lossy()))
        {
            command.env_remove(name);
        }
        command
            .args(shlex::split(arguments).unwrap())
            .current_dir(self.path(""))
            .env("XDG_CACHE_HOME", self.0.path().join("cache"))
            .stdin(Stdio::null());
        command
    }

    /// A shell command on a terminal of its own, with the settings of [`Self::command`]. Its
    /// standard input is the keyboard.
    pub fn on_terminal(&self, command: &str) -> Command {
        let mut terminal = Command::new("script");
        for (name, value) in self.command("").get_envs() {
            match value {
                Some(value) => terminal.env(name, value),
                None => terminal.env_remove(name),
            };
        }
        (terminal
            .args(["-qc", command, "/dev/null"])
            .env("TERM", "dumb"))
        .current_dir(self.path(""))
        .stdin(Stdio::piped());
        terminal
    }

    pub fn run(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.command(arguments))
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        Self {
            status: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
        }
    }

    #[track_caller]
    pub fn exits(&self, status: i32) -> &Self {
        assert_eq!(
            self.status,
            Some(status),
            "{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    /// The result lines, in order, as `CODE path`.
    pub fn results(&self) -> Vec<String> {
        let line = regex::Regex::new(r"(?m)^([A-Z]+): .*? :: (.*) \(\d+ of \d+.*\)$").unwrap();
        line.captures_iter(&self.stdout)
            .map(|found| format!("{} {}", &found[1], &found[2]))
            .collect()
    }

    #[track_caller]
    pub fn gives(&self, results: &[&str]) -> &Self {
        assert_eq!(self.results(), results, "{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Checks standard output against FileCheck directives.
    #[track_caller]
    pub fn prints(&self, directives: &str) -> &Self {
        check(&self.stdout, directives);
        self
    }

    #[track_caller]
    pub fn complains(&self, text: &str) -> &Self {
        assert!(
            self.stderr.contains(text),
            "no {text:?} in:\n{}",
            self.stderr
        );
        self
    }
}

#[track_caller]
pub fn check(text: &str, directives: &str) {
    if let Err(error) = FileCheck::new(directives).check(text) {
        panic!("{error}\n{text}");
    }
}

/// A path in this package's sources.
pub fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Waits for something that another process is about to do.
#[track_caller]
pub fn wait_until(is_done: impl Fn() -> bool) {
    let started = std::time::Instant::now();
    while !is_done() {
        assert!(started.elapsed().as_secs() < 120, "it never happened");
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
}
