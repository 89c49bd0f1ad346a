//! Reads a linked x86-64 ELF file: its symbols and bytes, and what it tells the loader.

use std::fs::File;
use std::ops::Range;

use bstr::ByteSlice;
use object::elf::{self, Dyn64, FileHeader64, Rela64, SectionHeader64, Sym64};
use object::read::elf::{
    Dyn, FileHeader, ProgramHeader, Rela, SectionHeader, SectionTable, Sym, VersionTable,
};
use object::read::{Result, SymbolIndex};
use object::{LittleEndian, ReadCache, StringTable};
use rustc_hash::FxHashMap;

use super::Unexplained;
use super::references::name_digest;
use super::tables::is_custom;
use crate::jobs::affected::digest::{digest, mix};

const LE: LittleEndian = LittleEndian;

type Header = FileHeader64<LittleEndian>;
type Source<'a> = &'a ReadCache<&'a File>;
type Sections<'a> = SectionTable<'a, Header, Source<'a>>;

/// Added to the addresses of thread-local variables, which may also be those of other things.
const THREAD_LOCAL: u64 = 1 << 62;

/// A runtime that has one of these lays out memory, or patches code, in ways that probes would upset.
const INTRUSIVE_RUNTIMES: [&[u8]; 5] = [
    b"__asan_init",
    b"__hwasan_init",
    b"__msan_init",
    b"__tsan_init",
    b"__xray_init",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// It is made of the object files' sections.
    Units,
    /// So is this, which lists constructors or destructors.
    Calls,
    /// Jumps to other files' functions.
    Stubs,
    /// The addresses of things.
    Slots,
}

pub(super) struct Section<'a> {
    pub range: Range<u64>,
    /// Empty if it starts as zeros.
    bytes: &'a [u8],
    pub role: Role,
    /// See [`is_custom`].
    pub is_custom: bool,
}

pub(super) struct LinkedSymbol<'a> {
    pub text: &'a [u8],
    pub name: u64,
    pub address: u64,
    pub size: u64,
    pub is_global: bool,
}

/// What the loader puts in a word.
#[derive(Clone, Copy)]
pub(super) enum Pointer {
    To(u64),
    /// What it finds by this name.
    Named(u64),
    /// What the function at this address returns.
    ChosenBy(u64),
    Other,
}

/// A name that the loader looks for in every loaded file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::jobs::affected) struct Import {
    pub name: u64,
    /// A digest of the name of the version that it asks for, or zero.
    pub version: u64,
    pub is_weak: bool,
    /// It is only called, so the loader may wait until then, and the file never sees its address.
    pub is_call: bool,
}

pub(super) struct Exported {
    pub name: u64,
    pub version: u64,
    /// A digest of what else the loader is told of it.
    pub detail: u64,
    /// `None` for a plain number.
    pub address: Option<u64>,
}

#[derive(Default)]
pub(super) struct Linked<'a> {
    /// These three are in the order of their addresses.
    pub sections: Vec<Section<'a>>,
    pub symbols: Vec<LinkedSymbol<'a>>,
    pub pointers: Vec<(u64, Pointer)>,
    /// A digest of what is known of each name that is a plain number, or that another file defines.
    pub outside: FxHashMap<u64, u64>,
    pub imports: Vec<Import>,
    pub exports: Vec<Exported>,
    /// The code that the loader calls, besides that in the lists.
    pub entries: Vec<u64>,
    /// Digests of the libraries that it needs, of its symbol versions, and of its other settings.
    pub needs: u64,
    pub versions: u64,
    pub settings: u64,
    /// Digests of its own name as a library, and of each that it needs.
    pub soname: Option<u64>,
    pub needed: Vec<u64>,
    /// The addresses of the thread-local variables' first values.
    pub thread_image: Range<u64>,
    /// The addresses of the segment of code, and its offset in the file.
    pub code: (Range<u64>, u64),
    /// Where its last segment ends.
    pub end: u64,
    pub is_position_independent: bool,
    /// Why it can have no probes. Then only its imports and exports are read.
    pub obstacle: Option<Unexplained>,
}

