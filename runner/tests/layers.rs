//! The runner's modules form layers, as docs/architecture.md says.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;

use crate::sandbox::source;

/// For each top-level module under `root`, the others that it names.
fn imports(root: &str) -> BTreeMap<String, BTreeSet<String>> {
    let root = source(root);
    let path = Regex::new(r"\bcrate::(\w+|\{[^;]*\})").unwrap();
    let first_segment = Regex::new(r"(?:^\{?|,)\s*(\w+)").unwrap();
    let groups = Regex::new(r"\b(jobs|run|suite|support)(/|::)").unwrap();
    let mut imports = BTreeMap::<String, BTreeSet<String>>::new();
    for entry in walkdir::WalkDir::new(&root).into_iter().flatten() {
        let file = entry.path().strip_prefix(&root).unwrap();
        if file.extension().is_some_and(|it| it == "rs") {
            let file = file.with_extension("").display().to_string();
            let file = file.replace("jobs/test", "session");
            let file = groups.replace(&file, "");
            let module = file.split('/').next().unwrap().to_owned();
            let text = std::fs::read_to_string(entry.path()).unwrap();
            let text = text.replace("jobs::test", "session");
            let text = groups.replace_all(&text, "");
            for found in path.captures_iter(&text) {
                let named = first_segment
                    .captures_iter(&found[1])
                    .map(|it| it[1].to_owned());
                imports
                    .entry(module.clone())
                    .or_default()
                    .extend(named.filter(|it| *it != module));
            }
        }
    }
    imports
}

#[test]
fn no_module_imports_one_that_leads_back_to_it() {
    for root in ["src", "../config/src"] {
        let mut left = imports(root);
        assert!(left.len() > 3, "no modules were found in {root}");
        // Take away the modules that import none of the rest. Only cycles survive that.
        while let Some(lowest) = (left.iter())
            .find(|(_, named)| named.iter().all(|name| !left.contains_key(name)))
            .map(|(module, _)| module.clone())
        {
            left.remove(&lowest);
        }
        assert!(left.is_empty(), "a cycle in {root}: {left:#?}");
    }
}
