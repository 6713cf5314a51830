; The functions of model.h. `support.py` fills in the numbers, and adds what is particular to a
; model: its tables, @describe, @refusal, @memory_needed and @give_late_outputs.

%Tensor = type { ptr, ptr, i64, i64, ptr, i64, ptr, i64 }
%Block = type { ptr, i64 }
%Instance = type {
  [$frame_words x i64],     ; 0 the frame of @stair_main, first, so that both have one address
  [$tensors x %Tensor],     ; 1
  [$dimensions x i64],      ; 2 their shapes
  [$blocks x %Block],       ; 3 the heap, and then the arena with the scratch
  ptr                       ; 4 the last failure's message
}

@create_failure = internal global ptr @no_failure
@no_failure = private constant [1 x i8] zeroinitializer

declare ptr @calloc(i64, i64)

; Makes a block at least `size` bytes, and keeps what it holds. Gives 0 if there is no memory.
define internal i32 @grow(ptr %blocks, i64 %number, i64 %size) {
entry:
  %data.at = getelementptr %Block, ptr %blocks, i64 %number, i32 0
  %size.at = getelementptr %Block, ptr %blocks, i64 %number, i32 1
  %old = load ptr, ptr %data.at
  %had = load i64, ptr %size.at
  %enough = icmp sle i64 %size, %had
  br i1 %enough, label %done, label %check
check:
  %absurd = icmp sgt i64 %size, $max_size
  br i1 %absurd, label %failed, label %allocate
allocate:
  %half = lshr i64 %had, 1
  %spare = add i64 %had, %half
  %wanted = call i64 @llvm.smax.i64(i64 %size, i64 %spare)
  %large = icmp sge i64 %wanted, 2097152
  %alignment = select i1 %large, i64 2097152, i64 64
  %units = call i64 @ceildiv(i64 %wanted, i64 %alignment)
  %bytes = mul i64 %units, %alignment
  %new = call ptr @system.allocate(i64 %alignment, i64 %bytes)
  %none = icmp eq ptr %new, null
  br i1 %none, label %failed, label %place
place:
  br i1 %large, label %advise, label %move
advise:
  call void @system.prefer_huge_pages(ptr %new, i64 %bytes)
  br label %move
move:
  call void @llvm.memcpy.p0.p0.i64(ptr %new, ptr %old, i64 %had, i1 false)
  call void @system.free(ptr %old)
  store ptr %new, ptr %data.at
  store i64 %bytes, ptr %size.at
  br label %done
done:
  ret i32 1
failed:
  ret i32 0
}

define internal i32 @fail(ptr %instance, i32 %status, ptr %message) {
  %at = getelementptr %Instance, ptr %instance, i64 0, i32 4
  store ptr %message, ptr %at
  ret i32 %status
}

define internal void @set_word(ptr %frame, i64 %number, ptr %value) {
  %at = getelementptr i64, ptr %frame, i64 %number
  store ptr %value, ptr %at
  ret void
}

define internal void @release(ptr %block) {
  %data = load ptr, ptr %block
  call void @system.free(ptr %data)
  store %Block zeroinitializer, ptr %block
  ret void
}

; Until @suits_processor has said yes, only functions with the attributes #0 may run.
define i32 @${name}_create(ptr %path, i32 %threads, ptr %result) #0 {
  %status = call i32 @create_from(ptr %path, ptr null, i32 %threads, ptr %result)
  ret i32 %status
}

define i32 @${name}_create_from_memory(ptr %data, i64 %bytes, i32 %threads, ptr %result) #0 {
  %fits = icmp eq i64 %bytes, $weights_bytes
  %content = select i1 %fits, ptr %data, ptr null
  %status = call i32 @create_from(ptr null, ptr %content, i32 %threads, ptr %result)
  ret i32 %status
}

; The weights are in the file at %path, or else in %content.
define internal i32 @create_from(ptr %path, ptr %content, i32 %threads, ptr %result) #0 {
entry:
  store ptr null, ptr %result
  %suits = call i1 @suits_processor()
  br i1 %suits, label %check, label %end
check:
  %valid = icmp ule i32 %threads, $max_threads
  br i1 %valid, label %load, label %end
