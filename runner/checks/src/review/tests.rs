//! Pairs of small functions, and how each must be judged. `/` stands for a line break.

use super::Kind::{Added, Changed, Order, Registers, Removed};
use super::*;

const KERNEL: &str = "define amdgpu_kernel void @f() {";
const RETURNS_ONE: &str = "define i32 @f() {";

fn compare(language: &Language, old: &str, new: &str) -> Comparison {
    let [old, new] = [old, new].map(|it| Vec::from_iter(it.split(" / ")));
    Comparison::of(&old, &new, language, true)
}

fn amdgpu(cpu: &str, ir: &str) -> Language {
    let processor = Processor::named(cpu);
    Language::Assembly(
        processor,
        Convention::of(&Vec::from_iter(ir.lines()), processor),
    )
}

/// Each row replaces some text of `old`.
#[track_caller]
fn assert_kinds(language: &Language, old: &str, rows: &[(&[(&str, &str)], Kind)]) {
    for (edits, kind) in rows {
        let new = edits.iter().fold(old.to_owned(), |text, (from, to)| {
            assert!(text.contains(from), "no `{from}` in {text}");
            text.replace(from, to)
        });
        assert_eq!(compare(language, old, &new).kind, *kind, "{new}");
    }
}

#[test]
fn follows_data_flow() {
    let old = "v_mul_f32_e32 v2, v0, v0 / v_add_f32_e32 v3, 1.0, v1 / v_sub_f32_e32 v0, v2, v3 / s_setpc_b64 s[30:31]";
    let swap = (
        "v_mul_f32_e32 v2, v0, v0 / v_add_f32_e32 v3, 1.0, v1",
        "v_add_f32_e32 v3, 1.0, v1 / v_mul_f32_e32 v2, v0, v0",
    );
    let rows: &[(&[_], _)] = &[
        (&[("v2", "v9")], Registers),
        (&[("v3", "v1")], Registers),
        (&[swap], Order),
        (&[("v2", "v9"), ("v9, v3", "v3, v9")], Changed),
        // It overwrites an argument that is still needed.
        (&[("v2", "v1")], Changed),
        (&[("1.0, v1", "1.0, v4")], Changed),
        (&[("v2", "v9"), ("1.0", "2.0")], Changed),
        (&[("v_sub_f32_e32 v0", "v_sub_f32_e32 v1")], Changed),
        // The caller expects this one back.
        (&[("v2", "v40")], Changed),
    ];
    assert_kinds(&amdgpu("gfx900", RETURNS_ONE), old, rows);
}

#[test]
fn a_dual_pair_keeps_to_different_banks() {
    let store = "global_store_b32 v10, v11, s[0:1] / s_endpgm";
    for (cpu, pair, from, to, kind) in [
        ("gfx1100", "mov_b32 v10, v5", "v5", "v6", Registers),
        ("gfx1100", "mov_b32 v10, v5", "v5", "v8", Changed),
        ("gfx1200", "mov_b32 v10, v5", "v5", "v8", Registers),
        ("gfx1200", "mul_f32 v10, v5, v0", "v5", "v8", Changed),
        ("gfx1200", "mul_f32 v10, v5, v0", "v10", "v13", Changed),
    ] {
        let old =
            format!("v_not_b32_e32 v5, v0 / v_dual_{pair} :: v_dual_mov_b32 v11, v0 / {store}");
        assert_kinds(&amdgpu(cpu, KERNEL), &old, &[(&[(from, to)], kind)]);
    }
}

#[test]
fn a_load_that_may_be_replayed_spares_its_address() {
    let clause = "v_not_b32_e32 v1, v0 / global_load_dword v2, v0, s[0:1] / global_load_dword v3, v1, s[0:1] \
        / s_waitcnt vmcnt(0) / global_store_dword v2, v3, s[0:1] / s_endpgm";
    let apart = clause.replace("/ global_load_dword v3", "/ s_nop 0 / global_load_dword v3");
    let wide = "s_load_dwordx2 s[2:3], s[0:1], 0x0 / s_waitcnt lgkmcnt(0) \
        / global_store_dword v0, v0, s[2:3] / s_endpgm";
    for (cpu, old, edit, kind) in [
        ("gfx900", clause, ("v3", "v4"), Registers),
        ("gfx900", clause, ("v3", "v1"), Changed),
        ("gfx900", &apart, ("v3", "v1"), Registers),
        ("gfx1030", clause, ("v3", "v1"), Registers),
        ("gfx900", wide, ("s[2:3]", "s[4:5]"), Registers),
        ("gfx900", wide, ("s[2:3]", "s[0:1]"), Changed),
        ("gfx1030", wide, ("s[2:3]", "s[0:1]"), Registers),
    ] {
        assert_kinds(&amdgpu(cpu, KERNEL), old, &[(&[edit], kind)]);
    }
}

