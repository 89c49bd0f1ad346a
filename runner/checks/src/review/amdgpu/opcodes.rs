//! What each AMDGPU instruction reads and writes. `cargo xtask review operands` checks this against
//! LLVM's own descriptions.
//!
//! Opcodes are listed by their stems, without types and encodings: `v_add` stands for `v_add_f32_e64`.
//! An opcode that is not listed is not understood, so a gap here never hides a fault.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::review::code::Effect;

/// The kind of work that an instruction starts, and that a wait is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Queue {
    Scalar,
    Lds,
    Vector,
    Flat,
    Image,
    Sample,
    Bvh,
    Export,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Opcode {
    /// How many of the first operands are written.
    pub results: usize,
    /// The first operand is read as well.
    pub is_tied: bool,
    pub is_vector: bool,
    pub reads_all_lanes: bool,
    pub reads_scc: bool,
    pub writes_scc: bool,
    pub reads_vcc: bool,
    pub writes_vcc: bool,
    pub reads_m0: bool,
    pub writes_exec: bool,
    pub effect: Effect,
    pub queue: Option<Queue>,
}

/// What an instruction says besides its opcode that bears on its operands.
pub(super) struct Operands<'a> {
    pub count: usize,
    pub text: &'a str,
}

impl Operands<'_> {
    fn has(&self, modifiers: &[&str]) -> bool {
        self.text.split(' ').any(|word| modifiers.contains(&word))
    }
}

const SCALAR: Opcode = Opcode {
    results: 1,
    is_tied: false,
    is_vector: false,
    reads_all_lanes: false,
    reads_scc: false,
    writes_scc: false,
    reads_vcc: false,
    writes_vcc: false,
    reads_m0: false,
    writes_exec: false,
    effect: Effect::None,
    queue: None,
};
const SETS_SCC: Opcode = Opcode {
    writes_scc: true,
    ..SCALAR
};
const FENCE: Opcode = Opcode {
    results: 0,
    effect: Effect::Fence,
    ..SCALAR
};
const VECTOR: Opcode = Opcode {
    is_vector: true,
    ..SCALAR
};

