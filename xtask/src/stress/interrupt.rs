//! Interrupts runs at random moments, and looks for orphans and torn files.

use std::fs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use quick_xml::events::Event;
use rustix::process::{Pid, Signal, kill_process};

use super::suite::{Suite, expect_no_orphan};
use crate::common::succeed;

const LLC_TEST: &str = "; RUN: llc -mtriple=nvptx64 < %s | FileCheck %s
; CHECK: ret;
define void @f() {
  ret void
}
";

/// Each way to end a run: the signal, whether tools are warm, and the folder of tests.
/// Only warm children have someone left to end them after SIGKILL.
const WAYS: [(Signal, bool, &str); 5] = [
    (Signal::INT, false, "."),
    (Signal::INT, true, "."),
    (Signal::TERM, false, "."),
    (Signal::TERM, true, "."),
    (Signal::KILL, true, "llc"),
];

pub fn at_random(suite: &Suite, runs: usize, seed: u64) -> Result<String> {
    // Nothing ever writes to it, so a tool that opens it waits for ever.
    succeed(Command::new("mkfifo").arg(suite.path("fifo")))?;
    suite.write("llc/stuck.txt", "RUN: llc %S/../fifo\n")?;
    suite.write("family.txt", "RUN: sh -c 'sleep 600 & sleep 600' | cat\n")?;
    suite.write(
        "stubborn.txt",
        "RUN: sh -c 'trap \"\" INT TERM; sleep 600'\n",
    )?;
    for number in 0..20 {
        suite.write(&format!("llc/{number}.txt"), LLC_TEST)?;
        suite.write(&format!("echo/{number}.txt"), "RUN: /bin/echo > %t\n")?;
    }

    let mut random = fastrand::Rng::with_seed(seed);
    let mut reported = 0;
    for (run, way) in WAYS.into_iter().cycle().take(runs).enumerate() {
        // Cubed, so that the first milliseconds get their share.
        let delay = Duration::from_millis(400).mul_f64(random.f64().powi(3));
        let wrote_reports = interrupt(suite, way, delay);
        let context = || format!("run {run}, ended by {way:?} after {delay:?}");
        reported += usize::from(wrote_reports.with_context(context)?);
    }
    ensure!(reported > 0, "no interrupted run wrote its reports");
    Ok(format!(
        "{runs} runs left no orphan and no torn file, and {reported} wrote reports"
    ))
}

/// Whether the run had got far enough to write its reports.
fn interrupt(
    suite: &Suite,
    (signal, warm, tests): (Signal, bool, &str),
    delay: Duration,
) -> Result<bool> {
    let reports = tempfile::tempdir()?;
    let (xml, json) = (
        reports.path().join("junit.xml"),
        reports.path().join("results.json"),
    );
    let mut litrun = suite.litrun();
    litrun
        .args([tests, "-j6", "--order=random"])
        .args(warm.then_some("--warm-tools"));
    litrun
        .arg("--xunit-xml-output")
        .arg(&xml)
        .arg("-o")
        .arg(&json);
    let log = suite.path("log");
    let mut child = litrun
        .stdout(fs::File::create(&log)?)
        .stderr(Stdio::null())
        .spawn()?;

    std::thread::sleep(delay);
    kill_process(Pid::from_child(&child), signal)?;
    let deadline = Instant::now() + Duration::from_secs(20);
    while child.try_wait()?.is_none() {
        if Instant::now() > deadline {
            child.kill()?;
            bail!("litrun did not stop");
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    ensure!(!child.wait()?.success(), "litrun claimed success");
    expect_no_orphan()?;

    suite.recorded_times()?;
    if json.exists() {
        serde_json::from_slice::<serde_json::Value>(&fs::read(&json)?)
            .context("torn JSON report")?;
    }
    if xml.exists() {
        ensure!(is_whole_xml(&fs::read(&xml)?), "torn JUnit report");
    }
    let wrote_reports = json.exists() && xml.exists();
    if signal != Signal::KILL {
        let finished_a_test = fs::read_to_string(log)?.contains("PASS: ");
        ensure!(
            wrote_reports || !finished_a_test,
            "no reports for the finished tests"
        );
        for entry in fs::read_dir(&reports)? {
            let path = entry?.path();
            ensure!(
                path == xml || path == json,
                "{} was left behind",
                path.display()
            );
        }
    }
    Ok(wrote_reports)
}

fn is_whole_xml(bytes: &[u8]) -> bool {
    let mut reader = quick_xml::Reader::from_reader(bytes);
    loop {
        match reader.read_event() {
            Ok(Event::Start(root)) => return reader.read_to_end(root.name()).is_ok(),
            Ok(Event::Empty(_)) => return true,
            Ok(Event::Eof) | Err(_) => return false,
            Ok(_) => {}
        }
    }
}