impl<'a> Linked<'a> {
    /// `None` if it is anything else.
    pub fn read(source: Source<'a>) -> Option<Self> {
        let header = Header::parse(source).ok()?;
        let table = header.sections(LE, source).ok()?;
        (header.e_machine(LE) == elf::EM_X86_64 && !table.is_empty()).then_some(())?;
        let mut this = Self {
            is_position_independent: header.e_type(LE) == elf::ET_DYN,
            ..Self::default()
        };
        this.read_segments(header, source).ok()?;
        this.read_dynamic(&table, source).ok()?;
        match table.iter().find(|it| it.sh_type(LE) == elf::SHT_SYMTAB) {
            None => this.obstacle = Some(Unexplained::NoSymbols),
            Some(symbols) => {
                let names = strings_of(symbols, &table, source).ok()?;
                let symbols = symbols.data_as_array(LE, source).ok()?;
                this.read_sections(&table, source).ok()?;
                this.read_symbols(symbols, names).ok()?;
            }
        }
        Some(this)
    }

    fn rule_out_probes(&mut self, is_so: bool, why: Unexplained) {
        if is_so {
            self.obstacle.get_or_insert(why);
        }
    }

    fn read_segments(&mut self, header: &Header, source: Source<'a>) -> Result<()> {
        for segment in header.program_headers(LE, source)? {
            let (start, flags) = (segment.p_vaddr(LE), segment.p_flags(LE));
            self.end = self.end.max(start.saturating_add(segment.p_memsz(LE)));
            let setting = match segment.p_type(LE) {
                elf::PT_LOAD if flags & elf::PF_X != 0 => {
                    let is_odd = flags & elf::PF_W != 0 || !self.code.0.is_empty();
                    self.rule_out_probes(is_odd, Unexplained::Layout);
                    let end = start.saturating_add(segment.p_filesz(LE));
                    self.code = (start..end, segment.p_offset(LE));
                    continue;
                }
                elf::PT_TLS => {
                    self.thread_image = start..start.saturating_add(segment.p_memsz(LE));
                    continue;
                }
                elf::PT_INTERP => {
                    // A library may name an entry point too, but nothing starts there.
                    self.entries.push(header.e_entry(LE));
                    digest(segment.interpreter(LE, source)?.unwrap_or_default())
                }
                elf::PT_GNU_STACK => mix(segment.p_memsz(LE), flags.into()),
                kind @ (elf::PT_GNU_EH_FRAME | elf::PT_GNU_RELRO) => kind.into(),
                _ => continue,
            };
            self.settings = mix(self.settings, setting);
        }
        Ok(())
    }

    fn read_dynamic(&mut self, table: &Sections<'a>, source: Source<'a>) -> Result<()> {
        let Some(section) = table.iter().find(|it| it.sh_type(LE) == elf::SHT_DYNSYM) else {
            return Ok(());
        };
        let names = strings_of(section, table, source)?;
        let symbols: &[Sym64<LittleEndian>] = section.data_as_array(LE, source)?;
        let versions = VersionTable::<Header>::parse(
            LE,
            table.gnu_versym(LE, source)?.map_or(&[], |it| it.0),
            table.gnu_verdef(LE, source)?.map(|it| it.0),
            table.gnu_verneed(LE, source)?.map(|it| it.0),
            names,
        )?;
        let mut as_imports = Vec::with_capacity(symbols.len());
        for (index, symbol) in symbols.iter().enumerate() {
            let text = symbol.name(LE, names)?;
            self.rule_out_probes(INTRUSIVE_RUNTIMES.contains(&text), Unexplained::Runtime);
            let number = versions.version_index(LE, SymbolIndex(index));
            let version = versions.version(number)?.map_or(0, |it| digest(it.name()));
            let (name, is_undefined) = (digest(text), symbol.is_undefined(LE));
            let is_weak = is_undefined && symbol.is_weak();
            as_imports.push(Import {
                name,
                version,
                is_weak,
                is_call: false,
            });
            if is_undefined {
                self.outside.insert(name, version);
                continue;
            }
            let address = self.address_of(symbol);
            let value = address.map_or(symbol.st_value(LE), |_| 0);
            let kind = [
                symbol.st_info(),
                symbol.st_other(),
                number.is_hidden().into(),
            ];
            self.exports.push(Exported {
                name,
                version,
                detail: mix(mix(digest(&kind), version), value),
                address,
            });
        }
        if let Some((definitions, _)) = table.gnu_verdef(LE, source)? {
            for definition in definitions {
                if let Some(name) = definition?.1.next()? {
                    self.versions = mix(self.versions, digest(name.name(LE, names)?));
                }
            }
        }
        for section in table.iter() {
            match section.sh_type(LE) {
                elf::SHT_DYNAMIC => self.read_tags(section.data_as_array(LE, source)?, names)?,
                elf::SHT_RELA if has_flag(section, elf::SHF_ALLOC) => {
                    self.read_relocations(section.data_as_array(LE, source)?, symbols, &as_imports);
                }
                _ => {}
            }
        }
        self.pointers.sort_by_key(|(at, _)| *at);
        self.imports.sort_unstable();
        self.imports.dedup();
        Ok(())
    }

