; RUN: llc -mtriple=nvptx64 < "%s" | FileCheck "%s"

; CHECK: add.s32
define i32 @add(i32 %a, i32 %b) {
  %sum = add i32 %a, %b
  ret i32 %sum
}