#[test]
fn a_new_pair_must_be_one_that_the_gpu_has() {
    for (wave32, first, second, kind) in [
        (true, "mov_b32 v1, 0x1234", "and_b32 v2, 7, v0", Order),
        (false, "mov_b32 v1, 0x1234", "and_b32 v2, 7, v0", Changed),
        (true, "and_b32 v1, 7, v0", "mov_b32 v2, 0x1234", Changed),
        (true, "mov_b32 v1, 0x1234", "mov_b32 v2, 0x5678", Changed),
    ] {
        let start = if wave32 {
            "s_mov_b32 s9, exec_lo / "
        } else {
            ""
        };
        let [old, new] = [
            format!("v_{first} / v_{second}").replace("b32 ", "b32_e32 "),
            format!("v_dual_{first} :: v_dual_{second}"),
        ]
        .map(|it| format!("{start}{it} / global_store_b32 v1, v2, s[0:1] / s_endpgm"));
        let found = compare(&amdgpu("gfx1100", KERNEL), &old, &new).kind;
        assert_eq!(found, kind, "{new}");
    }
}

#[test]
fn new_registers_must_be_ones_that_the_function_has() {
    let old =
        "s_not_b32 s4, s2 / v_add_f16_e32 v1, s4, v0 / global_store_b16 v0, v1, s[0:1] / s_endpgm";
    let stated = format!("workitem_vgpr_count = 2 / {old}");
    let large = format!("v_mov_b32_e32 v200, 0 / {old}");
    for (old, edit, kind) in [
        (old, ("v1", "v60"), Registers),
        (old, ("v1", "v100"), Changed),
        (old, ("s4", "s102"), Changed),
        (&stated, ("v1", "v60"), Changed),
        (&large, ("v1", "v127"), Registers),
        (&large, ("v1", "v128"), Changed),
    ] {
        assert_kinds(&amdgpu("gfx1100", KERNEL), old, &[(&[edit], kind)]);
    }
}

#[test]
fn an_address_keeps_its_distance_and_its_function() {
    let old = "s_cbranch_scc1 .LBB1_2 / v_mov_b32_e32 v1, 0 / v_mov_b32_e32 v2, 7 / s_getpc_b64 s[0:1] \
        / s_add_u32 s0, s0, g@rel32@lo+4 / global_store_b32 v1, v2, s[0:1] / .LBB1_2: / s_endpgm";
    let swap = ("v1, 0 / v_mov_b32_e32 v2, 7", "v2, 7 / v_mov_b32_e32 v1, 0");
    let delay = (
        "/ s_add_u32",
        "/ s_delay_alu instid0(SALU_CYCLE_1) / s_add_u32",
    );
    let rows: &[(&[_], _)] = &[
        (&[swap, (".LBB1_", ".LBB0_")], Order),
        (&[swap, delay], Changed),
        (&[swap, ("scc1 .LBB1_", "scc1 .LBB0_")], Changed),
    ];
    assert_kinds(&amdgpu("gfx1100", KERNEL), old, rows);
}

#[test]
fn the_ir_counts_only_where_it_shows_all_that_the_function_does() {
    let code = "ds_read_b32 v0, v0 / ds_read_b32 v1, v1 / s_waitcnt lgkmcnt(0) \
        / v_sub_u32_e32 v0, v0, v1 / s_setpc_b64 s[30:31]";
    let swap = ("v0, v0 / ds_read_b32 v1, v1", "v1, v1 / ds_read_b32 v0, v0");
    let other = "define void @g() {\n}";
    for (body, others, edit, kind) in [
        ("; %a = load volatile i32, ptr %p", other, swap, Order),
        ("%a = load  volatile i32, ptr %p", other, swap, Changed),
        ("%a = atomicrmw or ptr %p, i32 0", other, swap, Changed),
        ("call void @g()", "", swap, Order),
        ("call void @g()", other, swap, Changed),
        ("", "define void @f() {\n}", ("e32 v0", "e32 v5"), Changed),
    ] {
        let test = format!("define i32 @f() {{\n  {body}\n}}\n{others}");
        let language = Checks::of(&test).assembly("f", Processor::named("gfx900"));
        assert_kinds(&language, code, &[(&[edit], kind)]);
    }
}

