; The functions of session.h. `sessions.py` fills in the numbers, and adds what is particular to a
; model: its tables, @take_sizes and @first_sizes.
;
; A session is an instance that borrows its weights and its threads, with a value for each tensor
; of the state and then for each other output. A run writes to the values' second blocks, or beyond
; the rows that are in use, so nothing has changed until it commits.

%Value = type {
  %Block,                   ; 0 the elements, first, so that both have one address
  %Block,                   ; 1 where the next ones are written
  %Tensor,                  ; 2
  i64,                      ; 3 how many rows the first block has room for
  i64,                      ; 4 whether there is a value yet
  [$most_dimensions x i64]  ; 5 the shape, and then 1, so that a scalar has one row
}
%Session = type {
  %Instance,                ; 0
  [$values x %Value],       ; 1
  [$inputs x ptr],          ; 2 the model's inputs in this run
  [$outputs x ptr]          ; 3 and its outputs
}

; Calls `i32 step(session, number, argument)` for the first values, until one gives a failure.
define internal i32 @each(ptr %session, i64 %count, ptr %step, ptr %argument) {
entry:
  br label %next
next:
  %number = phi i64 [0, %entry], [%following, %call]
  %status = phi i32 [0, %entry], [%result, %call]
  %more = icmp ult i64 %number, %count
  %fine = icmp eq i32 %status, 0
  %going = and i1 %more, %fine
  br i1 %going, label %call, label %done
call:
  %result = call i32 %step(ptr %session, i64 %number, ptr %argument)
  %following = add i64 %number, 1
  br label %next
done:
  ret i32 %status
}

define internal i64 @word(ptr %table, i64 %number) {
  %at = getelementptr i64, ptr %table, i64 %number
  %word = load i64, ptr %at
  ret i64 %word
}

define internal ptr @value(ptr %session, i64 %number) {
  %value = getelementptr %Session, ptr %session, i64 0, i32 1, i64 %number
  ret ptr %value
}

define internal ptr @shape(ptr %session, i64 %number) {
  %shape = getelementptr %Session, ptr %session, i64 0, i32 1, i64 %number, i32 5
  ret ptr %shape
}

define internal i1 @exists(ptr %session, i64 %number) {
  %at = getelementptr %Session, ptr %session, i64 0, i32 1, i64 %number, i32 4
  %word = load i64, ptr %at
  %exists = icmp ne i64 %word, 0
  ret i1 %exists
}

; The description of the model's tensor that the table has for a value.
define internal ptr @described(ptr %session, ptr %table, i64 %number) {
  %place = call i64 @word(ptr %table, i64 %number)
  %tensor = getelementptr %Instance, ptr %session, i64 0, i32 1, i64 %place
  ret ptr %tensor
}

define internal ptr @shape_of(ptr %tensor) {
  %at = getelementptr %Tensor, ptr %tensor, i64 0, i32 6
  %shape = load ptr, ptr %at
  ret ptr %shape
}

define internal i64 @bytes_of(ptr %tensor) {
  %at = getelementptr %Tensor, ptr %tensor, i64 0, i32 7
  %bytes = load i64, ptr %at
  ret i64 %bytes
}

; The product of a factor and of some dimensions. It saturates, since sizes may be absurd.
define internal i64 @product(i64 %factor, ptr %shape, i64 %first, i64 %end) {
entry:
  br label %next
next:
  %axis = phi i64 [%first, %entry], [%following, %multiply]
  %product = phi i64 [%factor, %entry], [%larger, %multiply]
  %more = icmp slt i64 %axis, %end
  br i1 %more, label %multiply, label %done
multiply:
  %size = call i64 @word(ptr %shape, i64 %axis)
  %larger = call i64 @llvm.smul.fix.sat.i64(i64 %product, i64 %size, i32 0)
  %following = add i64 %axis, 1
  br label %next
done:
  ret i64 %product
}

; The bytes of a value's elements in these dimensions of a shape.
define internal i64 @bytes_from(i64 %number, ptr %shape, i64 %first) {
  %element = call i64 @word(ptr @value_element_bytes, i64 %number)
  %rank = call i64 @word(ptr @value_ranks, i64 %number)
  %bytes = call i64 @product(i64 %element, ptr %shape, i64 %first, i64 %rank)
  ret i64 %bytes
}

define internal i64 @rows(i64 %number, ptr %shape) {
  %axis = call i64 @word(ptr @value_axes, i64 %number)
  %rows = call i64 @word(ptr %shape, i64 %axis)
  ret i64 %rows
}

