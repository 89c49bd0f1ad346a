//! Reads the sections, symbols and relocations of an x86-64 ELF file.

use std::fs::File;
use std::ops::Range;

use anyhow::{Result, ensure};
use bstr::ByteSlice;
use object::elf::{self, Dyn64, FileHeader64, Rela64, SectionHeader64, Sym64, Versym};
use object::read::elf::{Dyn, FileHeader, ProgramHeader, Rela, SectionHeader, SectionTable, Sym};
use object::{LittleEndian, ReadCache, StringTable};

use crate::jobs::affected::digest::{digest, mix};

const LE: LittleEndian = LittleEndian;

type Header = FileHeader64<LittleEndian>;
type Source<'a> = &'a ReadCache<&'a File>;

/// A runtime that has one of these lays out memory, or patches code, in ways that probes would upset.
const INTRUSIVE_RUNTIMES: [&[u8]; 5] = [
    b"__asan_init",
    b"__hwasan_init",
    b"__msan_init",
    b"__tsan_init",
    b"__xray_init",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Code,
    /// Jumps to other files' functions.
    Stubs,
    Constants,
    Variables,
    /// Which exceptions each function catches.
    Handlers,
    /// Where each function's frame and handlers are.
    Frames,
    /// Such as the list of constructors. Any run may use all of it.
    Common,
}

pub(super) struct Section<'a> {
    pub range: Range<u64>,
    /// Empty if it starts as zeros.
    pub bytes: &'a [u8],
    pub role: Role,
}

pub(super) struct Symbol<'a> {
    pub name: &'a [u8],
    /// A hash of the name of the source file, for a local symbol.
    pub file: u64,
    pub range: Range<u64>,
}

/// Bytes that lead somewhere, and so differ from one link to the next.
#[derive(Clone, Copy)]
pub(super) struct Pointer {
    pub at: u64,
    pub size: u8,
    /// Where it leads in this file.
    pub address: Option<u64>,
    /// A digest of what else decides its value, such as the name that the loader looks for.
    pub detail: u64,
    /// It leads to `dlsym`.
    pub is_lookup: bool,
}

/// A name that the loader looks for in every loaded file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::jobs::affected) struct Import {
    pub name: u64,
    pub is_weak: bool,
}

pub(super) struct Exported {
    pub name: u64,
    /// The number of its version, with a bit that says whether that is the default one.
    pub version: u16,
    /// `None` for one that is not in memory as it stands, such as a thread's variable.
    pub address: Option<u64>,
    pub value: u64,
}

#[derive(Default)]
pub(super) struct Elf<'a> {
    /// These three are in the order of their addresses.
    pub sections: Vec<Section<'a>>,
    pub symbols: Vec<Symbol<'a>>,
    pub pointers: Vec<Pointer>,
    pub imports: Vec<Import>,
    pub exports: Vec<Exported>,
    /// The code that the loader calls.
    pub entries: Vec<u64>,
    /// A digest of what else the loader is told, such as the libraries that are needed.
    pub loading: u64,
    /// The addresses of the segment of code, and its offset in the file.
    pub code: (Range<u64>, u64),
    /// Whether all its references can be found, and its code replaced.
    pub is_divisible: bool,
}

impl<'a> Elf<'a> {
    pub fn read(source: Source<'a>) -> Result<Self> {
        let header = Header::parse(source)?;
        ensure!(header.e_machine(LE) == elf::EM_X86_64, "not for x86-64");
        let table = header.sections(LE, source)?;
        ensure!(!table.is_empty(), "no sections");
        let mut this = Self {
            entries: vec![header.e_entry(LE)],
            // At a fixed address, a pointer looks like any other number.
            is_divisible: header.e_type(LE) == elf::ET_DYN,
            ..Self::default()
        };
        let mut code_segments = 0;
        for segment in header.program_headers(LE, source)? {
            let (start, flags) = (segment.p_vaddr(LE), segment.p_flags(LE));
            match segment.p_type(LE) {
                elf::PT_LOAD if flags & elf::PF_X != 0 => {
                    let end = start.saturating_add(segment.p_filesz(LE));
                    this.code = (start..end, segment.p_offset(LE));
                    this.is_divisible &= flags & elf::PF_W == 0;
                    code_segments += 1;
                }
                elf::PT_GNU_STACK => {
                    this.loading = mix(this.loading, mix(segment.p_memsz(LE), flags.into()))
                }
                // Without it, no exception gets through the file's functions.
                kind @ elf::PT_GNU_EH_FRAME => this.loading = mix(this.loading, kind.into()),
                _ => {}
            }
        }
        let has_symbols = table.iter().any(|it| it.sh_type(LE) == elf::SHT_SYMTAB);
        this.is_divisible &= has_symbols && code_segments == 1;
        if this.is_divisible {
            this.read_sections(&table, source)?;
        }
        for section in table.iter() {
            this.read_table(section, &table, source)?;
        }
        this.pointers.sort_unstable_by_key(|pointer| pointer.at);
        this.imports.sort_unstable();
        this.imports.dedup();
        let order = |it: &Symbol<'a>| (it.range.start, !it.range.end, it.name);
        this.symbols.sort_unstable_by_key(order);
        Ok(this)
    }