#[test]
fn nothing_is_read_after_its_last_use() {
    let (read, kill) = ("%1:gpr = COPY %0", "%2:gpr = COPY killed %0");
    let [old, new] = [[read, kill], [kill, read]]
        .map(|[a, b]| format!("%0:gpr = G_IMPLICIT_DEF / {a} / {b} / RET %1, %2"));
    assert_eq!(compare(&Language::Mir, &old, &new).kind, Changed);
    let [old, new] = [old, new].map(|it| it.replace("killed ", ""));
    let new = new.replace("COPY %0 / %1", "G_ZEXT %0 / %1");
    let old = old.replace("COPY %0 / RET", "G_ZEXT %0 / RET");
    assert_eq!(compare(&Language::Mir, &old, &new).kind, Order);
}

#[test]
fn the_signature_says_what_is_live_at_a_return() {
    let old = "v_not_b32_e32 v1, v5 / v_not_b32_e32 v0, v1 / s_setpc_b64 s[30:31]";
    for (cpu, ir, kind) in [
        ("gfx900", "define void @f() {", Registers),
        (
            "gfx900",
            "define hidden noundef ptr addrspace(3) @f() {",
            Registers,
        ),
        ("gfx900", "define <2 x half> @f() {", Registers),
        ("tahiti", "define <2 x half> @f() {", Changed),
        ("gfx900", "define ptr @f() {", Changed),
        ("gfx900", "define { i8, ptr addrspace(3) } @f() {", Changed),
        ("gfx900", "define [2 x float] @f() {", Changed),
        ("gfx900", "define %pair @f() {", Changed),
        ("gfx900", "define amdgpu_cs_chain void @f() {", Changed),
        ("gfx900", "", Changed),
    ] {
        assert_eq!(
            compare(&amdgpu(cpu, ir), old, &old.replace("v1", "v7")).kind,
            kind,
            "{ir}"
        );
    }
    let shader = "s_not_b32 s1, s5 / s_not_b32 s0, s1 / ; return to shader part epilog";
    assert_kinds(
        &amdgpu("gfx900", "define amdgpu_ps i32 @f() {"),
        shader,
        &[(&[("s1", "s7")], Registers)],
    );
    assert_kinds(
        &amdgpu("gfx900", "define amdgpu_ps i64 @f() {"),
        shader,
        &[(&[("s1", "s7")], Changed)],
    );
}

#[test]
fn a_call_reads_its_arguments() {
    let old =
        "v_not_b32_e32 v2, v9 / v_not_b32_e32 v1, v2 / s_swappc_b64 s[30:31], s[4:5] / s_endpgm";
    let calling = |call| amdgpu("gfx900", &format!("{KERNEL}\n  call void {call}"));
    let rows: &[(&[_], _)] = &[(&[("v2", "v7")], Registers), (&[("v1,", "v7,")], Changed)];
    assert_kinds(&calling("@g(ptr addrspace(1) %p)"), old, rows);
    assert_kinds(
        &calling("@g(<2 x i32> <i32 1, i32 2>, i8 0)"),
        old,
        &[(&[("v2", "v7")], Changed)],
    );
    assert_kinds(&calling("%g()"), old, &[(&[("v2", "v7")], Changed)]);
}

#[test]
fn minds_tuples_tied_operands_and_implicit_registers() {
    let kernel = amdgpu("gfx1100", KERNEL);
    let tuple =
        "v_not_b32_e32 v2, v0 / v_not_b32_e32 v3, v1 / global_store_b32 v[2:3], v0, off / s_endpgm";
    let rows: &[(&[_], _)] = &[
        (&[("v2", "v4"), ("v3", "v5"), ("[2:3]", "[4:5]")], Registers),
        (&[("v2", "v5"), ("v3", "v4"), ("[2:3]", "[4:5]")], Changed),
    ];
    assert_kinds(&kernel, tuple, rows);
    for (instruction, kind) in [
        ("v_mul_f32_e32 v2, v0, v1", Registers),
        ("v_fmac_f32_e32 v2, v0, v1", Changed),
        ("v_mov_b16_e32 v2.h, v1.l", Changed),
        ("v_mov_b32_dpp v2, v1 row_shr:1", Changed),
        ("v_mov_b32_sdwa v2, v1 dst_unused:UNUSED_PRESERVE", Changed),
        ("v_new_b32 v2, v0", Changed),
    ] {
        let old = format!("{instruction} / global_store_b32 v0, v2, s[0:1] / s_endpgm");
        assert_kinds(&kernel, &old, &[(&[("v2", "v3")], kind)]);
    }
    let carry = "s_add_u32 s4, s0, 1 / s_mul_i32 s6, s2, 3 / s_addc_u32 s5, s1, 0 / s_lshl_b32 s7, s2, 1 / s_endpgm";
    let rows: &[(&[_], _)] = &[
        (
            &[
                ("s_mul_i32 s6, s2, 3 / ", ""),
                ("s_endpgm", "s_mul_i32 s6, s2, 3 / s_endpgm"),
            ],
            Order,
        ),
        (
            &[
                ("s_lshl_b32 s7, s2, 1 / ", ""),
                ("s_addc", "s_lshl_b32 s7, s2, 1 / s_addc"),
            ],
            Changed,
        ),
    ];
    assert_kinds(&kernel, carry, rows);
    let dual = "v_dual_mov_b32 v0, s2 :: v_dual_and_b32 v1, 7, v0 / global_store_b32 v0, v1, s[0:1] / s_endpgm";
    let pair = "v_dual_mov_b32 v0, s2 :: v_dual_and_b32 v1, 7, v0";
    let rows: &[(&[_], _)] = &[
        (
            &[(pair, "v_and_b32_e32 v1, 7, v0 / v_mov_b32_e32 v0, s2")],
            Order,
        ),
        (
            &[(pair, "v_mov_b32_e32 v0, s2 / v_and_b32_e32 v1, 7, v0")],
            Changed,
        ),
    ];
    assert_kinds(&kernel, dual, rows);
}