; Makes a value's second block hold so many bytes. Gives them, or null with the failure noted.
define internal ptr @reserve_next(ptr %session, i64 %number, i64 %bytes) {
entry:
  %block = getelementptr %Session, ptr %session, i64 0, i32 1, i64 %number, i32 1
  %size = call i64 @llvm.smax.i64(i64 %bytes, i64 1)
  %room = call i32 @grow(ptr %block, i64 0, i64 %size)
  %short = icmp eq i32 %room, 0
  br i1 %short, label %failed, label %done
done:
  %data = load ptr, ptr %block
  ret ptr %data
failed:
  %message.at = getelementptr ptr, ptr @create_messages, i64 2
  %message = load ptr, ptr %message.at
  call i32 @fail(ptr %session, i32 2, ptr %message)
  ret ptr null
}

define internal void @set_capacity(ptr %value, i64 %rows) {
  %at = getelementptr %Value, ptr %value, i64 0, i32 3
  store i64 %rows, ptr %at
  ret void
}

define internal i64 @capacity(ptr %value) {
  %at = getelementptr %Value, ptr %value, i64 0, i32 3
  %rows = load i64, ptr %at
  ret i64 %rows
}

define internal void @swap_blocks(ptr %value) {
  %next.at = getelementptr %Value, ptr %value, i64 0, i32 1
  %now = load %Block, ptr %value
  %next = load %Block, ptr %next.at
  store %Block %next, ptr %value
  store %Block %now, ptr %next.at
  ret void
}

define internal void @set_shape(ptr %session, i64 %number, ptr %shape, i64 %exists) {
  %value = call ptr @value(ptr %session, i64 %number)
  %own = call ptr @shape(ptr %session, i64 %number)
  %rank = call i64 @word(ptr @value_ranks, i64 %number)
  %length = mul i64 %rank, 8
  call void @llvm.memmove.p0.p0.i64(ptr %own, ptr %shape, i64 %length, i1 false)
  %bytes = call i64 @bytes_from(i64 %number, ptr %own, i64 0)
  %bytes.at = getelementptr %Value, ptr %value, i64 0, i32 2, i32 7
  store i64 %bytes, ptr %bytes.at
  %exists.at = getelementptr %Value, ptr %value, i64 0, i32 4
  store i64 %exists, ptr %exists.at
  ret void
}

; Makes the dense tensor in the second block the value.
define internal void @adopt(ptr %session, i64 %number, ptr %shape, i64 %exists) {
  %value = call ptr @value(ptr %session, i64 %number)
  call void @swap_blocks(ptr %value)
  call void @set_shape(ptr %session, i64 %number, ptr %shape, i64 %exists)
  %own = call ptr @shape(ptr %session, i64 %number)
  %rows = call i64 @rows(i64 %number, ptr %own)
  call void @set_capacity(ptr %value, i64 %rows)
  ret void
}

; Copies a value to memory that has room for %capacity rows.
define internal void @copy_rows(ptr %session, i64 %number, ptr %target, i64 %capacity) {
entry:
  %value = call ptr @value(ptr %session, i64 %number)
  %tensor = getelementptr %Value, ptr %value, i64 0, i32 2
  %bytes = call i64 @bytes_of(ptr %tensor)
  %empty = icmp eq i64 %bytes, 0
  br i1 %empty, label %done, label %measure
measure:
  %source = load ptr, ptr %value
  %shape = call ptr @shape(ptr %session, i64 %number)
  %axis = call i64 @word(ptr @value_axes, i64 %number)
  %inner = add i64 %axis, 1
  %row = call i64 @bytes_from(i64 %number, ptr %shape, i64 %inner)
  %pieces = call i64 @product(i64 1, ptr %shape, i64 0, i64 %axis)
  %length = udiv i64 %bytes, %pieces
  %had = call i64 @capacity(ptr %value)
  %source.stride = mul i64 %had, %row
  %target.stride = mul i64 %capacity, %row
  br label %copy
copy:
  %piece = phi i64 [0, %measure], [%following, %copy]
  %from = phi ptr [%source, %measure], [%from.next, %copy]
  %to = phi ptr [%target, %measure], [%to.next, %copy]
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 %length, i1 false)
  %from.next = getelementptr i8, ptr %from, i64 %source.stride
  %to.next = getelementptr i8, ptr %to, i64 %target.stride
  %following = add i64 %piece, 1
  %more = icmp ult i64 %following, %pieces
  br i1 %more, label %copy, label %done
