//! Holds the folders and crates to the picture in docs/architecture.md.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use regex::Regex;

use crate::sandbox::source;

/// `--mend` only works out edits. `update` makes them, and keeps or undoes them.
const JOBS_THAT_USE_ANOTHER: [(&str, &str); 1] = [("mend", "update")];

/// The rows of the picture, from the top: each a folder, and the words beside it.
fn picture() -> Vec<(String, String)> {
    let page = fs::read_to_string(source("../docs/architecture.md")).unwrap();
    let (_, rest) = page.split_once("```text\n").unwrap();
    let (picture, _) = rest.split_once("```").unwrap();
    let row = Regex::new(r"(?m)^([\w/]+)/ +(.*)$").unwrap();
    (row.captures_iter(picture))
        .map(|found| (found[1].to_owned(), found[2].to_owned()))
        .collect()
}

/// The folders of runner/src, from the top.
fn layers() -> Vec<String> {
    let rows = picture().into_iter();
    rows.filter_map(|(folder, _)| Some(folder.strip_prefix("runner/src/")?.to_owned()))
        .collect()
}

fn entries(folder: &str) -> BTreeSet<String> {
    let entries = fs::read_dir(source(folder)).unwrap();
    entries
        .map(|entry| entry.unwrap().file_name().display().to_string())
        .collect()
}

/// Spells out `a::{b, c::{d, e}}` as `a::b`, `a::c::d` and `a::c::e`.
fn without_braces(text: &str) -> String {
    let innermost = Regex::new(r"((?:\w+::)+)\{([\w\s,:*]*)\}").unwrap();
    let mut text = text.to_owned();
    while innermost.is_match(&text) {
        let spell_out = |found: &regex::Captures<'_>| {
            let items = found[2].split(',').map(str::trim);
            let items = items.filter(|item| !item.is_empty());
            Vec::from_iter(items.map(|item| format!("{}{item}", &found[1]))).join(", ")
        };
        text = innermost.replace_all(&text, spell_out).into_owned();
    }
    text
}

/// Each module under `root` with each path that it names in its own crate, both from the crate's root.
fn imports(root: &str) -> Vec<(Vec<String>, Vec<String>)> {
    let root = source(root);
    let path = Regex::new(r"\b(crate|super)(::\w+)+").unwrap();
    let test_module = Regex::new(r"(?ms)^mod tests \{.*?^\}").unwrap();
    let mut imports = Vec::new();
    for entry in walkdir::WalkDir::new(&root).into_iter().flatten() {
        let file = entry.path().strip_prefix(&root).unwrap();
        let Some(name) = file.to_str().unwrap().strip_suffix(".rs") else {
            continue;
        };
        let module = Vec::from_iter(name.trim_end_matches("/mod").split('/').map(String::from));
        let text = without_braces(&fs::read_to_string(entry.path()).unwrap());
        let unit_tests = test_module.find(&text).map_or(0..0, |it| it.range());
        for found in path.find_iter(&text) {
            let mut named = module.clone();
            named.extend(unit_tests.contains(&found.start()).then(|| "tests".into()));
            for segment in found.as_str().split("::") {
                match segment {
                    "crate" => named.clear(),
                    "super" => _ = named.pop(),
                    name => named.push(name.into()),
                }
            }
            imports.push((module.clone(), named));
        }
    }
    assert!(imports.len() > 20, "no imports in {}", root.display());
    imports
}

#[test]
fn the_picture_shows_every_folder_and_every_job() {
    let files = ["lib.rs", "main.rs"].map(String::from);
    assert_eq!(entries("src"), layers().into_iter().chain(files).collect());

    let rows = BTreeMap::from_iter(picture());
    let jobs = rows["runner/src/jobs"].split_whitespace().chain(["mod.rs"]);
    assert_eq!(entries("src/jobs"), jobs.map(String::from).collect());
}

#[test]
fn a_folder_uses_only_those_below_it() {
    let layers = layers();
    let depth = |path: &[String]| layers.iter().position(|layer| Some(layer) == path.first());
    let mut upward = imports("src");
    upward.retain(|(user, used)| depth(used).is_some_and(|used| Some(used) < depth(user)));
    assert_eq!(upward, []);
}

#[test]
fn a_job_uses_no_other_job() {
    let jobs = entries("src/jobs");
    let job = |path: &[String]| match path {
        [layer, job, ..] if layer == "jobs" => jobs.get(job).map(String::as_str),
        _ => None,
    };
    let imports = imports("src");
    let pairs = (imports.iter()).filter_map(|(user, used)| job(user).zip(job(used)));
    let sideways = BTreeSet::from_iter(pairs.filter(|(user, used)| user != used));
    assert_eq!(sideways, JOBS_THAT_USE_ANOTHER.into());
}

#[test]
fn a_crate_uses_only_those_below_it() {
    let manifest = |folder: &str| fs::read_to_string(source(&format!("../{folder}/Cargo.toml")));
    let mut folders = Vec::from_iter(picture().into_iter().map(|(folder, _)| {
        (folder.split_once("/src/")).map_or(folder.clone(), |(root, _)| root.to_owned())
    }));
    folders.dedup();

    let workspace = manifest(".").unwrap();
    let members = Regex::new(r"(?m)^members = \[([^\]]*)\]").unwrap();
    let members = members.captures(&workspace).unwrap();
    assert_eq!(
        BTreeSet::from_iter(members[1].split('"').skip(1).step_by(2)),
        BTreeSet::from_iter(folders.iter().map(String::as_str).chain(["xtask"]))
    );

    let name = Regex::new(r#"(?m)^name = "(.*)""#).unwrap();
    let dependency = Regex::new(r"(?m)^litrun[\w-]*").unwrap();
    let mut below = BTreeSet::new();
    for folder in folders.iter().rev() {
        let manifest = manifest(folder).unwrap();
        for used in dependency.find_iter(&manifest).map(|it| it.as_str()) {
            assert!(
                below.contains(used),
                "{folder} uses {used}, which is above it"
            );
        }
        below.insert(name.captures(&manifest).unwrap()[1].to_owned());
    }
}

#[test]
fn no_module_of_the_config_crate_uses_one_that_leads_back_to_it() {
    let mut left = BTreeMap::<String, BTreeSet<String>>::new();
    for (user, used) in imports("../config/src") {
        let used = used.into_iter().take(1).filter(|used| *used != user[0]);
        left.entry(user[0].clone()).or_default().extend(used);
    }
    // Take away the modules that use none of the rest. Only cycles survive that.
    while let Some(lowest) = (left.iter())
        .find(|(_, used)| used.iter().all(|name| !left.contains_key(name)))
        .map(|(module, _)| module.clone())
    {
        left.remove(&lowest);
    }
    assert!(left.is_empty(), "a cycle: {left:#?}");
}
