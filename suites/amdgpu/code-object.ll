; The object file tells the runtime how much shared memory a kernel needs.

; RUN: %to-gcn -mcpu=gfx90a -filetype=obj %s -o %t.o
; RUN: llvm-readelf --notes %t.o | FileCheck %s -D#WORDS=48
; RUN: llvm-objdump --disassemble %t.o | FileCheck %s --check-prefix=CODE

; CHECK: .group_segment_fixed_size: [[#mul(WORDS, 4)]]{{$}}
; CHECK: .name: fill
; CHECK: amdhsa.target: amdgcn-amd-amdhsa--gfx90a

; CODE-LABEL: <fill>:
; CODE:       ds_write_b32
; CODE:       s_endpgm

@tile = internal addrspace(3) global [48 x i32] poison

define amdgpu_kernel void @fill(i32 %value) {
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %slot = getelementptr [48 x i32], ptr addrspace(3) @tile, i32 0, i32 %thread
  store volatile i32 %value, ptr addrspace(3) %slot
  ret void
}