    fn read_sections(
        &mut self,
        table: &SectionTable<'a, Header, Source<'a>>,
        source: Source<'a>,
    ) -> Result<()> {
        for section in table.iter() {
            let (start, size) = (section.sh_addr(LE), section.sh_size(LE));
            if let Some(role) = role_of(section, table.section_name(LE, section)?)
                && size > 0
            {
                self.sections.push(Section {
                    range: start..start.saturating_add(size),
                    bytes: section.data(LE, source)?,
                    role,
                });
            }
        }
        self.sections.sort_by_key(|section| section.range.start);
        Ok(())
    }

    fn read_table(
        &mut self,
        section: &SectionHeader64<LittleEndian>,
        table: &SectionTable<'a, Header, Source<'a>>,
        source: Source<'a>,
    ) -> Result<()> {
        let linked = |section: &SectionHeader64<_>| table.section(section.link(LE));
        let strings = |section| -> Result<StringTable<'a>> {
            let bytes = linked(section)?.data(LE, source)?;
            Ok(StringTable::new(bytes, 0, bytes.len() as u64))
        };
        let is_loaded = section.sh_flags(LE) & u64::from(elf::SHF_ALLOC) != 0;
        match section.sh_type(LE) {
            elf::SHT_SYMTAB if self.is_divisible => {
                self.read_symbols(section.data_as_array(LE, source)?, strings(section)?)
            }
            elf::SHT_DYNSYM => {
                let versions = table.gnu_versym(LE, source)?.map_or(&[][..], |it| it.0);
                self.read_exports(
                    section.data_as_array(LE, source)?,
                    versions,
                    strings(section)?,
                )
            }
            elf::SHT_DYNAMIC => {
                self.read_tags(section.data_as_array(LE, source)?, strings(section)?)
            }
            elf::SHT_RELA if is_loaded => {
                let symbols = linked(section)?;
                let relocations = section.data_as_array(LE, source)?;
                self.read_relocations(
                    relocations,
                    symbols.data_as_array(LE, source)?,
                    strings(symbols)?,
                )
            }
            _ => {
                for at in section.relr(LE, source)?.into_iter().flatten() {
                    let word = self.bytes(at..at.saturating_add(8)).try_into();
                    self.add_pointer(at, word.ok().map(u64::from_le_bytes), 0, false);
                }
                Ok(())
            }
        }
    }

    fn read_symbols(
        &mut self,
        symbols: &[Sym64<LittleEndian>],
        names: StringTable<'a>,
    ) -> Result<()> {
        let mut file = 0;
        for symbol in symbols {
            let (name, start) = (symbol.name(LE, names)?, symbol.st_value(LE));
            self.is_divisible &= !INTRUSIVE_RUNTIMES.contains(&name);
            match symbol.st_type() {
                elf::STT_FILE => file = digest(name),
                elf::STT_FUNC | elf::STT_GNU_IFUNC | elf::STT_OBJECT if is_placed(symbol) => {
                    self.symbols.push(Symbol {
                        name,
                        file: if symbol.is_local() { file } else { 0 },
                        range: start..start.saturating_add(symbol.st_size(LE)),
                    });
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn read_exports(
        &mut self,
        symbols: &[Sym64<LittleEndian>],
        versions: &[Versym<LittleEndian>],
        names: StringTable<'a>,
    ) -> Result<()> {
        let symbols = symbols.iter().enumerate();
        for (index, symbol) in symbols.filter(|(_, it)| !it.is_undefined(LE)) {
            self.exports.push(Exported {
                name: digest(symbol.name(LE, names)?),
                version: versions.get(index).map_or(1, |it| it.0.get(LE)),
                address: is_placed(symbol).then(|| symbol.st_value(LE)),
                value: symbol.st_value(LE),
            });
        }
        Ok(())
    }

    fn read_tags(&mut self, tags: &[Dyn64<LittleEndian>], strings: StringTable<'a>) -> Result<()> {
        for tag in tags {
            let value = match tag.tag32(LE) {
                _ if tag.is_string(LE) => digest(tag.string(LE, strings)?),
                Some(elf::DT_FLAGS | elf::DT_FLAGS_1 | elf::DT_SYMBOLIC) => tag.d_val(LE),
                Some(elf::DT_INIT | elf::DT_FINI) => {
                    self.entries.push(tag.d_val(LE));
                    0
                }
                _ => continue,
            };
            self.loading = mix(mix(self.loading, tag.d_tag(LE)), value);
            // The loader is still running these when it asks for their images.
            let is_name = tag.tag32(LE) == Some(elf::DT_SONAME);
            self.is_divisible &= !(is_name && tag.string(LE, strings)?.starts_with(b"ld-linux"));
        }
        Ok(())
    }

    fn read_relocations(
        &mut self,
        relocations: &[Rela64<LittleEndian>],
        symbols: &[Sym64<LittleEndian>],
        names: StringTable<'a>,
    ) -> Result<()> {
        for relocation in relocations {
            let (at, addend) = (relocation.r_offset(LE), relocation.r_addend(LE) as u64);
            let kind = relocation.r_type(LE, false);
            let index = relocation.r_sym(LE, false) as usize;
            let (symbol, detail) = (
                symbols.get(index).filter(|_| index > 0),
                mix(kind.into(), addend),
            );
            match (kind, symbol) {
                (elf::R_X86_64_NONE, _) => {}
                (elf::R_X86_64_RELATIVE, _) => self.add_pointer(at, Some(addend), 0, false),
                (elf::R_X86_64_IRELATIVE, _) => self.add_pointer(at, Some(addend), 1, false),
                (_, None) => self.add_pointer(at, None, detail, false),
                (_, Some(symbol)) => {
                    let text = symbol.name(LE, names)?;
                    self.is_divisible &= !INTRUSIVE_RUNTIMES.contains(&text);
                    let name = digest(text);
                    let is_weak = symbol.is_weak() && symbol.is_undefined(LE);
                    self.imports.push(Import { name, is_weak });
                    let own = is_placed(symbol).then(|| symbol.st_value(LE).wrapping_add(addend));
                    let is_lookup = matches!(text, b"dlsym" | b"dlvsym");
                    self.add_pointer(at, own, mix(detail, name), is_lookup);
                }
            }
        }
        Ok(())
    }

    fn add_pointer(&mut self, at: u64, address: Option<u64>, detail: u64, is_lookup: bool) {
        self.is_divisible &= self.role_at(at) != Some(Role::Code);
        self.pointers.push(Pointer {
            at,
            size: 8,
            address,
            detail,
            is_lookup,
        });
    }

    pub fn section_at(&self, address: u64) -> Option<&Section<'a>> {
        let after = self
            .sections
            .partition_point(|it| it.range.start <= address);
        self.sections[..after]
            .last()
            .filter(|it| address < it.range.end)
    }

    pub fn role_at(&self, address: u64) -> Option<Role> {
        self.section_at(address).map(|section| section.role)
    }

    /// As much of the range as the section at its start has in the file.
    pub fn bytes(&self, range: Range<u64>) -> &'a [u8] {
        let rest = self.section_at(range.start).and_then(|section| {
            section
                .bytes
                .get((range.start - section.range.start) as usize..)
        });
        let rest = rest.unwrap_or_default();
        &rest[..rest
            .len()
            .min(range.end.saturating_sub(range.start) as usize)]
    }

    pub fn pointers_in(&self, range: &Range<u64>) -> &[Pointer] {
        let rest = &self.pointers[self.pointers.partition_point(|it| it.at < range.start)..];
        &rest[..rest.iter().take_while(|it| it.at < range.end).count()]
    }

    /// Each 32-bit word of the range, with the address that it comes to when added to `base`.
    pub fn offsets_in(&self, range: Range<u64>, base: u64) -> impl Iterator<Item = (u64, u64)> {
        let words = self.bytes(range.clone()).as_chunks().0.iter();
        let targets =
            words.map(move |word| base.wrapping_add_signed(i32::from_le_bytes(*word).into()));
        range.step_by(4).zip(targets)
    }
}

/// Whether the symbol's value is an address in this file.
fn is_placed(symbol: &Sym64<LittleEndian>) -> bool {
    !matches!(symbol.st_shndx(LE), elf::SHN_UNDEF | elf::SHN_ABS)
        && symbol.st_type() != elf::STT_TLS
}

/// `None` for a section that is not loaded, or that only describes the others.
fn role_of(section: &SectionHeader64<LittleEndian>, name: &[u8]) -> Option<Role> {
    let has = |flag| section.sh_flags(LE) & u64::from(flag) != 0;
    Some(match (section.sh_type(LE), name) {
        _ if !has(elf::SHF_ALLOC) => return None,
        (elf::SHT_NOBITS, _) if has(elf::SHF_TLS) => return None,
        (
            elf::SHT_DYNSYM
            | elf::SHT_STRTAB
            | elf::SHT_DYNAMIC
            | elf::SHT_HASH
            | elf::SHT_GNU_HASH
            | elf::SHT_RELA
            | elf::SHT_RELR
            | elf::SHT_NOTE
            | elf::SHT_GNU_VERSYM
            | elf::SHT_GNU_VERDEF
            | elf::SHT_GNU_VERNEED,
            _,
        )
        | (_, b".eh_frame_hdr" | b".sframe" | b".relro_padding") => return None,
        _ if has(elf::SHF_EXECINSTR) && name.contains_str("plt") => Role::Stubs,
        _ if has(elf::SHF_EXECINSTR) => Role::Code,
        (_, b".rodata" | b".data.rel.ro" | b".bss.rel.ro" | b".got" | b".got.plt") => {
            Role::Constants
        }
        (_, b".data" | b".bss") => Role::Variables,
        (_, b".gcc_except_table") => Role::Handlers,
        (_, b".eh_frame") => Role::Frames,
        _ => Role::Common,
    })
}
