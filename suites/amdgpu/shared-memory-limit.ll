; A kernel may use all 64 KiB of shared memory, and not one byte more.

; RUN: split-file %s %t
; RUN: %to-gcn -mcpu=gfx900 %t/fits.ll -o /dev/null 2>&1 | count 0
; RUN: not %to-gcn -mcpu=gfx900 %t/too-big.ll -o /dev/null 2>&1 | FileCheck %s

; CHECK: error: {{.*}}local memory (65537) exceeds limit (65536)

;--- fits.ll
@all = internal addrspace(3) global [65536 x i8] poison

define amdgpu_kernel void @fits() {
  store volatile i8 0, ptr addrspace(3) @all
  ret void
}

;--- too-big.ll
@more = internal addrspace(3) global [65537 x i8] poison

define amdgpu_kernel void @too_big() {
  store volatile i8 0, ptr addrspace(3) @more
  ret void
}