done:
  ret void
}

; Gives a value room for just so many rows, which are at least those that it has.
define internal i32 @resize(ptr %session, i64 %number, i64 %capacity) {
entry:
  %value = call ptr @value(ptr %session, i64 %number)
  %had = call i64 @capacity(ptr %value)
  %same = icmp eq i64 %had, %capacity
  br i1 %same, label %done, label %allocate
allocate:
  %shape = call ptr @shape(ptr %session, i64 %number)
  %axis = call i64 @word(ptr @value_axes, i64 %number)
  %inner = add i64 %axis, 1
  %row = call i64 @bytes_from(i64 %number, ptr %shape, i64 %inner)
  %piece = call i64 @llvm.smul.fix.sat.i64(i64 %row, i64 %capacity, i32 0)
  %bytes = call i64 @product(i64 %piece, ptr %shape, i64 0, i64 %axis)
  %data = call ptr @reserve_next(ptr %session, i64 %number, i64 %bytes)
  %none = icmp eq ptr %data, null
  br i1 %none, label %failed, label %move
move:
  call void @copy_rows(ptr %session, i64 %number, ptr %data, i64 %capacity)
  call void @swap_blocks(ptr %value)
  call void @set_capacity(ptr %value, i64 %capacity)
  %old = getelementptr %Value, ptr %value, i64 0, i32 1
  call void @release(ptr %old)
  br label %done
done:
  ret i32 0
failed:
  ret i32 2
}

; Checks a shape against the input of a state. With %binds, its sizes must also agree with the
; symbols' that are known, and set the others.
define internal i32 @match_shape(ptr %session, i64 %number, ptr %shape, i1 %binds) {
entry:
  %input = call ptr @described(ptr %session, ptr @value_inputs, i64 %number)
  %declared = call ptr @shape_of(ptr %input)
  %symbols.at = getelementptr %Tensor, ptr %input, i64 0, i32 4
  %symbols = load ptr, ptr %symbols.at
  %rank = call i64 @word(ptr @value_ranks, i64 %number)
  br label %next
next:
  %axis = phi i64 [0, %entry], [%following, %fixed], [%following, %range], [%following, %bind]
  %fits = phi i1 [true, %entry], [%equal, %fixed], [%small, %range], [%agrees, %bind]
  br i1 %fits, label %test, label %refuse
test:
  %more = icmp ult i64 %axis, %rank
  br i1 %more, label %look, label %done
look:
  %following = add i64 %axis, 1
  %size = call i64 @word(ptr %shape, i64 %axis)
  %symbol = call i64 @word(ptr %symbols, i64 %axis)
  %is.fixed = icmp slt i64 %symbol, 0
  br i1 %is.fixed, label %fixed, label %range
fixed:
  %constant = call i64 @word(ptr %declared, i64 %axis)
  %equal = icmp eq i64 %size, %constant
  br label %next
range:
  %small = icmp ule i64 %size, $max_size
  br i1 %binds, label %bind, label %next
bind:
  %slot = add i64 %symbol, $SYMBOLS
  %at = getelementptr i64, ptr %session, i64 %slot
  %known = load i64, ptr %at
  store i64 %size, ptr %at
  %unknown = icmp eq i64 %known, $unknown
  %same = icmp eq i64 %known, %size
  %agrees = or i1 %unknown, %same
  br label %next
refuse:
  %messages = select i1 %binds, ptr @state_mismatches, ptr @state_misfits
  %message.at = getelementptr ptr, ptr %messages, i64 %number
  %message = load ptr, ptr %message.at
  %status = call i32 @fail(ptr %session, i32 3, ptr %message)
  ret i32 %status
done:
  ret i32 0
}

; The steps of a run, for @each, in their order.

define internal i32 @bind_state(ptr %session, i64 %number, ptr %unused) {
entry:
  %exists = call i1 @exists(ptr %session, i64 %number)
  br i1 %exists, label %bind, label %done
bind:
  %shape = call ptr @shape(ptr %session, i64 %number)
  %status = call i32 @match_shape(ptr %session, i64 %number, ptr %shape, i1 true)
  ret i32 %status
done:
  ret i32 0
}

