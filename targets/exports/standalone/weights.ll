; The weights. All instances share one copy, which the last of them frees.

@weights = internal global %Block zeroinitializer
@weights_users = internal global i64 0
@weights_lock = internal global i64 0
@weight_addresses = internal global [$weights x ptr] zeroinitializer

declare i64 @fread(ptr, i64, i64, ptr)
declare i32 @fgetc(ptr)

; Gives a status. The weights are in the file at %path, or else in %content.
define internal i32 @open_weights(ptr %path, ptr %content) {
entry:
  %is.file = icmp ne ptr %path, null
  br i1 %is.file, label %open, label %look
open:
  %file = call ptr @system.open(ptr %path)
  %is.open = icmp ne ptr %file, null
  br i1 %is.open, label %read, label %missing
read:
  %from.file = call i32 @acquire_weights(ptr %file, ptr null)
  call i32 @fclose(ptr %file)
  ret i32 %from.file
look:
  %is.given = icmp ne ptr %content, null
  br i1 %is.given, label %copy, label %missing
copy:
  %from.memory = call i32 @acquire_weights(ptr null, ptr %content)
  ret i32 %from.memory
missing:
  ret i32 1
}

; They are checked even if there is a copy, so that a create never succeeds only because of another.
define internal i32 @acquire_weights(ptr %file, ptr %content) {
entry:
  call void @lock_weights()
  %users = load i64, ptr @weights_users
  %first = icmp eq i64 %users, 0
  %room = call i32 @grow(ptr @weights, i64 0, i64 $weights_bytes)
  %short = icmp eq i32 %room, 0
  br i1 %short, label %done, label %read
read:
  %data = load ptr, ptr @weights
  %target = select i1 %first, ptr %data, ptr null
  %intact = call i1 @read_weights(ptr %file, ptr %content, ptr %target)
  br i1 %intact, label %accept, label %done
accept:
  %more.users = add i64 %users, 1
  store i64 %more.users, ptr @weights_users
  br i1 %first, label %next, label %done
next:
  %number = phi i64 [0, %accept], [%following, %point]
  %more = icmp ult i64 %number, $weights
  br i1 %more, label %point, label %done
point:
  %offset.at = getelementptr i64, ptr @offsets, i64 %number
  %offset = load i64, ptr %offset.at
  %weight = getelementptr i8, ptr %data, i64 %offset
  %weight.at = getelementptr ptr, ptr @weight_addresses, i64 %number
  store ptr %weight, ptr %weight.at
  %following = add i64 %number, 1
  br label %next
done:
  %status = phi i32 [2, %entry], [1, %read], [0, %accept], [0, %next]
  call void @unlock_weights()
  ret i32 %status
}

define internal void @release_weights() {
  call void @lock_weights()
  %users = load i64, ptr @weights_users
  %fewer = sub i64 %users, 1
  store i64 %fewer, ptr @weights_users
  call void @unlock_weights()
  ret void
}

define internal void @lock_weights() {
entry:
  br label %try
try:
  %was = atomicrmw xchg ptr @weights_lock, i64 1 acquire
  %taken = icmp ne i64 %was, 0
  br i1 %taken, label %wait, label %done
wait:
  call void @system.yield()
  br label %try
done:
  ret void
}

; Weights that no one uses are freed on the way.
define internal void @unlock_weights() {
entry:
  %users = load i64, ptr @weights_users
  %unused = icmp eq i64 %users, 0
  br i1 %unused, label %free, label %done
free:
  call void @release(ptr @weights)
  br label %done
done:
  store atomic i64 0, ptr @weights_lock release, align 8
  ret void
}

; Whether the file has the length of this model's weights, and the sums that `checksum.py` found
; for them. It is read piece by piece, into `target` unless that is null.
define internal i1 @read_weights(ptr %file, ptr %content, ptr %target) {
entry:
  %spare = alloca [16384 x i8], align 8
  %keeps = icmp ne ptr %target, null
  %is.file = icmp ne ptr %file, null
  br label %next
next:
  %start = phi i64 [0, %entry], [%end, %add]
  %sums = phi [2 x i64] [zeroinitializer, %entry], [%added, %add]
  %left = sub i64 $weights_bytes, %start
  %more = icmp ne i64 %left, 0
  br i1 %more, label %choose, label %last
choose:
  %bytes = call i64 @llvm.umin.i64(i64 %left, i64 16384)
  %place = getelementptr i8, ptr %target, i64 %start
  %piece = select i1 %keeps, ptr %place, ptr %spare
  br i1 %is.file, label %read, label %copy
copy:
  %source = getelementptr i8, ptr %content, i64 %start
  call void @llvm.memcpy.p0.p0.i64(ptr %piece, ptr %source, i64 %bytes, i1 false)
  br label %add
read:
  %count = call i64 @fread(ptr %piece, i64 1, i64 %bytes, ptr %file)
  %whole = icmp eq i64 %count, %bytes
  br i1 %whole, label %add, label %wrong
add:
  %added = call [2 x i64] @add_to_sums([2 x i64] %sums, ptr %piece, i64 %bytes)
  %end = add i64 %start, %bytes
  br label %next
last:
  br i1 %is.file, label %finish, label %compare
finish:
  %beyond = call i32 @fgetc(ptr %file)
  %ended = icmp slt i32 %beyond, 0
  br i1 %ended, label %compare, label %wrong
compare:
  %first = extractvalue [2 x i64] %sums, 0
  %second = extractvalue [2 x i64] %sums, 1
  %first.same = icmp eq i64 %first, $first_sum
  %second.same = icmp eq i64 %second, $second_sum
  %intact = and i1 %first.same, %second.same
  ret i1 %intact
wrong:
  ret i1 false
}

define internal [2 x i64] @add_to_sums([2 x i64] %before, ptr %data, i64 %bytes) {
entry:
  %words = udiv i64 %bytes, 4
  %first.before = extractvalue [2 x i64] %before, 0
  %second.before = extractvalue [2 x i64] %before, 1
  br label %add
add:
  %number = phi i64 [0, %entry], [%following, %add]
  %sum = phi i64 [%first.before, %entry], [%first, %add]
  %sums = phi i64 [%second.before, %entry], [%second, %add]
  %at = getelementptr i32, ptr %data, i64 %number
  %word = load i32, ptr %at
  %wide = zext i32 %word to i64
  %first = add i64 %sum, %wide
  %second = add i64 %sums, %first
  %following = add i64 %number, 1
  %more = icmp ult i64 %following, %words
  br i1 %more, label %add, label %done
done:
  %half = insertvalue [2 x i64] poison, i64 %first, 0
  %after = insertvalue [2 x i64] %half, i64 %second, 1
  ret [2 x i64] %after
}
