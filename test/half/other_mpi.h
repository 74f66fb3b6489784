/* As much of an MPI as libgpuring needs, with MPICH's kind of handle: an int. */
#ifndef TEST_HALF_OTHER_MPI_H
#define TEST_HALF_OTHER_MPI_H

#include <stdint.h>

typedef void user_function_t(void *in, void *in_out, int *length, int *datatype);

#pragma GCC visibility push(default)
int PMPI_Info_create(int *info);
int PMPI_Info_free(int *info);
int PMPI_Type_size_x(int datatype, int64_t *size);
int PMPI_Type_get_extent_x(int datatype, int64_t *lower_bound, int64_t *extent);
int PMPI_Type_get_true_extent_x(int datatype, int64_t *lower_bound, int64_t *extent);
int PMPI_Type_get_name(int datatype, char *name, int *length);
int PMPI_Type_get_envelope(int datatype, int *integers, int *addresses, int *types, int *combiner);
int PMPI_Type_get_contents(int datatype, int integer_count, int address_count, int type_count,
                           int *integers, void *addresses, int *types);
int PMPI_Type_free(void *datatype);

/* Applies the function to one element of a type of four bytes. */
void reduce_one(user_function_t *function, void *in, void *in_out);
#pragma GCC visibility pop

#endif