; The zeros do not count as a value, so that a first run that fails decides no size.
define internal i32 @start_state(ptr %session, i64 %number, ptr %unused) {
entry:
  %exists = call i1 @exists(ptr %session, i64 %number)
  br i1 %exists, label %done, label %allocate
allocate:
  %input = call ptr @described(ptr %session, ptr @value_inputs, i64 %number)
  %bytes = call i64 @bytes_of(ptr %input)
  %data = call ptr @reserve_next(ptr %session, i64 %number, i64 %bytes)
  %none = icmp eq ptr %data, null
  br i1 %none, label %failed, label %clear
clear:
  call void @llvm.memset.p0.i64(ptr %data, i8 0, i64 %bytes, i1 false)
  %shape = call ptr @shape_of(ptr %input)
  call void @adopt(ptr %session, i64 %number, ptr %shape, i64 0)
  br label %done
done:
  ret i32 0
failed:
  ret i32 2
}

define internal i1 @appends(i64 %number, ptr %in.place) {
  %kept.slot = call i64 @word(ptr @value_kept_slots, i64 %number)
  %can = icmp ne i64 %kept.slot, 0
  %may = icmp ne ptr %in.place, null
  %appends = and i1 %can, %may
  ret i1 %appends
}

define internal ptr @output_at(ptr %session, i64 %number) {
  %tensor = call i64 @word(ptr @value_outputs, i64 %number)
  %place = sub i64 %tensor, $inputs
  %at = getelementptr %Session, ptr %session, i64 0, i32 3, i64 %place
  ret ptr %at
}

; States of one length share their two symbols, so the first of them chooses the room for all.
define internal i32 @place_state(ptr %session, i64 %number, ptr %in.place) {
entry:
  %value = call ptr @value(ptr %session, i64 %number)
  %shape = call ptr @shape(ptr %session, i64 %number)
  %kept = call i64 @rows(i64 %number, ptr %shape)
  %appends = call i1 @appends(i64 %number, ptr %in.place)
  br i1 %appends, label %choose, label %place
choose:
  %output = call ptr @described(ptr %session, ptr @value_outputs, i64 %number)
  %new.shape = call ptr @shape_of(ptr %output)
  %length = call i64 @rows(i64 %number, ptr %new.shape)
  %most = call i64 @llvm.smax.i64(i64 %length, i64 %kept)
  %zeros = call i64 @llvm.ctlz.i64(i64 %most, i1 false)
  %bits = sub i64 64, %zeros
  %power = shl i64 1, %bits
  %doubled = call i64 @llvm.smax.i64(i64 %power, i64 $least_rows)
  %had = call i64 @capacity(ptr %value)
  %enough = icmp sge i64 %had, %most
  %own = select i1 %enough, i64 %had, i64 %doubled
  %kept.slot = call i64 @word(ptr @value_kept_slots, i64 %number)
  %spare.slot = call i64 @word(ptr @value_spare_slots, i64 %number)
  %kept.at = getelementptr i64, ptr %session, i64 %kept.slot
  %spare.at = getelementptr i64, ptr %session, i64 %spare.slot
  %leader = call i64 @word(ptr @value_leaders, i64 %number)
  %leads = icmp eq i64 %leader, %number
  %leading = call ptr @value(ptr %session, i64 %leader)
  %shared = call i64 @capacity(ptr %leading)
  %chosen = select i1 %leads, i64 %own, i64 %shared
  %spare = sub i64 %chosen, %length
  store i64 %kept, ptr %kept.at
  store i64 %spare, ptr %spare.at
  br label %place
place:
  %capacity = phi i64 [%kept, %entry], [%chosen, %choose]
  %status = call i32 @resize(ptr %session, i64 %number, i64 %capacity)
  %data = load ptr, ptr %value
  %input = call i64 @word(ptr @value_inputs, i64 %number)
  %input.at = getelementptr %Session, ptr %session, i64 0, i32 2, i64 %input
  store ptr %data, ptr %input.at
  ret i32 %status
}

define internal i32 @place_result(ptr %session, i64 %number, ptr %in.place) {
entry:
  %at = call ptr @output_at(ptr %session, i64 %number)
  %appends = call i1 @appends(i64 %number, ptr %in.place)
  br i1 %appends, label %share, label %allocate
share:
  %value = call ptr @value(ptr %session, i64 %number)
  %own = load ptr, ptr %value
  store ptr %own, ptr %at
  ret i32 0
allocate:
  %output = call ptr @described(ptr %session, ptr @value_outputs, i64 %number)
  %late.at = getelementptr %Tensor, ptr %output, i64 0, i32 5
  %late = load i64, ptr %late.at
  %is.late = icmp ne i64 %late, 0
  %described = call i64 @bytes_of(ptr %output)
  %bytes = select i1 %is.late, i64 0, i64 %described
  %data = call ptr @reserve_next(ptr %session, i64 %number, i64 %bytes)
  %none = icmp eq ptr %data, null
  br i1 %none, label %failed, label %clear
clear:
  %updated = call i64 @word(ptr @value_is_updated, i64 %number)
  %cleared = mul i64 %bytes, %updated
  call void @llvm.memset.p0.i64(ptr %data, i8 0, i64 %cleared, i1 false)
  store ptr %data, ptr %at
  ret i32 0
failed:
  ret i32 2
}

