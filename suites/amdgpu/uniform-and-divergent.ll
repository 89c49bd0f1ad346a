; A value that all lanes share is computed by the scalar unit, and any other by
; the vector unit, whose instruction is named differently in each generation.

; DEFINE: %{gpu} = gfx900
; DEFINE: %{check} = %to-gcn -mcpu=%{gpu} < %s | FileCheck %s
; RUN: %{check} --check-prefixes=CHECK,GFX9
; REDEFINE: %{gpu} = gfx1100
; RUN: %{check} --check-prefixes=CHECK,GFX11

; CHECK-LABEL: {{^}}uniform:
; CHECK-NOT:   v_add
; CHECK:       s_add_i32 [[SUM:s[0-9]+]], s{{[0-9]+}}, s{{[0-9]+}}
; CHECK:       v_mov_b32{{(_e32)?}} v0, [[SUM]]
define i32 @uniform(i32 inreg %a, i32 inreg %b) {
  %sum = add i32 %a, %b
  ret i32 %sum
}

; CHECK-LABEL: {{^}}divergent:
; GFX9:        v_add_u32_e32 v0, v0, v1
; GFX11:       v_add_nc_u32_e32 v0, v0, v1
; CHECK-NEXT:  s_setpc_b64
define i32 @divergent(i32 %a, i32 %b) {
  %sum = add i32 %a, %b
  ret i32 %sum
}
