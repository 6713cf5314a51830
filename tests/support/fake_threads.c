/* A grid's blocks and threads on the host, for the intrinsics that fake_gpu.py gives the emitter.
 *
 * A block's threads are coroutines. The last block runs first, and in it the last thread.
 */
#undef _FORTIFY_SOURCE /* it forbids a jump to another stack */
#include <setjmp.h>
#include <ucontext.h>

enum { MAX_THREADS = 1024, STACK = 1 << 16 };

static unsigned ids[6];
static jmp_buf scheduler, threads[MAX_THREADS];
static char stacks[MAX_THREADS][STACK], finished[MAX_THREADS];
static unsigned current, started;
static void (*kernel)(void **), **parameters;

/* Unlike swapcontext, these jumps make no system call. */
static void yield(void) {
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
void wait_for_block(void) { yield(); }

/* A coroutine never ends: it is the same thread of each block of each launch. */
static void thread(void) {
    for (;;) {
        yield();
        kernel(parameters);
        finished[current] = 1;
    }
}

static void start_thread(void) {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = stacks[current], context.uc_stack.ss_size = STACK;
    makecontext(&context, thread, 0);
    if (!_setjmp(scheduler)) setcontext(&context);
}

/* `given` is the table of the parameters' addresses. Only one grid may run at a time. */
void run_grid(void *function, const unsigned grid[3], const unsigned block[3], void **given) {
    unsigned x = block[0], y = block[1], count = x * y * block[2];
    kernel = function, parameters = given;
    while (started < count) current = started++, start_thread();
    for (unsigned number = grid[0] * grid[1] * grid[2]; number--;) {
        ids[0] = number % grid[0], ids[1] = number / grid[0] % grid[1];
        ids[2] = number / grid[0] / grid[1];
        for (unsigned i = 0; i < count; i++) finished[i] = 0;
        for (unsigned left = count; left;)
            for (current = count; current--;)
                if (!finished[current]) {
                    ids[3] = current % x, ids[4] = current / x % y, ids[5] = current / x / y;
                    resume();
                    left -= finished[current];
                }
    }
}
