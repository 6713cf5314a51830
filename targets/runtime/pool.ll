; The thread pool. A parallel loop is cut into chunks, and each thread gets a contiguous share of
; them, so that it meets the same data from kernel to kernel. A thread that runs out takes chunks
; from the others, so a slow or sleeping thread delays nothing but the chunk that it is in.
;
; `pool.py` adds @relax for the processor, and the functions of the system.

%Share = type {
  i64,                      ; 0 the next chunk in the low half, and the end in the high half
  ptr,                      ; 1 the pool
  i64,                      ; 2 the thread's number
  i64,                      ; 3 its handle, or 0
  [12 x i64]                ;   processors fetch cache lines in pairs
}
%Pool = type {
  i64,                      ; 0 how many threads there are, with the caller
  i64,                      ; 1 counts the jobs; workers watch it, and end if it is negative
  ptr,                      ; 2 the job's task: void (ptr closure, i64 begin, i64 end, i64 thread)
  ptr,                      ; 3 its closure
  i64,                      ; 4 how many iterations the loop has
  i64,                      ; 5 how many iterations a chunk has
  [10 x i64],
  i64,                      ; 7 how many chunks are unfinished
  [15 x i64],
  i64,                      ; 9 1 while a caller has the pool
  i64,                      ; 10 how many workers sleep
  [14 x i64],
  [32 x i64],               ; 12 the monitor on which workers sleep
  [0 x %Share]              ; 13
}

; Gives a pool, or null. If a thread can't be started, the others take its share.
define ptr @stair_create_pool(i64 %threads) {
entry:
  %end = getelementptr %Pool, ptr null, i64 0, i32 13, i64 %threads
  %bytes = ptrtoint ptr %end to i64
  %pool = call ptr @system.allocate(i64 128, i64 %bytes)
  %failed = icmp eq ptr %pool, null
  br i1 %failed, label %done, label %prepare
prepare:
  call void @llvm.memset.p0.i64(ptr %pool, i8 0, i64 %bytes, i1 false)
  store i64 %threads, ptr %pool
  %monitor = getelementptr %Pool, ptr %pool, i64 0, i32 12
  call void @system.init_monitor(ptr %monitor)
  br label %next
next:
  %thread = phi i64 [1, %prepare], [%following, %start]
  %more = icmp ult i64 %thread, %threads
  br i1 %more, label %start, label %done
start:
  %share = getelementptr %Pool, ptr %pool, i64 0, i32 13, i64 %thread
  %pool.at = getelementptr %Share, ptr %share, i64 0, i32 1
  %thread.at = getelementptr %Share, ptr %share, i64 0, i32 2
  store ptr %pool, ptr %pool.at
  store i64 %thread, ptr %thread.at
  %handle.at = getelementptr %Share, ptr %share, i64 0, i32 3
  %handle = call i64 @system.start_thread(ptr @worker, ptr %share)
  store i64 %handle, ptr %handle.at
  %following = add i64 %thread, 1
  br label %next
done:
  ret ptr %pool
}

define void @stair_destroy_pool(ptr %pool) {
entry:
  %threads = load i64, ptr %pool
  %jobs.at = getelementptr %Pool, ptr %pool, i64 0, i32 1
  %monitor = getelementptr %Pool, ptr %pool, i64 0, i32 12
  call void @system.lock(ptr %monitor)
  store atomic i64 -1, ptr %jobs.at seq_cst, align 8
  call void @system.unlock(ptr %monitor)
  call void @system.wake_all(ptr %monitor)
  br label %look
look:
  %thread = phi i64 [0, %entry], [%following, %next]
  %handle.at = getelementptr %Pool, ptr %pool, i64 0, i32 13, i64 %thread, i32 3
  %handle = load i64, ptr %handle.at
  %runs = icmp ne i64 %handle, 0
  br i1 %runs, label %join, label %next
join:
  call void @system.join_thread(i64 %handle)
  br label %next
next:
  %following = add i64 %thread, 1
  %more = icmp ult i64 %following, %threads
  br i1 %more, label %look, label %done
done:
  call void @system.free(ptr %pool)
  ret void
}