#[test]
fn a_write_keeps_the_lanes_that_are_off() {
    let old = "v_mov_b32_e32 v2, 0 / s_and_saveexec_b64 s[4:5], vcc / v_not_b32_e32 v3, v0 / v_not_b32_e32 v2, v3 / \
               s_or_b64 exec, exec, s[4:5] / v_not_b32_e32 v0, v2 / s_setpc_b64 s[30:31]";
    let rows: &[(&[_], _)] = &[
        (&[("v3", "v7")], Registers),
        (&[("v2", "v7"), ("s[4:5]", "s[8:9]")], Registers),
        // The lanes that skip the branch lose their zero.
        (&[("v2, v3", "v7, v3"), ("v0, v2", "v0, v7")], Changed),
        (
            &[
                ("v_mov_b32_e32 v2, 0 / ", ""),
                ("vcc / ", "vcc / v_mov_b32_e32 v2, 0 / "),
            ],
            Changed,
        ),
    ];
    assert_kinds(&amdgpu("gfx900", RETURNS_ONE), old, rows);
    let whole_wave = "v_mov_b32_e32 v2, 0 / s_or_saveexec_b64 s[4:5], -1 / v_readfirstlane_b32 s6, v2 / s_endpgm";
    assert_kinds(
        &amdgpu("gfx900", KERNEL),
        whole_wave,
        &[(&[("v2", "v7")], Changed)],
    );
}

#[test]
fn follows_values_round_a_loop() {
    let old = "s_mov_b32 s4, 0 / .LBB0_1: / s_mul_i32 s5, s4, 3 / s_add_i32 s4, s5, 1 / s_cmp_lt_u32 s5, 99 / \
               s_cbranch_scc1 .LBB0_1 / .LBB0_2: / s_endpgm";
    let rows: &[(&[_], _)] = &[
        (&[("s4", "s8"), ("s5", "s4")], Registers),
        (&[("LBB0", "LBB3")], Registers),
        // The first time round is the same.
        (&[("s_add_i32 s4", "s_add_i32 s6")], Changed),
        (&[("s5", "s7"), ("scc1 .LBB0_1", "scc1 .LBB0_2")], Changed),
        (&[("s5", "s7"), (".LBB0_1: / ", "")], Changed),
    ];
    assert_kinds(&amdgpu("gfx900", KERNEL), old, rows);
}

