//! Runs very many trivial tests, and watches memory, descriptors and child processes.

use std::fs::{self, File};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::suite::{Suite, children_of};
use crate::bench::measure::Running;
use crate::common::verdicts_in;

const JOBS: usize = 64;
const MAX_MEMORY: u64 = 300_000_000;

// What running tests can hold between them. A leak of one in a hundred tests goes past these.
const MAX_DESCRIPTORS: usize = 14 * JOBS;
const MAX_CHILDREN: usize = 3 * JOBS;

pub fn many_tests(suite: &Suite, count: usize) -> Result<String> {
    for number in 0..count {
        let command = match number % 10 {
            0 => "/bin/echo ok | FileCheck %s",
            1 => "echo ok > %t && FileCheck %s < %t",
            _ => "echo ok | FileCheck %s",
        };
        let name = format!("{}/{number}.txt", number / 1000);
        suite.write(&name, &format!("RUN: {command}\nCHECK: ok\n"))?;
    }
    let mut litrun = suite.litrun();
    litrun.args([".", &format!("-j{JOBS}"), "--xunit-xml-output=report.xml"]);
    let running = Running::start(litrun.stdout(File::create(suite.path("log"))?))?;

    let pid = running.child.id();
    let (done, is_done) = mpsc::channel::<()>();
    let watcher = std::thread::spawn(move || {
        let (mut descriptors, mut children) = (0, 0);
        while is_done.recv_timeout(Duration::from_millis(50))
            == Err(mpsc::RecvTimeoutError::Timeout)
        {
            let open = fs::read_dir(format!("/proc/{pid}/fd")).map_or(0, Iterator::count);
            descriptors = open.max(descriptors);
            children = children_of(pid).len().max(children);
        }
        (descriptors, children)
    });
    let (status, cost) = running.finish()?;
    drop(done);
    let (descriptors, children) = watcher.join().expect("the watcher does not panic");

    let verdicts = verdicts_in(&fs::read_to_string(suite.path("log"))?);
    let passed = verdicts
        .values()
        .filter(|verdict| *verdict == "PASS")
        .count();
    let summary = format!(
        "{passed} of {count} passed in {:.1?} ({:.1?} of CPU), with at most {} MB, \
         {descriptors} descriptors and {children} children",
        cost.wall,
        cost.cpu,
        cost.peak_memory / 1_000_000,
    );
    ensure!(status.success() && passed == count, "{status}: {summary}");
    ensure!(cost.peak_memory < MAX_MEMORY, "too much memory: {summary}");
    ensure!(
        descriptors <= MAX_DESCRIPTORS,
        "descriptors leak: {summary}"
    );
    ensure!(children <= MAX_CHILDREN, "processes leak: {summary}");
    Ok(summary)
}
