; Calling Python from a run, in such a way that no exception is lost. `watch.py` fills in the numbers.

declare ptr @PyObject_CallFunctionObjArgs(ptr, ...)
declare void @PyErr_Fetch(ptr, ptr, ptr)
declare void @PyErr_NormalizeException(ptr, ptr, ptr)
declare i32 @PyException_SetTraceback(ptr, ptr)
declare i32 @PyList_Append(ptr, ptr)
declare void @Py_DecRef(ptr)

; Calls a Python function, with the GIL held, and gives 1. If it raises, this adds the exception to
; the list %errors, tells the run to stop, and gives 0.
define i32 @stair_guard(ptr %function, ptr %errors, ptr %stop, ptr %a, ptr %b, ptr %c) {
entry:
  %type.at = alloca ptr
  %error.at = alloca ptr
  %traceback.at = alloca ptr
  %result = call ptr (ptr, ...) @PyObject_CallFunctionObjArgs(ptr %function, ptr %a, ptr %b, ptr %c, ptr null)
  %raised = icmp eq ptr %result, null
  br i1 %raised, label %fetch, label %done
done:
  call void @Py_DecRef(ptr %result)
  ret i32 1
fetch:
  store volatile i64 1, ptr %stop
  call void @PyErr_Fetch(ptr %type.at, ptr %error.at, ptr %traceback.at)
  call void @PyErr_NormalizeException(ptr %type.at, ptr %error.at, ptr %traceback.at)
  %type = load ptr, ptr %type.at
  %error = load ptr, ptr %error.at
  %traceback = load ptr, ptr %traceback.at
  %traced = icmp ne ptr %traceback, null
  br i1 %traced, label %trace, label %keep
trace:
  call i32 @PyException_SetTraceback(ptr %error, ptr %traceback)
  br label %keep
keep:
  call i32 @PyList_Append(ptr %errors, ptr %error)
  call void @Py_DecRef(ptr %type)
  call void @Py_DecRef(ptr %error)
  call void @Py_DecRef(ptr %traceback)
  ret i32 0
}

; Lets Python run its signal handlers, once in each period. Taking the GIL may mean a wait, so a
; run's first call only starts the clock, and a short run never takes it.
define void @stair_check(ptr %watch) {
entry:
  %now = call i64 @system.nanoseconds()
  %since.at = getelementptr i64, ptr %watch, i64 $SINCE
  %since = load i64, ptr %since.at
  %passed = sub i64 %now, %since
  %early = icmp ult i64 %passed, $period
  br i1 %early, label %done, label %restart
restart:
  store i64 %now, ptr %since.at
  %first = icmp eq i64 %since, 0
  br i1 %first, label %done, label %call
call:
  %callback.at = getelementptr i64, ptr %watch, i64 $CALLBACK
  %callback = load ptr, ptr %callback.at
  call i32 %callback()
  br label %done
done:
  ret void
}