; An output lies elsewhere if its size depends on data, or if it is the next value of two states.
define internal i32 @collect(ptr %session, i64 %number, ptr %in.place) {
entry:
  %at = call ptr @output_at(ptr %session, i64 %number)
  %written = load ptr, ptr %at
  %next.at = getelementptr %Session, ptr %session, i64 0, i32 1, i64 %number, i32 1
  %next = load ptr, ptr %next.at
  %there = icmp eq ptr %written, %next
  %appends = call i1 @appends(i64 %number, ptr %in.place)
  %placed = or i1 %there, %appends
  br i1 %placed, label %done, label %allocate
allocate:
  %output = call ptr @described(ptr %session, ptr @value_outputs, i64 %number)
  %bytes = call i64 @bytes_of(ptr %output)
  %data = call ptr @reserve_next(ptr %session, i64 %number, i64 %bytes)
  %none = icmp eq ptr %data, null
  br i1 %none, label %failed, label %copy
copy:
  call void @llvm.memcpy.p0.p0.i64(ptr %data, ptr %written, i64 %bytes, i1 false)
  br label %done
done:
  ret i32 0
failed:
  ret i32 2
}

define internal i32 @commit(ptr %session, i64 %number, ptr %in.place) {
entry:
  %output = call ptr @described(ptr %session, ptr @value_outputs, i64 %number)
  %shape = call ptr @shape_of(ptr %output)
  %appends = call i1 @appends(i64 %number, ptr %in.place)
  br i1 %appends, label %lengthen, label %replace
lengthen:
  call void @set_shape(ptr %session, i64 %number, ptr %shape, i64 1)
  ret i32 0
replace:
  call void @adopt(ptr %session, i64 %number, ptr %shape, i64 1)
  ret i32 0
}

; Makes a value's shape and bytes all 0, unless it exists.
define internal i32 @blank(ptr %session, i64 %number, ptr %unused) {
entry:
  %exists = call i1 @exists(ptr %session, i64 %number)
  br i1 %exists, label %done, label %clear
clear:
  %shape = call ptr @shape(ptr %session, i64 %number)
  %rank = call i64 @word(ptr @value_ranks, i64 %number)
  %length = mul i64 %rank, 8
  call void @llvm.memset.p0.i64(ptr %shape, i8 0, i64 %length, i1 false)
  %bytes.at = getelementptr %Session, ptr %session, i64 0, i32 1, i64 %number, i32 2, i32 7
  store i64 0, ptr %bytes.at
  br label %done
done:
  ret i32 0
}

; One try at a run. %in.place is null or not.
define internal i32 @attempt(ptr %session, ptr %in.place) {
entry:
  %symbols = getelementptr i64, ptr %session, i64 $first_append_slot
  call void @llvm.memset.p0.i64(ptr %symbols, i8 0, i64 $append_bytes, i1 false)
  %states = call i32 @each(ptr %session, i64 $states, ptr @place_state, ptr %in.place)
  %states.fine = icmp eq i32 %states, 0
  br i1 %states.fine, label %outputs, label %done
outputs:
  %placed = call i32 @each(ptr %session, i64 $values, ptr @place_result, ptr %in.place)
  %placed.fine = icmp eq i32 %placed, 0
  br i1 %placed.fine, label %run, label %done
run:
  %inputs.at = getelementptr %Session, ptr %session, i64 0, i32 2
  %outputs.at = getelementptr %Session, ptr %session, i64 0, i32 3
  %ran = call i32 @${name}_run(ptr %session, ptr %inputs.at, ptr %outputs.at)
  %ran.fine = icmp eq i32 %ran, 0
  br i1 %ran.fine, label %gather, label %done
gather:
  %gathered = call i32 @each(ptr %session, i64 $values, ptr @collect, ptr %in.place)
  %gathered.fine = icmp eq i32 %gathered, 0
  br i1 %gathered.fine, label %keep, label %done
keep:
  call i32 @each(ptr %session, i64 $values, ptr @commit, ptr %in.place)
  br label %done
done:
  %status = phi i32 [%states, %entry], [%placed, %outputs], [%ran, %run], [%gathered, %gather], [0, %keep]
  ret i32 %status
}

