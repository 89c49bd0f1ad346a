//! Makes a copy of a file's code in which each function marks that it was entered.
//!
//! A function's first bytes become a jump to its probe. The probe sets the function's mark, does what
//! those bytes did, and jumps back. A breakpoint that removes itself would cost a signal and a copied
//! page for each function in each command, which is about as much as a short command takes.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use iced_x86::{Code, Encoder, FlowControl, Instruction, OpKind, Register};
use litrun_process::trace::{Image, Layout, Piece};

use super::code::{self, JUMP_SIZE};
use super::elf::Elf;
use super::nodes::{Kind, Nodes};

const PAGE: u64 = 4096;

/// The probes lie this far below the file, where there is nearly always room, and a jump still reaches.
const DISTANCE: u64 = 1 << 30;

/// Leaves the marks, which come first, within reach of every probe and function.
const MAX_SPAN: u64 = 900 << 20;

/// Turns each function that cannot have a probe into plain code.
pub(super) fn insert(
    elf: &Elf<'_>,
    nodes: &mut Nodes,
    file: &File,
    folder: &Path,
    place_marks: impl FnOnce(u64) -> Option<u64>,
) -> Result<Image> {
    let span = elf.sections.last().map_or(0, |section| section.range.end);
    let (segment, offset) = &elf.code;
    ensure!(span.max(segment.end) < MAX_SPAN, "too large");
    let start = segment.start / PAGE * PAGE;
    let mut code = vec![0; (segment.end.next_multiple_of(PAGE) - start) as usize];
    let offset = offset
        .checked_sub(segment.start - start)
        .context("misaligned")?;
    let in_file = file
        .metadata()?
        .len()
        .saturating_sub(offset)
        .min(code.len() as u64);
    file.read_exact_at(&mut code[..in_file as usize], offset)?;

    let wanted = nodes
        .0
        .iter()
        .filter(|node| node.kind == Kind::Probed)
        .count();
    let marks_length = (wanted as u64 + 1).next_multiple_of(PAGE);
    let mut probes = Probes {
        next_mark: DISTANCE.wrapping_neg(),
        start: marks_length.wrapping_sub(DISTANCE),
        bytes: Vec::new(),
        encoder: Encoder::new(64),
    };
    for index in 0..nodes.0.len() {
        let next = nodes.0.get(index + 1).map_or(u64::MAX, |it| it.range.start);
        let node = &mut nodes.0[index];
        if node.kind != Kind::Probed {
            continue;
        }
        let section_end = elf
            .section_at(node.range.start)
            .map_or(0, |it| it.range.end);
        let has_room = node.range.start + JUMP_SIZE <= next.min(section_end).min(segment.end)
            && segment.start <= node.range.start;
        let (probe, before) = (probes.end(), probes.bytes.len());
        if has_room
            && probes
                .add(elf.bytes(node.range.clone()), &node.range)
                .is_some()
        {
            let jump = &mut code[(node.range.start - start) as usize..][..JUMP_SIZE as usize];
            jump[0] = JUMP;
            jump[1..].copy_from_slice(&distance(node.range.start + JUMP_SIZE, probe));
        } else {
            probes.bytes.truncate(before);
            node.kind = Kind::Code;
        }
    }

    let image = tempfile::tempfile_in(folder)?;
    image.write_all_at(&code, 0)?;
    image.write_all_at(&probes.bytes, code.len() as u64)?;
    let piece = |address, length: u64, offset| Piece {
        address,
        length: length.next_multiple_of(PAGE),
        offset,
    };
    let marks_offset = place_marks(marks_length).context("no room for marks")?;
    Ok(Image {
        file: image,
        layout: Layout {
            code: piece(start, code.len() as u64, 0),
            probes: piece(probes.start, probes.bytes.len() as u64, code.len() as u64),
            marks: piece(DISTANCE.wrapping_neg(), marks_length, marks_offset),
        },
    })
}

const JUMP: u8 = 0xe9;

fn distance(from: u64, to: u64) -> [u8; 4] {
    (to.wrapping_sub(from) as u32).to_le_bytes()
}

struct Probes {
    next_mark: u64,
    start: u64,
    bytes: Vec<u8>,
    encoder: Encoder,
}

impl Probes {
    fn end(&self) -> u64 {
        self.start.wrapping_add(self.bytes.len() as u64)
    }

    /// `None` if the function's first instructions cannot run from elsewhere.
    fn add(&mut self, bytes: &[u8], function: &Range<u64>) -> Option<()> {
        // mov byte [mark], 1
        self.put_relative(&[0xc6, 0x05], self.next_mark, &[1]);
        let (mut decoder, mut goes_on) = (code::decoder(bytes, function.start), true);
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
        self.next_mark = self.next_mark.wrapping_add(1);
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
