//! Finds what a function's instructions refer to.

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};

use crate::jobs::affected::digest::digest;

/// A probe puts a jump of this many bytes at the start of its function.
pub(super) const JUMP_SIZE: u64 = 5;

/// How far apart the instructions of one idiom may be.
const IDIOM_REACH: u8 = 12;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    Jump,
    /// The address itself is taken, so anything around it may be used.
    Address,
    /// The address is only given to a function, or kept in a table. So it is meant as it stands.
    Pointer,
    /// So many bytes are read or written.
    Access(u16),
}

#[derive(Clone, Copy)]
pub(super) struct Reference {
    pub target: u64,
    pub how: Use,
}

#[derive(Default)]
pub(super) struct Body {
    /// A digest of the bytes, but for those of the references.
    pub content: u64,
    pub references: Vec<Reference>,
    /// It has bytes that are no instruction, or a jump to where a probe would be.
    pub resists_probe: bool,
    /// So it may have a jump table.
    pub jumps_indirectly: bool,
    /// It adds an entry of a table to the table's address, and does not jump there.
    pub reads_offsets: bool,
    /// It finds its data from its own address, as in the large code model.
    pub hides_references: bool,
}

impl Body {
    pub fn of(bytes: &[u8], range: &Range<u64>) -> Self {
        let (mut body, mut masked) = (Self::default(), bytes.to_vec());
        let mut decoder = decoder(bytes, range.start);
        let (mut step, mut falls_through) = (Instruction::default(), false);
        let mut idiom = Idiom::default();
        while decoder.can_decode() {
            decoder.decode_out(&mut step);
            body.resists_probe |= step.is_invalid();
            body.jumps_indirectly |= step.is_jmp_near_indirect();
            body.reads_offsets |= idiom.ends_without_jump(&step);
            falls_through = step.flow_control() == FlowControl::Next && !is_padding(&step);
            let (target, how) = if step.op0_kind() == OpKind::NearBranch64 {
                (step.near_branch64(), Use::Jump)
            } else if !step.is_ip_rel_memory_operand() {
                continue;
            } else if step.mnemonic() == Mnemonic::Lea {
                let how = match is_argument(&step, &bytes[decoder.position()..]) {
                    true => Use::Pointer,
                    false => Use::Address,
                };
                (step.ip_rel_memory_address(), how)
            } else {
                let size = step.memory_size().size() as u16;
                let how = if size == 0 {
                    Use::Address
                } else {
                    Use::Access(size)
                };
                (step.ip_rel_memory_address(), how)
            };
            if how == Use::Jump && range.contains(&target) {
                body.resists_probe |= is_under_probe(range, target);
                continue;
            }
            body.hides_references |= target == step.ip() && target != range.start;
            let fields = decoder.get_constant_offsets(&step);
            let (offset, size) = match how {
                Use::Jump => (fields.immediate_offset(), fields.immediate_size()),
                _ => (fields.displacement_offset(), fields.displacement_size()),
            };
            masked[(step.ip() - range.start) as usize + offset..][..size].fill(0);
            body.references.push(Reference { target, how });
        }
        body.reads_offsets |= idiom.sum.is_some();
        if falls_through {
            let (target, how) = (range.end, Use::Jump);
            body.references.push(Reference { target, how });
        }
        body.content = digest(&masked);
        body
    }
}

/// Whether a call follows this `lea`, with nothing but other arguments being set in between.
fn is_argument(lea: &Instruction, rest: &[u8]) -> bool {
    use Register::{R8, R9, RAX, RCX, RDI, RDX, RSI};
    let register = lea.op0_register();
    let sets_another = |step: &Instruction| {
        step.flow_control() == FlowControl::Next
            && ![step.memory_base(), step.memory_index()].contains(&register)
            && matches!(
                step.mnemonic(),
                Mnemonic::Mov | Mnemonic::Lea | Mnemonic::Xor | Mnemonic::Push
            )
    };
    let mut steps = decoder(rest, lea.next_ip())
        .into_iter()
        .take(IDIOM_REACH.into());
    [RAX, RDI, RSI, RDX, RCX, R8, R9].contains(&register)
        && steps
            .find(|step| !sets_another(step))
            .is_some_and(|step| step.is_call_near())
}

/// Follows `movsxd entry, [table + index * 4]`, `add entry, table` and `jmp entry`. The sum may also
/// be made in an address.
#[derive(Default)]
struct Idiom {
    /// Each is a register, and the number of instructions since it was set.
    load: Option<(Register, u8)>,
    sum: Option<(Register, u8)>,
}

impl Idiom {
    fn ends_without_jump(&mut self, step: &Instruction) -> bool {
        if self.load.is_none() && self.sum.is_none() && step.mnemonic() != Mnemonic::Movsxd {
            return false;
        }
        let mut has_ended = false;
        if let Some((register, age)) = self.sum.take()
            && !(step.is_jmp_near_indirect() && step.op0_register() == register)
        {
            has_ended = age == IDIOM_REACH || step.flow_control() != FlowControl::Next;
            self.sum = (!has_ended).then_some((register, age + 1));
        }
        if let Some((entry, age)) = self.load.take() {
            let address = [step.memory_base(), step.memory_index()];
            let is_sum =
                |pair: [Register; 2]| pair.contains(&entry) && pair.iter().all(|it| it.is_gpr64());
            let is_in_address = is_sum(address) && step.memory_index_scale() == 1;
            match step.mnemonic() {
                Mnemonic::Add if is_sum([step.op0_register(), step.op1_register()]) => {
                    has_ended |= self.sum.replace((step.op0_register(), 0)).is_some();
                }
                Mnemonic::Lea if is_in_address => {
                    has_ended |= self.sum.replace((step.op0_register(), 0)).is_some()
                }
                _ if is_in_address => has_ended = true,
                _ => self.load = (age < IDIOM_REACH).then_some((entry, age + 1)),
            }
        }
        if step.mnemonic() == Mnemonic::Movsxd && step.memory_index().is_gpr64() {
            self.load = Some((step.op0_register(), 0));
        }
        has_ended
    }
}

pub(super) fn decoder(bytes: &[u8], address: u64) -> Decoder<'_> {
    Decoder::with_ip(64, bytes, address, DecoderOptions::NONE)
}

/// Whether a probe's jump would overwrite the middle of what starts at `target`.
pub(super) fn is_under_probe(function: &Range<u64>, target: u64) -> bool {
    function.start < target && target < function.start + JUMP_SIZE
}

/// Where the code is among bytes that may only fill the room between two functions.
pub(super) fn without_padding(bytes: &[u8], address: u64) -> Option<Range<u64>> {
    if bytes.iter().all(|byte| matches!(byte, 0xcc | 0)) {
        return None;
    }
    let mut steps = decoder(bytes, address)
        .into_iter()
        .filter(|step| !is_padding(step));
    let first = steps.next()?;
    Some(first.ip()..steps.last().unwrap_or(first).next_ip())
}

fn is_padding(step: &Instruction) -> bool {
    matches!(step.mnemonic(), Mnemonic::Nop | Mnemonic::Int3)
}

/// The slot through which the stub at `address` jumps.
pub(super) fn slot_of_stub(bytes: &[u8], address: u64) -> Option<u64> {
    let mut steps = decoder(bytes, address).into_iter();
    let jump = steps.find(|step| step.flow_control() != FlowControl::Next)?;
    jump.is_ip_rel_memory_operand()
        .then(|| jump.ip_rel_memory_address())
}
