; Windows. `systems.py` lists the functions.

%Monitor = type { ptr, ptr }                  ; an SRWLOCK and a CONDITION_VARIABLE
%Relation = type { i64, i32, [2 x i64] }      ; a SYSTEM_LOGICAL_PROCESSOR_INFORMATION

@system.read_mode = private constant [3 x i8] c"rb\00"
@system.wide_read_mode = private constant [3 x i16] [i16 114, i16 98, i16 0]

declare i64 @CreateThread(ptr, i64, ptr, ptr, i32, ptr)
declare i32 @WaitForSingleObject(i64, i32)
declare i32 @CloseHandle(i64)
declare void @AcquireSRWLockExclusive(ptr)
declare void @ReleaseSRWLockExclusive(ptr)
declare i32 @SleepConditionVariableSRW(ptr, ptr, i32, i32)
declare void @WakeAllConditionVariable(ptr)
declare i32 @SwitchToThread()
declare void @GetSystemTimePreciseAsFileTime(ptr)
declare i64 @GetCurrentProcess()
declare i32 @GetProcessAffinityMask(i64, ptr, ptr)
declare i32 @GetLogicalProcessorInformation(ptr, ptr)
declare i32 @MultiByteToWideChar(i32, i32, ptr, i32, ptr, i32)
declare ptr @_aligned_malloc(i64, i64)
declare void @_aligned_free(ptr)
declare void @free(ptr)
declare ptr @fopen(ptr, ptr)
declare ptr @_wfopen(ptr, ptr)
declare i32 @fclose(ptr)

define internal i64 @system.start_thread(ptr %function, ptr %argument) {
  %handle = call i64 @CreateThread(ptr null, i64 0, ptr %function, ptr %argument, i32 0, ptr null)
  ret i64 %handle
}

define internal void @system.join_thread(i64 %handle) {
  call i32 @WaitForSingleObject(i64 %handle, i32 -1)  ; INFINITE
  call i32 @CloseHandle(i64 %handle)
  ret void
}

; Zeros are SRWLOCK_INIT and CONDITION_VARIABLE_INIT.
define internal void @system.init_monitor(ptr %monitor) {
  ret void
}

define internal void @system.lock(ptr %monitor) {
  call void @AcquireSRWLockExclusive(ptr %monitor)
  ret void
}

define internal void @system.unlock(ptr %monitor) {
  call void @ReleaseSRWLockExclusive(ptr %monitor)
  ret void
}

define internal void @system.wait(ptr %monitor) {
  %condition = getelementptr %Monitor, ptr %monitor, i64 0, i32 1
  call i32 @SleepConditionVariableSRW(ptr %condition, ptr %monitor, i32 -1, i32 0)
  ret void
}

define internal void @system.wake_all(ptr %monitor) {
  %condition = getelementptr %Monitor, ptr %monitor, i64 0, i32 1
  call void @WakeAllConditionVariable(ptr %condition)
  ret void
}

define internal void @system.yield() {
  call i32 @SwitchToThread()
  ret void
}

define internal i64 @system.nanoseconds() {
  %ticks.at = alloca i64
  call void @GetSystemTimePreciseAsFileTime(ptr %ticks.at)
  %ticks = load i64, ptr %ticks.at
  %total = mul i64 %ticks, 100
  ret i64 %total
}

define internal ptr @system.allocate(i64 %alignment, i64 %bytes) {
  %memory = call ptr @_aligned_malloc(i64 %bytes, i64 %alignment)
  ret ptr %memory
}

define internal void @system.free(ptr %memory) {
  call void @_aligned_free(ptr %memory)
  ret void
}

; Large pages take a privilege that few accounts have.
define internal void @system.prefer_huge_pages(ptr %memory, i64 %bytes) {
  ret void
}

; The path is UTF-8, or if it is not valid as that, in the process's code page, as `argv` is.
define internal ptr @system.open(ptr %path) {
entry:
  %wide = alloca [4096 x i16]
  ; 65001 is CP_UTF8, and 8 is MB_ERR_INVALID_CHARS.
  %length = call i32 @MultiByteToWideChar(i32 65001, i32 8, ptr %path, i32 -1, ptr %wide, i32 4096)
  %is.utf8 = icmp ne i32 %length, 0
  br i1 %is.utf8, label %unicode, label %local
unicode:
  %file = call ptr @_wfopen(ptr %wide, ptr @system.wide_read_mode)
  ret ptr %file
local:
  %other = call ptr @fopen(ptr %path, ptr @system.read_mode)
  ret ptr %other
}

; The physical cores in the affinity mask. Both lists cover one group of up to 64 processors.
define internal i64 @system.cores() {
entry:
  %relations = alloca [512 x %Relation]
  %bytes.at = alloca i32
  %allowed.at = alloca i64
  %present.at = alloca i64
  store i32 16384, ptr %bytes.at
  store i64 -1, ptr %allowed.at
  %process = call i64 @GetCurrentProcess()
  call i32 @GetProcessAffinityMask(i64 %process, ptr %allowed.at, ptr %present.at)
  %mask = load i64, ptr %allowed.at
  %spans.groups = icmp eq i64 %mask, 0
  %allowed = select i1 %spans.groups, i64 -1, i64 %mask
  %status = call i32 @GetLogicalProcessorInformation(ptr %relations, ptr %bytes.at)
  %failed = icmp eq i32 %status, 0
  %written = load i32, ptr %bytes.at
  %bytes = select i1 %failed, i32 0, i32 %written
  %end = getelementptr i8, ptr %relations, i32 %bytes
  br label %next
next:
  %relation = phi ptr [%relations, %entry], [%following, %look]
  %cores = phi i64 [0, %entry], [%counted, %look]
  %more = icmp ult ptr %relation, %end
  br i1 %more, label %look, label %done
look:
  %processors = load i64, ptr %relation
  %kind.at = getelementptr %Relation, ptr %relation, i64 0, i32 1
  %kind = load i32, ptr %kind.at
  %is.core = icmp eq i32 %kind, 0  ; RelationProcessorCore
  %shared = and i64 %processors, %allowed
  %is.allowed = icmp ne i64 %shared, 0
  %counts = and i1 %is.core, %is.allowed
  %added = zext i1 %counts to i64
  %counted = add i64 %cores, %added
  %following = getelementptr %Relation, ptr %relation, i64 1
  br label %next
done:
  ret i64 %cores
}