    fn read_tags(&mut self, tags: &[Dyn64<LittleEndian>], strings: StringTable<'a>) -> Result<()> {
        for tag in tags {
            match tag.tag32(LE) {
                Some(elf::DT_INIT | elf::DT_FINI) => self.entries.push(tag.d_val(LE)),
                Some(elf::DT_TEXTREL) => self.rule_out_probes(true, Unexplained::Layout),
                Some(kind @ (elf::DT_FLAGS | elf::DT_FLAGS_1 | elf::DT_SYMBOLIC)) => {
                    self.settings = mix(mix(self.settings, kind.into()), tag.d_val(LE));
                }
                Some(kind) if tag.is_string(LE) => {
                    let text = tag.string(LE, strings)?;
                    self.needs = mix(mix(self.needs, kind.into()), digest(text));
                    match kind {
                        elf::DT_SONAME => self.soname = Some(digest(text)),
                        elf::DT_NEEDED => self.needed.push(digest(text)),
                        _ => {}
                    }
                    // The loader is still running when it asks for its own image.
                    let is_loader = kind == elf::DT_SONAME && text.starts_with(b"ld-linux");
                    self.rule_out_probes(is_loader, Unexplained::Layout);
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn read_relocations(
        &mut self,
        relocations: &[Rela64<LittleEndian>],
        symbols: &[Sym64<LittleEndian>],
        as_imports: &[Import],
    ) {
        for relocation in relocations {
            let (at, addend) = (relocation.r_offset(LE), relocation.r_addend(LE) as u64);
            let index = relocation.r_sym(LE, false) as usize;
            let import = as_imports.get(index).filter(|_| index > 0);
            let kind = relocation.r_type(LE, false);
            self.imports.extend(import.map(|import| {
                // An undefined symbol has a value if its stub serves as the function's address.
                let is_address =
                    symbols[index].is_undefined(LE) && symbols[index].st_value(LE) != 0;
                let is_call = kind == elf::R_X86_64_JUMP_SLOT && !is_address;
                Import { is_call, ..*import }
            }));
            let pointer = match (kind, import) {
                (elf::R_X86_64_NONE, _) => continue,
                (elf::R_X86_64_RELATIVE, _) => Pointer::To(addend),
                (elf::R_X86_64_IRELATIVE, _) => Pointer::ChosenBy(addend),
                (elf::R_X86_64_COPY, Some(_)) => {
                    let all = symbols.iter().zip(as_imports);
                    for (copy, import) in all.filter(|(it, _)| is_at(it, at)) {
                        (self.outside).insert(import.name, mix(import.version, copy.st_size(LE)));
                    }
                    // A program's copy of a library's variable is not a definition of its own.
                    self.exports.retain(|it| it.address != Some(at));
                    Pointer::Other
                }
                (_, Some(import)) => Pointer::Named(import.name),
                (_, None) => Pointer::Other,
            };
            self.pointers.push((at, pointer));
        }
    }

    fn read_sections(&mut self, table: &Sections<'a>, source: Source<'a>) -> Result<()> {
        for section in table.iter().filter(|it| it.sh_size(LE) > 0) {
            let name = table.section_name(LE, section)?;
            // A program can read its notes without referring to them.
            let is_note = section.sh_type(LE) == elf::SHT_NOTE && has_flag(section, elf::SHF_ALLOC);
            if is_note && name != b".note.gnu.build-id" {
                self.settings = mix(self.settings, digest(section.data(LE, source)?));
            }
            if let Some(role) = role_of(section, name) {
                let is_thread_local = has_flag(section, elf::SHF_TLS);
                let start = section.sh_addr(LE) | if is_thread_local { THREAD_LOCAL } else { 0 };
                self.sections.push(Section {
                    range: start..start.saturating_add(section.sh_size(LE)),
                    bytes: section.data(LE, source)?,
                    role,
                    is_custom: is_custom(name),
                });
            }
        }
        self.sections.sort_by_key(|section| section.range.start);
        Ok(())
    }

    fn read_symbols(
        &mut self,
        symbols: &[Sym64<LittleEndian>],
        names: StringTable<'a>,
    ) -> Result<()> {
        for symbol in symbols {
            if matches!(symbol.st_type(), elf::STT_FILE | elf::STT_SECTION) {
                continue;
            }
            let text = symbol.name(LE, names)?;
            self.rule_out_probes(INTRUSIVE_RUNTIMES.contains(&text), Unexplained::Runtime);
            let name = name_digest(text);
            match self.address_of(symbol) {
                Some(address) => self.symbols.push(LinkedSymbol {
                    text,
                    name,
                    address,
                    size: symbol.st_size(LE),
                    is_global: !symbol.is_local(),
                }),
                None if symbol.is_undefined(LE) => _ = self.outside.entry(name).or_default(),
                None => _ = self.outside.entry(name).or_insert(symbol.st_value(LE)),
            }
        }
        self.symbols
            .sort_unstable_by_key(|it| (it.address, it.name));
        Ok(())
    }

    fn address_of(&self, symbol: &Sym64<LittleEndian>) -> Option<u64> {
        let value = symbol.st_value(LE);
        match (symbol.st_shndx(LE), symbol.st_type()) {
            (elf::SHN_UNDEF | elf::SHN_ABS, _) => None,
            (_, elf::STT_TLS) => Some(self.thread_image.start.wrapping_add(value) | THREAD_LOCAL),
            _ => Some(value),
        }
    }

    pub fn section_at(&self, address: u64) -> Option<&Section<'a>> {
        let after = (self.sections).partition_point(|it| it.range.start <= address);
        self.sections[..after]
            .last()
            .filter(|it| address < it.range.end)
    }

    pub fn role_at(&self, address: u64) -> Option<Role> {
        self.section_at(address).map(|section| section.role)
    }

    /// As many of the bytes as the section at `address` has in the file.
    pub fn bytes(&self, address: u64, size: u64) -> &'a [u8] {
        let section = self.section_at(address);
        let rest = section.and_then(|it| it.bytes.get((address - it.range.start) as usize..));
        let rest = rest.unwrap_or_default();
        &rest[..rest.len().min(size as usize)]
    }

    /// Whether it holds only zeros once the file is loaded.
    pub fn is_blank(&self, range: Range<u64>) -> bool {
        let (start, size) = (
            range.start & !THREAD_LOCAL,
            range.end.saturating_sub(range.start),
        );
        let later = &self.pointers[self.pointers.partition_point(|(at, _)| *at < start)..];
        later.first().is_none_or(|(at, _)| at - start >= size)
            && self.bytes(range.start, size).iter().all(|byte| *byte == 0)
    }

    /// What the word at `address` holds once the file is loaded.
    pub fn pointer_at(&self, address: u64) -> Pointer {
        match (self.pointers).binary_search_by_key(&(address & !THREAD_LOCAL), |(at, _)| *at) {
            Ok(index) => self.pointers[index].1,
            Err(_) => (self.bytes(address, 8).try_into())
                .map_or(Pointer::Other, |word| Pointer::To(u64::from_le_bytes(word))),
        }
    }

    pub fn symbols_at(&self, address: u64) -> &[LinkedSymbol<'a>] {
        let rest = &self.symbols[self.symbols.partition_point(|it| it.address < address)..];
        &rest[..rest.iter().take_while(|it| it.address == address).count()]
    }
}

fn is_at(symbol: &Sym64<LittleEndian>, address: u64) -> bool {
    symbol.st_type() == elf::STT_OBJECT && symbol.st_value(LE) == address
}

fn has_flag(section: &SectionHeader64<LittleEndian>, flag: u32) -> bool {
    section.sh_flags(LE) & u64::from(flag) != 0
}

/// The names that a table refers to, read at one go.
fn strings_of<'a>(
    section: &SectionHeader64<LittleEndian>,
    table: &Sections<'a>,
    source: Source<'a>,
) -> Result<StringTable<'a>> {
    let bytes = table.section(section.link(LE))?.data(LE, source)?;
    Ok(StringTable::new(bytes, 0, bytes.len() as u64))
}

/// `None` for a section that is not loaded, or that only describes the others.
fn role_of(section: &SectionHeader64<LittleEndian>, name: &[u8]) -> Option<Role> {
    Some(match (section.sh_type(LE), name) {
        _ if !has_flag(section, elf::SHF_ALLOC) => return None,
        (_, b".eh_frame" | b".eh_frame_hdr" | b".sframe") => return None,
        (_, b".got" | b".got.plt") => Role::Slots,
        (elf::SHT_INIT_ARRAY | elf::SHT_FINI_ARRAY | elf::SHT_PREINIT_ARRAY, _)
        | (_, b".ctors" | b".dtors") => Role::Calls,
        (elf::SHT_PROGBITS, _) if name.starts_with_str(".plt") || name == b".iplt" => Role::Stubs,
        (elf::SHT_PROGBITS | elf::SHT_NOBITS, _) => Role::Units,
        _ => return None,
    })
}
