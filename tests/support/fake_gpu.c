/* The calls of NVIDIA's driver and of HIP that Stair makes, carried out on the host.
 *
 * A "module" is the path of a shared library that holds the GPU emitter's output, made with the
 * intrinsics of fake_gpu.py. fake_threads.c runs its grids.
 *
 * It is as lazy as a driver may be: a stream's work runs only when something waits for it. And it
 * is stricter: a copy must lie within one allocation, which ends at a page that can't be touched,
 * and a handle works only while its own device is the current one.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum {
    INVALID_VALUE = 1, OUT_OF_MEMORY = 2, INVALID_DEVICE = 101, INVALID_IMAGE = 200,
    INVALID_CONTEXT = 201, INVALID_HANDLE = 400, ILLEGAL_STATE = 401, NOT_FOUND = 500,
    NOT_READY = 600, CAPTURE_UNSUPPORTED = 900, CAPTURE_INVALIDATED = 901,
};
enum { DEVICES = 2, PINNED = -1, ALIGNMENT = 64, NON_BLOCKING = 1, NO_TIMING = 2, RELAXED = 2 };

void run_grid(void *function, const unsigned grid[3], const unsigned block[3], void **given);

/* What tests read. Launches are calls, so those within a graph do not count. */
int live_allocations, live_handles, allocations, waits, launches, graph_launches, captures;
int host_copies, pageable_copies, last_device;
/* A test sets it to have captures fail, as they do when another thread waits for the device. */
int spoils_captures;

#define REQUIRE(condition, status) if (!(condition)) return status
#define TRY(call) for (int status = call; status;) return status

/* The bindings release Python's lock, so each call takes this one until it returns. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void unlock(int *unused) { pthread_mutex_unlock(&lock); }
#define LOCKED __attribute__((cleanup(unlock))) int held = pthread_mutex_lock(&lock)

/* Devices. A context is the address of an element of `contexts`. */

static char contexts[DEVICES];
static _Thread_local int pushed[16], depth, hip_device = -1;
static int current(void) { return depth ? pushed[depth - 1] : hip_device; }
#define ON_DEVICE LOCKED; REQUIRE(current() >= 0, INVALID_CONTEXT)

static int succeed(void) { return 0; }
static int count_devices(int *result) { return *result = DEVICES, 0; }
static int get_device(int *result, unsigned n) { return *result = n, n < DEVICES ? 0 : INVALID_DEVICE; }
static int retain(void **result, int device) { return *result = contexts + device, 0; }
static int push(char *context) { return context ? pushed[depth++] = context - contexts, 0 : INVALID_CONTEXT; }
static int pop(void **context) { return depth ? *context = contexts + pushed[--depth], 0 : INVALID_CONTEXT; }
static int get_hip_device(int *result) { return *result = hip_device < 0 ? 0 : hip_device, 0; }
static int set_hip_device(unsigned n) { return n < DEVICES ? hip_device = n, 0 : INVALID_DEVICE; }
static int name(char *text, int size, int device) { return snprintf(text, size, "Fake %d", device), 0; }

/* By the numbers of the attributes: a small sm_86 and an sm_90, and two sizes of gfx90a. */
static const int CUDA_FACTS[DEVICES][256] = {
    {[10] = 32, [16] = 28, [36] = 7501000, [37] = 192, [39] = 1536, [75] = 8, [76] = 6,
     [81] = 102400, [82] = 65536, [106] = 16},
    {[10] = 32, [16] = 114, [75] = 9}};
static const int HIP_FACTS[DEVICES][10003] = {
    {[57] = 2048, [59] = 4096, [60] = 1200000, [63] = 52, [10002] = 65536}, {[63] = 110}};
static int attribute(int *result, int which, int device) { return *result = CUDA_FACTS[device][which], 0; }
static int hip_attribute(int *result, int which, int device) {
    return (*result = HIP_FACTS[device][which]) ? 0 : INVALID_VALUE;
}
int hipGetDevicePropertiesR0600(char *properties, int device) {
    strcpy(properties + 1160, "gfx90a:xnack-"); /* where gcnArchName is */
    return name(properties, 256, device);
}

/* Streams, and the work that waits on them. A graph is such a list of work too. */

enum { MAX_PARAMETERS = 512 };
typedef struct Stream Stream;
typedef struct { int device, is_timed; Stream *stream; long place; double time; } Event;
typedef struct Work {
    enum { COPY, KERNEL, CALL, STAMP, FOLLOW } kind;
    void *target, *source; /* or a function and its argument, or an event, or another stream */
    size_t size;           /* or the number of parameters, or a place on the other stream */
    unsigned grid[3], block[3];
    struct Work *next;
    uint64_t parameters[];
} Work;
typedef struct { int device; Work *first, *last; } List;
struct Stream { int device, is_spoilt; long given, done; List work, *capture; Stream *next; };

