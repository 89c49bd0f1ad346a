; A small struct on the stack must be split into registers. If it survives, it
; goes to __local_depot, which is as slow as global memory. Without optimisation
; it does survive, which shows that the check can fail.

; RUN: %to-ptx -mcpu=sm_70 -O3 %s -o %t.ptx
; RUN: FileCheck %s --implicit-check-not=__local_depot < %t.ptx
; RUN: %to-ptx -mcpu=sm_70 -O0 %s -o - | FileCheck %s --check-prefix=UNOPTIMISED
; RUN: %if ptxas %{ %ptxas-verify -arch=sm_70 < %t.ptx %}

; CHECK-LABEL: .visible .entry spread(
; CHECK:       st.global
; CHECK:       ret;

; UNOPTIMISED: .local {{.*}} __local_depot0[8];

%range = type { float, float }

define ptx_kernel void @spread(ptr %samples, i32 %count, ptr %result) {
entry:
  %seen = alloca %range
  %high.field = getelementptr %range, ptr %seen, i32 0, i32 1
  store float 0x7FF0000000000000, ptr %seen
  store float 0xFFF0000000000000, ptr %high.field
  br label %loop

loop:
  %index = phi i32 [ 0, %entry ], [ %next, %loop ]
  %address = getelementptr float, ptr %samples, i32 %index
  %sample = load float, ptr %address
  %low = load float, ptr %seen
  %high = load float, ptr %high.field
  %new.low = call float @llvm.minnum.f32(float %low, float %sample)
  %new.high = call float @llvm.maxnum.f32(float %high, float %sample)
  store float %new.low, ptr %seen
  store float %new.high, ptr %high.field
  %next = add i32 %index, 1
  %more = icmp ult i32 %next, %count
  br i1 %more, label %loop, label %done

done:
  %width = fsub float %new.high, %new.low
  store float %width, ptr %result
  ret void
}
