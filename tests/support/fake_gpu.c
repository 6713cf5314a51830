/* The calls of NVIDIA's driver and of HIP that Stair makes, carried out on the host.
 *
 * A "module" is the path of a shared library that holds the GPU emitter's output, made with the
 * intrinsics of fake_gpu.py. fake_threads.c runs its grids.
 */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, INVALID_IMAGE = 200, INVALID_CONTEXT = 201, NOT_FOUND = 500 };

void run_grid(void *function, const unsigned grid[3], const unsigned block[3], void **given);

static _Thread_local int depth;
static char handle;
int live_allocations;

static int launch(void *function, unsigned gx, unsigned gy, unsigned gz, unsigned x, unsigned y,
                  unsigned z, unsigned shared, void *stream, void **given, void **extra) {
    unsigned count = x * y * z;
    if (!(gx && gy && gz && count && stream) || count > 1024 || shared || extra) return INVALID_VALUE;
    return run_grid(function, (unsigned[]){gx, gy, gz}, (unsigned[]){x, y, z}, given), 0;
}

/* By the numbers of the attributes. The one is a small sm_86, and the other a small gfx90a. */
static const int CUDA_FACTS[256] = {[10] = 32, [16] = 28, [36] = 7501000, [37] = 192, [39] = 1536,
                                    [75] = 8, [76] = 6, [81] = 102400, [82] = 65536, [106] = 16};
static const int HIP_FACTS[10003] = {[57] = 2048, [59] = 4096, [60] = 1200000, [63] = 52, [10002] = 65536};
static int attribute(int *result, int which) { return (*result = CUDA_FACTS[which]) ? 0 : INVALID_VALUE; }
static int hip_attribute(int *result, int which) { return (*result = HIP_FACTS[which]) ? 0 : INVALID_VALUE; }

static int succeed(void) { return 0; }
static int give_zero(int *result) { return *result = 0; }
static int give_one(int *result) { return *result = 1, 0; }
static int give_handle(void **result) { return *result = &handle, 0; }
static int push(void *context) { return depth++, context ? 0 : INVALID_CONTEXT; }
static int pop(void **context) { return *context = &handle, depth-- ? 0 : INVALID_CONTEXT; }
static int copy(void *to, void *from, size_t bytes, void *stream) {
    return to && from && stream ? memcpy(to, from, bytes), 0 : INVALID_VALUE;
}
static int release(void *memory) { return free(memory), live_allocations--, 0; }
static int allocate(void **result, size_t bytes) {
    if (!bytes) return INVALID_VALUE;
    if (bytes >> 32 || posix_memalign(result, 256, bytes)) return OUT_OF_MEMORY;
    return memset(*result, 0xFF, bytes), live_allocations++, 0;
}
static int allocate_in_context(void **result, size_t bytes) {
    return depth ? allocate(result, bytes) : INVALID_CONTEXT;
}
static int load(void **module, const char *path) {
    return (*module = dlopen(path, RTLD_NOW)) ? 0 : INVALID_IMAGE;
}
static int find(void **function, void *module, const char *name) {
    char spelled[256];
    snprintf(spelled, sizeof spelled, "%s.call", name);
    return (*function = dlsym(module, spelled)) ? 0 : NOT_FOUND;
}

static const struct { const char *name; void *function; } CUDA[] = {
    {"cuInit", succeed}, {"cuDeviceGetCount", give_one}, {"cuDeviceGet", give_zero},
    {"cuDeviceGetAttribute", attribute}, {"cuDevicePrimaryCtxRetain", give_handle},
    {"cuCtxPushCurrent", push}, {"cuCtxPopCurrent", pop}, {"cuModuleLoadData", load},
    {"cuModuleGetFunction", find}, {"cuModuleUnload", succeed}, {"cuMemAlloc", allocate_in_context},
    {"cuMemFree", release}, {"cuStreamCreate", give_handle}, {"cuStreamDestroy", succeed},
    {"cuStreamSynchronize", succeed}, {"cuMemcpyHtoDAsync", copy}, {"cuMemcpyDtoHAsync", copy},
    {"cuMemcpyDtoDAsync", copy}, {"cuLaunchKernel", launch},
};

int cuGetProcAddress_v2(const char *name, void **function) {
    *function = NULL;
    for (size_t i = 0; i < sizeof CUDA / sizeof *CUDA; i++)
        if (!strcmp(name, CUDA[i].name)) *function = CUDA[i].function;
    return 0;
}

#define HIP(name, own) extern __typeof__(own) hip##name __attribute__((alias(#own)));
HIP(Init, succeed) HIP(GetDeviceCount, give_one) HIP(GetDevice, give_zero) HIP(SetDevice, succeed)
HIP(ModuleLoadData, load) HIP(ModuleGetFunction, find) HIP(ModuleUnload, succeed)
HIP(Malloc, allocate) HIP(Free, release) HIP(StreamCreateWithFlags, give_handle)
HIP(StreamDestroy, succeed) HIP(StreamSynchronize, succeed) HIP(MemcpyHtoDAsync, copy)
HIP(MemcpyDtoHAsync, copy) HIP(MemcpyDtoDAsync, copy) HIP(ModuleLaunchKernel, launch)
HIP(DeviceGetAttribute, hip_attribute)

int hipGetDevicePropertiesR0600(char *properties) {
    return strcpy(properties + 1160, "gfx90a:xnack-"), 0; /* where gcnArchName is */
}
