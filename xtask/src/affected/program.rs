//! Draws a C or C++ program, with its Ninja build, from the features in `features.txt`.
//!
//! A feature starts with `== KIND`, and `c++` if it needs that. It defines `f@`, where `@` is its
//! number, and has parts for several files:
//!
//! | Part | Goes into |
//! |---|---|
//! | `-- home` | The feature's own file |
//! | `-- other` | Another file that is always linked with that one |
//! | `-- both` | Both of those, as a header would |
//! | `-- rival` | Any other file, even one of another binary |
//! | `-- member` | An archive member of its own, which the linker takes only if it is needed |

use std::collections::BTreeMap;
use std::fmt::Write;

use fastrand::Rng;

use super::text::Text;

const FEATURES: &str = include_str!("features.txt");
const FEATURE_COUNT: usize = 14;

/// The tool's files, and then the library's. Some have one name, as files of a large project do.
const FILES: [&str; 4] = [
    "tool/part",
    "tool/more/part",
    "library/part",
    "library/rest",
];
const FIRST_OF_LIBRARY: usize = 2;

/// Each file has a `helper` of its own, which is often the same as another's.
const PREAMBLE: &str = r#"#include <assert.h>
#define APART __attribute__((noinline))
extern long history;
$api long hash(const char *);
APART __attribute__((unused)) static long helper(long x) { return x * <<3|5>> + 1; }
"#;

/// A failed assertion ends the test well, with its message in the output.
const MAIN: &str = r#"$api int printf(const char *, ...);
$api int dup2(int, int);
$api void _exit(int);
$api void (*signal(int, void (*)(int)))(int);
static long (*const features[])(long) = {$all};
static void stop(int number) { _exit(number - 6); }
int main(int count, char **words) {
  dup2(1, 2);
  signal(6, stop);
  return printf("%ld\n", features[words[1][0] - 'a'](words[1][1] - '0')) < count;
}
"#;

const SHARED_BY_ALL: &str = "long history;
$api long hash(const char *text) { long sum = 0; while (*text) sum = sum * 33 % 65521 + *text++; return sum; }
";

const COMPILERS: [[&str; 2]; 2] = [["gcc", "g++"], ["clang-19", "clang++-19"]];
const LINKERS: [&str; 4] = ["bfd", "gold", "lld", "mold"];
const LEVELS: [&str; 5] = ["-O0", "-O1", "-O2", "-O3", "-Os"];

/// A piece of one or two files.
struct Part {
    kind: &'static str,
    files: Vec<String>,
    text: Text,
}

pub struct Program {
    /// How it is built, in words.
    pub title: String,
    parts: Vec<Part>,
}

impl Program {
    /// Eight seeds in a row have each compiler with each linker. `lld` is the folder that has `ld.lld`.
    pub fn draw(seed: u64, lld: &str, random: &mut Rng) -> Self {
        let (is_cxx, is_shared) = (random.bool(), random.u8(..3) == 0);
        let mut this = Self {
            title: String::new(),
            parts: Vec::new(),
        };
        let (api, suffix) = match is_cxx {
            true => (r#"extern "C""#, "cpp"),
            false => ("", "c"),
        };
        let mut add = |kind, files: &[&str], text: &str, calls: &[String], random: &mut Rng| {
            let text = Text::parse(&text.replace("$api", api), calls, random);
            let files = files
                .iter()
                .map(|file| format!("{file}.{suffix}"))
                .collect();
            this.parts.push(Part { kind, files, text });
        };
        let numbers = 0..FEATURE_COUNT;
        let declarations = String::from_iter(
            numbers
                .clone()
                .map(|it| format!("$api long f{it}(long);\n")),
        );
        let all = String::from_iter(numbers.clone().map(|it| format!("f{it}, ")));
        add(
            "code",
            &["main"],
            &(declarations.clone() + &MAIN.replace("$all", &all)),
            &[],
            random,
        );
        for file in FILES {
            add(
                "code",
                &[file],
                &(PREAMBLE.to_owned() + &declarations),
                &[],
                random,
            );
        }
        add(
            "code",
            &[FILES[FIRST_OF_LIBRARY]],
            SHARED_BY_ALL,
            &[],
            random,
        );

        let features = FEATURES.split("\n== ").skip(1);
        let features = Vec::from_iter(features.filter(|it| is_cxx || !it.contains(" c++\n")));
        let mut members = [Vec::new(), Vec::new()];
        for number in numbers {
            // The features of C++ come last, and would otherwise be rare.
            let least = if is_cxx && random.u8(..4) == 0 {
                features.len() - 5
            } else {
                0
            };
            let mut parts = features[random.usize(least..features.len())].split("\n-- ");
            let kind = parts.next().unwrap_or_default().trim_end_matches(" c++");
            let home = number * FILES.len() / FEATURE_COUNT;
            let any_from = |first, random: &mut Rng| {
                let others = Vec::from_iter((first..FILES.len()).filter(|it| *it != home));
                FILES[others[random.usize(..others.len())]]
            };
            let is_in_library = home >= FIRST_OF_LIBRARY;
            let other = any_from(if is_in_library { FIRST_OF_LIBRARY } else { 0 }, random);
            let calls = (number + 1..FEATURE_COUNT).map(|it| format!("f{it}(x)"));
            let calls = Vec::from_iter(calls.flat_map(|it| [it, "x".into()]).chain(["1".into()]));
            for (place, text) in parts.filter_map(|part| part.split_once('\n')) {
                let mut text = text.replace('@', &number.to_string()) + "\n";
                let member = format!("members/{number}");
                let files = match place {
                    "home" => vec![FILES[home]],
                    "other" => vec![other],
                    "both" => vec![FILES[home], other],
                    "rival" => vec![any_from(0, random)],
                    _ => {
                        text.insert_str(0, "extern long history;\n");
                        members[usize::from(is_in_library)].push(member.clone());
                        vec![member.as_str()]
                    }
                };
                add(kind, &files, &text, &calls, random);
            }
        }

        let build = Build {
            compiler: COMPILERS[seed as usize % 2][usize::from(is_cxx)],
            linker: LINKERS[seed as usize / 2 % 4],
            suffix,
            is_shared,
            members,
        };
        let manifest;
        (this.title, manifest) = build.manifest(lld, random);
        let mut add = |kind, file: &str, text: &str| {
            let (files, text) = (vec![file.into()], Text::parse(text, &[], random));
            this.parts.push(Part { kind, files, text });
        };
        add("link flags", "build.ninja", &manifest);
        if is_shared {
            add(
                "version scripts",
                "versions",
                "V<<1|2>> { global: *; <<|local: hook_*;>> };\n",
            );
        }
        this
    }

    /// The argument of each test: a letter for a feature, and a digit to call it with.
    pub fn tests(random: &mut Rng) -> Vec<String> {
        let letters = ('a'..).take(FEATURE_COUNT);
        letters
            .map(|letter| format!("{letter}{}", random.u8(..4)))
            .collect()
    }

    pub fn files(&self) -> BTreeMap<String, String> {
        let mut files = BTreeMap::<_, String>::new();
        for part in &self.parts {
            for file in &part.files {
                *files.entry(file.clone()).or_default() += &part.text.render();
            }
        }
        files
    }

    /// Changes the text of one part, and returns its kind.
    pub fn edit(&mut self, random: &mut Rng) -> &'static str {
        loop {
            let index = random.usize(..self.parts.len());
            let Part { kind, text, .. } = &mut self.parts[index];
            let before = text.render();
            text.edit(random);
            if text.render() != before {
                return kind;
            }
        }
    }
}

