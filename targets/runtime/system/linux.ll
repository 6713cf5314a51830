; What is particular to Linux.

@siblings_path = private constant [60 x i8] c"/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list\00"
@groups_path = private constant [18 x i8] c"/proc/self/cgroup\00"
@group_line = private constant [21 x i8] c"%*d%255[^/]%1023[^\0A]\00"
@version_2 = private constant [3 x i8] c"::\00"
@cpu_first = private constant [5 x i8] c"cpu,\00"
@cpu_last = private constant [5 x i8] c"cpu:\00"
@quota_path = private constant [27 x i8] c"/sys/fs/cgroup%.*s/cpu.max\00"
@old_quota_path = private constant [40 x i8] c"/sys/fs/cgroup/cpu%.*s/cpu.cfs_quota_us\00"
@old_period_path = private constant [41 x i8] c"/sys/fs/cgroup/cpu%.*s/cpu.cfs_period_us\00"
@root_group = private constant [2 x i8] c"/\00"
@two_numbers = private constant [8 x i8] c"%ld %ld\00"

declare i32 @madvise(ptr, i64, i32)
declare i32 @sched_getaffinity(i32, i64, ptr)
declare i32 @snprintf(ptr, i64, ptr, ...)
declare i32 @fscanf(ptr, ptr, ...)
declare ptr @strstr(ptr, ptr)

define internal void @system.prefer_huge_pages(ptr %memory, i64 %bytes) {
  call i32 @madvise(ptr %memory, i64 %bytes, i32 14)  ; MADV_HUGEPAGE
  ret void
}

; The physical cores that the process may run on, but no more than its container's quota. A file
; that is missing sets no limit.
define internal i64 @system.cores() {
  %cores = call i64 @physical_cores()
  %quota = call i64 @cpu_quota()
  %usable = call i64 @llvm.umin.i64(i64 %cores, i64 %quota)
  ret i64 %usable
}

; A core is known by the lowest number among its hardware threads. Linux has at most 8,192.
define internal i64 @physical_cores() {
entry:
  %allowed = alloca [1024 x i8], align 8
  %seen = alloca [8192 x i8]
  %path = alloca [96 x i8]
  %lowest.at = alloca [2 x i64]
  call void @llvm.memset.p0.i64(ptr %allowed, i8 0, i64 1024, i1 false)
  call void @llvm.memset.p0.i64(ptr %seen, i8 0, i64 8192, i1 false)
  call i32 @sched_getaffinity(i32 0, i64 1024, ptr %allowed)
  br label %look
look:
  %number = phi i64 [0, %entry], [%following, %next]
  %cores = phi i64 [0, %entry], [%counted, %next]
  %word.number = lshr i64 %number, 6
  %word.at = getelementptr i64, ptr %allowed, i64 %word.number
  %word = load i64, ptr %word.at
  %bit = and i64 %number, 63
  %shifted = lshr i64 %word, %bit
  %usable = trunc i64 %shifted to i1
  br i1 %usable, label %identify, label %next
identify:
  %short = trunc i64 %number to i32
  call i32 (ptr, i64, ptr, ...) @snprintf(ptr %path, i64 96, ptr @siblings_path, i32 %short)
  store i64 %number, ptr %lowest.at
  call void @read_numbers(ptr %path, ptr %lowest.at)
  %lowest = load i64, ptr %lowest.at
  %core = and i64 %lowest, 8191
  %seen.at = getelementptr i8, ptr %seen, i64 %core
  %was.seen = load i8, ptr %seen.at
  store i8 1, ptr %seen.at
  %is.new = icmp eq i8 %was.seen, 0
  %new = zext i1 %is.new to i64
  br label %next
next:
  %added = phi i64 [0, %look], [%new, %identify]
  %counted = add i64 %cores, %added
  %following = add i64 %number, 1
  %more = icmp ult i64 %following, 8192
  br i1 %more, label %look, label %done
done:
  ret i64 %counted
}

