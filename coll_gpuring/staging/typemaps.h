/* An argument's datatypes as the pack kernel reads them: as large as their descriptions are. */
#ifndef GPURING_STAGING_TYPEMAPS_H
#define GPURING_STAGING_TYPEMAPS_H

#include "call/argument.h"
#include "cuda/typemap.h"
#include "support/array.h"

/* Zeroed, it is empty. */
typedef struct {
    ARRAY(typemap_loop_t) loops;
    uint32_t *roots;    /* per part; only those that are not dense have one */
    uint64_t alignment; /* all lengths, displacements and strides, ORed */
} typemaps_t;

bool typemaps_build(typemaps_t *typemaps, const argument_t *argument);
void typemaps_release(typemaps_t *typemaps);

#endif
