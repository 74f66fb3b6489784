/*
 * The averages of gpuring.h. They are only names, which the component recognises: a user's function
 * is not told which fold is the last.
 */
#include <stdio.h>
#include <stdlib.h>

typedef void user_function_t(void *in, void *in_out, int *length, void *datatype);

/* An MPI_User_function cannot return an error, and a sum would pass for the average. */
static void refuse(const char *function, int length)
{
    if (length > 0) {
        fprintf(
            stderr,
            "%s: only the gpuring component computes averages. Run with --mca coll gpuring, and "
            "give MPI_Op_create this function itself.\n",
            function);
        abort();
    }
}

#define DEFINE_AVERAGE(name)                                       \
    __attribute__((visibility("default"))) user_function_t name;   \
    void name(void *in, void *in_out, int *length, void *datatype) \
    {                                                              \
        (void)in, (void)in_out, (void)datatype;                    \
        refuse(__func__, *length);                                 \
    }

/* NOLINTBEGIN(readability-non-const-parameter) */
DEFINE_AVERAGE(gpuring_avg)
DEFINE_AVERAGE(gpuring_fp16_avg)
DEFINE_AVERAGE(gpuring_bf16_avg)
/* NOLINTEND(readability-non-const-parameter) */
