; ptxas allocates the real registers, so only its report shows a spill or a stack frame.

; REQUIRES: ptxas-sm_80
; RUN: %to-ptx -mcpu=sm_80 %s -o %t.ptx
; RUN: %ptxas -arch=sm_80 --verbose %t.ptx -o %t.cubin 2>&1 | FileCheck %s

; CHECK:      Function properties for increment
; CHECK-NEXT: {{^ *}}0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
; CHECK-NEXT: Used [[#]] registers

define ptx_kernel void @increment(ptr addrspace(1) %counter) {
  %old = atomicrmw add ptr addrspace(1) %counter, i32 1 monotonic
  ret void
}
