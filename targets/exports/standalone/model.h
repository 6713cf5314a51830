/* A model that Stair compiled for $processor.
 *
 * An instance serves one call at a time. Any number of instances may run at once.
 *$tensor_list
 */
#ifndef ${NAME}_H
#define ${NAME}_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifndef STAIR_TYPES_VERSION_1
#define STAIR_TYPES_VERSION_1

typedef enum {
    STAIR_OK,
    STAIR_BAD_WEIGHTS,   /* the file can't be read, is damaged, or is not this model's */
    STAIR_OUT_OF_MEMORY,
    STAIR_BAD_ARGUMENT,  /* such as sizes that the model does not accept */
    STAIR_BAD_DATA,      /* such as an index that is out of range */
    STAIR_BAD_PROCESSOR  /* it lacks instructions that the model was compiled for */
} stair_status;

/* An input or an output. Its elements are dense and in row-major order.
 * One of fewer than 8 bits is in the low bits of its own byte. */
typedef struct {
    const char *name;
    const char *type;        /* "float32", "int64", "bool", ... */
    int64_t element_bytes;
    int64_t rank;
    const int64_t *symbols;  /* for each dimension, the number of the size that it is, or -1 */
    int64_t is_late;         /* 1 for an output whose shape depends on the data */
    const int64_t *shape;    /* at the current sizes; if it depends on data, after the last run */
    int64_t bytes;
} stair_tensor;

#endif

#define ${NAME}_INPUTS $inputs
#define ${NAME}_OUTPUTS $outputs
#define ${NAME}_SIZES $sizes
$edge
typedef struct $name $name;

/* Reads the weights, of which all instances share one copy, and starts the threads: 1 to 1024, or
 * 0 for one on each physical core that the process may use. */
stair_status ${name}_create(const char *weights_path, int threads, $name **instance);

/* The same with the content of the file, which is not needed after the call. */
stair_status ${name}_create_from_memory(
    const void *weights, int64_t bytes, int threads, $name **instance);

void ${name}_destroy($name *instance);

/* These give NULL for a number that is out of range. */
const stair_tensor *${name}_input(const $name *instance, int number);
const stair_tensor *${name}_output(const $name *instance, int number);
const char *${name}_size_name(int number);

/* Sets all ${NAME}_SIZES symbolic sizes, which start as 1, and so the tensors' shapes. */
stair_status ${name}_set_sizes($name *instance, const int64_t *sizes);

/* Takes the address of each input and output. No output may overlap another tensor.
 * For an output whose size depends on data it sets the address instead, to memory that lasts until
 * the next run. */
stair_status ${name}_run($name *instance, const void *const *inputs, void **outputs);

/* Frees the working memory, which is as large as the largest run has needed, and with it the
 * outputs whose sizes depend on data. The next run allocates what it needs. */
void ${name}_release_memory($name *instance);

/* The cause of the instance's last failure. With NULL, it is that of a failed create. */
const char *${name}_error(const $name *instance);
$sessions
#ifdef __cplusplus
}
#endif

#endif
