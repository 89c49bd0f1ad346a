//! The little that must be learnt from instructions: where a probe is safe, and where one is wanted.

use std::ops::Range;

use iced_x86::{Code, Decoder, DecoderOptions, FlowControl, Instruction, OpKind, Register};

/// A probe puts a jump of this many bytes in the place of what was there.
pub(super) const JUMP_SIZE: u64 = 5;

/// How many instructions it may take to set the arguments of a call.
const ARGUMENT_STEPS: usize = 16;

/// What decoding a section of code shows.
#[derive(Default)]
pub(super) struct Survey {
    /// The offsets that instructions lead to with no relocation.
    pub targets: Vec<u64>,
    /// The offsets of bytes that are no instruction.
    pub invalid: Vec<u64>,
    /// The instructions that give a failed assertion its line number.
    pub lines: Vec<Range<u64>>,
}

/// The offsets, in order, at which some relocated fields end.
#[derive(Default)]
pub(super) struct Landmarks {
    /// Of the calls that report a failed assertion.
    pub failures: Vec<u64>,
    /// Of the addresses of strings that have a line number in them.
    pub messages: Vec<u64>,
}

impl Survey {
    /// Decoding starts anew at each of `starts`, which are in order.
    pub fn of(code: &[u8], starts: &[u64], landmarks: &Landmarks) -> Self {
        let (mut survey, mut step) = (Self::default(), Instruction::default());
        let starts = std::iter::once(0).chain(starts.iter().copied());
        let ends = starts.clone().skip(1).chain([code.len() as u64]);
        for (start, end) in starts.zip(ends) {
            let part = code.get(start as usize..end as usize);
            let mut steps = decoder(part.unwrap_or_default(), start);
            while steps.can_decode() {
                steps.decode_out(&mut step);
                if step.is_invalid() {
                    survey.invalid.push(step.ip());
                } else if step.op0_kind() == OpKind::NearBranch64 {
                    survey.targets.push(step.near_branch64());
                } else if step.is_ip_rel_memory_operand() {
                    survey.targets.push(step.ip_rel_memory_address());
                }
                if landmarks.is_line_of_failure(code, &step) {
                    survey.lines.push(step.ip()..step.next_ip());
                }
            }
        }
        survey
    }
}

impl Landmarks {
    /// A wrong answer does no harm. Such an instruction gets a probe, and so counts for the tests
    /// that run it, whatever it is for.
    fn is_line_of_failure(&self, code: &[u8], step: &Instruction) -> bool {
        if self.failures.is_empty() || (step.len() as u64) < JUMP_SIZE {
            return false;
        }
        let is_number = step.code() == Code::Mov_r32_imm32;
        // The line is the third argument.
        let is_line = (is_number && step.op0_register() == Register::EDX)
            || ((is_number || step.code() == Code::Lea_r64_m)
                && self.messages.binary_search(&step.next_ip()).is_ok());
        is_line && self.leads_to_failure(code, step.next_ip())
    }

    fn leads_to_failure(&self, code: &[u8], mut at: u64) -> bool {
        for _ in 0..ARGUMENT_STEPS {
            let step = decoder(code.get(at as usize..).unwrap_or_default(), at).decode();
            at = match step.flow_control() {
                FlowControl::Next => step.next_ip(),
                FlowControl::UnconditionalBranch => step.near_branch64(),
                _ => return self.failures.binary_search(&step.next_ip()).is_ok(),
            };
        }
        false
    }
}

pub(super) fn decoder(bytes: &[u8], address: u64) -> Decoder<'_> {
    Decoder::with_ip(64, bytes, address, DecoderOptions::NONE)
}

/// The slot through which the stub at `address` jumps.
pub(super) fn slot_of_stub(bytes: &[u8], address: u64) -> Option<u64> {
    let mut steps = decoder(bytes, address).into_iter();
    let jump = steps.find(|step| step.flow_control() != FlowControl::Next)?;
    jump.is_ip_rel_memory_operand()
        .then(|| jump.ip_rel_memory_address())
}
