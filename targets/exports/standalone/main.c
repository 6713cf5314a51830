/* Runs the model on raw tensors:
 *
 *     cc main.c model.o -lm -lpthread      (on Windows: gcc main.c model.dll)
 *     ./a.out model.weights [SIZE=VALUE...] IN.bin... OUT.bin...
 *
 * A symbolic size that is not given follows from the length of an input's file. Of several in one
 * input, the last does, and the others are 1.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model.h"

static $name *instance;
static int64_t sizes[${NAME}_SIZES + 1];
static int is_settled[${NAME}_SIZES + 1];

static void fail(const char *subject, const char *cause) {
    fprintf(stderr, "%s: %s\n", subject, cause);
    exit(1);
}

static void *allocate(int64_t bytes) {
    void *memory = calloc((size_t)bytes + 1, 1);
    if (!memory) fail("calloc", "out of memory");
    return memory;
}

static void *read_file(const char *path, int64_t *bytes) {
    FILE *file = fopen(path, "rb");
    if (!file || fseek(file, 0, SEEK_END) || (*bytes = ftell(file)) < 0) fail(path, "can't be read");
    void *data = allocate(*bytes);
    rewind(file);
    if (fread(data, 1, (size_t)*bytes, file) != (size_t)*bytes) fail(path, "can't be read");
    fclose(file);
    return data;
}

static int take_size(const char *argument) {
    for (int i = 0; i < ${NAME}_SIZES; i++) {
        size_t length = strlen(${name}_size_name(i));
        if (!strncmp(argument, ${name}_size_name(i), length) && argument[length] == '=') {
            sizes[i] = atoll(argument + length + 1);
            return is_settled[i] = 1;
        }
    }
    return 0;
}

static void infer_size(const stair_tensor *input, int64_t bytes) {
    int64_t last = -1, others = input->element_bytes, power = 0;
    for (int d = 0; d < input->rank; d++)
        if (input->symbols[d] >= 0 && !is_settled[input->symbols[d]]) last = input->symbols[d];
    for (int d = 0; d < input->rank; d++) {
        int64_t symbol = input->symbols[d];
        if (symbol >= 0) is_settled[symbol] = 1;
        if (symbol >= 0 && symbol == last) power++;
        else others *= symbol < 0 ? input->shape[d] : sizes[symbol];
    }
    for (int64_t size = 0; last >= 0 && others > 0; size++) {
        int64_t total = others;
        for (int i = 0; i < power; i++) total *= size;
        sizes[last] = size;
        if (total >= bytes) break;
    }
}

int main(int count, char **arguments) {
    const void *inputs[${NAME}_INPUTS + 1];
    void *outputs[${NAME}_OUTPUTS];
    int64_t lengths[${NAME}_INPUTS + 1];
    int first = 2;

    for (int i = 0; i < ${NAME}_SIZES; i++) sizes[i] = 1;
    while (first < count && take_size(arguments[first])) first++;
    if (count - first != ${NAME}_INPUTS + ${NAME}_OUTPUTS) {
        fprintf(stderr, "usage: %s model.weights [SIZE=VALUE...] IN.bin... OUT.bin...\n", arguments[0]);
        fprintf(stderr, "with %d inputs and %d outputs\n", ${NAME}_INPUTS, ${NAME}_OUTPUTS);
        return 2;
    }
    char **paths = arguments + first;
    if (${name}_create(arguments[1], 0, &instance)) fail(arguments[1], ${name}_error(NULL));

    for (int i = 0; i < ${NAME}_INPUTS; i++) {
        inputs[i] = read_file(paths[i], &lengths[i]);
        infer_size(${name}_input(instance, i), lengths[i]);
    }
    if (${name}_set_sizes(instance, sizes)) fail("sizes", ${name}_error(instance));
    for (int i = 0; i < ${NAME}_INPUTS; i++) {
        const stair_tensor *input = ${name}_input(instance, i);
        if (input->bytes != lengths[i]) {
            fprintf(stderr, "%s has %lld bytes, but the input %s needs %lld\n", paths[i],
                    (long long)lengths[i], input->name, (long long)input->bytes);
            return 1;
        }
    }
    for (int i = 0; i < ${NAME}_OUTPUTS; i++) {
        const stair_tensor *output = ${name}_output(instance, i);
        outputs[i] = output->is_late ? NULL : allocate(output->bytes);
    }

    if (${name}_run(instance, inputs, outputs)) fail("run", ${name}_error(instance));

    for (int i = 0; i < ${NAME}_OUTPUTS; i++) {
        const stair_tensor *output = ${name}_output(instance, i);
        const char *path = paths[${NAME}_INPUTS + i];
        size_t bytes = (size_t)output->bytes;
        FILE *file = fopen(path, "wb");
        if (!file || (bytes && fwrite(outputs[i], 1, bytes, file) != bytes) || fclose(file))
            fail(path, "can't be written");
        printf("%s: %s[", output->name, output->type);
        for (int d = 0; d < output->rank; d++) printf("%s%lld", d ? ", " : "", (long long)output->shape[d]);
        printf("]\n");
        if (!output->is_late) free(outputs[i]);
    }
    for (int i = 0; i < ${NAME}_INPUTS; i++) free((void *)inputs[i]);
    ${name}_destroy(instance);
    return 0;
}
