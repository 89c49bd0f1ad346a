//! Cuts an x86-64 ELF object file into units.

use std::collections::HashMap;

use bstr::ByteSlice;
use object::LittleEndian;
use object::elf::{self, FileHeader64, Rela64};
use object::read::elf::{FileHeader, Rela, SectionHeader, SectionTable, Sym, SymbolTable};
use object::read::{SectionIndex, SymbolIndex};

use super::{Class, Error, ObjectFile, Symbol, Unit, code, unwinding};
use crate::jobs::affected::digest::{digest, mix};
use crate::jobs::affected::program::inputs::BITCODE;
use crate::jobs::affected::program::references::{
    Form, Reference, Target, fixed_bytes, name_digest,
};
use crate::jobs::affected::program::tables::{Candidate, is_custom};

pub(super) const LE: LittleEndian = LittleEndian;

type ObjectHeader = FileHeader64<LittleEndian>;
pub(super) type Relocation = Rela64<LittleEndian>;

/// Compilers name the parts that they split from a function so. Control may come to one at any place.
const PART_MARKS: [&str; 3] = [".cold", ".__part", ".eh"];

/// A larger constant is a table, and not a version string.
const MAX_REVISION_TEXT: usize = 512;

/// A unit while it is being read.
pub(super) struct Draft<'a> {
    pub class: Class,
    pub bytes: &'a [u8],
    size: u64,
    name: &'a [u8],
    /// A digest of the name of its COMDAT group.
    group: Option<u64>,
    /// What its content covers besides its bytes.
    pub content: u64,
    pub has_unwinding: bool,
    pub references: Vec<Reference>,
    pub symbols: Vec<Symbol>,
    /// The name and the offset of each symbol.
    labels: Vec<(&'a [u8], u64)>,
}

/// What has become of a section.
#[derive(Clone, Copy)]
enum Fate<'a> {
    Dropped,
    Unit(u32),
    /// Each entry that is used becomes a unit.
    Entries {
        bytes: &'a [u8],
        width: usize,
        are_strings: bool,
    },
}

pub(super) struct ObjectReader<'a> {
    symbols: SymbolTable<'a, ObjectHeader>,
    fates: Vec<Fate<'a>>,
    entries: HashMap<(SectionIndex, usize), u32>,
    pub drafts: Vec<Draft<'a>>,
}

pub(super) fn read(data: &[u8]) -> Result<ObjectFile, Error> {
    if BITCODE.iter().any(|magic| data.starts_with(magic)) {
        return Err(Error::Bitcode);
    }
    // No linker takes any other member of an archive.
    let header = ObjectHeader::parse(data).ok();
    let Some(header) = header.filter(|it| it.e_machine(LE) == elf::EM_X86_64) else {
        return Ok(ObjectFile::default());
    };
    let sections = header.sections(LE, data)?;
    let mut reader = ObjectReader {
        symbols: sections.symbols(LE, data, elf::SHT_SYMTAB)?,
        fates: Vec::new(),
        entries: HashMap::new(),
        drafts: Vec::new(),
    };
    let (mut relocations, mut groups) = (HashMap::new(), HashMap::new());
    for section in sections.iter() {
        if let Some((list, _)) = section.rela(LE, data)? {
            relocations.insert(section.info_link(LE), list);
        } else if let Some((elf::GRP_COMDAT, members)) = section.group(LE, data)? {
            let name = reader.group_name(&sections, section.sh_info(LE))?;
            groups.extend(members.iter().map(|it| (it.get(LE) as usize, digest(name))));
        }
    }
    let mut tables = Vec::new();
    for (index, section) in sections.enumerate() {
        let name = sections.section_name(LE, section)?;
        let own = relocations.get(&index).copied().unwrap_or_default();
        reader.fates.resize(index.0 + 1, Fate::Dropped);
        if name == b".eh_frame" {
            tables.push((section.data(LE, data)?, own));
        } else if section.sh_flags(LE) & u64::from(elf::SHF_ALLOC) != 0 {
            let (bytes, group) = (section.data(LE, data)?, groups.get(&index.0).copied());
            reader.fates[index.0] = reader.add_section(section, name, bytes, group, own.is_empty());
        }
    }
    reader.add_symbols()?;
    for (index, _) in sections.enumerate() {
        if let (Fate::Unit(unit), Some(list)) = (reader.fates[index.0], relocations.get(&index)) {
            for relocation in *list {
                reader.add_reference(unit, relocation, Some(relocation.r_offset(LE)))?;
            }
        }
    }
    for (bytes, relocations) in tables {
        unwinding::attach(&mut reader, bytes, relocations)?;
    }
    Ok(finish(reader.drafts))
}

