; llc passes inline assembly through unread, so only ptxas can find this mistake.

; REQUIRES: ptxas
; RUN: %to-ptx -mcpu=sm_60 < %s | not %ptxas-verify 2>&1 | FileCheck %s

; CHECK: error {{.*}} 'levitate'

define ptx_kernel void @mistaken() {
  call void asm sideeffect "levitate;", ""()
  ret void
}
