; Accesses through a generic pointer to shared memory use the shared instructions.

; RUN: %to-ptx -mcpu=sm_70 < %s | FileCheck %s
; RUN: %if ptxas-sm_70 %{ %to-ptx -mcpu=sm_70 < %s | %ptxas-verify -arch=sm_70 %}

@tile = internal addrspace(3) global [64 x i32] undef, align 4

; CHECK: .shared .align 4 .b8 tile[256];
; CHECK: mov.u32 %r{{[0-9]+}}, %tid.x;
; CHECK: st.volatile.shared.{{[bu]}}32
; CHECK: ld.volatile.shared.{{[bu]}}32
; CHECK: st.global.{{[bu]}}32
define ptx_kernel void @publish(ptr %result) {
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %generic = addrspacecast ptr addrspace(3) @tile to ptr
  %slot = getelementptr i32, ptr %generic, i32 %thread
  store volatile i32 %thread, ptr %slot
  %first = load volatile i32, ptr %generic
  store i32 %first, ptr %result
  ret void
}