load:
  %loaded = call i32 @open_weights(ptr %path, ptr %content)
  %ready = icmp eq i32 %loaded, 0
  br i1 %ready, label %make, label %end
make:
  %made = call i32 @new_instance(i32 %threads, ptr %result)
  br label %end
end:
  %status = phi i32 [5, %entry], [3, %check], [%loaded, %load], [%made, %make]
  %fine = icmp eq i32 %status, 0
  br i1 %fine, label %done, label %failed
failed:
  %message.at = getelementptr ptr, ptr @create_messages, i32 %status
  %message = load ptr, ptr %message.at
  store atomic ptr %message, ptr @create_failure monotonic, align 8
  br label %done
done:
  ret i32 %status
}

; Gives a status. The instance takes over its caller's share in the weights.
define internal i32 @new_instance(i32 %wanted, ptr %result) {
entry:
  %end = getelementptr %Instance, ptr null, i64 1
  %bytes = ptrtoint ptr %end to i64
  %instance = call ptr @calloc(i64 %bytes, i64 1)
  %none = icmp eq ptr %instance, null
  br i1 %none, label %failed, label %choose
failed:
  call void @release_weights()
  ret i32 2
choose:
  %given = zext i32 %wanted to i64
  %all = icmp eq i32 %wanted, 0
  br i1 %all, label %count, label %counted
count:
  %cores = call i64 @system.cores()
  %limited = call i64 @llvm.umin.i64(i64 %cores, i64 $max_threads)
  %usual = call i64 @llvm.umax.i64(i64 %limited, i64 1)
  br label %counted
counted:
  %threads = phi i64 [%given, %choose], [%usual, %count]
  %several = icmp sgt i64 %threads, 1
  br i1 %several, label %start, label %fill
start:
  %made = call ptr @stair_create_pool(i64 %threads)
  br label %fill
fill:
  %pool = phi ptr [null, %counted], [%made, %start]
  %blocks = getelementptr %Instance, ptr %instance, i64 0, i32 3
  %threads.word = inttoptr i64 %threads to ptr
  call void @set_word(ptr %instance, i64 $POOL, ptr %pool)
  call void @set_word(ptr %instance, i64 $PARALLEL_FOR, ptr @stair_parallel_for)
  call void @set_word(ptr %instance, i64 $WEIGHTS, ptr @weight_addresses)
  call void @set_word(ptr %instance, i64 $HEAP, ptr %blocks)
  call void @set_word(ptr %instance, i64 $GROW, ptr @grow)
  call void @set_word(ptr %instance, i64 $THREADS, ptr %threads.word)
  call i32 @${name}_set_sizes(ptr %instance, ptr @ones)
  call i32 @fail(ptr %instance, i32 0, ptr @no_failure)
  store ptr %instance, ptr %result
  ret i32 0
}

define void @${name}_destroy(ptr %instance) #0 {
entry:
  %none = icmp eq ptr %instance, null
  br i1 %none, label %done, label %look
look:
  %pool.at = getelementptr i64, ptr %instance, i64 $POOL
  %pool = load ptr, ptr %pool.at
  %alone = icmp eq ptr %pool, null
  br i1 %alone, label %free, label %stop
stop:
  call void @stair_destroy_pool(ptr %pool)
  br label %free
free:
  call void @${name}_release_memory(ptr %instance)
  call void @free(ptr %instance)
  call void @release_weights()
  br label %done
done:
  ret void
}

define void @${name}_release_memory(ptr %instance) {
entry:
  br label %next
next:
  %number = phi i64 [0, %entry], [%following, %next]
  %block = getelementptr %Instance, ptr %instance, i64 0, i32 3, i64 %number
  call void @release(ptr %block)
  %following = add i64 %number, 1
  %more = icmp ult i64 %following, $blocks
  br i1 %more, label %next, label %done
done:
  ret void
}

define internal ptr @element(ptr %first, i64 %stride, i32 %number, i32 %count) {
  %wide = zext i32 %number to i64
  %offset = mul i64 %wide, %stride
  %at = getelementptr i64, ptr %first, i64 %offset
  %valid = icmp ult i32 %number, %count
  %result = select i1 %valid, ptr %at, ptr null
  ret ptr %result
}

