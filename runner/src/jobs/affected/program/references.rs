//! A relocation of an x86-64 object file: what it refers to, and which bytes the linker may rewrite.

use std::ops::Range;

use object::elf::*;
use serde::{Deserialize, Serialize};

use crate::jobs::affected::digest::digest;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Reference {
    /// Its offset in the unit.
    pub at: u32,
    /// An `R_X86_64_` number. It is `NONE` for one from the unit's unwinding table.
    pub kind: u8,
    pub form: Form,
    pub target: Target,
    /// From the start of the target.
    pub addend: i64,
    /// Only an assertion that fails uses it.
    pub is_message: bool,
    /// A link may succeed without its name, and leave no trace of that.
    pub is_optional: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Target {
    /// One of the same object file.
    Unit(u32),
    /// Whatever the link gave this name to.
    Name(#[serde(with = "postcard::fixint::le")] u64),
    /// A plain number.
    Nothing,
}

/// How the linked bytes show where the target is.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Form {
    /// A distance in an instruction, which counts from the end of the field.
    Operand,
    /// A distance in data, which counts from some place that the relocation does not give.
    Distance,
    /// The distance to a slot of the GOT, unless the linker has found a shorter way.
    Slot,
    Address32,
    Address64,
    /// They do not, or not in a way that is followed here.
    Other,
}

impl Form {
    pub fn of(kind: u32, is_in_code: bool, is_by_name: bool) -> Self {
        match kind {
            R_X86_64_PC32 | R_X86_64_PLT32 if is_in_code => Self::Operand,
            R_X86_64_PC32 | R_X86_64_PLT32 => Self::Distance,
            R_X86_64_GOTPCREL | R_X86_64_GOTPCRELX | R_X86_64_REX_GOTPCRELX
                if is_in_code && is_by_name =>
            {
                Self::Slot
            }
            R_X86_64_32 | R_X86_64_32S => Self::Address32,
            R_X86_64_64 => Self::Address64,
            _ => Self::Other,
        }
    }
}

impl Reference {
    /// The offset in the target that it stands for, where the relocation alone tells.
    pub fn offset_meant(&self) -> Option<i64> {
        match (self.form, self.kind.into()) {
            (Form::Operand | Form::Slot, _) => Some(self.addend.wrapping_add(4)),
            (Form::Address32 | Form::Address64, _)
            | (_, R_X86_64_GOT64 | R_X86_64_GOTOFF64 | R_X86_64_PLTOFF64) => Some(self.addend),
            _ => None,
        }
    }

    /// Whether it only calls or jumps, and so does not show the target's address to the program.
    pub fn is_call(&self) -> bool {
        self.form == Form::Operand && u32::from(self.kind) == R_X86_64_PLT32
    }

    /// The field, and the instructions around it that a linker may replace with quicker ones.
    fn rewritten(&self) -> Range<usize> {
        let (before, after) = match self.kind.into() {
            R_X86_64_NONE => (0, 0),
            R_X86_64_8 | R_X86_64_PC8 => (0, 1),
            R_X86_64_16 | R_X86_64_PC16 | R_X86_64_TLSDESC_CALL => (0, 2),
            R_X86_64_GOTPCRELX => (2, 4),
            R_X86_64_GOTPCREL
            | R_X86_64_REX_GOTPCRELX
            | R_X86_64_GOTTPOFF
            | R_X86_64_GOTPC32_TLSDESC => (3, 4),
            R_X86_64_TLSGD => (4, 12),
            R_X86_64_TLSLD => (3, 9),
            R_X86_64_64 | R_X86_64_PC64 | R_X86_64_DTPOFF64 | R_X86_64_TPOFF64
            | R_X86_64_GOTOFF64 | R_X86_64_GOT64 | R_X86_64_GOTPCREL64 | R_X86_64_GOTPC64
            | R_X86_64_GOTPLT64 | R_X86_64_PLTOFF64 | R_X86_64_SIZE64 => (0, 8),
            _ => (0, 4),
        };
        (self.at as usize).saturating_sub(before)..self.at as usize + after
    }
}

/// A digest of the bytes that no linker changes. `buffer` is only room to work in.
pub(super) fn fixed_bytes(bytes: &[u8], references: &[Reference], buffer: &mut Vec<u8>) -> u64 {
    if references.is_empty() {
        return digest(bytes);
    }
    bytes.clone_into(buffer);
    for Range { start, end } in references.iter().map(Reference::rewritten) {
        buffer[start.min(bytes.len())..end.min(bytes.len())].fill(0);
    }
    digest(buffer)
}

/// Stands for a symbol's name, without any version after it.
pub(super) fn name_digest(name: &[u8]) -> u64 {
    digest(&name[..memchr::memchr(b'@', name).unwrap_or(name.len())])
}
