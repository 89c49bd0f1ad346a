//! Finds flags that can have no effect beside the others, so that none is ignored in silence.

use super::Args;

/// One sentence for each such flag.
pub(super) fn flags(args: &Args) -> Vec<String> {
    let (jobs, execution) = (&args.jobs, &args.execution);
    let (reports, profiling) = (&args.reports, &jobs.profile);
    let mut sentences = Vec::new();
    let mut add = |flags: &[(&str, bool)], reason: &str| {
        let given = flags.iter().filter(|(_, is_given)| *is_given);
        sentences.extend(given.map(|(flag, _)| format!("--{flag} has no effect {reason}")));
    };

    let runs_tests = args.chores().is_empty() && !jobs.reduce.reduce;
    let reports_findings = jobs.lint.lint || jobs.vet.vet || jobs.review.review.is_some();
    let no_run = match jobs.vet.vet {
        true => "with --vet",
        false => "here, since no test is run",
    };
    if !runs_tests {
        let flags = [
            ("xunit-xml-output", reports.xunit_xml_output.is_some()),
            ("output", reports.json.is_some() && !reports_findings),
            ("resultdb-output", reports.resultdb_output.is_some()),
            ("time-trace-output", reports.time_trace_output.is_some()),
            ("save-times", reports.save_times.is_some()),
            ("github", reports.github && !reports_findings),
            ("triage", reports.triage),
            ("time-passes", profiling.time_passes),
            ("flamegraph", profiling.flamegraph.is_some()),
            ("save-profile", profiling.save_profile.is_some()),
            ("compare-profile", profiling.compare_profile.is_some()),
        ];
        add(&flags, no_run);
    }
    if !runs_tests || execution.no_execute {
        let flags = [
            ("update-tests", jobs.update.update_tests),
            ("mend", jobs.mend.mend.is_some()),
            ("generate-checks", jobs.update.generate_checks),
            ("affected", jobs.affected.affected),
            ("clean", execution.clean),
            ("all-lines", execution.all_lines),
        ];
        add(&flags, no_run);
    }
    if execution.vg {
        add(&[("warm-tools", execution.warm_tools)], "under --vg");
    } else {
        let flags = [
            ("vg-leak", execution.vg_leak),
            ("vg-arg", !execution.vg_arg.is_empty()),
        ];
        add(&flags, "without --vg");
    }
    if args.selection.num_shards.is_none() && !execution.bazel {
        let flags = [("shard-times", args.selection.shard_times.is_some())];
        add(&flags, "without --num-shards");
    }
    sentences
}