define ptr @${name}_input(ptr %instance, i32 %number) {
  %first = getelementptr %Instance, ptr %instance, i64 0, i32 1
  %result = call ptr @element(ptr %first, i64 8, i32 %number, i32 $inputs)
  ret ptr %result
}

define ptr @${name}_output(ptr %instance, i32 %number) {
  %first = getelementptr %Instance, ptr %instance, i64 0, i32 1, i64 $inputs
  %result = call ptr @element(ptr %first, i64 8, i32 %number, i32 $outputs)
  ret ptr %result
}

define ptr @${name}_size_name(i32 %number) {
  %limited = call i32 @llvm.umin.i32(i32 %number, i32 $sizes)  ; the table ends with null
  %at = getelementptr ptr, ptr @size_names, i32 %limited
  %result = load ptr, ptr %at
  ret ptr %result
}

define ptr @${name}_error(ptr %instance) #0 {
  %own = getelementptr %Instance, ptr %instance, i64 0, i32 4
  %none = icmp eq ptr %instance, null
  %at = select i1 %none, ptr @create_failure, ptr %own
  %message = load atomic ptr, ptr %at monotonic, align 8
  ret ptr %message
}

define internal i32 @check_sizes(ptr %instance) {
entry:
  %message = call ptr @refusal(ptr %instance)
  %fine = icmp eq ptr %message, null
  br i1 %fine, label %done, label %refuse
refuse:
  %status = call i32 @fail(ptr %instance, i32 3, ptr %message)
  ret i32 %status
done:
  ret i32 0
}

define i32 @${name}_set_sizes(ptr %instance, ptr %sizes) {
  %symbols = getelementptr i64, ptr %instance, i64 $SYMBOLS
  call void @llvm.memmove.p0.p0.i64(ptr %symbols, ptr %sizes, i64 $sizes_bytes, i1 false)
  call void @describe(ptr %instance)
  %status = call i32 @check_sizes(ptr %instance)
  ret i32 %status
}

define i32 @${name}_run(ptr %instance, ptr %inputs, ptr %outputs) {
entry:
  %checked = call i32 @check_sizes(ptr %instance)
  %fine = icmp eq i32 %checked, 0
  br i1 %fine, label %reserve, label %refused
refused:
  ret i32 %checked
reserve:
  %needs = call { i64, i64 } @memory_needed(ptr %instance)
  %arena.bytes = extractvalue { i64, i64 } %needs, 0
  %all.bytes = extractvalue { i64, i64 } %needs, 1
  %blocks = getelementptr %Instance, ptr %instance, i64 0, i32 3
  %room = call i32 @grow(ptr %blocks, i64 $arena_block, i64 %all.bytes)
  %short = icmp eq i32 %room, 0
  br i1 %short, label %no.memory, label %run
run:
  %arena.at = getelementptr %Block, ptr %blocks, i64 $arena_block
  %arena = load ptr, ptr %arena.at
  %scratch = getelementptr i8, ptr %arena, i64 %arena.bytes
  call void @set_word(ptr %instance, i64 $ARENA, ptr %arena)
  call void @set_word(ptr %instance, i64 $SCRATCH, ptr %scratch)
  %inputs.at = getelementptr i64, ptr %instance, i64 $first_input
  %outputs.at = getelementptr i64, ptr %inputs.at, i64 $inputs
  call void @llvm.memcpy.p0.p0.i64(ptr %inputs.at, ptr %inputs, i64 $inputs_bytes, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %outputs.at, ptr %outputs, i64 $outputs_bytes, i1 false)
  %result = call i32 @stair_main(ptr %instance)
  switch i32 %result, label %bad.data [ i32 0, label %done  i32 $OUT_OF_MEMORY, label %no.memory ]
bad.data:
  %message.at = getelementptr ptr, ptr @failures, i32 %result
  %message = load ptr, ptr %message.at
  %bad = call i32 @fail(ptr %instance, i32 4, ptr %message)
  ret i32 %bad
no.memory:
  %lacking.at = getelementptr ptr, ptr @create_messages, i64 2
  %lacking = load ptr, ptr %lacking.at
  %status = call i32 @fail(ptr %instance, i32 2, ptr %lacking)
  ret i32 %status
done:
  call void @give_late_outputs(ptr %instance, ptr %outputs)
  ret i32 0
}