#[rustfmt::skip]
const STEMS: &[(Opcode, &str)] = &[
    (SCALAR,
     "s_mov s_movk s_mul s_mul_hi s_bfm s_brev s_sext s_ff0 s_ff1 s_flbit s_clz s_ctz s_cls s_pack_ll \
      s_pack_lh s_pack_hl s_pack_hh s_bitreplicate s_add_nc s_sub_nc s_cvt s_cvt_hi s_cvt_pk_rtz s_ceil \
      s_floor s_trunc s_rndne s_fmaak s_fmamk s_min_num s_max_num s_minimum s_maximum"),
    (Opcode { is_tied: true, ..SCALAR }, "s_mulk s_bitset0 s_bitset1 s_fmac"),
    (SETS_SCC,
     "s_add s_sub s_add_co s_sub_co s_min s_max s_and s_or s_xor s_nand s_nor s_xnor s_andn2 s_orn2 \
      s_and_not1 s_or_not1 s_not s_lshl s_lshr s_ashr s_bfe s_abs s_absdiff s_bcnt0 s_bcnt1 s_wqm \
      s_lshl1_add s_lshl2_add s_lshl3_add s_lshl4_add"),
    (Opcode { is_tied: true, ..SETS_SCC }, "s_addk s_addk_co"),
    (Opcode { reads_scc: true, ..SETS_SCC }, "s_addc s_subb s_add_co_ci s_sub_co_ci"),
    // The manuals say that it sets `scc`, and LLVM 19 that it does not. This is right either way.
    (Opcode { reads_scc: true, ..SETS_SCC }, "s_quadmask"),
    (Opcode { reads_scc: true, ..SCALAR }, "s_cselect"),
    (Opcode { reads_scc: true, is_tied: true, ..SCALAR }, "s_cmov s_cmovk"),
    (Opcode { results: 0, ..SETS_SCC }, "s_bitcmp0 s_bitcmp1"),
    (Opcode { writes_exec: true, ..SETS_SCC },
     "s_and_saveexec s_or_saveexec s_xor_saveexec s_andn2_saveexec s_and_not1_saveexec"),
    (Opcode { effect: Effect::Load, queue: Some(Queue::Scalar), ..SCALAR }, "s_load s_buffer_load"),
    (Opcode { results: 1, ..FENCE }, "s_getpc s_getreg s_swappc"),
    (FENCE,
     "s_setreg s_setreg_imm32 s_denorm_mode s_round_mode s_barrier s_setprio s_sleep s_nop \
      s_waitcnt_depctr s_wait_alu s_inst_prefetch s_set_inst_prefetch_distance s_branch s_setpc s_endpgm"),
    (Opcode { is_vector: true, ..FENCE },
     "s_cbranch_execz s_cbranch_execnz v_nop buffer_gl0_inv buffer_gl1_inv buffer_inv buffer_invl2 \
      buffer_wbinvl1 buffer_wbinvl1_vol buffer_wbl2 global_inv global_wb global_wbinv"),
    (Opcode { is_vector: true, reads_m0: true, ..FENCE }, "s_sendmsg"),
    (Opcode { reads_scc: true, ..FENCE }, "s_cbranch_scc0 s_cbranch_scc1"),
    (Opcode { reads_vcc: true, is_vector: true, ..FENCE }, "s_cbranch_vccz s_cbranch_vccnz"),
    (Opcode { results: 0, effect: Effect::Store, queue: Some(Queue::Export), ..VECTOR }, "exp export"),
    (VECTOR,
     "v_mov v_not v_and v_or v_xor v_xnor v_or3 v_xor3 v_and_or v_lshl v_lshr v_ashr v_lshlrev v_lshrrev \
      v_ashrrev v_lshl_or v_lshl_add v_add_lshl v_add3 v_xad v_add v_sub v_subrev v_add_nc v_sub_nc \
      v_subrev_nc v_mul v_mul_lo v_mul_hi v_mul_legacy v_mul_dx9_zero v_mad v_mad_legacy v_mad_mix v_madak \
      v_madmk v_fma v_fma_legacy v_fma_dx9_zero v_fma_mix v_fmaak v_fmamk v_min v_max v_min3 v_max3 v_med3 \
      v_min_legacy v_max_legacy v_min_num v_max_num v_min3_num v_max3_num v_med3_num v_minmax v_maxmin \
      v_minmax_num v_maxmin_num v_minimum v_maximum v_minimum3 v_maximum3 v_minimummaximum \
      v_maximumminimum v_bfe v_bfi v_bfm v_bfrev v_bcnt v_ffbh v_ffbl v_clz v_ctz v_cls v_alignbit \
      v_alignbyte v_perm v_pack v_lerp v_sad v_sad_hi v_msad v_mbcnt_lo v_mbcnt_hi v_cndmask v_cvt v_cvt_pk \
      v_cvt_pkrtz v_cvt_pk_rtz v_cvt_pknorm v_cvt_pk_norm v_cvt_flr v_cvt_rpi v_cvt_floor v_cvt_nearest \
      v_cvt_off v_ceil v_floor v_trunc v_rndne v_fract v_frexp_exp v_frexp_mant v_ldexp v_exp v_log v_rcp \
      v_rcp_iflag v_rcp_legacy v_rsq v_rsq_clamp v_rsq_legacy v_sqrt v_sin v_cos v_trig_preop v_div_fixup \
      v_div_fixup_legacy v_cubeid v_cubema v_cubesc v_cubetc v_dot2 v_dot4 v_dot8 v_pk_add v_pk_sub v_pk_mul \
      v_pk_mul_lo v_pk_mad v_pk_fma v_pk_min v_pk_max v_pk_min_num v_pk_max_num v_pk_minimum v_pk_maximum \
      v_pk_lshlrev v_pk_lshrrev v_pk_ashrrev v_pk_mov v_accvgpr_read v_accvgpr_write v_accvgpr_mov \
      v_readfirstlane v_s_exp v_s_log v_s_rcp v_s_rsq v_s_sqrt v_mfma v_wmma"),
    (Opcode { is_tied: true, ..VECTOR },
     "v_mac v_mac_legacy v_fmac v_fmac_legacy v_fmac_dx9_zero v_pk_fmac v_dot2c v_dot4c v_dot8c v_dot2acc \
      v_mad_mixlo v_mad_mixhi v_fma_mixlo v_fma_mixhi v_cvt_sr v_smfmac v_swmmac"),
    (Opcode { results: 2, ..VECTOR },
     "v_add_co v_sub_co v_subrev_co v_addc v_subb v_subbrev v_addc_co v_subb_co v_subbrev_co v_add_co_ci \
      v_sub_co_ci v_subrev_co_ci v_div_scale v_mad_co"),
    (Opcode { reads_vcc: true, ..VECTOR }, "v_div_fmas"),
    (Opcode { reads_all_lanes: true, ..VECTOR }, "v_readlane"),
    (Opcode { reads_all_lanes: true, is_tied: true, ..VECTOR },
     "v_writelane v_permlane16 v_permlanex16 v_permlane16_var v_permlanex16_var v_permlane64"),
];

/// The opcode without the types and the encoding at its end.
pub(super) fn stem(mut opcode: &str) -> &str {
    while let Some((rest, last)) = opcode.rsplit_once('_') {
        let letters = last.trim_end_matches(|c: char| c.is_ascii_digit());
        let is_size = match letters {
            "b" | "i" | "u" | "f" | "e" | "bf" | "fp" | "iu" | "ubyte" | "dwordx" => {
                letters != last
            }
            _ => matches!(last, "sdwa" | "dpp" | "dword" | "1k"),
        };
        // The shapes of matrices, such as `16x16x4f32`.
        if !is_size && !last.starts_with(|c: char| c.is_ascii_digit()) {
            break;
        }
        opcode = rest;
    }
    opcode
}