#[test]
fn keeps_the_order_of_memory_and_every_wait() {
    let (first, second) = (
        "global_load_dword v2, v0, s[0:1]",
        "global_load_dword v3, v1, s[0:1]",
    );
    let old = format!(
        "{first} / {second} / s_waitcnt vmcnt(1) / v_not_b32_e32 v4, v2 / s_waitcnt vmcnt(0) / v_or_b32_e32 v4, v4, v3 / \
         global_store_dword v0, v4, s[2:3] / s_waitcnt vmcnt(0) / s_nop 1 / s_endpgm"
    );
    let (both, swapped) = (format!("{first} / {second}"), format!("{second} / {first}"));
    let renamed = ("v4", "v8");
    let rows: &[(&[_], _)] = &[
        (&[renamed], Registers),
        (
            &[
                (&both, &swapped),
                ("vmcnt(1)", "vmcnt(0)"),
                ("s_waitcnt vmcnt(0) / v_or", "v_or"),
            ],
            Order,
        ),
        (&[(&both, &swapped)], Changed),
        (&[renamed, ("vmcnt(1)", "vmcnt(2)")], Changed),
        (&[renamed, ("s_waitcnt vmcnt(1) / ", "")], Changed),
        (&[renamed, ("s_waitcnt vmcnt(0) / s_nop", "s_nop")], Changed),
        (&[renamed, ("s_nop 1", "s_nop 0")], Changed),
        (&[("vmcnt(1)", "vmcnt(0)")], Changed),
    ];
    assert_kinds(&amdgpu("gfx900", KERNEL), &old, rows);

    let store = "global_store_dword v0, v1, s[2:3]";
    let moved = compare(
        &amdgpu("gfx900", KERNEL),
        &format!("{first} / {store} / s_endpgm"),
        &format!("{store} / {first} / s_endpgm"),
    );
    assert_eq!(moved.kind, Changed);

    // The new register is still to be loaded, or on gfx6 still to be stored.
    let dead = "s_load_dwordx2 s[4:5], s[0:1], 0x0 / s_mov_b32 s6, 1 / s_waitcnt lgkmcnt(0) / v_add_f32_e64 v0, s4, s6 / s_endpgm";
    assert_kinds(
        &amdgpu("gfx1100", KERNEL),
        dead,
        &[(&[("s6", "s7")], Registers), (&[("s6", "s5")], Changed)],
    );
    let late = "buffer_store_dword v0, off, s[0:3], 0 / v_mov_b32_e32 v1, 0 / s_endpgm";
    assert_kinds(
        &amdgpu("bonaire", KERNEL),
        late,
        &[(&[("v1", "v0")], Registers)],
    );
    assert_kinds(
        &amdgpu("tahiti", KERNEL),
        late,
        &[(&[("v1", "v0")], Changed)],
    );
}

#[test]
fn nothing_moves_up_across_a_wait_that_no_register_explains() {
    let (first, second) = ("v_not_b32_e32 v2, s4", "v_not_b32_e32 v3, s5");
    let wait = "s_waitcnt lgkmcnt(0)";
    for start in [
        "s_nop 0",
        "s_waitcnt lgkmcnt(0) / s_memtime s[4:5]",
        "ds_write_b32 v0, v0",
    ] {
        let old = format!("{start} / {wait} / {first} / {second} / s_endpgm");
        let new = format!("{start} / {second} / {wait} / {first} / s_endpgm");
        assert_kinds(
            &amdgpu("gfx900", KERNEL),
            &old,
            &[(&[(&old, &new)], Changed), (&[("v3", "v7")], Registers)],
        );
    }
    // The load explains the wait, but the clock needs it too.
    let old = format!(
        "s_memtime s[4:5] / ds_read_b32 v1, v0 / {wait} / v_not_b32_e32 v1, v1 / {second} / s_endpgm"
    );
    let hoisted = format!("{second} / {wait}");
    let rows: &[(&[_], _)] = &[(
        &[(" / v_not_b32_e32 v3, s5", ""), (wait, &hoisted)],
        Changed,
    )];
    assert_kinds(&amdgpu("gfx900", KERNEL), &old, rows);
    // Below the wait on entry, any order will do.
    let [old, new] =
        [[first, second], [second, first]].map(|[a, b]| format!("{wait} / {a} / {b} / s_endpgm"));
    assert_eq!(compare(&amdgpu("gfx900", KERNEL), &old, &new).kind, Order);
}

#[test]
fn two_loads_of_one_address_may_differ() {
    let old = "ds_read_b32 v1, v0 / ds_read_b32 v2, v0 / s_waitcnt lgkmcnt(0) / v_sub_u32_e32 v0, v1, v2 / s_endpgm";
    let rows: &[(&[_], _)] = &[
        (&[("v2", "v7")], Registers),
        (&[("v1, v2", "v2, v1")], Changed),
    ];
    assert_kinds(&amdgpu("gfx900", KERNEL), old, rows);
}

#[test]
fn only_plain_loads_change_places() {
    let (first, second) = ("ds_read_b32 v2, v0", "ds_read_b32 v3, v1");
    let [old, new] =
        [[first, second], [second, first]].map(|[a, b]| format!("{a} / {b} / s_endpgm"));
    for (ir, kind) in [
        (format!("{KERNEL}\n  %a = load i32, ptr %p"), Order),
        (
            format!("{KERNEL}\n  %a = load volatile i32, ptr %p"),
            Changed,
        ),
        (
            format!("{KERNEL}\n  %a = load atomic i32, ptr %p monotonic"),
            Changed,
        ),
        (String::new(), Changed),
    ] {
        assert_eq!(
            compare(&amdgpu("gfx900", &ir), &old, &new).kind,
            kind,
            "{ir}"
        );
    }
}

