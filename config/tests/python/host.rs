//! The programs that configs start go through the host, which can also cancel a load.

use std::io;
use std::os::fd::BorrowedFd;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use litrun_config::{Host, Invocation, Program, Toolchain};
use litrun_python::host::PlainHost;

use crate::Tree;

/// Remembers what it started, and cancels once a file exists.
#[derive(Debug)]
struct Recorder {
    started: Mutex<Vec<String>>,
    signal_file: PathBuf,
}

impl Host for Recorder {
    fn start(
        &self,
        invocation: &Invocation,
        stdio: [BorrowedFd<'_>; 3],
    ) -> io::Result<Box<dyn Program>> {
        let name = invocation.program.file_name().unwrap();
        self.started
            .lock()
            .unwrap()
            .push(name.to_string_lossy().into_owned());
        PlainHost.start(invocation, stdio)
    }

    fn is_cancelled(&self) -> bool {
        self.signal_file.exists()
    }
}

fn hosted(config: &str) -> (Tree, Arc<Recorder>) {
    let mut tree = Tree::new(&[("lit.cfg", config)]);
    let host = Arc::new(Recorder {
        started: Mutex::default(),
        signal_file: tree.path("stop"),
    });
    tree.options.host = Some(host.clone());
    (tree, host)
}

#[test]
fn the_host_starts_the_programs_of_configs_and_probes() {
    let (tree, host) = hosted("import subprocess\nsubprocess.call(['true'])\nos.system('exit')");
    tree.load("").unwrap();
    Toolchain::find(&tree.options).llvm.unwrap();
    let started = host.started.lock().unwrap();
    assert_eq!(started[..2], ["true", "sh"]);
    assert!(started[2..].iter().any(|name| name.starts_with("llc")));
}

#[test]
fn a_cancelled_load_ends_wherever_it_is_and_cannot_be_caught() {
    for code in [
        "open('stop', 'w').close(); [1 for _ in itertools.count() if False]",
        "open('stop', 'w').close(); time.sleep(29)",
        "subprocess.call('touch stop; exec sleep 900', shell=True)",
        "subprocess.check_output('touch stop; exec sleep 900', shell=True)",
        "subprocess.Popen('touch stop; exec cat', shell=True, stdin=-1, stdout=-1).stdout.read()",
    ] {
        let (tree, _) = hosted(&format!(
            "import itertools, subprocess, time\ntry:\n    {code}\nexcept:\n    open('caught', 'w')\n"
        ));
        assert_eq!(tree.error().trim_end(), "interrupted");
        assert!(!tree.options.working_dir.join("caught").exists());
    }
}
