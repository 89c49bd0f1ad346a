//! An object file, as far as comparing builds needs it: its units, their symbols and their references.
//!
//! A unit is what a linker places as one: a section, or one entry of a mergeable section, such as a
//! string. Its digests are the same wherever it is placed, and under every linker.

mod code;
mod reader;
mod unwinding;

use std::ops::Range;
use std::path::Path;

use postcard::fixint::le;
use serde::{Deserialize, Serialize};

use super::Unexplained;
use super::references::Reference;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct ObjectFile {
    pub units: Vec<Unit>,
    /// These three are in the order of their units.
    pub symbols: Vec<Symbol>,
    references: Vec<Reference>,
    pub assertions: Vec<Assertions>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Class {
    Code,
    /// A part of `.init` or `.fini`. The parts run one into the next.
    StartUp,
    Constant,
    Variable,
    /// A variable that starts as zeros, which the file does not hold.
    Zeros,
    /// It shares its address with any entry that has the same bytes.
    Entry,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Unit {
    pub class: Class,
    pub size: u64,
    /// See [`super::references::fixed_bytes`].
    #[serde(with = "le")]
    pub fixed_bytes: u64,
    /// Covers its bytes, flags, relocations and unwinding table, but neither the other units that it
    /// refers to nor its [`Assertions`].
    #[serde(with = "le")]
    pub content: u64,
    /// Tells it from the other units of the file.
    #[serde(with = "le")]
    pub label: u64,
    /// Its label means the same in any file, as that of a COMDAT group's member does.
    pub is_shared: bool,
    /// See [`super::tables`].
    pub looks_like_table_part: bool,
    pub has_unwinding: bool,
    /// It has what looks like the hash of a git commit.
    pub has_revision: bool,
    references: Range<u32>,
    symbols: Range<u32>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Symbol {
    /// See [`super::references::name_digest`].
    #[serde(with = "le")]
    pub name: u64,
    /// Tells it from the other symbols of the file, and a global one from those of any file.
    #[serde(with = "le")]
    pub key: u64,
    pub unit: u32,
    pub offset: u64,
    pub size: u64,
    pub is_global: bool,
    /// It is a function, and nothing leads into the bytes that a probe would replace.
    pub takes_probe: bool,
}

/// The line numbers that a unit's assertions report. They move with every edit above them.
#[derive(Serialize, Deserialize)]
pub(super) struct Assertions {
    pub unit: u32,
    /// The instructions that have them.
    pub sites: Vec<Range<u64>>,
    pub digest: u64,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error("it is bitcode")]
    Bitcode,
    #[error("it is damaged")]
    Damaged,
}

impl From<object::Error> for Error {
    fn from(_: object::Error) -> Self {
        Self::Damaged
    }
}

impl Error {
    pub fn at(self, path: &Path) -> Unexplained {
        match self {
            Self::Bitcode => Unexplained::Bitcode(path.into()),
            Self::Damaged => Unexplained::Unreadable(path.into()),
        }
    }
}

impl ObjectFile {
    pub fn read(bytes: &[u8]) -> Result<Self, Error> {
        reader::read(bytes)
    }

    pub fn references_of(&self, unit: &Unit) -> &[Reference] {
        &self.references[unit.references.start as usize..unit.references.end as usize]
    }

    /// In the order of their offsets.
    pub fn symbols_of(&self, unit: &Unit) -> &[Symbol] {
        &self.symbols[unit.symbols.start as usize..unit.symbols.end as usize]
    }

    pub fn assertions_of(&self, unit: u32) -> Option<&Assertions> {
        let found = self.assertions.binary_search_by_key(&unit, |it| it.unit);
        found.ok().map(|index| &self.assertions[index])
    }
}
