; Budgets beside ordinary checks: the code is right, and no suspect pass takes over. llc's passes
; go by their descriptions and opt's by their classes, as --time-passes prints them.

; REQUIRES: nvptx-registered-target

; LITRUN-MEASURE: codegen
; RUN: llc -mtriple=nvptx64-nvidia-cuda %s -o - | FileCheck %s --check-prefix=PTX
; LITRUN-BUDGET: pass(codegen, "Loop Strength Reduction") <= 50%
; LITRUN-BUDGET: cpu(codegen) <= 5s

; LITRUN-MEASURE: optimise
; RUN: opt -O2 -S %s | FileCheck %s --check-prefix=IR
; LITRUN-BUDGET: pass(optimise, "InstCombinePass") <= 500ms

; PTX-LABEL: .func clear(
; PTX: st.global.{{[ub]}}32

; IR-LABEL: define void @clear(
; IR: store i32 0, ptr addrspace(1)

define void @clear(ptr addrspace(1) %rows, i64 %count) {
entry:
  br label %loop

loop:
  %row = phi i64 [ 0, %entry ], [ %next, %loop ]
  %cell = getelementptr [16 x i32], ptr addrspace(1) %rows, i64 %row, i64 3
  store i32 0, ptr addrspace(1) %cell
  %next = add nuw i64 %row, 1
  %more = icmp ult i64 %next, %count
  br i1 %more, label %loop, label %done

done:
  ret void
}
