//! Every link in the project's Markdown leads somewhere, and every flag that it names exists.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use pulldown_cmark::{BrokenLink, Event, LinkType, Options, Parser, Tag, TagEnd};
use regex::Regex;
use walkdir::WalkDir;

use crate::sandbox::{Ran, Sandbox, source};

/// Flags of other programs that the docs name with no program in front. FileCheck's need no entry.
const OTHER_PROGRAMS_FLAGS: &str = "
    bazel: --test_filter
    git: --cached
    split-file: --leading-lines
    a linker: --defsym --sort-section --wrap
    any LLVM tool: --stats --print-options
    cargo xtask: --adopt --amdgpu-every --sample --static-bin
    LLVM's update scripts: --check-attributes --check-globals --check-inst-comments --default-march
        --disable --enable --extra_scrub --filter-out-after --function --function-signature
        --functions --global-hex-value-regex --global-value-regex --include-generated-funcs
        --no-generate-body-for-unused-prefixes --no_x86_scrub_mem_shuffle --no_x86_scrub_rip
        --no_x86_scrub_sp --prefix-filecheck-ir-name --print-fixed-stack --replace-value-regex
        --reset-variable-names --scrub-attributes --sort --tool --unique --x86_extra_scrub
        --x86_scrub_rip --x86_scrub_sp
";

/// What one Markdown file holds. Each link and piece of code has its line.
#[derive(Default)]
struct Page {
    anchors: BTreeSet<String>,
    links: Vec<(usize, String)>,
    code: Vec<(usize, Code)>,
}

enum Code {
    Inline(String),
    /// One line of a block, with the lines that continue it.
    Line(String),
}

/// The flags that the programs' own help lists.
struct Flags {
    litrun: BTreeSet<String>,
    filecheck: BTreeSet<String>,
}

impl Page {
    fn read(file: &Path) -> Self {
        let text = fs::read_to_string(file).unwrap();
        // `[text][label]` with no such label is a dead link. A lone `[text]` is only text.
        let undefined = |link: BrokenLink<'_>| {
            let target = format!("[{}]", link.reference);
            (link.link_type == LinkType::Reference).then(|| (target.into(), "".into()))
        };
        let parser =
            Parser::new_with_broken_link_callback(&text, Options::ENABLE_TABLES, Some(undefined));
        let (mut page, mut heading, mut is_in_block) = (Self::default(), None, false);
        for (event, span) in parser.into_offset_iter() {
            let line = 1 + text[..span.start].matches('\n').count();
            if let (Event::Text(words) | Event::Code(words), Some(heading)) = (&event, &mut heading)
            {
                String::push_str(heading, words);
            }
            match event {
                Event::Start(Tag::Heading { .. }) => heading = Some(String::new()),
                Event::End(TagEnd::Heading(_)) => page.add_anchor(&heading.take().unwrap()),
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push((line, dest_url.to_string()));
                }
                Event::Start(Tag::CodeBlock(_)) => is_in_block = true,
                Event::End(TagEnd::CodeBlock) => is_in_block = false,
                Event::Code(code) => page.code.push((line, Code::Inline(code.to_string()))),
                Event::Text(block) if is_in_block => {
                    let mut line = line;
                    for command in block.replace("\\\n", "\r").split('\n') {
                        page.code
                            .push((line, Code::Line(command.replace('\r', " "))));
                        line += 1 + command.matches('\r').count();
                    }
                }
                _ => {}
            }
        }
        page
    }

    /// As GitHub names a heading, with a number after one that repeats.
    fn add_anchor(&mut self, heading: &str) {
        let is_kept = |it: &char| it.is_alphanumeric() || " -_".contains(*it);
        let name =
            String::from_iter(heading.to_lowercase().chars().filter(is_kept)).replace(' ', "-");
        let mut names = std::iter::once(name.clone()).chain((1..).map(|it| format!("{name}-{it}")));
        let free = names.find(|it| !self.anchors.contains(it));
        self.anchors.extend(free);
    }
}

impl Flags {
    fn of_programs() -> Self {
        let folder = Sandbox::bare(&[]);
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_litrun"), folder.path("FileCheck")).unwrap();
        let filecheck = Ran::of(std::process::Command::new(folder.path("FileCheck")).arg("--help"));
        // A flag that the help only mentions in a description does not count.
        let listed =
            Regex::new(r"(?m)^ {2,6}(?:(-\w),? )?(--[\w-]+)?|\[alias(?:es)?:\s+(--[\w-]+)\]")
                .unwrap();
        let flags_in = |help: &Ran| {
            let found = listed.captures_iter(&help.exits(0).stdout);
            let groups = found.flat_map(|it| Vec::from_iter(it.iter().skip(1).flatten()));
            groups.map(|it| it.as_str().to_owned()).collect()
        };
        let mut flags = Self {
            litrun: flags_in(&folder.run("--help")),
            filecheck: flags_in(&filecheck),
        };
        flags.filecheck.insert("--check-prefixes".into());
        flags
    }