/// `None` if the instruction is not understood.
pub(super) fn describe(opcode: &str, operands: &Operands<'_>) -> Option<Opcode> {
    static BY_STEM: LazyLock<HashMap<&str, Opcode>> = LazyLock::new(|| {
        let each = |&(opcode, stems): &(Opcode, &'static str)| {
            stems.split_whitespace().map(move |stem| (stem, opcode))
        };
        STEMS.iter().flat_map(each).collect()
    });
    let stem = stem(opcode);
    let mut found = match (BY_STEM.get(stem), stem.split_once('_')) {
        (Some(found), _) => *found,
        (_, Some(("s", name))) if name.starts_with("cmp_") || name.starts_with("cmpk_") => Opcode {
            results: 0,
            ..SETS_SCC
        },
        (_, Some(("v", name))) if name.starts_with("cmp_") => Opcode {
            // Without its `vcc`, the first operand would be taken for the result.
            results: (operands.count == 3).then_some(1)?,
            ..VECTOR
        },
        (_, Some(("v", name))) if name.starts_with("cmpx_") => Opcode {
            results: operands.count.saturating_sub(2),
            writes_exec: true,
            ..VECTOR
        },
        _ => return memory(opcode, operands),
    };
    let types = &opcode[stem.len()..];
    match stem {
        "s_add" | "s_sub" | "s_min" | "s_max" => {
            found.writes_scc = matches!(types, "_i32" | "_u32")
        }
        // Before gfx9, these have a carry.
        "v_add" | "v_sub" | "v_subrev" if operands.count == 4 => found.results = 2,
        "v_mad" if types.starts_with("_u64") || types.starts_with("_i64") => found.results = 2,
        "v_cndmask" => found.reads_vcc = operands.count == 3,
        _ => {}
    }
    // LLVM takes these to overwrite `vcc`, wherever their result goes.
    if stem.starts_with("v_cmp") && types.ends_with("_sdwa") && !operands.text.starts_with(" vcc") {
        (found.reads_vcc, found.writes_vcc) = (true, true);
    }
    if found.is_vector && found.results > 0 {
        let is_across_lanes = types.ends_with("_dpp");
        let is_packed = stem.starts_with("v_pk_") || stem.ends_with("_mix");
        let keeps_a_part = operands.text.contains("UNUSED_PRESERVE")
            || (operands.text.contains("op_sel:") && !is_packed)
            || (stem == "v_cvt_pk" && (types.starts_with("_fp8") || types.starts_with("_bf8")));
        found.is_tied |= is_across_lanes || keeps_a_part;
        found.reads_all_lanes |= is_across_lanes && operands.has(&["fi:1"]);
    }
    Some(found)
}

/// Loads, stores and atomics, whose names say which they are.
fn memory(opcode: &str, operands: &Operands<'_>) -> Option<Opcode> {
    let (family, name) = opcode.split_once('_')?;
    let verb = name.split('_').next()?;
    let has_word = |words: &[&str]| name.split('_').any(|word| words.contains(&word));
    if has_word(&["lds", "gs", "addtid", "src2", "block", "async"]) || operands.has(&["lds", "gds"])
    {
        return None;
    }
    let queue = match (family, verb) {
        ("ds", _) => Queue::Lds,
        ("flat", _) => Queue::Flat,
        ("global" | "scratch" | "buffer" | "tbuffer", _) => Queue::Vector,
        ("image", "sample" | "gather4" | "msaa") => Queue::Sample,
        ("image", "bvh" | "bvh64")
            if name.ends_with("_intersect_ray") && !name.contains("dual") =>
        {
            Queue::Bvh
        }
        ("image", "load" | "store" | "atomic" | "get") => Queue::Image,
        _ => return None,
    };
    let returns = operands.has(&["glc", "sc0"]) || operands.text.contains("_RETURN");
    let (results, effect) = match (queue, verb) {
        (_, "load") | (Queue::Sample | Queue::Bvh, _) | (Queue::Image, "get") => (1, Effect::Load),
        (Queue::Lds, "read" | "read2" | "read2st64" | "permute" | "bpermute" | "swizzle") => {
            (1, Effect::Load)
        }
        (_, "store") | (Queue::Lds, "write" | "write2" | "write2st64") => (0, Effect::Store),
        (_, "atomic") => (usize::from(returns || queue == Queue::Image), Effect::Store),
        (
            Queue::Lds,
            "add" | "sub" | "rsub" | "inc" | "dec" | "min" | "max" | "and" | "or" | "xor" | "pk"
            | "cmpst" | "cmpstore" | "wrxchg" | "storexchg" | "cond",
        ) => (usize::from(has_word(&["rtn"])), Effect::Store),
        _ => return None,
    };
    // A load that bypasses a cache may be volatile or atomic.
    let is_ordered =
        operands.has(&["glc", "dlc", "sc0", "sc1"]) || operands.text.contains("scope:");
    let returns_in_place = verb == "atomic" && matches!(family, "buffer" | "image");
    Some(Opcode {
        results,
        is_tied: returns_in_place || has_word(&["d16"]) || operands.has(&["tfe", "lwe", "d16"]),
        reads_m0: queue == Queue::Lds,
        effect: if is_ordered { Effect::Store } else { effect },
        queue: Some(queue),
        ..VECTOR
    })
}