static Stream default_streams[DEVICES] = {{.device = 0, .next = default_streams + 1}, {.device = 1}};
static Stream *streams = default_streams;
static _Thread_local Stream *strict_capture; /* this thread's, unless its mode is relaxed */

static void append(List *list, const Work *work) {
    size_t bytes = sizeof *work + (work->kind == KERNEL ? 8 * work->size : 0);
    Work *copy = memcpy(malloc(bytes), work, bytes);
    copy->next = NULL;
    *(list->first ? &list->last->next : &list->first) = copy, list->last = copy;
}

static int enqueue(Stream *stream, const Work *work) {
    REQUIRE(!stream->is_spoilt, CAPTURE_INVALIDATED);
    append(stream->capture ? stream->capture : &stream->work, work);
    return stream->given += !stream->capture, 0;
}

static void run_until(Stream *stream, long place) {
    for (; stream->done < place; stream->done++) {
        Work *work = stream->work.first;
        void *table[MAX_PARAMETERS];
        struct timespec now;
        switch (work->kind) {
        case COPY: memcpy(work->target, work->source, work->size); break;
        case CALL: ((void (*)(void *))work->target)(work->source); break;
        case FOLLOW: run_until(work->target, work->size); break;
        case STAMP:
            clock_gettime(CLOCK_MONOTONIC, &now);
            ((Event *)work->target)->time = 1e3 * now.tv_sec + now.tv_nsec / 1e6;
            break;
        case KERNEL:
            for (size_t i = 0; i < work->size; i++) table[i] = work->parameters + i;
            last_device = stream->device, run_grid(work->target, work->grid, work->block, table);
        }
        stream->work.first = work->next, free(work);
    }
}

/* CUDA's default stream has the handle 1, and HIP's has 0. */
static int resolve(Stream **stream) {
    if ((uintptr_t)*stream == (depth > 0)) *stream = default_streams + current();
    REQUIRE((uintptr_t)*stream > 2 && (*stream)->device == current(), INVALID_HANDLE);
    return 0;
}
#define ON_STREAM ON_DEVICE; TRY(resolve(&stream))

static int outside_capture(Stream *stream) {
    return stream && stream->capture ? stream->is_spoilt = 1, CAPTURE_UNSUPPORTED : 0;
}

static int create_stream(Stream **result, unsigned flags) {
    ON_DEVICE;
    REQUIRE(flags == NON_BLOCKING, INVALID_VALUE);
    *(*result = malloc(sizeof(Stream))) = (Stream){.device = current(), .next = streams};
    return streams = *result, live_handles++, 0;
}
static int synchronize(Stream *stream) {
    ON_STREAM;
    TRY(outside_capture(stream));
    return waits++, run_until(stream, stream->given), 0;
}
static int call_on_host(Stream *stream, void *function, void *argument) {
    ON_STREAM;
    return enqueue(stream, &(Work){CALL, function, argument});
}

/* Each kind of handle starts with its device. Its memory stays, so that a later use is refused. */
static int destroy(int *handle) {
    ON_DEVICE;
    REQUIRE(handle && *handle == current(), INVALID_HANDLE);
    return *handle = -1, live_handles--, 0;
}

/* Events. */

static int create_event(Event **result, unsigned flags) {
    ON_DEVICE;
    *(*result = malloc(sizeof(Event))) = (Event){current(), !(flags & NO_TIMING)};
    return live_handles++, 0;
}
static int record(Event *event, Stream *stream) {
    ON_STREAM;
    REQUIRE(event->device == current(), INVALID_HANDLE);
    TRY(outside_capture(stream));
    TRY(enqueue(stream, &(Work){STAMP, event}));
    return event->stream = stream, event->place = stream->given, 0;
}
static int follow(Stream *stream, Event *event, unsigned flags) {
    ON_STREAM;
    REQUIRE(event->stream && !flags, INVALID_VALUE);
    TRY(outside_capture(stream));
    return enqueue(stream, &(Work){FOLLOW, event->stream, .size = event->place});
}
static int elapsed(float *milliseconds, Event *start, Event *end) {
    ON_DEVICE;
    REQUIRE(start->is_timed && end->is_timed && start->stream && end->stream, INVALID_HANDLE);
    REQUIRE(start->stream->done >= start->place && end->stream->done >= end->place, NOT_READY);
    return *milliseconds = end->time - start->time, 0;
}

/* Graphs. */