struct Build {
    compiler: &'static str,
    linker: &'static str,
    suffix: &'static str,
    /// The library is a shared one, and not an archive.
    is_shared: bool,
    /// The archive members of the tool, and of the library.
    members: [Vec<String>; 2],
}

impl Build {
    /// A title, and `build.ninja` with choices in it.
    fn manifest(&self, lld: &str, random: &mut Rng) -> (String, String) {
        let Self {
            compiler,
            linker,
            suffix,
            ..
        } = self;
        let mut flags = LEVELS[random.usize(..LEVELS.len())].to_owned();
        for (flag, percent) in [
            (" -ffunction-sections -fdata-sections", 85),
            (" -fno-plt", 20),
            (" -fcf-protection", 20),
            (" -fno-semantic-interposition", 30),
            (" -g", 10),
        ] {
            flags += if random.u8(..100) < percent { flag } else { "" };
        }
        let (code, kind) = [
            ("-fPIC", "-pie"),
            ("-fPIE", "-pie"),
            ("-fno-pic", "-no-pie"),
        ][random.usize(..3)];
        let folding = if *linker == "bfd" {
            ""
        } else {
            "<<||-Wl,--icf=safe|-Wl,--icf=all>>"
        };
        let mut text = format!(
            "rule compile\n  command = {compiler} -w {flags} $model -c $in -o $out\n\
             rule archive\n  command = rm -f $out && ar <<rcs|rcsT>> $out $in\n\
             rule link\n  command = {compiler} -B{lld} -fuse-ld={linker} $in -o $out $more \
             <<|-Wl,--gc-sections>> <<|-Wl,-z,now>> <<|-Wl,-O2>> {folding}\n"
        );
        let sources = ["main"].into_iter().chain(FILES).map(String::from);
        for source in sources.chain(self.members.concat()) {
            let is_in_library = source.starts_with("library") || self.members[1].contains(&source);
            let model = if is_in_library && self.is_shared {
                "-fPIC"
            } else {
                code
            };
            let _ = writeln!(
                text,
                "build {source}.o: compile {source}.{suffix}\n  model = {model}"
            );
        }
        let objects =
            |members: &[String]| String::from_iter(members.iter().map(|it| format!(" {it}.o")));
        let [own, of_library] = self.members.each_ref().map(|it| objects(it));
        let [first, second, third, fourth] = FILES;
        let _ = writeln!(text, "build members.a: archive{own}");
        let library = if self.is_shared {
            let _ = writeln!(
                text,
                "build inner.a: archive{of_library}\n\
                 build library.so: link {third}.o {fourth}.o inner.a | versions\n  \
                 more = -shared -Wl,-soname,library.so,--version-script=versions <<|-Wl,-Bsymbolic-functions>>"
            );
            // Half of the tools are not linked again when their library is.
            ["library.so", "|| library.so"][random.usize(..2)]
        } else {
            let _ = writeln!(
                text,
                "build library.a: archive {third}.o {fourth}.o{of_library}"
            );
            "library.a"
        };
        let also = if library.starts_with('|') {
            "library.so"
        } else {
            ""
        };
        let _ = writeln!(
            text,
            "build program: link main.o <<{first}.o {second}.o|{second}.o {first}.o>> members.a {library}\n  \
             more = {also} {kind} '-Wl,-rpath,$$ORIGIN' <<|-rdynamic>>"
        );
        let layout = if self.is_shared { "shared" } else { "static" };
        (
            format!("{compiler} {flags} {code}, {linker}, {layout}"),
            text,
        )
    }
}
