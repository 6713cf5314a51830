/* The vendors' shuffles and matrix instructions, as their documents describe them.
 *
 * This shares nothing with Stair's table of layouts. NVIDIA's PTX ISA gives each element's row and
 * column from its thread, and AMD's CDNA 3 ISA gives its thread from its row and column.
 */
#include <assert.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { MAX_THREADS = 1024, WORDS = 16 };
enum type { F16, BF16, TF32, S8 };
typedef uint32_t Registers[WORDS];

void wait_for_subgroup(void);
unsigned thread_number(void);

static int has(const char *name, const char *part) { return strstr(name, part) != NULL; }
static int per_register(enum type type) { return type == S8 ? 4 : type == TF32 ? 1 : 2; }
static float as_float(uint32_t bits) {
    float value;
    return memcpy(&value, &bits, 4), value;
}

/* Element `i` of the registers, in which they lie from the low bits up. */
static double element(const uint32_t *registers, enum type type, int i) {
    if (type == S8) return (int8_t)(registers[i / 4] >> i % 4 * 8);
    if (type == TF32) return as_float(registers[i] & 0xFFFFE000);
    uint32_t half = registers[i / 2] >> i % 2 * 16 & 0xFFFF;
    if (type == BF16) return as_float(half << 16);
    uint32_t exponent = half >> 10 & 31, fraction = half & 1023;
    double size = exponent == 31 ? as_float(0x7F800000 | fraction << 13)
                  : exponent     ? (1024.0 + fraction) * (1 << exponent) / (1 << 25)
                                 : fraction / (double)(1 << 24);
    return half >> 15 ? -size : size;
}

static uint32_t add(uint32_t sum, double product, enum type type) {
    if (type == S8) return sum + (int32_t)product;
    float total = as_float(sum) + product;
    return memcpy(&sum, &total, 4), sum;
}

static void mma(const char *name, Registers *warp, int own, uint32_t *d) {
    int M, N, K;
    sscanf(name, "nvvm.mma.m%dn%dk%d", &M, &N, &K);
    enum type type = has(name, "s8") ? S8 : has(name, "bf16") ? BF16 : has(name, "tf32") ? TF32 : F16;
    int in_a = M * K / 32, in_b = K * N / 32;
    int b_at = in_a / per_register(type), c_at = b_at + in_b / per_register(type);
    double A[16][32], B[32][8];
    for (int lane = 0; lane < 32; lane++) {
        int group = lane >> 2, in_group = lane % 4, row, col;
        for (int i = 0; i < in_a; i++) {
            if (type == TF32) {
                row = i == 0 || i == 2 ? group : group + 8;
                col = i == 0 || i == 1 ? in_group : in_group + 4;
            } else if (type == S8) {
                row = i < 4 || (8 <= i && i < 12) ? group : group + 8;
                col = in_group * 4 + (i & 3) + (i < 8 ? 0 : 16);
            } else {
                row = i < 2 || (4 <= i && i < 6) ? group : group + 8;
                col = in_group * 2 + (i & 1) + (i < 4 ? 0 : 8);
            }
            A[row][col] = element(warp[lane], type, i);
        }
        for (int i = 0; i < in_b; i++) {
            if (type == TF32) row = i == 0 ? in_group : in_group + 4;
            else if (type == S8) row = in_group * 4 + (i & 3) + (i < 4 ? 0 : 16);
            else row = in_group * 2 + (i & 1) + (i < 2 ? 0 : 8);
            B[row][group] = element(warp[lane] + b_at, type, i);
        }
    }
    for (int i = 0; i < M * N / 32; i++) {
        int row = (own >> 2) + (i < 2 ? 0 : 8), col = own % 4 * 2 + (i & 1);
        double product = 0;
        for (int k = 0; k < K; k++) product += A[row][k] * B[k][col];
        d[i] = add(warp[own][c_at + i], product, type);
    }
}

/* For the instructions that have one block. */
static void mfma(const char *name, Registers *wave, int own, uint32_t *d) {
    int M, N, K;
    sscanf(name, "amdgcn.mfma.%*3s.%dx%dx%d", &M, &N, &K);
    enum type type = has(name, "i8") ? S8 : has(name, "bf16") ? BF16 : has(name, "xf32") ? TF32 : F16;
    int K_L = K / (64 / M), H = 4, M_I = 64 / N, registers = K_L / per_register(type);
    const uint32_t *c = wave[own] + 2 * registers, *modifiers = c + M * N / 64;
    assert(!modifiers[0] && !modifiers[1] && !modifiers[2]);
    for (int i = 0; i < M; i++)
        for (int j = 0; j < N; j++) {
            if (j + N * (i / H % M_I) != own) continue;
            int item = i % H + H * (i / (H * M_I));
            double product = 0;
            for (int k = 0; k < K; k++)
                product += element(wave[i + M * (k / K_L)], type, k % K_L) *
                           element(wave[j + N * (k / K_L)] + registers, type, k % K_L);
            d[item] = add(c[item], product, type);
        }
}

static void run(const char *name, Registers *subgroup, unsigned size, unsigned own, uint32_t *result) {
    const uint32_t *operands = subgroup[own];
    if (has(name, "nvvm.mma")) mma(name, subgroup, own, result);
    else if (has(name, "amdgcn.mfma")) mfma(name, subgroup, own, result);
    else if (has(name, "shfl.sync.bfly")) { /* the members, the value, the bits, and the last lane */
        assert(operands[0] == 0xFFFFFFFF);
        unsigned other = own ^ (operands[2] & 31);
        *result = subgroup[other <= (operands[3] & 31) ? other : own][1];
    } else if (has(name, "ds.swizzle")) { /* the value, and three masks of five bits */
        unsigned masks = operands[1];
        assert(!(masks >> 15));
        *result = subgroup[(own & 32) | (((own & masks) | masks >> 5) ^ masks >> 10) & 31][0];
    } else if (has(name, "ds.bpermute")) /* a lane's address in bytes, and the value */
        *result = subgroup[operands[0] / 4 % size][1];
    else { /* the lower lanes in one half of a mask, and what to add them to */
        assert(has(name, "mbcnt"));
        uint32_t lower = ((1ull << own) - 1) >> (has(name, ".hi") ? 32 : 0);
        *result = __builtin_popcount(operands[0] & lower) + operands[1];
    }
}

/* `words` has an intrinsic's operands, and gets its results. The second wait keeps a thread from
 * offering its next operands before all have read these. */
void in_subgroup(const char *name, uint32_t *words, unsigned size) {
    static Registers offered[MAX_THREADS];
    unsigned own = thread_number();
    memcpy(offered[own], words, sizeof(Registers));
    wait_for_subgroup();
    run(name, offered + own / size * size, size, own % size, words);
    wait_for_subgroup();
}
