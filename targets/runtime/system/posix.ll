; What Linux and macOS have in common. `systems.py` lists the functions.

; A pthread_mutex_t and a pthread_cond_t. Neither has more than 64 bytes on either system.
%Monitor = type { [16 x i64], [16 x i64] }

@system.read_mode = private constant [3 x i8] c"rb\00"

declare i32 @pthread_create(ptr, ptr, ptr, ptr)
declare i32 @pthread_join(i64, ptr)
declare i32 @pthread_mutex_init(ptr, ptr)
declare i32 @pthread_mutex_lock(ptr)
declare i32 @pthread_mutex_unlock(ptr)
declare i32 @pthread_cond_init(ptr, ptr)
declare i32 @pthread_cond_wait(ptr, ptr)
declare i32 @pthread_cond_broadcast(ptr)
declare i32 @sched_yield()
declare i32 @timespec_get(ptr, i32)
declare ptr @aligned_alloc(i64, i64)
declare void @free(ptr)
declare ptr @fopen(ptr, ptr)
declare i32 @fclose(ptr)

define internal i64 @system.start_thread(ptr %function, ptr %argument) {
  %handle.at = alloca i64
  store i64 0, ptr %handle.at
  %status = call i32 @pthread_create(ptr %handle.at, ptr null, ptr %function, ptr %argument)
  %started = icmp eq i32 %status, 0
  %handle = load i64, ptr %handle.at
  %result = select i1 %started, i64 %handle, i64 0
  ret i64 %result
}

define internal void @system.join_thread(i64 %handle) {
  call i32 @pthread_join(i64 %handle, ptr null)
  ret void
}

; On macOS, zeros are not a valid mutex.
define internal void @system.init_monitor(ptr %monitor) {
  %condition = getelementptr %Monitor, ptr %monitor, i64 0, i32 1
  call i32 @pthread_mutex_init(ptr %monitor, ptr null)
  call i32 @pthread_cond_init(ptr %condition, ptr null)
  ret void
}

define internal void @system.lock(ptr %monitor) {
  call i32 @pthread_mutex_lock(ptr %monitor)
  ret void
}

define internal void @system.unlock(ptr %monitor) {
  call i32 @pthread_mutex_unlock(ptr %monitor)
  ret void
}

define internal void @system.wait(ptr %monitor) {
  %condition = getelementptr %Monitor, ptr %monitor, i64 0, i32 1
  call i32 @pthread_cond_wait(ptr %condition, ptr %monitor)
  ret void
}

define internal void @system.wake_all(ptr %monitor) {
  %condition = getelementptr %Monitor, ptr %monitor, i64 0, i32 1
  call i32 @pthread_cond_broadcast(ptr %condition)
  ret void
}

define internal void @system.yield() {
  call i32 @sched_yield()
  ret void
}

; TIME_UTC is 1 on both systems, while the numbers of clock_gettime's clocks differ.
define internal i64 @system.nanoseconds() {
  %time = alloca [2 x i64]
  call i32 @timespec_get(ptr %time, i32 1)
  %fraction.at = getelementptr i64, ptr %time, i64 1
  %seconds = load i64, ptr %time
  %fraction = load i64, ptr %fraction.at
  %whole = mul i64 %seconds, 1000000000
  %total = add i64 %whole, %fraction
  ret i64 %total
}

define internal ptr @system.allocate(i64 %alignment, i64 %bytes) {
  %memory = call ptr @aligned_alloc(i64 %alignment, i64 %bytes)
  ret ptr %memory
}

define internal void @system.free(ptr %memory) {
  call void @free(ptr %memory)
  ret void
}

define internal ptr @system.open(ptr %path) {
  %file = call ptr @fopen(ptr %path, ptr @system.read_mode)
  ret ptr %file
}