define internal i32 @point_at(ptr %session, i64 %number, ptr %inputs) {
  %given.at = getelementptr ptr, ptr %inputs, i64 %number
  %given = load ptr, ptr %given.at
  %place = call i64 @word(ptr @own_inputs, i64 %number)
  %at = getelementptr %Session, ptr %session, i64 0, i32 2, i64 %place
  store ptr %given, ptr %at
  ret i32 0
}

define internal i32 @hand_out(ptr %session, i64 %number, ptr %outputs) {
  %place = add i64 %number, $states
  %value = call ptr @value(ptr %session, i64 %place)
  %data = load ptr, ptr %value
  %at = getelementptr ptr, ptr %outputs, i64 %number
  store ptr %data, ptr %at
  ret i32 0
}

; A run that would change old rows, as the padding of a batch may, fails a check in place. It is
; then made on a copy, which also tells of any other fault in the data.
define i32 @${name}_session_run(ptr %session, ptr %sizes, ptr %inputs, ptr %outputs) {
entry:
  call i32 @each(ptr %session, i64 $session_inputs, ptr @point_at, ptr %inputs)
  call void @take_sizes(ptr %session, ptr %sizes)
  %bound = call i32 @each(ptr %session, i64 $states, ptr @bind_state, ptr null)
  %bound.fine = icmp eq i32 %bound, 0
  br i1 %bound.fine, label %complete, label %failed
complete:
  %message = call ptr @first_sizes(ptr %session)
  %decided = icmp eq ptr %message, null
  br i1 %decided, label %check, label %refuse
refuse:
  call i32 @fail(ptr %session, i32 3, ptr %message)
  br label %failed
check:
  call void @describe(ptr %session)
  %checked = call i32 @check_sizes(ptr %session)
  %checked.fine = icmp eq i32 %checked, 0
  br i1 %checked.fine, label %start, label %failed
start:
  %started = call i32 @each(ptr %session, i64 $states, ptr @start_state, ptr null)
  %started.fine = icmp eq i32 %started, 0
  br i1 %started.fine, label %in.place, label %failed
in.place:
  %first = call i32 @attempt(ptr %session, ptr %session)
  %bad.data = icmp eq i32 %first, 4
  %again = and i1 %bad.data, $has_appends
  br i1 %again, label %copying, label %ended
copying:
  %second = call i32 @attempt(ptr %session, ptr null)
  br label %ended
ended:
  %ran = phi i32 [%first, %in.place], [%second, %copying]
  %ran.fine = icmp eq i32 %ran, 0
  br i1 %ran.fine, label %done, label %failed
done:
  call i32 @each(ptr %session, i64 $session_outputs, ptr @hand_out, ptr %outputs)
  ret i32 0
failed:
  %status = phi i32 [%bound, %entry], [3, %refuse], [%checked, %check], [%started, %start], [%ran, %ended]
  call i32 @each(ptr %session, i64 $states, ptr @blank, ptr null)
  ret i32 %status
}

define internal i32 @set_up(ptr %session, i64 %number, ptr %unused) {
  %is.state = icmp ult i64 %number, $states
  %table = select i1 %is.state, ptr @value_inputs, ptr @value_outputs
  %described = call ptr @described(ptr %session, ptr %table, i64 %number)
  %tensor = load %Tensor, ptr %described
  %shape = call ptr @shape(ptr %session, i64 %number)
  %shaped = insertvalue %Tensor %tensor, ptr %shape, 6
  %own = insertvalue %Tensor %shaped, i64 0, 7
  %at = getelementptr %Session, ptr %session, i64 0, i32 1, i64 %number, i32 2
  store %Tensor %own, ptr %at
  %rank = call i64 @word(ptr @value_ranks, i64 %number)
  %end = getelementptr i64, ptr %shape, i64 %rank
  store i64 1, ptr %end
  ret i32 0
}

define internal void @borrow(ptr %session, ptr %instance, i64 %slot) {
  %at = getelementptr i64, ptr %instance, i64 %slot
  %word = load ptr, ptr %at
  call void @set_word(ptr %session, i64 %slot, ptr %word)
  ret void
}

