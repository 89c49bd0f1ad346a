//! Makes a copy of a file's code in which each function marks that it was entered.
//!
//! A function's first bytes become a jump to its probe. The probe sets the function's mark, does what
//! those bytes did, and jumps back. A breakpoint that removes itself would cost a signal and a copied
//! page for each function in each command, which is about as much as a short command takes.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use iced_x86::{Code, Encoder, FlowControl, Instruction, OpKind, Register};

use super::Unexplained;
use super::instructions::{JUMP_SIZE, decoder};
use super::linked::Linked;
use litrun_process::trace::{self, Image, Layout, Piece};

const PAGE: u64 = 4096;

/// The marks and the probes lie this far below a file that may be loaded anywhere. There is nearly
/// always room, and a jump still reaches.
const DISTANCE: u64 = 1 << 30;

/// A program with a fixed address has no room below it. This is above where its heap may start.
const FIXED_PLACE: u64 = 0x7000_0000;

/// Leaves the marks, which come first, within reach of every probe and function.
const MAX_SPAN: u64 = 800 << 20;

const JUMP: u8 = 0xe9;

fn distance(from: u64, to: u64) -> [u8; 4] {
    (to.wrapping_sub(from) as u32).to_le_bytes()
}

pub(super) struct Probes<'a> {
    linked: &'a Linked<'a>,
    /// The pages of the segment of code, and their address.
    code: Vec<u8>,
    code_start: u64,
    marks: Range<u64>,
    /// The probes, which come after the marks.
    bytes: Vec<u8>,
    encoder: Encoder,
}

impl<'a> Probes<'a> {
    /// Leaves room for so many marks.
    pub fn new(linked: &'a Linked<'a>, file: &File, marks: usize) -> Result<Self, Unexplained> {
        let (segment, offset) = &linked.code;
        let start = segment.start / PAGE * PAGE;
        let offset = offset.checked_sub(segment.start - start);
        let offset = offset.filter(|_| linked.end.max(segment.end) < MAX_SPAN);
        let offset = offset.ok_or(Unexplained::Layout)?;
        let mut code = vec![0; (segment.end.next_multiple_of(PAGE) - start) as usize];
        let in_file = file.metadata()?.len().saturating_sub(offset);
        let in_file = code.len().min(in_file as usize);
        file.read_exact_at(&mut code[..in_file], offset)?;
        let first_mark = match linked.is_position_independent {
            true => DISTANCE.wrapping_neg(),
            false => FIXED_PLACE,
        };
        Ok(Self {
            linked,
            code,
            code_start: start,
            marks: first_mark..first_mark + (marks as u64 + 1).next_multiple_of(PAGE),
            bytes: Vec::new(),
            encoder: Encoder::new(64),
        })
    }

    /// Has the code at these addresses set a mark as it starts. Says whether that could be done.
    pub fn insert(&mut self, code: Range<u64>, mark: u32) -> bool {
        let (segment, probe, before) = (&self.linked.code.0, self.end(), self.bytes.len());
        let bytes = self.linked.bytes(code.start, code.end - code.start);
        let fits = segment.start <= code.start && code.start + JUMP_SIZE <= segment.end;
        if !fits || self.add(bytes, &code, mark).is_none() {
            self.bytes.truncate(before);
            return false;
        }
        let jump = &mut self.code[(code.start - self.code_start) as usize..][..JUMP_SIZE as usize];
        jump[0] = JUMP;
        jump[1..].copy_from_slice(&distance(code.start + JUMP_SIZE, probe));
        true
    }

    /// `place_marks` finds room for so many bytes in a file of marks.
    pub fn finish(self, place_marks: impl FnOnce(u64) -> Option<u64>) -> io::Result<Image> {
        // A file in the scratch folder would not do where that is mounted `noexec`.
        let file = trace::memory_file()?;
        let code_length = self.code.len() as u64;
        file.write_all_at(&self.code, 0)?;
        file.write_all_at(&self.bytes, code_length)?;
        let piece = |address, length: u64, offset| Piece {
            address,
            length: length.max(1).next_multiple_of(PAGE),
            offset,
        };
        let marks_length = self.marks.end - self.marks.start;
        let marks_offset = place_marks(marks_length).ok_or(io::ErrorKind::OutOfMemory)?;
        let layout = Layout {
            code: piece(self.code_start, code_length, 0),
            probes: piece(self.marks.end, self.bytes.len() as u64, code_length),
            marks: piece(self.marks.start, marks_length, marks_offset),
        };
        Ok(Image { file, layout })
    }

    fn end(&self) -> u64 {
        self.marks.end.wrapping_add(self.bytes.len() as u64)
    }

    /// `None` if the function's first instructions cannot run from elsewhere.
    fn add(&mut self, bytes: &[u8], function: &Range<u64>, mark: u32) -> Option<()> {
        // mov byte [mark], 1
        self.put_relative(&[0xc6, 0x05], self.marks.start + u64::from(mark), &[1]);
        let (mut decoder, mut goes_on) = (decoder(bytes, function.start), true);
        let overwritten = function.start + JUMP_SIZE;
        while decoder.ip() < overwritten && decoder.can_decode() {
            let step = decoder.decode();
            let own = &bytes[(step.ip() - function.start) as usize..][..step.len()];
            goes_on = match step.flow_control() {
                FlowControl::Call | FlowControl::IndirectCall if step.next_ip() >= overwritten => {
                    self.put_call(step)?;
                    false
                }
                FlowControl::Next | FlowControl::ConditionalBranch => {
                    self.put(step, own).map(|()| true)?
                }
                FlowControl::UnconditionalBranch
                | FlowControl::IndirectBranch
                | FlowControl::Return => self.put(step, own).map(|()| false)?,
                _ => return None,
            };
        }
        if goes_on {
            (decoder.ip() >= overwritten).then_some(())?;
            self.put_relative(&[JUMP], decoder.ip(), &[]);
        }
        Some(())
    }

    fn put_relative(&mut self, before: &[u8], target: u64, after: &[u8]) {
        let next = self
            .end()
            .wrapping_add((before.len() + 4 + after.len()) as u64);
        for part in [before, &distance(next, target), after] {
            self.bytes.extend_from_slice(part);
        }
    }

    /// `own` is the instruction as it was, which will do unless it is relative to its address.
    fn put(&mut self, mut step: Instruction, own: &[u8]) -> Option<()> {
        if step.op0_kind() != OpKind::NearBranch64 && !step.is_ip_rel_memory_operand() {
            self.bytes.extend_from_slice(own);
            return Some(());
        }
        step.as_near_branch();
        self.encode(&step)
    }

    /// The callee must return to the function itself, or no exception or backtrace could get past it.
    fn put_call(&mut self, mut call: Instruction) -> Option<()> {
        (call.memory_base() != Register::RSP).then_some(())?;
        let jump = match call.code() {
            Code::Call_rel32_64 => Code::Jmp_rel32_64,
            Code::Call_rm64 => Code::Jmp_rm64,
            _ => return None,
        };
        // push rax; push rax; lea rax, [after the call]; mov [rsp + 8], rax; pop rax
        self.put_relative(&[0x50, 0x50, 0x48, 0x8d, 0x05], call.next_ip(), &[]);
        self.bytes.extend([0x48, 0x89, 0x44, 0x24, 0x08, 0x58]);
        call.set_code(jump);
        self.encode(&call)
    }

    fn encode(&mut self, step: &Instruction) -> Option<()> {
        let encoded = self.encoder.encode(step, self.end());
        self.bytes.append(&mut self.encoder.take_buffer());
        encoded.ok().map(|_| ())
    }
}
