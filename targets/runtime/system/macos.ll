; What is particular to macOS.

@system.performance_cores = private constant [26 x i8] c"hw.perflevel0.physicalcpu\00"
@system.all_cores = private constant [15 x i8] c"hw.physicalcpu\00"

declare i32 @sysctlbyname(ptr, ptr, ptr, ptr, i64)

; Apple silicon has pages of 16 KiB, and no larger ones to ask for.
define internal void @system.prefer_huge_pages(ptr %memory, i64 %bytes) {
  ret void
}

; The performance cores, since a loop would wait for its chunks on the slower ones.
define internal i64 @system.cores() {
  %fast = call i64 @system.sysctl(ptr @system.performance_cores)
  %all = call i64 @system.sysctl(ptr @system.all_cores)
  %unknown = icmp eq i64 %fast, 0
  %cores = select i1 %unknown, i64 %all, i64 %fast
  ret i64 %cores
}

; It is 0 for an unknown name. A value of 4 bytes fills the low half.
define internal i64 @system.sysctl(ptr %name) {
  %value.at = alloca i64
  %bytes.at = alloca i64
  store i64 0, ptr %value.at
  store i64 8, ptr %bytes.at
  call i32 @sysctlbyname(ptr %name, ptr %value.at, ptr %bytes.at, ptr null, i64 0)
  %value = load i64, ptr %value.at
  ret i64 %value
}
