; Functions for `cargo xtask review faults` to plant faults in: with loads, stores, branches and loops.

declare i32 @llvm.amdgcn.workitem.id.x()
declare float @llvm.fabs.f32(float)
declare void @llvm.amdgcn.s.barrier()

@tile = addrspace(3) global [256 x i32] poison

define float @polynomial(float %x, float %y, float %z) {
  %square = fmul float %x, %x
  %size = call float @llvm.fabs.f32(float %y)
  %first = fsub float %square, %size
  %ratio = fdiv float %first, %z
  %second = fmul float %y, 3.0
  %sum = fsub float %ratio, %second
  ret float %sum
}

define i64 @wide_product(i64 %a, i64 %b, i32 %shift) {
  %product = mul i64 %a, %b
  %amount = zext i32 %shift to i64
  %shifted = lshr i64 %product, %amount
  %gap = sub i64 %shifted, %a
  ret i64 %gap
}

define i32 @quotient(i32 %a, i32 %b) {
  %quotient = sdiv i32 %a, %b
  ret i32 %quotient
}

define amdgpu_kernel void @stencil(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %bias) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %left.at = getelementptr i32, ptr addrspace(1) %in, i32 %id
  %right.at = getelementptr i32, ptr addrspace(1) %left.at, i32 9
  %left = load i32, ptr addrspace(1) %left.at
  %right = load i32, ptr addrspace(1) %right.at
  %gap = sub i32 %left, %right
  %biased = xor i32 %gap, %bias
  %to = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %biased, ptr addrspace(1) %to
  %again = load i32, ptr addrspace(1) %left.at
  %scaled = mul i32 %again, 77
  %next = getelementptr i32, ptr addrspace(1) %to, i32 64
  store i32 %scaled, ptr addrspace(1) %next
  ret void
}

define amdgpu_kernel void @reverse(ptr addrspace(1) %data) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr i32, ptr addrspace(1) %data, i32 %id
  %value = load i32, ptr addrspace(1) %at
  %mine = getelementptr i32, ptr addrspace(3) @tile, i32 %id
  store i32 %value, ptr addrspace(3) %mine
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %mirror = sub i32 255, %id
  %theirs = getelementptr i32, ptr addrspace(3) @tile, i32 %mirror
  %other = load i32, ptr addrspace(3) %theirs
  %gap = sub i32 %other, %value
  store i32 %gap, ptr addrspace(1) %at
  ret void
}

define i32 @choose(i32 %a, i32 %b, ptr addrspace(1) %log) {
entry:
  %gap = sub i32 %a, %b
  %is.small = icmp ult i32 %gap, 100
  br i1 %is.small, label %small, label %large
small:
  %quotient = udiv i32 %gap, %b
  store i32 %quotient, ptr addrspace(1) %log
  br label %done
large:
  %seen = load i32, ptr addrspace(1) %log
  %remainder = urem i32 %seen, %a
  br label %done
done:
  %result = phi i32 [ %quotient, %small ], [ %remainder, %large ]
  ret i32 %result
}

define void @halve_until(ptr addrspace(1) %data, i32 %count, float %limit) {
entry:
  br label %loop
loop:
  %index = phi i32 [ 0, %entry ], [ %next, %latch ]
  %at = getelementptr float, ptr addrspace(1) %data, i32 %index
  %value = load float, ptr addrspace(1) %at
  %is.over = fcmp ogt float %value, %limit
  br i1 %is.over, label %shrink, label %latch
shrink:
  %less = fdiv float %value, %limit
  store float %less, ptr addrspace(1) %at
  br label %latch
latch:
  %next = add i32 %index, 1
  %is.done = icmp eq i32 %next, %count
  br i1 %is.done, label %exit, label %loop
exit:
  ret void
}

define i8 @narrow_atomic(ptr addrspace(1) %at, i8 %value) {
  %old = atomicrmw nand ptr addrspace(1) %at, i8 %value seq_cst
  ret i8 %old
}
