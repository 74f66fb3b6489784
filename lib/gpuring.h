/*
 * Half-precision reductions for any MPI. Link with -lgpuring.
 *
 *     MPI_Op sum;
 *     MPI_Op_create(gpuring_bf16_sum, 1, &sum);
 *     MPI_Allreduce(MPI_IN_PLACE, gradients, count, MPI_UINT16_T, sum, comm);
 *
 * The functions work on host memory. The gpuring component recognises a commutative operator that
 * was made directly from one of them, and reduces GPU memory with a kernel in its place.
 *
 * The datatype only says where the numbers lie: it must have an even size and no gaps, and holds
 * one number for every two bytes. Any other ends the process with a message.
 *
 * Sums round to nearest even. A minimum or maximum is NaN if any operand is, and puts -0 below +0.
 */
#ifndef GPURING_H
#define GPURING_H

#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

/* IEEE 754's binary16: CUDA's __half, and C's _Float16. */
MPI_User_function gpuring_fp16_sum;
MPI_User_function gpuring_fp16_min;
MPI_User_function gpuring_fp16_max;

/* bfloat16: CUDA's __nv_bfloat16. */
MPI_User_function gpuring_bf16_sum;
MPI_User_function gpuring_bf16_min;
MPI_User_function gpuring_bf16_max;

#ifdef __cplusplus
}
#endif

#endif