impl<'a> ObjectReader<'a> {
    fn group_name(
        &self,
        sections: &SectionTable<'a, ObjectHeader>,
        index: u32,
    ) -> Result<&'a [u8], Error> {
        let index = SymbolIndex(index as usize);
        let symbol = self.symbols.symbol(index)?;
        Ok(match self.symbols.symbol_section(LE, symbol, index)? {
            Some(section) if symbol.st_type() == elf::STT_SECTION => {
                sections.section_name(LE, sections.section(section)?)?
            }
            _ => self.symbols.symbol_name(LE, symbol)?,
        })
    }

    fn add_section(
        &mut self,
        section: &elf::SectionHeader64<LittleEndian>,
        name: &'a [u8],
        bytes: &'a [u8],
        group: Option<u64>,
        is_plain: bool,
    ) -> Fate<'a> {
        let has = |flag| section.sh_flags(LE) & u64::from(flag) != 0;
        let width = section.sh_entsize(LE) as usize;
        let class = match name {
            _ if has(elf::SHF_MERGE) && !has(elf::SHF_WRITE) && width > 0 && is_plain => {
                let are_strings = has(elf::SHF_STRINGS);
                return Fate::Entries {
                    bytes,
                    width,
                    are_strings,
                };
            }
            b".init" | b".fini" => Class::StartUp,
            _ if section.sh_type(LE) == elf::SHT_NOBITS => Class::Zeros,
            _ if has(elf::SHF_EXECINSTR) => Class::Code,
            _ if has(elf::SHF_WRITE) && !name.starts_with(b".data.rel.ro") => Class::Variable,
            _ => Class::Constant,
        };
        let alignment = match class {
            Class::Code => 0,
            _ => section.sh_addralign(LE),
        };
        Fate::Unit(self.add_draft(Draft {
            size: section.sh_size(LE),
            name,
            group,
            content: mix(alignment, has(elf::SHF_TLS).into()),
            ..Draft::new(class, bytes)
        }))
    }

    fn add_draft(&mut self, draft: Draft<'a>) -> u32 {
        self.drafts.push(draft);
        self.drafts.len() as u32 - 1
    }

    /// The unit that has this offset of a section, and the offset in that unit.
    fn unit_at(&mut self, section: SectionIndex, offset: u64) -> Result<Option<(u32, u64)>, Error> {
        let (bytes, width, are_strings) = match *self.fates.get(section.0).ok_or(Error::Damaged)? {
            Fate::Dropped => return Ok(None),
            Fate::Unit(unit) => return Ok(Some((unit, offset))),
            Fate::Entries {
                bytes,
                width,
                are_strings,
            } => (bytes, width, are_strings),
        };
        let at = offset as usize / width * width;
        let (before, after) = bytes.split_at_checked(at).ok_or(Error::Damaged)?;
        let is_text = |letter: &&[u8]| are_strings && letter.iter().any(|byte| *byte != 0);
        let start = at - width * before.rchunks(width).take_while(is_text).count();
        let end = at + width * (after.chunks(width).take_while(is_text).count() + 1);
        let unit = match self.entries.get(&(section, start)) {
            Some(unit) => *unit,
            None => self.add_draft(Draft::new(
                Class::Entry,
                &bytes[start..end.min(bytes.len())],
            )),
        };
        self.entries.insert((section, start), unit);
        Ok(Some((unit, offset - start as u64)))
    }

    fn add_symbols(&mut self) -> Result<(), Error> {
        let (table, mut namesakes) = (self.symbols, HashMap::<u64, u64>::new());
        for (index, symbol) in table.enumerate() {
            if matches!(symbol.st_type(), elf::STT_SECTION | elf::STT_FILE) {
                continue;
            }
            let (name, size) = (table.symbol_name(LE, symbol)?, symbol.st_size(LE));
            let place = match table.symbol_section(LE, symbol, index)? {
                _ if name == b"__gnu_lto_slim" => return Err(Error::Bitcode),
                _ if name.starts_with(b".L") => None,
                _ if symbol.is_common(LE) => {
                    let zeros = Draft::new(Class::Zeros, &[]);
                    Some((self.add_draft(Draft { size, ..zeros }), 0))
                }
                Some(section) => self.unit_at(section, symbol.st_value(LE))?,
                None => None,
            };
            let Some((unit, offset)) = place else {
                continue;
            };
            let draft = &mut self.drafts[unit as usize];
            let key = match symbol.is_local() {
                true => numbered(
                    &mut namesakes,
                    mix(digest(stem(name)), draft.group.unwrap_or(0)),
                ),
                false => digest(name),
            };
            draft.labels.push((name, offset));
            draft.symbols.push(Symbol {
                name: name_digest(name),
                key,
                unit,
                offset,
                size,
                is_global: !symbol.is_local(),
                takes_probe: draft.class == Class::Code
                    && symbol.st_type() == elf::STT_FUNC
                    && size > 0
                    // There it is a part of a table.
                    && !is_custom(draft.name)
                    && !PART_MARKS.iter().any(|mark| name.contains_str(mark)),
            });
            // What calls it gets another function.
            if symbol.st_type() == elf::STT_GNU_IFUNC {
                draft.content = mix(draft.content, key);
            }
        }
        Ok(())
    }

    /// The unit and the offset that a relocation's symbol has in this file, with the addend.
    pub fn place_of(&mut self, relocation: &Relocation) -> Result<Option<(u32, i64)>, Error> {
        let Some(index) = relocation.symbol(LE, false) else {
            return Ok(None);
        };
        let symbol = self.symbols.symbol(index)?;
        let Some(section) = self.symbols.symbol_section(LE, symbol, index)? else {
            return Ok(None);
        };
        let (value, addend) = (symbol.st_value(LE), relocation.r_addend(LE));
        // Only with a section's own symbol does the addend choose the entry.
        let (value, addend) = match symbol.st_type() {
            elf::STT_SECTION => (value.wrapping_add_signed(addend), 0),
            _ => (value, addend),
        };
        let place = self.unit_at(section, value)?;
        Ok(place.map(|(unit, offset)| (unit, (offset as i64).wrapping_add(addend))))
    }

    /// `at` is `None` for a reference from the unit's unwinding table.
    pub fn add_reference(
        &mut self,
        unit: u32,
        relocation: &Relocation,
        at: Option<u64>,
    ) -> Result<(), Error> {
        let symbol = relocation
            .symbol(LE, false)
            .map(|it| self.symbols.symbol(it));
        let (symbol, addend) = (symbol.transpose()?, relocation.r_addend(LE));
        let mut is_optional = false;
        let (target, addend, detail) = match symbol {
            Some(symbol) if !symbol.is_local() => {
                let name = self.symbols.symbol_name(LE, symbol)?;
                let detail = mix(digest(name), addend as u64);
                let is_bound = name.starts_with(b"__start_") || name.starts_with(b"__stop_");
                is_optional = (symbol.is_weak() && !is_bound) || name == b"__tls_get_addr";
                (Target::Name(name_digest(name)), addend, detail)
            }
            _ if let Some((unit, addend)) = self.place_of(relocation)? => {
                (Target::Unit(unit), addend, 0)
            }
            _ => {
                let value = symbol.map_or(0, |it| it.st_value(LE));
                (Target::Nothing, addend, value.wrapping_add_signed(addend))
            }
        };
        let draft = &mut self.drafts[unit as usize];
        let kind = at.map_or(elf::R_X86_64_NONE, |_| relocation.r_type(LE, false));
        // The call that follows these is replaced along with them.
        let last = draft.references.last().map(|it| it.kind.into());
        let is_indirect = matches!(last, Some(elf::R_X86_64_TLSGD | elf::R_X86_64_TLSLD))
            || symbol.is_some_and(|it| it.st_type() == elf::STT_GNU_IFUNC);
        let is_in_code = matches!(draft.class, Class::Code | Class::StartUp);
        let at = at.unwrap_or(0);
        draft.content = mix(draft.content, mix(detail, at << 8 | u64::from(kind)));
        draft.references.push(Reference {
            at: at.try_into().map_err(|_| Error::Damaged)?,
            kind: kind.try_into().map_err(|_| Error::Damaged)?,
            form: match is_indirect {
                true => Form::Other,
                false => Form::of(kind, is_in_code, matches!(target, Target::Name(_))),
            },
            target,
            addend,
            is_message: false,
            is_optional,
        });
        Ok(())
    }
}

