//! What a linked program or library holds, in a form that a relink does not disturb.
//!
//! A linked file does not say where a piece of data ends, or which piece an address means. Its object
//! files do. So `link_command` and `inputs` find those, `archives` and `object_file` cut them into
//! units, and `placement` finds each unit in the `linked` file. `marks` gives the functions their
//! `probes`, and `graph` and `digests` give each a number that covers its code and all the data that it
//! can reach. A file for which any of this fails is [`Unexplained`], and counts as a whole.

mod archives;
mod digests;
mod graph;
mod inputs;
mod instructions;
mod link_command;
mod linked;
mod marks;
mod object_file;
mod placement;
mod probes;
mod references;
mod tables;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use cpp_demangle::DemangleOptions;
use object::ReadCache;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::digest::{digest_of, mix};
use super::disk::Disk;
use crate::report::short_path;
use archives::{Archives, check_age};
use graph::{Graph, LOOKUPS, Traits};
use inputs::Inputs;
use link_command::Builds;
pub(super) use linked::Import;
use linked::Linked;
use litrun_process::trace::Image;
use placement::{Placement, Units};

#[derive(Default)]
pub(super) struct Program {
    pub build: Build,
    /// The symbol of each function of the build.
    names: Names,
    /// `None` for a file that counts as a whole, and then `obstacle` says why.
    pub image: Option<Arc<Image>>,
    pub obstacle: Option<Unexplained>,
    /// By the digest of the name.
    pub exports: FxHashMap<u64, Export>,
    pub imports: Vec<Import>,
    /// Digests of its own name as a library, and of those of the libraries that it needs.
    pub soname: Option<u64>,
    pub needed: Vec<u64>,
    /// The marks of the functions that call `dlsym`, and whether code without a probe may.
    pub lookups: Vec<u32>,
    pub may_always_look_up: bool,
}

/// What is kept of one version of a file, to compare it with a later one.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Build {
    /// A digest of the rest, which the build is filed under.
    pub id: u64,
    /// A digest of each thing that any run uses, with its name in words.
    pub common: Vec<(String, u64)>,
    /// A digest of the files that it was linked from.
    pub inputs: u64,
    /// A digest of the hashes of commits that it holds.
    pub revision: u64,
    /// Those that have a probe.
    pub functions: Vec<Function>,
    pub mark_count: u32,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Function {
    /// The digest of its name. That of a local function also covers its object file.
    #[serde(with = "postcard::fixint::le")]
    pub key: u64,
    #[serde(with = "postcard::fixint::le")]
    pub digest: u64,
    /// The mark that its probe sets. Functions at one address share it.
    pub mark: u32,
    pub traits: Traits,
    /// It is only the line numbers of a function's assertions, and is entered when one fails.
    pub is_assertion: bool,
}

#[derive(Clone, Default)]
pub(super) struct Export {
    pub digest: u64,
    /// It is data, or code without a probe, in a file that has probes. So no mark shows its use.
    pub is_unmarked: bool,
    /// Where it is, if it is code in a file that has probes.
    pub function_address: Option<u64>,
    /// Digests of the names of its versions.
    pub versions: Vec<u64>,
}

/// Why a file cannot be compared function by function.
#[derive(Debug, Clone, thiserror::Error)]
pub(super) enum Unexplained {
    #[error("it has no symbol table")]
    NoSymbols,
    #[error("it is built with a sanitizer or XRay")]
    Runtime,
    #[error("its code is laid out in a way that takes no probes")]
    Layout,
    #[error("no Ninja or CMake build in a folder above it has made it")]
    NoBuild,
    #[error("it was not linked by GCC or clang")]
    NoCompiler,
    #[error("it was compiled and linked in one step, which leaves no object files")]
    NoObjects,
    #[error("it was linked with --{0}")]
    Option(String),
    #[error("the linker script {} places sections or defines symbols", short_path(.0).display())]
    Script(PathBuf),
    #[error("{0} could not say how it was linked: {1}")]
    Failed(String, String),
    #[error("{} is gone or cannot be read", short_path(.0).display())]
    Unreadable(PathBuf),
    #[error("{} is bitcode, for link-time optimisation", short_path(.0).display())]
    Bitcode(PathBuf),
    #[error("{} is newer than it", short_path(.0).display())]
    Newer(PathBuf),
    #[error("none of its object files has {0} as it was linked")]
    Stray(String),
    #[error("none of the files that it is linked from has changed")]
    SameInputs,
    #[error("it could not be given probes: {0}")]
    Io(Arc<io::Error>),
}

impl From<io::Error> for Unexplained {
    fn from(error: io::Error) -> Self {
        Self::Io(Arc::new(error))
    }
}

/// What the files of one run share of the work of reading them.
pub(super) struct Reader {
    builds: Builds,
    archives: Archives,
}

impl Reader {
    /// What is learnt of object files is kept in `folder`, for the litrun with this digest.
    pub fn new(folder: PathBuf, litrun: u64) -> Self {
        Self {
            builds: Builds::default(),
            archives: Archives::new(folder, litrun),
        }
    }

