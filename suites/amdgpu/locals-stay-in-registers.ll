; An array on the stack that is indexed at run time must become a vector in
; registers. Without optimisation it needs scratch memory, which shows that the
; check can fail.

; RUN: %to-gcn -mcpu=gfx900 -O3 < %s | FileCheck %s --implicit-check-not=buffer_store
; RUN: %to-gcn -mcpu=gfx900 -O0 < %s | FileCheck %s --check-prefix=UNOPTIMISED

; CHECK-LABEL: {{^}}choose:
; CHECK:       global_store_dword
; CHECK:       ScratchSize: 0{{$}}

; UNOPTIMISED: buffer_store_dword
; UNOPTIMISED: ScratchSize: {{[1-9]}}

define amdgpu_kernel void @choose(ptr addrspace(1) %result, i32 %index, i32 %a, i32 %b) {
  %pair = alloca [2 x i32], addrspace(5)
  %second = getelementptr [2 x i32], ptr addrspace(5) %pair, i32 0, i32 1
  store i32 %a, ptr addrspace(5) %pair
  store i32 %b, ptr addrspace(5) %second
  %slot = getelementptr [2 x i32], ptr addrspace(5) %pair, i32 0, i32 %index
  %chosen = load i32, ptr addrspace(5) %slot
  store i32 %chosen, ptr addrspace(1) %result
  ret void
}