#[test]
fn a_call_may_have_a_hidden_argument() {
    let old = "v_mov_b32_e32 v1, 42 / s_swappc_b64 s[30:31], s[4:5] / s_endpgm";
    for (result, kind) in [
        ("<2 x i32>", Registers),
        ("<33 x i32>", Changed),
        ("void (i32, ...)", Changed),
    ] {
        let language = amdgpu("gfx900", &format!("{KERNEL}\n  call {result} @g(i32 42)"));
        assert_kinds(&language, old, &[(&[("v1", "v5")], kind)]);
    }
}

#[test]
fn a_result_that_is_written_early_stays_clear_of_the_sources() {
    let mad = "v_mad_u64_u32 v[4:5], null, v0, v1, v[2:3]";
    let wmma = "v_wmma_f32_16x16x16_f16 v[16:23], v[0:7], v[8:15], 0";
    let mfma = "v_mfma_f32_16x16x1f32 a[0:15], v0, v1, a[0:15]";
    for (cpu, old, edit, kind) in [
        ("gfx1100", mad, ("v[4:5]", "v[0:1]"), Changed),
        ("gfx1100", mad, ("v[4:5]", "v[6:7]"), Registers),
        ("gfx1030", mad, ("v[4:5]", "v[0:1]"), Registers),
        ("gfx1100", wmma, ("v[16:23]", "v[0:7]"), Changed),
        ("gfx908", mfma, ("a[0:15],", "a[2:17],"), Changed),
        ("gfx908", mfma, ("a[0:15],", "a[16:31],"), Registers),
    ] {
        assert_kinds(
            &amdgpu(cpu, KERNEL),
            &format!("{old} / s_endpgm"),
            &[(&[edit], kind)],
        );
    }
}

#[test]
fn a_tuple_stays_aligned() {
    let old = "s_load_dwordx2 s[0:1], s[20:21], 0x0 / s_load_dwordx4 s[4:7], s[20:21], 0x8 / ds_read_b64 v[2:3], v0 / s_endpgm";
    for (cpu, edit, kind) in [
        ("gfx900", ("s[0:1]", "s[1:2]"), Changed),
        ("gfx900", ("s[0:1]", "s[2:3]"), Registers),
        ("gfx900", ("s[4:7]", "s[6:9]"), Changed),
        ("gfx900", ("v[2:3]", "v[1:2]"), Registers),
        ("gfx90a", ("v[2:3]", "v[1:2]"), Changed),
        ("gfx942", ("v[2:3]", "v[4:5]"), Registers),
        ("", ("v[2:3]", "v[1:2]"), Changed),
    ] {
        assert_kinds(&amdgpu(cpu, KERNEL), old, &[(&[edit], kind)]);
    }
}

#[test]
fn flat_loads_finish_in_any_order_before_gfx10() {
    let loads = "flat_load_dword v4, v[0:1] / flat_load_dword v5, v[2:3]";
    let (first, second) = ("v_not_b32_e32 v4, v4", "v_not_b32_e32 v5, v5");
    let old = format!("{loads} / s_waitcnt vmcnt(0) lgkmcnt(0) / {second} / {first} / s_endpgm");
    let new = format!(
        "{loads} / s_waitcnt vmcnt(1) lgkmcnt(0) / {first} / s_waitcnt vmcnt(0) / {second} / s_endpgm"
    );
    assert_eq!(compare(&amdgpu("fiji", KERNEL), &old, &new).kind, Changed);
    assert_eq!(compare(&amdgpu("gfx1030", KERNEL), &old, &new).kind, Order);
    // With no wait for LDS, the compiler knew that they do not go there.
    let [old, new] = [old, new].map(|it| it.replace(" lgkmcnt(0)", ""));
    assert_eq!(compare(&amdgpu("fiji", KERNEL), &old, &new).kind, Order);
}

#[test]
fn understands_ptx() {
    let (first, second) = (
        "ld.param.u32 %r1, [f_param_0];",
        "ld.param.u32 %r2, [f_param_1];",
    );
    let old = format!(
        ".reg .b32 %r<4>; / {first} / {second} / $L__BB0_1: / sub.s32 %r3, %r1, %r2; / add.s32 %r1, %r3, 1; / \
         setp.eq.s32 %p1, %r3, 0; / @%p1 bra $L__BB0_1; / st.param.b32 [func_retval0], %r3; / ret;"
    );
    let (both, swapped) = (format!("{first} / {second}"), format!("{second} / {first}"));
    let rows: &[(&[_], _)] = &[
        (&[("%r3", "%r7"), ("<4>", "<8>")], Registers),
        (&[("%r3", "%r7")], Changed),
        (&[(&both, &swapped)], Order),
        (&[("%r1, %r2;", "%r2, %r1;")], Changed),
        (&[("add.s32 %r1", "add.s32 %r0")], Changed),
        (&[("%r3", "%r0"), ("@%p1", "@!%p1")], Changed),
        (&[("%r3", "%rd3")], Changed),
    ];
    assert_kinds(&Language::Ptx, &old, rows);
}

