/* The half-precision operators of gpuring.h, which is not included because it needs an MPI's
 * header. */
#include "datatype.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine/host_fold.h"

typedef void user_function_t(void *in, void *in_out, int *length, void *datatype);

/* An MPI_User_function cannot return an error, so this ends the process. */
static layout_t require_halves(const char *function, const void *datatype, const void *caller)
{
    layout_t type;
    if (!datatype_layout(datatype, caller, &type)) {
        fprintf(stderr, "%s: cannot ask MPI about the datatype. MPI must be a shared library.\n",
                function);
        abort();
    }
    if (type.has_wider_floats) {
        fprintf(stderr,
                "%s: the operator is for half precision, but the datatype has wider "
                "floating-point numbers. Convert them, or use a predefined operator.\n",
                function);
        abort();
    }
    if (type.size % 2 != 0 || type.extent != type.size || type.true_extent != type.size) {
        fprintf(stderr,
                "%s: the datatype needs an even size and no gaps, like MPI_UINT16_T, but has "
                "size %" PRId64 ", extent %" PRId64 " and true extent %" PRId64 ".\n",
                function, type.size, type.extent, type.true_extent);
        abort();
    }
    return type;
}

static void reduce(reduction_t reduction, const char *in, char *in_out, int length, layout_t type)
{
    void *to = in_out + type.true_lower_bound;
    const void *from[] = {in + type.true_lower_bound, to};
    host_fold(reduction, &(fold_t){(size_t)length * (size_t)type.size, &to, 1, from, .sources = 2});
}

#define DEFINE_FUNCTION(name, T)                                                   \
    __attribute__((visibility("default"))) user_function_t gpuring_##T##_##name;   \
    void gpuring_##T##_##name(void *in, void *in_out, int *length, void *datatype) \
    {                                                                              \
        reduce(REDUCTION_##name##_##T, in, in_out, *length,                        \
               require_halves(__func__, datatype, __builtin_return_address(0)));   \
    }

FOR_EACH_LIBRARY_REDUCTION(DEFINE_FUNCTION)