define i32 @${name}_session_create(ptr %instance, ptr %result) {
entry:
  %end = getelementptr %Session, ptr null, i64 1
  %bytes = ptrtoint ptr %end to i64
  %session = call ptr @calloc(i64 %bytes, i64 1)
  store ptr %session, ptr %result
  %none = icmp eq ptr %session, null
  br i1 %none, label %failed, label %fill
fill:
  call void @borrow(ptr %session, ptr %instance, i64 $POOL)
  call void @borrow(ptr %session, ptr %instance, i64 $PARALLEL_FOR)
  call void @borrow(ptr %session, ptr %instance, i64 $WEIGHTS)
  call void @borrow(ptr %session, ptr %instance, i64 $GROW)
  call void @borrow(ptr %session, ptr %instance, i64 $THREADS)
  %blocks = getelementptr %Instance, ptr %session, i64 0, i32 3
  call void @set_word(ptr %session, i64 $HEAP, ptr %blocks)
  call i32 @${name}_set_sizes(ptr %session, ptr @ones)
  call i32 @fail(ptr %session, i32 0, ptr @no_failure)
  call i32 @each(ptr %session, i64 $values, ptr @set_up, ptr null)
  ret i32 0
failed:
  ret i32 2
}

define internal i32 @forget(ptr %session, i64 %number, ptr %unused) {
  %value = call ptr @value(ptr %session, i64 %number)
  %next = getelementptr %Value, ptr %value, i64 0, i32 1
  call void @release(ptr %value)
  call void @release(ptr %next)
  %exists.at = getelementptr %Value, ptr %value, i64 0, i32 4
  store i64 0, ptr %exists.at
  %status = call i32 @blank(ptr %session, i64 %number, ptr null)
  ret i32 %status
}

define void @${name}_session_reset(ptr %session) {
  call i32 @each(ptr %session, i64 $states, ptr @forget, ptr null)
  ret void
}

define void @${name}_session_destroy(ptr %session) {
entry:
  %none = icmp eq ptr %session, null
  br i1 %none, label %done, label %free
free:
  call i32 @each(ptr %session, i64 $values, ptr @forget, ptr null)
  call void @${name}_release_memory(ptr %session)
  call void @free(ptr %session)
  br label %done
done:
  ret void
}

define internal i32 @copy_state(ptr %session, i64 %number, ptr %original) {
entry:
  %exists = call i1 @exists(ptr %original, i64 %number)
  br i1 %exists, label %allocate, label %done
allocate:
  %shape = call ptr @shape(ptr %original, i64 %number)
  %bytes = call i64 @bytes_from(i64 %number, ptr %shape, i64 0)
  %data = call ptr @reserve_next(ptr %session, i64 %number, i64 %bytes)
  %none = icmp eq ptr %data, null
  br i1 %none, label %failed, label %copy
copy:
  %rows = call i64 @rows(i64 %number, ptr %shape)
  call void @copy_rows(ptr %original, i64 %number, ptr %data, i64 %rows)
  call void @adopt(ptr %session, i64 %number, ptr %shape, i64 1)
  br label %done
done:
  ret i32 0
failed:
  ret i32 2
}

define i32 @${name}_session_copy(ptr %original, ptr %result) {
entry:
  %made = call i32 @${name}_session_create(ptr %original, ptr %result)
  %made.fine = icmp eq i32 %made, 0
  br i1 %made.fine, label %copy, label %failed
copy:
  %session = load ptr, ptr %result
  %copied = call i32 @each(ptr %session, i64 $states, ptr @copy_state, ptr %original)
  %copied.fine = icmp eq i32 %copied, 0
  br i1 %copied.fine, label %done, label %discard
discard:
  call void @${name}_session_destroy(ptr %session)
  store ptr null, ptr %result
  br label %failed
done:
  ret i32 0
failed:
  ret i32 2
}

define ptr @${name}_session_input(ptr %session, i32 %number) {
  %limited = call i32 @llvm.umin.i32(i32 %number, i32 $session_inputs)  ; the table ends with -1
  %wide = zext i32 %limited to i64
  %place = call i64 @word(ptr @own_inputs, i64 %wide)
  %narrow = trunc i64 %place to i32
  %result = call ptr @${name}_input(ptr %session, i32 %narrow)
  ret ptr %result
}

define internal ptr @value_tensor(ptr %session, i64 %first, i32 %number, i32 %count) {
  %start = getelementptr %Session, ptr %session, i64 0, i32 1, i64 %first, i32 2
  %end = getelementptr %Value, ptr null, i64 1
  %bytes = ptrtoint ptr %end to i64
  %words = udiv i64 %bytes, 8
  %result = call ptr @element(ptr %start, i64 %words, i32 %number, i32 %count)
  ret ptr %result
}