#[test]
fn understands_the_names_of_ir_and_mir() {
    let (sum, gap) = (
        "[[SUM:%.*]] = add i32 [[A]], 1",
        "[[GAP:%.*]] = sub i32 [[A]], [[B]]",
    );
    let old = format!(
        "define i32 @f( i32 [[A:%.*]], i32 [[B:%.*]]) {{ / {sum} / {gap} / store i32 [[SUM]], ptr @g / ret i32 [[GAP]]"
    );
    let (both, swapped) = (format!("{sum} / {gap}"), format!("{gap} / {sum}"));
    let rows: &[(&[_], _)] = &[
        (&[("SUM", "TMP1"), ("[[B", "[[Y")], Registers),
        (&[(&both, &swapped)], Order),
        (&[("[[A]], [[B]]", "[[B]], [[A]]")], Changed),
        (&[("ret i32 [[GAP]]", "ret i32 [[SUM]]")], Changed),
    ];
    assert_kinds(&Language::Ir, &old, rows);
    // With no signature, only their names say which argument is which.
    let bare = "@f( / [[R:%.*]] = sub i32 [[A:%.*]], [[B:%.*]] / ret i32 [[R]]";
    assert_kinds(
        &Language::Ir,
        bare,
        &[(&[("[[A:%.*]], [[B:%.*]]", "[[B:%.*]], [[A:%.*]]")], Changed)],
    );
    let phi = "define void @f() { / loop: / %i = phi i32 [ %a, %loop ] / %a = add i32 %i, 1 / %b = add i32 %i, 2";
    assert_kinds(
        &Language::Ir,
        phi,
        &[(&[("%a", "%c")], Registers), (&[("[ %a", "[ %b")], Changed)],
    );
    let mir = "%0:_(s32) = COPY $vgpr0 / %1:_(s32) = COPY $vgpr1 / %2:_(s32) = G_SUB %0, %1 / $vgpr0 = COPY %2(s32)";
    let rows: &[(&[_], _)] = &[
        (&[("%2", "%7")], Registers),
        (&[("%0, %1", "%1, %0")], Changed),
        (&[("$vgpr1", "$vgpr2")], Changed),
    ];
    assert_kinds(&Language::Mir, mir, rows);
}

#[test]
fn other_targets_are_never_folded() {
    assert_kinds(
        &amdgpu("", RETURNS_ONE),
        "addi a1, a0, 1 / mul a0, a1, a1 / ret",
        &[(&[("a1", "a2")], Changed)],
    );
}

#[test]
fn only_the_real_difference_is_marked() {
    let old = "v_mul_f32_e32 v2, v0, v0 / v_add_f32_e32 v3, 1.0, v1 / v_sub_f32_e32 v4, v2, v3 / v_not_b32_e32 v0, v4 / s_setpc_b64 s[30:31]";
    let renamed = old
        .replace("v2", "v7")
        .replace("v3", "v8")
        .replace("v4", "v9");
    for (from, to, expected) in [
        (
            "v7, v8",
            "v8, v7",
            "-v_sub_f32_e32 v9, v7, v8 / +v_sub_f32_e32 v9, v8, v7",
        ),
        (
            "1.0",
            "2.0",
            "-v_add_f32_e32 v8, 1.0, v1 / +v_add_f32_e32 v8, 2.0, v1",
        ),
        (
            "v0, v9",
            "v1, v9",
            "-v_not_b32_e32 v0, v9 / +v_not_b32_e32 v1, v9",
        ),
        (
            "v8, 1.0",
            "v7, 1.0",
            "-v_sub_f32_e32 v9, v7, v7 / +v_sub_f32_e32 v9, v7, v8",
        ),
        ("v8", "v7", "!v_sub_f32_e32 v9, v7, v7"),
    ] {
        let rows = compare(
            &amdgpu("gfx900", RETURNS_ONE),
            old,
            &renamed.replace(from, to),
        )
        .difference;
        let marked = rows.iter().filter(|it| it.sign != Sign::Context);
        let marked = Vec::from_iter(marked.map(|it| format!("{}{}", it.sign.mark(), it.text)));
        assert_eq!(marked.join(" / "), expected);
    }
}

const TEST: &str = "\
; NOTE: Assertions have been autogenerated by utils/update_llc_test_checks.py
; RUN: llc -mcpu=gfx900 < %s | FileCheck --check-prefixes=GCN,A %s
; RUN: llc -mcpu=gfx906 < %s \\
; RUN:   | FileCheck -check-prefix GCN -check-prefix B %s
define i32 @f(i32 %a) {
CHECKS  ret i32 %a
}
";