static int begin_capture(Stream *stream, int mode) {
    ON_STREAM;
    REQUIRE(stream != default_streams + current(), CAPTURE_UNSUPPORTED);
    REQUIRE(!stream->capture, ILLEGAL_STATE);
    *(stream->capture = malloc(sizeof(List))) = (List){current()};
    if (mode != RELAXED) strict_capture = stream;
    return stream->is_spoilt = spoils_captures, captures++, 0;
}
static int end_capture(Stream *stream, List **graph) {
    ON_STREAM;
    REQUIRE(stream->capture, ILLEGAL_STATE);
    *graph = stream->is_spoilt ? NULL : stream->capture;
    stream->capture = NULL, stream->is_spoilt = 0, strict_capture = NULL;
    return *graph ? live_handles++, 0 : CAPTURE_INVALIDATED;
}
static int instantiate(List **result, List *graph, unsigned long long flags) {
    ON_DEVICE;
    REQUIRE(graph && graph->device == current() && !flags, INVALID_VALUE);
    return *(*result = malloc(sizeof(List))) = *graph, live_handles++, 0;
}
static int launch_graph(List *graph, Stream *stream) {
    ON_STREAM;
    REQUIRE(graph->device == current(), INVALID_HANDLE);
    TRY(outside_capture(stream));
    for (Work *work = graph->first; work; work = work->next) enqueue(stream, work);
    return graph_launches++, 0;
}

/* Memory. */

typedef struct Block { int device; char *start; size_t size, mapped; struct Block *next; } Block;
static Block *blocks;

