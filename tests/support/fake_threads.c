/* A grid's blocks and threads on the host, for the intrinsics that fake_gpu.py gives the emitter.
 *
 * A block's threads are coroutines. The last block runs first, and in it the last thread. A
 * subgroup runs on to the next barrier before another starts, so its shuffles order no memory.
 */
#undef _FORTIFY_SOURCE /* it forbids a jump to another stack */
#include <assert.h>
#include <setjmp.h>
#include <ucontext.h>

enum { MAX_THREADS = 1024, STACK = 1 << 16, MAX_SUBGROUP = 64 };
enum state { READY, EXCHANGING, AT_BARRIER, FINISHED };

static unsigned ids[6];
static jmp_buf scheduler, threads[MAX_THREADS];
static char stacks[MAX_THREADS][STACK];
static enum state states[MAX_THREADS];
static unsigned current, started;
static void (*kernel)(void **), **parameters;

/* Unlike swapcontext, these jumps make no system call. */
static void yield(enum state state) {
    states[current] = state;
    if (!_setjmp(threads[current])) _longjmp(scheduler, 1);
}
static void resume(void) {
    if (!_setjmp(scheduler)) _longjmp(threads[current], 1);
}

int id_block_x(void) { return ids[0]; }
int id_block_y(void) { return ids[1]; }
int id_block_z(void) { return ids[2]; }
int id_thread_x(void) { return ids[3]; }
int id_thread_y(void) { return ids[4]; }
int id_thread_z(void) { return ids[5]; }
void wait_for_block(void) { yield(AT_BARRIER); }

void wait_for_subgroup(void) { yield(EXCHANGING); }
unsigned thread_number(void) { return current; }

/* A coroutine never ends: it is the same thread of each block of each launch. */
static void thread(void) {
    for (;;) {
        yield(FINISHED);
        kernel(parameters);
    }
}

static void start_thread(void) {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = stacks[current], context.uc_stack.ss_size = STACK;
    makecontext(&context, thread, 0);
    if (!_setjmp(scheduler)) setcontext(&context);
}

/* Gives whether the threads from `first` to `end` wait at a barrier, and so have more to do. */
static int run_subgroup(unsigned first, unsigned end, const unsigned block[3]) {
    for (;;) {
        unsigned counts[FINISHED + 1] = {0};
        for (current = end; current-- > first; counts[states[current]]++) {
            ids[3] = current % block[0], ids[4] = current / block[0] % block[1];
            ids[5] = current / block[0] / block[1];
            if (states[current] != FINISHED) resume();
        }
        if (!counts[EXCHANGING]) return counts[AT_BARRIER] > 0;
        assert(counts[EXCHANGING] == end - first && "only some threads reach a subgroup's op");
    }
}

/* `given` is the table of the parameters' addresses. Only one grid may run at a time. */
void run_grid(void *function, const unsigned grid[3], const unsigned block[3], void **given) {
    unsigned count = block[0] * block[1] * block[2];
    kernel = function, parameters = given;
    while (started < count) current = started++, start_thread();
    for (unsigned number = grid[0] * grid[1] * grid[2]; number--;) {
        ids[0] = number % grid[0], ids[1] = number / grid[0] % grid[1];
        ids[2] = number / grid[0] / grid[1];
        for (unsigned i = 0; i < count; i++) states[i] = READY;
        for (int waits = 1; waits;) {
            waits = 0;
            for (unsigned end = count, first; end; end = first) {
                first = (end - 1) / MAX_SUBGROUP * MAX_SUBGROUP;
                waits |= run_subgroup(first, end, block);
            }
        }
    }
}