    /// The flags in a piece of code that should exist, and do not.
    fn unknown_in(&self, code: &Code) -> Vec<String> {
        let (Code::Inline(text) | Code::Line(text)) = code;
        let is_bare = matches!(code, Code::Inline(_)) && text.starts_with("--");
        // A command may be quoted, as in `sh -c '…'`, and its own quoted arguments are not flags.
        static COMMANDS: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?:^|[\s/'"])litrun(?:-lit)?((?: +(?:'[^']*'|"[^"]*"|[^\s'"|;&#)])+)+)"#)
                .unwrap()
        });
        let arguments = COMMANDS.captures_iter(text).map(|it| it.get(1).unwrap());
        // As in `cargo test -p litrun --test runner`.
        let arguments = arguments.filter(|it| !text[..it.start()].contains("cargo "));
        static WORD: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"(?:'[^']*'|"[^"]*"|\S)+"#).unwrap());
        static FLAG: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^(?:--[a-z][\w-]*|-[a-zA-Z])").unwrap());
        let flags_of = |text: &str| {
            let words = WORD
                .find_iter(text)
                .map(|it| it.as_str())
                .take_while(|it| *it != "--");
            Vec::from_iter(words.filter_map(|it| Some(FLAG.find(it)?.as_str().to_owned())))
        };
        let mut named = Vec::from_iter(arguments.flat_map(|it| flags_of(it.as_str())));
        if is_bare {
            let is_anothers = |it: &String| {
                self.filecheck.contains(it)
                    || OTHER_PROGRAMS_FLAGS
                        .split_whitespace()
                        .any(|flag| flag == it)
            };
            named.extend(
                flags_of(text)
                    .into_iter()
                    .filter(|it| it.starts_with("--") && !is_anothers(it)),
            );
        }
        named.retain(|it| !self.litrun.contains(it));
        named
    }
}

fn why_dead(file: &Path, link: &str) -> Option<&'static str> {
    if link.contains("://") || link.starts_with("mailto:") {
        return None;
    }
    let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = match path {
        "" => file.to_owned(),
        path => file.with_file_name("").join(path),
    };
    if !target.exists() {
        return Some("no such file");
    }
    let has_anchor = || is_markdown(&target) && Page::read(&target).anchors.contains(anchor);
    (!anchor.is_empty() && !has_anchor()).then_some("no such heading")
}

fn is_markdown(file: &Path) -> bool {
    file.extension().is_some_and(|it| it == "md")
}

fn markdown_files(root: &Path) -> Vec<PathBuf> {
    let is_ours = |entry: &walkdir::DirEntry| {
        entry.depth() == 0
            || !["target", ".git"]
                .iter()
                .any(|name| entry.file_name() == *name)
    };
    let entries = WalkDir::new(root)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_ours);
    let paths = entries.map(|entry| entry.unwrap().into_path());
    paths.filter(|path| is_markdown(path)).collect()
}

/// One line for each dead link and unknown flag under `root`.
fn faults(root: &Path) -> Vec<String> {
    let (flags, mut faults) = (Flags::of_programs(), Vec::new());
    for file in markdown_files(root) {
        let (page, name) = (
            Page::read(&file),
            file.strip_prefix(root).unwrap().display(),
        );
        for (line, link) in &page.links {
            faults.extend(why_dead(&file, link).map(|why| format!("{name}:{line}: {link}: {why}")));
        }
        for (line, code) in &page.code {
            let unknown = flags.unknown_in(code).into_iter();
            faults.extend(unknown.map(|flag| format!("{name}:{line}: litrun has no flag {flag}")));
        }
    }
    faults
}

#[test]
fn the_projects_links_and_flags_exist() {
    let root = source("..");
    assert!(markdown_files(&root).contains(&root.join("README.md")));
    let faults = faults(&root).join("\n");
    assert!(
        faults.is_empty(),
        "\n{faults}\nFor another program's flag, write that program's name in front of it, or add it \
         to OTHER_PROGRAMS_FLAGS in {}",
        file!()
    );
}

#[test]
fn the_help_names_only_pages_and_flags_that_exist() {
    let folder = Sandbox::bare(&[]);
    let help = folder.run("-h").stdout + &folder.run("--help").stdout;
    let flags = Flags::of_programs();
    let names = Regex::new(r"docs/[\w-]+\.md|\B--[a-z][\w-]+").unwrap();
    let names = Vec::from_iter(names.find_iter(&help).map(|it| it.as_str()));
    assert!(names.contains(&"docs/reduce.md") && names.contains(&"--watch"));
    for name in names {
        assert!(
            flags.litrun.contains(name) || source("..").join(name).is_file(),
            "{name}"
        );
    }
}

#[test]
fn each_kind_of_fault_is_found_and_nothing_else() {
    let good = "# The `--lint` flag, again
# Twice
# Twice
[a](#the---lint-flag-again) [b](#twice-1) [c](../bad.md#bad) [d](https://example.com/x) [e](.) [text]
`--watch`, `--threads`, `--check-prefix=A`, `llc --absent`, `[x](absent)`

```sh
litrun -sv --command 'llc --absent' a.ll | grep --absent  # --absent
cargo test -p litrun --absent
```
";
    let bad = "# Bad
[a](absent.md) [b](sub/good.md#absent)

| [c](#twice) | `--absent=1` | [d][undefined] |
|---|---|---|

```sh
build/bin/litrun --watch \\
    --wach a.ll
sh -c 'make; litrun -Z --check-prefix=A'
```
";
    let folder = Sandbox::bare(&[("sub/good.md", good), ("bad.md", bad)]);
    assert_eq!(
        faults(&folder.path("")),
        [
            "bad.md:2: absent.md: no such file",
            "bad.md:2: sub/good.md#absent: no such heading",
            "bad.md:4: #twice: no such heading",
            "bad.md:4: [undefined]: no such file",
            "bad.md:4: litrun has no flag --absent",
            "bad.md:8: litrun has no flag --wach",
            "bad.md:10: litrun has no flag -Z",
            "bad.md:10: litrun has no flag --check-prefix",
        ]
    );
}
