//! What a linked program or library holds, in a form that a relink does not disturb.
//!
//! A relink moves nearly every address. So `nodes` cuts the file into functions and data, `shapes`
//! describes each with its references resolved, and `digests` gives each function a number that covers
//! its code and all the data that it can reach. Reach ends at a function that has one of the `probes`,
//! since a test's record says whether that one was entered.

mod code;
mod digests;
mod elf;
mod nodes;
mod probes;
mod shapes;
mod tables;

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use cpp_demangle::DemangleOptions;
use litrun_process::trace::Image;
use object::ReadCache;
use serde::{Deserialize, Serialize};

use elf::Elf;
pub(super) use elf::Import;

#[derive(Default)]
pub(super) struct Program {
    pub build: Build,
    /// Each name of each function, with the function's place in the build.
    names: Vec<(usize, Box<[u8]>)>,
    /// `None` for a file that cannot be divided, and so counts as a whole.
    pub image: Option<Arc<Image>>,
    /// By the hash of the name.
    pub exports: HashMap<u64, Export>,
    pub imports: Vec<Import>,
    /// The functions that call `dlsym`, and whether code without a probe may.
    pub lookups: Vec<usize>,
    pub may_always_look_up: bool,
}

/// What is kept of one version of a file, to compare it with a later one.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Build {
    /// A digest of what any run uses, such as the list of constructors.
    pub common: u64,
    /// Those that have a probe, in the order of their marks.
    pub functions: Vec<Function>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Function {
    /// Stands for its name, and tells it from local functions of the same name.
    #[serde(with = "postcard::fixint::le")]
    pub key: u64,
    #[serde(with = "postcard::fixint::le")]
    pub digest: u64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Export {
    pub digest: u64,
    /// It is data, or code without a probe, in a file that has probes. So no mark shows its use.
    pub is_unmarked: bool,
}

impl Program {
    /// The image is made in `folder`. `place_marks` finds room for so many bytes in a file of marks.
    pub fn read(
        file: &File,
        folder: &Path,
        place_marks: impl FnOnce(u64) -> Option<u64>,
    ) -> Result<Self> {
        let cache = ReadCache::new(file);
        let mut elf = Elf::read(&cache)?;
        let whole = Self {
            exports: (elf.exports.iter().map(|it| (it.name, Export::default()))).collect(),
            imports: std::mem::take(&mut elf.imports),
            may_always_look_up: elf.pointers.iter().any(|pointer| pointer.is_lookup),
            ..Self::default()
        };
        let Some((mut nodes, bodies)) = nodes::divide(&mut elf) else {
            return Ok(whole);
        };
        let Ok(image) = probes::insert(&elf, &mut nodes, file, folder, place_marks) else {
            return Ok(whole);
        };
        let graph = shapes::Graph::of(&elf, &nodes, &bodies)?;
        drop(bodies);
        let mut program = Self {
            image: Some(Arc::new(image)),
            imports: whole.imports,
            ..Self::default()
        };
        digests::fill_in(&mut program, &elf, &nodes, &graph);
        Ok(program)
    }

    /// The name of the function at this place in the build, without its parameters.
    pub fn name_of(&self, function: usize) -> String {
        let first = self.names.partition_point(|(each, _)| *each < function);
        let name = self.names.get(first).map_or(&[][..], |(_, name)| name);
        let [short, ..] = spellings(name);
        short
    }

    /// The keys of the functions that have a matching name.
    pub fn matching(&self, regex: &regex::Regex) -> Vec<u64> {
        let key_if_matching = |(function, name): &(usize, Box<[u8]>)| {
            let matches = spellings(name).iter().any(|it| regex.is_match(it));
            matches.then(|| self.build.functions[*function].key)
        };
        let keys = map_on_all_cores(&self.names, key_if_matching);
        keys.into_iter().flatten().collect()
    }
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
    const LEAST_SHARE: usize = 4096;
    let share = items.len().div_ceil(4 * crate::support::cores());
    std::thread::scope(|scope| {
        let shares = items.chunks(share.max(LEAST_SHARE));
        let work = &work;
        let start = |share| scope.spawn(move || Vec::from_iter(<[T]>::iter(share).map(work)));
        let results = Vec::from_iter(shares.map(start))
            .into_iter()
            .map(|it| it.join());
        let results = results.map(|it| it.unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        results.flatten().collect()
    })
}
