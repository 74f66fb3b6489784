/* libgpuring under an MPI of another ABI. Both are loaded with RTLD_LOCAL, as Python would. */
#include "other_mpi.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static void *load(const char *path, const char *name)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    void *function = library != NULL ? dlsym(library, name) : NULL;
    if (function == NULL) {
        fprintf(stderr, "%s\n", dlerror());
        exit(EXIT_FAILURE);
    }
    return function;
}

int main(void)
{
    __typeof__(reduce_one) *reduce = load("other_mpi.so", "reduce_one");
    uint16_t ones[] = {0x3c00, 0x3c00, 0x3c00};
    uint16_t twos[] = {0x4000, 0x4000, 0x4000};
    reduce(load("libgpuring.so.0", "gpuring_fp16_sum"), ones, twos);
    printf("%04x %04x %04x\n", twos[0], twos[1], twos[2]);
    return EXIT_SUCCESS;
}
