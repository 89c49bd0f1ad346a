//! Turns a tool's `-time-trace` file into the time spent in each stack of passes.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Deserialize;

#[derive(Deserialize)]
struct File<'a> {
    #[serde(borrow, rename = "traceEvents")]
    events: Vec<TraceEvent<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TraceEvent<'a> {
    ph: &'a str,
    tid: u64,
    ts: u64,
    dur: u64,
    #[serde(borrow)]
    name: Cow<'a, str>,
    #[serde(borrow)]
    args: EventArgs<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct EventArgs<'a> {
    #[serde(borrow)]
    detail: Cow<'a, str>,
    /// Only the totals at the end of a trace have one.
    count: Option<u64>,
}

/// Passes from the outermost in, and the function or other unit that the last was working on.
pub(super) type PassStack = (Vec<String>, Option<String>);

/// The microseconds spent in each place itself, rather than in the passes that it called.
pub(super) fn self_times(trace: &[u8]) -> Option<BTreeMap<PassStack, u64>> {
    let text = String::from_utf8_lossy(trace);
    let mut events = serde_json::from_str::<File<'_>>(&text).ok()?.events;
    events.retain(|event| event.ph == "X" && event.args.count.is_none());
    // Events are written as they end, so of two with the same span the later is the outer.
    events.reverse();
    events.sort_by_key(|event| (event.tid, event.ts, Reverse(event.dur)));

    let mut times = BTreeMap::<(Vec<&str>, Option<&str>), u64>::new();
    let mut open = Vec::<(&TraceEvent<'_>, (Vec<&str>, Option<&str>))>::new();
    for event in &events {
        let end = |event: &TraceEvent<'_>| event.ts.saturating_add(event.dur);
        while let Some((outer, _)) = open.last()
            && (outer.tid != event.tid || end(outer) < end(event))
        {
            open.pop();
        }
        let (mut passes, mut unit) = Default::default();
        if let Some((_, outer)) = open.last() {
            (times.entry(outer.clone())).and_modify(|time| *time = time.saturating_sub(event.dur));
            (passes, unit) = outer.clone();
        }
        let (name, detail) = (&*event.name, &*event.args.detail);
        // The legacy pass manager puts a pass's name where the new one puts its unit.
        match name {
            "RunPass" | "RunLoopPass" => passes.push(detail),
            "OptModule" => {}
            "OptFunction" => unit = Some(detail),
            _ => {
                if !name.starts_with("PassManager<") && !name.ends_with("PassAdaptor") {
                    passes.push(name);
                }
                unit = Some(detail)
                    .filter(|it| !matches!(*it, "" | "[module]"))
                    .or(unit);
            }
        }
        *times.entry((passes.clone(), unit)).or_default() += event.dur;
        open.push((event, (passes, unit)));
    }
    let owned = times.into_iter().map(|((passes, unit), time)| {
        let passes = passes.into_iter().map(String::from).collect();
        ((passes, unit.map(String::from)), time)
    });
    Some(owned.collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn nested_time_is_counted_once() {
        let event = |name, detail, ts, dur| json!({"ph": "X", "tid": 1, "name": name, "ts": ts, "dur": dur, "args": {"detail": detail}});
        let trace = json!({"traceEvents": [
            event("RunLoopPass", "Inner", 10, 30),
            event("RunPass", "Outer", 10, 30),
            event("RunPass", "Next \"one\"", 40, 50),
            event("OptFunction", "f", 0, 100),
            event("Analysis", "g", 110, 5),
            event("Transform", "g", 105, 20),
            event("PassManager<Function>", "g", 105, 20),
            {"ph": "X", "tid": 2, "name": "Total RunPass", "ts": 0, "dur": 80, "args": {"count": 2}},
            {"ph": "M", "tid": 1, "name": "process_name", "args": {"name": "llc"}},
        ]});
        let times = self_times(trace.to_string().as_bytes()).unwrap();
        let times = times.into_iter().filter(|(_, time)| *time > 0);
        let times = times
            .map(|((passes, unit), time)| format!("{} {} {time}", passes.join("/"), unit.unwrap()));
        let expected = [
            " f 20",
            "Next \"one\" f 50",
            "Outer/Inner f 30",
            "Transform g 15",
            "Transform/Analysis g 5",
        ];
        assert_eq!(Vec::from_iter(times), expected);
    }
}
