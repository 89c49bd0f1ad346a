; A multiply and an add are fused only where the IR allows it.

; RUN: %to-ptx -mcpu=sm_60 < %s | FileCheck %s
; RUN: %if ptxas %{ %to-ptx -mcpu=sm_60 < %s | %ptxas-verify %}

; CHECK-LABEL: fused(
; CHECK-DAG:   ld.param.{{[bf]}}32 [[A:%[a-z]+[0-9]+]], [fused_param_0];
; CHECK-DAG:   ld.param.{{[bf]}}32 [[X:%[a-z]+[0-9]+]], [fused_param_1];
; CHECK-DAG:   ld.param.{{[bf]}}32 [[Y:%[a-z]+[0-9]+]], [fused_param_2];
; CHECK:       fma.rn.f32 [[SUM:%[a-z]+[0-9]+]], [[A]], [[X]], [[Y]];
; CHECK-NEXT:  st.param.{{[bf]}}32 [func_retval0{{(\+0)?}}], [[SUM]];
define float @fused(float %a, float %x, float %y) {
  %product = fmul contract float %a, %x
  %sum = fadd contract float %product, %y
  ret float %sum
}

; CHECK-LABEL: rounded_twice(
; CHECK-NOT:   fma
; CHECK:       mul.rn.f32
; CHECK-NOT:   fma
; CHECK:       add.rn.f32
define float @rounded_twice(float %a, float %x, float %y) {
  %product = fmul float %a, %x
  %sum = fadd float %product, %y
  ret float %sum
}