; Runs all %iterations of %task. If another run has the pool, the caller does them by itself.
define void @stair_parallel_for(ptr %pool, ptr %task, ptr %closure, i64 %iterations) {
entry:
  %busy.at = getelementptr %Pool, ptr %pool, i64 0, i32 9
  %was.busy = atomicrmw xchg ptr %busy.at, i64 1 acquire
  %busy = icmp ne i64 %was.busy, 0
  br i1 %busy, label %alone, label %describe
alone:
  call void %task(ptr %closure, i64 0, i64 %iterations, i64 0)
  ret void
describe:
  %threads = load i64, ptr %pool
  %most = mul i64 %threads, 32
  %size = call i64 @ceildiv(i64 %iterations, i64 %most)
  %chunks = call i64 @ceildiv(i64 %iterations, i64 %size)
  %task.at = getelementptr %Pool, ptr %pool, i64 0, i32 2
  %closure.at = getelementptr %Pool, ptr %pool, i64 0, i32 3
  %iterations.at = getelementptr %Pool, ptr %pool, i64 0, i32 4
  %size.at = getelementptr %Pool, ptr %pool, i64 0, i32 5
  %unfinished.at = getelementptr %Pool, ptr %pool, i64 0, i32 7
  store ptr %task, ptr %task.at
  store ptr %closure, ptr %closure.at
  store i64 %iterations, ptr %iterations.at
  store i64 %size, ptr %size.at
  store atomic i64 %chunks, ptr %unfinished.at monotonic, align 8
  br label %deal
deal:
  %thread = phi i64 [0, %describe], [%following, %deal]
  %begin = phi i64 [0, %describe], [%end, %deal]
  %following = add i64 %thread, 1
  %scaled = mul i64 %chunks, %following
  %end = call i64 @ceildiv(i64 %scaled, i64 %threads)
  %high = shl i64 %end, 32
  %range = or i64 %high, %begin
  %share = getelementptr %Pool, ptr %pool, i64 0, i32 13, i64 %thread
  store atomic i64 %range, ptr %share release, align 8
  %more = icmp ult i64 %following, %threads
  br i1 %more, label %deal, label %announce
announce:
  %jobs.at = getelementptr %Pool, ptr %pool, i64 0, i32 1
  atomicrmw add ptr %jobs.at, i64 1 seq_cst
  %sleepers.at = getelementptr %Pool, ptr %pool, i64 0, i32 10
  %sleepers = load atomic i64, ptr %sleepers.at seq_cst, align 8
  %asleep = icmp ne i64 %sleepers, 0
  br i1 %asleep, label %wake, label %join
wake:
  %monitor = getelementptr %Pool, ptr %pool, i64 0, i32 12
  call void @system.lock(ptr %monitor)
  call void @system.unlock(ptr %monitor)
  call void @system.wake_all(ptr %monitor)
  br label %join
join:
  call void @work(ptr %pool, i64 0)
  br label %wait
wait:
  %unfinished = load atomic i64, ptr %unfinished.at acquire, align 8
  %finished = icmp eq i64 %unfinished, 0
  br i1 %finished, label %done, label %linger
linger:
  %changed = call i1 @spin(ptr %unfinished.at, i64 %unfinished)
  br i1 %changed, label %wait, label %poll
poll:  ; given no iterations, a task only looks whether the run was interrupted
  call void %task(ptr %closure, i64 0, i64 0, i64 0)
  br label %wait
done:
  store atomic i64 0, ptr %busy.at release, align 8
  ret void
}