    /// `None` if it is no program or library. `path` is real, and `contents` is the file's digest.
    pub fn read(&self, path: &Path, contents: u64, disk: &Disk) -> Option<Program> {
        let file = File::open(path).ok()?;
        let cache = ReadCache::new(&file);
        let linked = Linked::read(&cache)?;
        let divided = match linked.obstacle.clone() {
            Some(obstacle) => Err(obstacle),
            None => self.divide(path, &file, &linked, contents, disk),
        };
        let mut program = divided.unwrap_or_else(|why| Program {
            obstacle: Some(why),
            may_always_look_up: linked.imports.iter().any(|it| LOOKUPS.contains(&it.name)),
            ..Program::default()
        });
        for export in &linked.exports {
            program
                .exports
                .entry(export.name)
                .or_default()
                .versions
                .push(export.version);
        }
        program.imports = linked.imports;
        program.soname = linked.soname;
        program.needed = linked.needed;
        Some(program)
    }

    fn divide(
        &self,
        path: &Path,
        file: &File,
        linked: &Linked<'_>,
        contents: u64,
        disk: &Disk,
    ) -> Result<Program, Unexplained> {
        let command = self.builds.link_command(path)?;
        let inputs = Inputs::of(&command, path)?;
        let written = file.metadata()?.modified()?;
        let contents_of = |path: &PathBuf| {
            (disk.contents(path)).ok_or_else(|| Unexplained::Unreadable(path.clone()))
        };
        let mut common = vec![
            ("link command".to_owned(), command.digest),
            ("linker".to_owned(), contents_of(&inputs.linker)?),
        ];
        for script in &inputs.scripts {
            common.push((
                format!("linker input {}", script.display()),
                contents_of(script)?,
            ));
        }
        let mut texts = inputs.scripts.iter().chain(&command.file);
        texts.try_for_each(|text| check_age(text, written))?;
        let mut members = Vec::new();
        for read in map_on_all_cores(&inputs.objects, |it| self.archives.read(it, written)) {
            members.extend(read?);
        }
        let libraries = inputs.libraries.iter().filter_map(|it| disk.contents(it));
        let all_inputs = members.iter().map(|it| it.contents).chain(libraries);
        let mut program = Program::default();
        program.build.inputs = all_inputs.fold(digest_of(&common), mix);
        program.build.common = common;

        let units = Units::of(&members);
        let placement = Placement::of(linked, &units)?;
        let (marks, probes) = marks::insert(linked, &units, &placement, file)?;
        let image = std::thread::scope(|scope| {
            let image = scope.spawn(|| probes.finish(|length| disk.place_marks(length)));
            let graph = Graph::of(linked, &units, &placement, &marks, contents);
            digests::fill_in(&mut program, linked, &units, &placement, &graph);
            (image.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        program.image = Some(Arc::new(image?));
        let build = &mut program.build;
        build.mark_count = marks.count;
        let functions = build.functions.iter();
        let functions = functions.map(|it| mix(it.key ^ it.digest, it.mark.into()));
        build.id = functions.fold(digest_of((contents, build.inputs, &build.common)), mix);
        Ok(program)
    }
}

impl Program {
    /// The name of the function at this place in the build, without its parameters.
    pub fn name_of(&self, function: usize) -> String {
        short_name(self.names.get(function))
    }

    /// The keys of the functions that have a matching name.
    pub fn matching(&self, regex: &regex::Regex) -> Vec<u64> {
        const SHARE: usize = 4096;
        let functions = Vec::from_iter(self.build.functions.iter().enumerate());
        let matches = |(place, function): &&(usize, &Function)| {
            !function.is_assertion
                && spellings(self.names.get(*place))
                    .iter()
                    .any(|it| regex.is_match(it))
        };
        let keys = map_on_all_cores(&Vec::from_iter(functions.chunks(SHARE)), |share| {
            Vec::from_iter(share.iter().filter(matches).map(|(_, it)| it.key))
        });
        keys.concat()
    }
}

/// Many names in one allocation.
#[derive(Default)]
struct Names {
    text: Vec<u8>,
    ends: Vec<usize>,
}

impl Names {
    fn push(&mut self, name: &[u8]) {
        self.text.extend_from_slice(name);
        self.ends.push(self.text.len());
    }

    fn get(&self, index: usize) -> &[u8] {
        &self.text[index.checked_sub(1).map_or(0, |it| self.ends[it])..self.ends[index]]
    }
}

fn short_name(symbol: &[u8]) -> String {
    let [short, ..] = spellings(symbol);
    short
}

/// A symbol without its parameters, with them, and as the linker has it.
fn spellings(name: &[u8]) -> [String; 3] {
    let plain = String::from_utf8_lossy(name).into_owned();
    let symbol = (name.starts_with(b"_Z")).then(|| cpp_demangle::Symbol::new(name).ok());
    let spell = |options| symbol.as_ref()?.as_ref()?.demangle(&options).ok();
    let [short, full] = [
        DemangleOptions::new().no_params().no_return_type(),
        DemangleOptions::new(),
    ]
    .map(|options| spell(options).unwrap_or_else(|| plain.clone()));
    [short.replace("(anonymous namespace)::", ""), full, plain]
}

/// Not on rayon, whose threads take other work while they wait. That work might wait for this.
fn map_on_all_cores<T: Sync, U: Send>(items: &[T], work: impl Fn(&T) -> U + Sync) -> Vec<U> {
    let next = AtomicUsize::new(0);
    let take_turns = || {
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        Vec::from_iter(indices.map_while(|index| Some((index, work(items.get(index)?)))))
    };
    let mut results = std::thread::scope(|scope| {
        let threads = 0..crate::support::cores().min(items.len());
        let threads = Vec::from_iter(threads.map(|_| scope.spawn(take_turns)));
        let results = threads.into_iter().map(|thread| thread.join());
        let results = results.map(|it| it.unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        Vec::from_iter(results.flatten())
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