static int lies_on(int device, char *start, size_t size) {
    for (Block *block = blocks; block; block = block->next)
        if (block->start <= start && start + size <= block->start + block->size)
            return block->device == device;
    return 0;
}
static int allocate_on(int device, void **result, size_t size) {
    size_t page = getpagesize(), padded = size + -size % ALIGNMENT, inner = size + -size % page;
    REQUIRE(size, INVALID_VALUE);
    REQUIRE(!(size >> 32), OUT_OF_MEMORY);
    TRY(outside_capture(strict_capture));
    char *pages = mmap(NULL, inner + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(pages != MAP_FAILED, OUT_OF_MEMORY);
    memset(pages, 0xFF, inner), mprotect(pages + inner, page, PROT_NONE);
    Block *block = malloc(sizeof *block);
    *block = (Block){device, *result = pages + inner - padded, size, inner + page, blocks};
    return blocks = block, live_allocations++, allocations++, 0;
}
/* It waits for all streams, as real drivers do. */
static int release_on(int device, char *start) {
    Block **link = &blocks;
    while (*link && (*link)->start != start) link = &(*link)->next;
    REQUIRE(*link && (*link)->device == device, INVALID_VALUE);
    TRY(outside_capture(strict_capture));
    for (Stream *each = streams; each; each = each->next) run_until(each, each->given);
    Block *block = *link;
    munmap(start - (uintptr_t)start % getpagesize(), block->mapped);
    return *link = block->next, free(block), live_allocations--, 0;
}
static int allocate(void **result, size_t size) { ON_DEVICE; return allocate_on(current(), result, size); }
static int pin(void **result, size_t size) { ON_DEVICE; return allocate_on(PINNED, result, size); }
static int release(void *start) { ON_DEVICE; return release_on(current(), start); }
static int unpin(void *start) { ON_DEVICE; return release_on(PINNED, start); }

static int copy_with_host(void *device, void *host, Stream *stream, Work *copy) {
    ON_STREAM;
    REQUIRE(lies_on(current(), device, copy->size), INVALID_VALUE);
    host_copies++, pageable_copies += !lies_on(PINNED, host, copy->size);
    return enqueue(stream, copy);
}
static int copy_in(void *to, void *from, size_t size, Stream *stream) {
    return copy_with_host(to, from, stream, &(Work){COPY, to, from, size});
}
static int copy_out(void *to, void *from, size_t size, Stream *stream) {
    return copy_with_host(from, to, stream, &(Work){COPY, to, from, size});
}
static int copy_out_now(void *to, void *from, size_t size) {
    Stream *stream = (Stream *)(uintptr_t)(depth > 0);
    TRY(copy_out(to, from, size, stream));
    return synchronize(stream);
}
static int move(void *to, void *from, size_t size, Stream *stream) {
    ON_STREAM;
    REQUIRE(lies_on(current(), to, size) && lies_on(current(), from, size), INVALID_VALUE);
    return enqueue(stream, &(Work){COPY, to, from, size});
}

/* Kernels. */

typedef struct { int device; void *code; size_t parameters; } Code; /* a module or a kernel */

static int load(Code **module, const char *path) {
    ON_DEVICE;
    void *library = dlopen(path, RTLD_NOW);
    REQUIRE(library, INVALID_IMAGE);
    return *(*module = malloc(sizeof(Code))) = (Code){current(), library}, live_handles++, 0;
}
static void *symbol(Code *module, const char *name, const char *suffix) {
    char spelled[256];
    return snprintf(spelled, sizeof spelled, "%s.%s", name, suffix), dlsym(module->code, spelled);
}
static int find(Code **kernel, Code *module, const char *name) {
    void *code = symbol(module, name, "call");
    REQUIRE(code, NOT_FOUND);
    *(*kernel = malloc(sizeof(Code))) = (Code){module->device, code, *(int *)symbol(module, name, "count")};
    return 0;
}
static int launch(Code *kernel, unsigned gx, unsigned gy, unsigned gz, unsigned x, unsigned y,
                  unsigned z, unsigned shared, Stream *stream, uint64_t **given, void **extra) {
    ON_STREAM;
    REQUIRE(kernel->device == current(), INVALID_HANDLE);
    REQUIRE(gx && gy && gz && x * y * z && x * y * z <= 1024 && !shared && !extra, INVALID_VALUE);
    REQUIRE(kernel->parameters <= MAX_PARAMETERS, INVALID_VALUE);
    Work *work = alloca(sizeof *work + 8 * kernel->parameters);
    *work = (Work){KERNEL, kernel->code, NULL, kernel->parameters, {gx, gy, gz}, {x, y, z}};
    for (size_t i = 0; i < kernel->parameters; i++) work->parameters[i] = *given[i];
    return launches += !stream->capture, enqueue(stream, work);
}

/* Each call by its names in CUDA and in HIP. */

#define CALLS(BOTH) \
    BOTH(Init, Init, succeed) BOTH(DeviceGetCount, GetDeviceCount, count_devices) \
    BOTH(ModuleLoadData, ModuleLoadData, load) BOTH(ModuleGetFunction, ModuleGetFunction, find) \
    BOTH(ModuleUnload, ModuleUnload, destroy) BOTH(LaunchKernel, ModuleLaunchKernel, launch) \
    BOTH(MemAlloc, Malloc, allocate) BOTH(MemFree, Free, release) \
    BOTH(MemHostAlloc, HostMalloc, pin) BOTH(MemFreeHost, HostFree, unpin) \
    BOTH(MemcpyHtoDAsync, MemcpyHtoDAsync, copy_in) BOTH(MemcpyDtoHAsync, MemcpyDtoHAsync, copy_out) \
    BOTH(MemcpyDtoDAsync, MemcpyDtoDAsync, move) BOTH(MemcpyDtoH, MemcpyDtoH, copy_out_now) \
    BOTH(StreamCreate, StreamCreateWithFlags, create_stream) BOTH(StreamDestroy, StreamDestroy, destroy) \
    BOTH(StreamSynchronize, StreamSynchronize, synchronize) BOTH(StreamWaitEvent, StreamWaitEvent, follow) \
    BOTH(LaunchHostFunc, LaunchHostFunc, call_on_host) \
    BOTH(EventCreate, EventCreateWithFlags, create_event) BOTH(EventDestroy, EventDestroy, destroy) \
    BOTH(EventRecord, EventRecord, record) BOTH(EventElapsedTime, EventElapsedTime, elapsed) \
    BOTH(StreamBeginCapture, StreamBeginCapture, begin_capture) \
    BOTH(StreamEndCapture, StreamEndCapture, end_capture) \
    BOTH(GraphInstantiateWithFlags, GraphInstantiateWithFlags, instantiate) \
    BOTH(GraphLaunch, GraphLaunch, launch_graph) BOTH(GraphDestroy, GraphDestroy, destroy) \
    BOTH(GraphExecDestroy, GraphExecDestroy, destroy)

#define CUDA(name, hip_name, own) {"cu" #name, own},
static const struct { const char *name; void *function; } CUDA_CALLS[] = {
    CALLS(CUDA) {"cuDeviceGet", get_device}, {"cuDeviceGetAttribute", attribute}, {"cuDeviceGetName", name},
    {"cuDevicePrimaryCtxRetain", retain}, {"cuCtxPushCurrent", push}, {"cuCtxPopCurrent", pop},
};

int cuGetProcAddress_v2(const char *name, void **function) {
    *function = NULL;
    for (size_t i = 0; i < sizeof CUDA_CALLS / sizeof *CUDA_CALLS; i++)
        if (!strcmp(name, CUDA_CALLS[i].name)) *function = CUDA_CALLS[i].function;
    return 0;
}

#define HIP(cuda_name, name, own) extern __typeof__(own) hip##name __attribute__((alias(#own)));
CALLS(HIP) HIP(, GetDevice, get_hip_device) HIP(, SetDevice, set_hip_device)
HIP(, DeviceGetAttribute, hip_attribute)