fn block(prefix: &str, register: &str) -> String {
    format!(
        "; {prefix}-LABEL: f:\n; {prefix}:       ; %bb.0:\n; {prefix}-NEXT:    v_not_b32_e32 {register}, v0\n\
         ; {prefix}-NEXT:    v_not_b32_e32 v0, {register}\n; {prefix}-NEXT:    s_setpc_b64 s[30:31]\n"
    )
}

#[test]
fn compares_what_each_run_line_sees() {
    let with = |blocks: &[(&str, &str)]| {
        let blocks = Vec::from_iter(
            blocks
                .iter()
                .map(|(prefix, register)| block(prefix, register)),
        );
        TEST.replace("CHECKS", &blocks.join(";\n"))
    };
    let (old, renamed) = (with(&[("GCN", "v1")]), with(&[("GCN", "v2")]));
    let filtered = |text: &str| text.replace(".py", ".py UTC_ARGS: --filter v_");
    let by_hand =
        |text: &str| text.replace("; NOTE: Assertions have been autogenerated", "; Written");
    let rows: [(_, _, &[_], _); 12] = [
        (old.clone(), renamed.clone(), &[("GCN", Registers)], 0),
        (
            old.clone(),
            renamed.replace('\n', "\r\n"),
            &[("GCN", Registers)],
            0,
        ),
        (old.clone(), with(&[("A", "v1"), ("B", "v1")]), &[], 0),
        (
            old.clone(),
            with(&[("A", "v1"), ("B", "v2")]),
            &[("B", Registers)],
            0,
        ),
        (old.clone(), with(&[("A", "v1")]), &[("GCN", Removed)], 0),
        (with(&[]), old.clone(), &[("GCN", Added)], 0),
        (
            old.clone(),
            renamed.replace("ret i32 %a", "ret i32 0"),
            &[("GCN", Registers)],
            1,
        ),
        (old.clone(), old.replace("gfx900", "gfx908"), &[], 1),
        (
            old.clone(),
            old.replace("GCN-NEXT:    s_set", "GCN:    s_set"),
            &[("GCN", Changed)],
            0,
        ),
        (
            old.replace("-NEXT", ""),
            renamed.replace("-NEXT", ""),
            &[("GCN", Changed)],
            0,
        ),
        (filtered(&old), filtered(&renamed), &[("GCN", Changed)], 0),
        (by_hand(&old), by_hand(&renamed), &[], 1),
    ];
    for (old, new, functions, edits) in rows {
        let review = Review::of_test("a.ll", Some(old.as_bytes()), Some(new.as_bytes()));
        let found = Vec::from_iter(
            review
                .functions
                .iter()
                .map(|it| (it.prefix.as_str(), it.comparison.kind)),
        );
        assert_eq!(
            (&found[..], review.edits.len()),
            (functions, edits),
            "{new}"
        );
        assert!(review.functions.iter().all(|it| it.name == "f"));
    }
}

#[test]
fn damaged_text_is_no_trouble() {
    let mut random = fastrand::Rng::with_seed(1);
    let pieces = [
        "v_mov_b32_e32",
        "v_dual_mov_b32",
        "s_or_saveexec_b64",
        "buffer_store_dword",
        "s_waitcnt",
        "s_setpc_b64",
        "s_mov_b64",
        "exec",
        "v0",
        "v[3:",
        "s[4:5]",
        "v999",
        "vmcnt(1)",
        "::",
        ",",
        ";",
        "é",
        "[[",
        "]]",
        "[[A:",
        "%r1",
        "%",
        "=",
        "{",
        "}",
        "\"",
        "@%p1",
        "bra",
        "add.s32",
        ".LBB0_1:",
        "define",
        "(",
        ")",
        "<",
        ">",
        "x",
        "call",
        "@f(",
    ];
    for _ in 0..200 {
        let mut line = || {
            String::from_iter(
                (0..random.usize(..6))
                    .flat_map(|at| [pieces[random.usize(..pieces.len())], [" ", ""][at % 4 / 3]]),
            )
        };
        let lines = Vec::from_iter((0..4).map(|_| line().trim().to_owned()));
        let (old, new) = (lines[..3].join(" / "), lines[1..].join(" / "));
        for language in [
            amdgpu("", &lines.join("\n")),
            Language::Ptx,
            Language::Ir,
            Language::Mir,
        ] {
            assert!(
                !compare(&language, &old, &format!("{new} / more"))
                    .kind
                    .is_folded()
            );
            assert_eq!(compare(&language, &old, &old).kind, Changed);
        }
    }
}
