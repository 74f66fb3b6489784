/*
 * What gpuring adds to MPI. Link with -lgpuring.
 *
 * The half-precision reductions work with any MPI:
 *
 *     MPI_Op sum;
 *     MPI_Op_create(gpuring_bf16_sum, 1, &sum);
 *     MPI_Allreduce(MPI_IN_PLACE, gradients, count, MPI_UINT16_T, sum, comm);
 *
 * The functions work on host memory. The gpuring component recognises a commutative operator that
 * was made directly from one of them, and reduces GPU memory with a kernel in its place.
 *
 * The datatype only says where the numbers lie: it must have an even size and no gaps, and holds
 * one number for every two bytes. Any other ends the process with a message, and so does one of
 * floats or wider numbers, unless the component returns an MPI error for that.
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

/*
 * Averages, for Allreduce, Reduce and Reduce_scatter in all their forms. Make a commutative
 * operator of them, as above. They need the gpuring component, and without it end the process with
 * a message.
 *
 * gpuring_avg takes predefined real and complex types with numbers of up to 64 bits.
 */
MPI_User_function gpuring_avg;
MPI_User_function gpuring_fp16_avg;
MPI_User_function gpuring_bf16_avg;

/*
 * An MPI_Alltoallv for ranks that all know the whole matrix of counts, and so exchange no sizes.
 * Rank i sends counts[i * size + j] elements to rank j. In both buffers, the blocks follow one
 * another in rank order. It works with any MPI, on an intracommunicator.
 */
int gpuring_alltoallvc(const void *sendbuf, const int counts[], MPI_Datatype sendtype,
                       void *recvbuf, MPI_Datatype recvtype, MPI_Comm comm);

/* Whether gpuring serves the communicator's collectives. It works with any MPI. */
int gpuring_is_active(MPI_Comm comm);

/*
 * Puts one round of a persistent collective on a CUDA stream: it reads what earlier work there has
 * written, and later work sees its result. All ranks must have made the request with the info key
 * gpuring_enqueue set to "true". The request is inactive before and after. Without the component,
 * this ends the process with a message.
 */
int gpuring_enqueue(MPI_Request *request, void *stream);

/*
 * Whether gpuring_enqueue returns at once for this request, and can be captured in a graph.
 * Otherwise it waits for the stream and runs the call. All ranks get the same answer.
 */
int gpuring_is_queued(MPI_Request request);

/*
 * Raises an error if a round of the request was ended, as by coll_gpuring_timeout. It does not
 * wait. Only a program whose errors are not fatal needs to ask.
 */
int gpuring_check(MPI_Request request);

#ifdef __cplusplus
}
#endif

#endif