; The least quota of the cgroups that the process is in. A line of the list is "0::/group" in
; version 2 of cgroups, and such as "4:cpu,cpuacct:/group" in version 1.
define internal i64 @cpu_quota() {
entry:
  %controllers = alloca [256 x i8]
  %group = alloca [1024 x i8]
  %new.root = call i64 @quota_above(ptr @root_group, i1 true)
  %old.root = call i64 @quota_above(ptr @root_group, i1 false)
  %root = call i64 @llvm.umin.i64(i64 %new.root, i64 %old.root)
  %file = call ptr @system.open(ptr @groups_path)
  %missing = icmp eq ptr %file, null
  br i1 %missing, label %unlisted, label %next
unlisted:
  ret i64 %root
next:
  %least = phi i64 [%root, %entry], [%least, %look], [%lesser, %read]
  %fields = call i32 (ptr, ptr, ...) @fscanf(ptr %file, ptr @group_line, ptr %controllers, ptr %group)
  %more = icmp eq i32 %fields, 2
  br i1 %more, label %look, label %done
look:
  %is.new = call i1 @contains(ptr %controllers, ptr @version_2)
  %is.first = call i1 @contains(ptr %controllers, ptr @cpu_first)
  %is.last = call i1 @contains(ptr %controllers, ptr @cpu_last)
  %is.old = or i1 %is.first, %is.last
  %matters = or i1 %is.new, %is.old
  br i1 %matters, label %read, label %next
read:
  %quota = call i64 @quota_above(ptr %group, i1 %is.new)
  %lesser = call i64 @llvm.umin.i64(i64 %least, i64 %quota)
  br label %next
done:
  call i32 @fclose(ptr %file)
  ret i64 %least
}

define internal i1 @contains(ptr %text, ptr %part) {
  %at = call ptr @strstr(ptr %text, ptr %part)
  %found = icmp ne ptr %at, null
  ret i1 %found
}

; The least quota of a group and of those above it, which are its path up to each slash.
define internal i64 @quota_above(ptr %group, i1 %is.new) {
entry:
  br label %look
look:
  %length = phi i32 [0, %entry], [%following, %next]
  %least = phi i64 [-1, %entry], [%kept, %next]
  %letter.at = getelementptr i8, ptr %group, i32 %length
  %letter = load i8, ptr %letter.at
  switch i8 %letter, label %next [ i8 0, label %read  i8 47, label %read ]
read:
  %quota = call i64 @quota_of(ptr %group, i32 %length, i1 %is.new)
  %lesser = call i64 @llvm.umin.i64(i64 %least, i64 %quota)
  br label %next
next:
  %kept = phi i64 [%least, %look], [%lesser, %read]
  %following = add i32 %length, 1
  %ended = icmp eq i8 %letter, 0
  br i1 %ended, label %done, label %look
done:
  ret i64 %kept
}

; In processors, rounded up. Version 2 has the time and its period in one file, and version 1 has a
; file for each. With no limit the time is "max" or -1.
define internal i64 @quota_of(ptr %group, i32 %length, i1 %is.new) {
entry:
  %path = alloca [1088 x i8]
  %time.at = alloca [3 x i64]
  %period.at = getelementptr i64, ptr %time.at, i64 1
  store [3 x i64] zeroinitializer, ptr %time.at
  %format = select i1 %is.new, ptr @quota_path, ptr @old_quota_path
  call i32 (ptr, i64, ptr, ...) @snprintf(ptr %path, i64 1088, ptr %format, i32 %length, ptr %group)
  call void @read_numbers(ptr %path, ptr %time.at)
  br i1 %is.new, label %divide, label %old
old:
  call i32 (ptr, i64, ptr, ...) @snprintf(ptr %path, i64 1088, ptr @old_period_path, i32 %length, ptr %group)
  call void @read_numbers(ptr %path, ptr %period.at)
  br label %divide
divide:
  %time = load i64, ptr %time.at
  %period = load i64, ptr %period.at
  %divisor = call i64 @llvm.smax.i64(i64 %period, i64 1)
  %raised = add i64 %time, %divisor
  %rounded = sub i64 %raised, 1
  %processors = udiv i64 %rounded, %divisor
  %least = call i64 @llvm.smin.i64(i64 %time, i64 %period)
  %limits = icmp sgt i64 %least, 0
  %quota = select i1 %limits, i64 %processors, i64 -1
  ret i64 %quota
}

; Stores the one or two numbers that the file starts with, and leaves alone what it does not find.
define internal void @read_numbers(ptr %path, ptr %first) {
entry:
  %file = call ptr @system.open(ptr %path)
  %missing = icmp eq ptr %file, null
  br i1 %missing, label %done, label %read
read:
  %second = getelementptr i64, ptr %first, i64 1
  call i32 (ptr, ptr, ...) @fscanf(ptr %file, ptr @two_numbers, ptr %first, ptr %second)
  call i32 @fclose(ptr %file)
  br label %done
done:
  ret void
}