impl<'a> Draft<'a> {
    fn new(class: Class, bytes: &'a [u8]) -> Self {
        Self {
            class,
            bytes,
            size: bytes.len() as u64,
            name: b"",
            group: None,
            content: 0,
            has_unwinding: false,
            references: Vec::new(),
            symbols: Vec::new(),
            labels: Vec::new(),
        }
    }
}

fn finish(mut drafts: Vec<Draft<'_>>) -> ObjectFile {
    for draft in &mut drafts {
        draft
            .symbols
            .sort_by_key(|it| (it.offset, !it.is_global, it.key));
    }
    let mut object = ObjectFile {
        assertions: code::examine(&mut drafts),
        ..ObjectFile::default()
    };
    let (mut namesakes, mut buffer) = (HashMap::new(), Vec::new());
    for (index, draft) in (0..).zip(drafts) {
        let bytes = match object.assertions_of(index) {
            Some(assertions) => code::without(draft.bytes, assertions),
            None => digest(draft.bytes),
        };
        let content = mix(
            mix(draft.content, bytes),
            draft.size << 8 | draft.class as u64,
        );
        // With the content in it, a label stays the same when a namesake is added before it.
        let label = mix(
            mix(digest(stem(draft.name)), content),
            draft.group.unwrap_or(0),
        );
        let span = |before: usize, count: usize| before as u32..(before + count) as u32;
        let section = Candidate {
            name: draft.name,
            size: draft.size,
            symbols: &draft.labels,
        };
        object.units.push(Unit {
            class: draft.class,
            size: draft.size,
            fixed_bytes: fixed_bytes(draft.bytes, &draft.references, &mut buffer),
            content,
            label: match draft.class {
                Class::Entry => content,
                _ => numbered(&mut namesakes, label),
            },
            is_shared: draft.group.is_some() || draft.class == Class::Entry,
            looks_like_table_part: section.looks_like_table_part(),
            has_unwinding: draft.has_unwinding,
            has_revision: draft.class != Class::Code && has_revision(draft.bytes),
            references: span(object.references.len(), draft.references.len()),
            symbols: span(object.symbols.len(), draft.symbols.len()),
        });
        object.references.extend(draft.references);
        object.symbols.extend(draft.symbols);
    }
    object
}

/// Tells namesakes apart by their order.
fn numbered(counts: &mut HashMap<u64, u64>, name: u64) -> u64 {
    mix(
        name,
        *counts.entry(name).and_modify(|it| *it += 1).or_default(),
    )
}

/// The name without a number, as in `table.12`, that any edit of its file may change.
fn stem(name: &[u8]) -> &[u8] {
    match name.rsplit_once_str(".") {
        Some((stem, number)) if number.iter().all(u8::is_ascii_digit) => stem,
        _ => name,
    }
}

fn has_revision(bytes: &[u8]) -> bool {
    let mut words = bytes.split(|byte| !byte.is_ascii_hexdigit());
    // LLVM puts the hash straight after its version, as in `19.1.7` or `20.0.0git`.
    bytes.len() <= MAX_REVISION_TEXT && words.any(|word| (40..=42).contains(&word.len()))
}