define ptr @${name}_session_output(ptr %session, i32 %number) {
  %result = call ptr @value_tensor(ptr %session, i64 $states, i32 %number, i32 $session_outputs)
  ret ptr %result
}

define ptr @${name}_session_state(ptr %session, i32 %number) {
  %result = call ptr @value_tensor(ptr %session, i64 0, i32 %number, i32 $states)
  ret ptr %result
}

define internal i32 @measure(ptr %session, i64 %number, ptr %longest) {
  %shape = call ptr @shape(ptr %session, i64 %number)
  %rows = call i64 @rows(i64 %number, ptr %shape)
  %grows = call i64 @word(ptr @state_grows, i64 %number)
  %length = mul i64 %rows, %grows
  %before = load i64, ptr %longest
  %now = call i64 @llvm.smax.i64(i64 %before, i64 %length)
  store i64 %now, ptr %longest
  ret i32 0
}

define i64 @${name}_session_length(ptr %session) {
  %longest = alloca i64
  store i64 0, ptr %longest
  call i32 @each(ptr %session, i64 $states, ptr @measure, ptr %longest)
  %length = load i64, ptr %longest
  ret i64 %length
}

; The block keeps its room, so no row moves.
define internal i32 @cut(ptr %session, i64 %number, ptr %length.at) {
  %shape = call ptr @shape(ptr %session, i64 %number)
  %axis = call i64 @word(ptr @value_axes, i64 %number)
  %at = getelementptr i64, ptr %shape, i64 %axis
  %rows = load i64, ptr %at
  %length = load i64, ptr %length.at
  %left = call i64 @llvm.smin.i64(i64 %rows, i64 %length)
  store i64 %left, ptr %at
  %exists = call i1 @exists(ptr %session, i64 %number)
  %word = zext i1 %exists to i64
  call void @set_shape(ptr %session, i64 %number, ptr %shape, i64 %word)
  ret i32 0
}

define i32 @${name}_session_truncate(ptr %session, i64 %length) {
entry:
  %length.at = alloca i64
  store i64 %length, ptr %length.at
  %now = call i64 @${name}_session_length(ptr %session)
  %within = icmp ule i64 %length, %now
  %possible = and i1 %within, $can_be_cut
  br i1 %possible, label %shorten, label %refuse
shorten:
  %done = call i32 @each(ptr %session, i64 $states, ptr @cut, ptr %length.at)
  ret i32 %done
refuse:
  %status = call i32 @fail(ptr %session, i32 3, ptr @cut_refusal)
  ret i32 %status
}

define i32 @${name}_session_read_state(ptr %session, i32 %number, ptr %data) {
entry:
  %valid = icmp ult i32 %number, $states
  br i1 %valid, label %copy, label %refuse
copy:
  %wide = zext i32 %number to i64
  %shape = call ptr @shape(ptr %session, i64 %wide)
  %rows = call i64 @rows(i64 %wide, ptr %shape)
  call void @copy_rows(ptr %session, i64 %wide, ptr %data, i64 %rows)
  ret i32 0
refuse:
  %status = call i32 @fail(ptr %session, i32 3, ptr @no_such_state)
  ret i32 %status
}

define i32 @${name}_session_write_state(ptr %session, i32 %number, ptr %shape, ptr %data) {
entry:
  %valid = icmp ult i32 %number, $states
  br i1 %valid, label %check, label %refuse
check:
  %wide = zext i32 %number to i64
  %matched = call i32 @match_shape(ptr %session, i64 %wide, ptr %shape, i1 false)
  %fits = icmp eq i32 %matched, 0
  br i1 %fits, label %allocate, label %done
allocate:
  %bytes = call i64 @bytes_from(i64 %wide, ptr %shape, i64 0)
  %own = call ptr @reserve_next(ptr %session, i64 %wide, i64 %bytes)
  %none = icmp eq ptr %own, null
  br i1 %none, label %done, label %copy
copy:
  call void @llvm.memcpy.p0.p0.i64(ptr %own, ptr %data, i64 %bytes, i1 false)
  call void @adopt(ptr %session, i64 %wide, ptr %shape, i64 1)
  br label %done
done:
  %result = phi i32 [%matched, %check], [2, %allocate], [0, %copy]
  ret i32 %result
refuse:
  %status = call i32 @fail(ptr %session, i32 3, ptr @no_such_state)
  ret i32 %status
}

define ptr @${name}_session_error(ptr %session) {
  %message = call ptr @${name}_error(ptr %session)
  ret ptr %message
}