; Takes chunks from this thread's share, and then from the following ones. If all looked at all, a
; job would cost the square of the threads. So a worker looks at eight, and only the caller at all.
; The job can't end while a taken chunk is unreported, so its fields are safe to read after taking one.
define internal void @work(ptr %pool, i64 %thread) {
entry:
  %threads = load i64, ptr %pool
  %is.caller = icmp eq i64 %thread, 0
  %near = call i64 @llvm.umin.i64(i64 %threads, i64 8)
  %reach = select i1 %is.caller, i64 %threads, i64 %near
  br label %look
look:
  %visited = phi i64 [0, %entry], [%visited, %run], [%visited.next, %move]
  %finished = phi i64 [0, %entry], [%finished.next, %run], [%finished, %move]
  %sum = add i64 %thread, %visited
  %wrapped = sub i64 %sum, %threads
  %owner = call i64 @llvm.umin.i64(i64 %sum, i64 %wrapped)
  %share = getelementptr %Pool, ptr %pool, i64 0, i32 13, i64 %owner
  %range = atomicrmw add ptr %share, i64 1 acquire
  %chunk = and i64 %range, 4294967295
  %limit = lshr i64 %range, 32
  %taken = icmp ult i64 %chunk, %limit
  br i1 %taken, label %run, label %move
run:
  %task.at = getelementptr %Pool, ptr %pool, i64 0, i32 2
  %closure.at = getelementptr %Pool, ptr %pool, i64 0, i32 3
  %iterations.at = getelementptr %Pool, ptr %pool, i64 0, i32 4
  %size.at = getelementptr %Pool, ptr %pool, i64 0, i32 5
  %task = load ptr, ptr %task.at
  %closure = load ptr, ptr %closure.at
  %iterations = load i64, ptr %iterations.at
  %size = load i64, ptr %size.at
  %begin = mul i64 %chunk, %size
  %whole = add i64 %begin, %size
  %end = call i64 @llvm.umin.i64(i64 %whole, i64 %iterations)
  call void %task(ptr %closure, i64 %begin, i64 %end, i64 %thread)
  %finished.next = add i64 %finished, 1
  br label %look
move:
  %visited.next = add i64 %visited, 1
  %more = icmp ult i64 %visited.next, %reach
  br i1 %more, label %look, label %report
report:
  %unfinished.at = getelementptr %Pool, ptr %pool, i64 0, i32 7
  atomicrmw sub ptr %unfinished.at, i64 %finished release
  ret void
}

; A worker spins for a millisecond after each job, since the next one usually follows at once.
define internal ptr @worker(ptr %share) {
entry:
  %pool.at = getelementptr %Share, ptr %share, i64 0, i32 1
  %thread.at = getelementptr %Share, ptr %share, i64 0, i32 2
  %pool = load ptr, ptr %pool.at
  %thread = load i64, ptr %thread.at
  %jobs.at = getelementptr %Pool, ptr %pool, i64 0, i32 1
  %sleepers.at = getelementptr %Pool, ptr %pool, i64 0, i32 10
  %monitor = getelementptr %Pool, ptr %pool, i64 0, i32 12
  br label %serve
serve:
  %seen = load atomic i64, ptr %jobs.at acquire, align 8
  %ends = icmp slt i64 %seen, 0
  br i1 %ends, label %end, label %help
end:
  ret ptr null
help:
  call void @work(ptr %pool, i64 %thread)
  %idle.since = call i64 @system.nanoseconds()
  br label %watch
watch:
  %changed = call i1 @spin(ptr %jobs.at, i64 %seen)
  br i1 %changed, label %serve, label %tire
tire:
  %now = call i64 @system.nanoseconds()
  %idle = sub i64 %now, %idle.since
  %patient = icmp ult i64 %idle, 1000000
  br i1 %patient, label %watch, label %retire
retire:
  call void @system.lock(ptr %monitor)
  atomicrmw add ptr %sleepers.at, i64 1 seq_cst
  br label %check
check:
  %jobs = load atomic i64, ptr %jobs.at seq_cst, align 8
  %same = icmp eq i64 %jobs, %seen
  br i1 %same, label %sleep, label %rise
sleep:
  call void @system.wait(ptr %monitor)
  br label %check
rise:
  atomicrmw sub ptr %sleepers.at, i64 1 seq_cst
  call void @system.unlock(ptr %monitor)
  br label %serve
}

; Whether the word changes within a short while. If not, other threads may use this core.
define internal i1 @spin(ptr %word, i64 %old) {
entry:
  br label %look
look:
  %count = phi i32 [0, %entry], [%count.next, %pause]
  %value = load atomic i64, ptr %word acquire, align 8
  %same = icmp eq i64 %value, %old
  br i1 %same, label %pause, label %changed
pause:
  call void @relax()
  %count.next = add i32 %count, 1
  %more = icmp ult i32 %count.next, 2048
  br i1 %more, label %look, label %yield
yield:
  call void @system.yield()
  ret i1 false
changed:
  ret i1 true
}

define internal i64 @ceildiv(i64 %x, i64 %divisor) {
  %raised = add i64 %x, %divisor
  %rounded = sub i64 %raised, 1
  %quotient = udiv i64 %rounded, %divisor
  ret i64 %quotient
}
