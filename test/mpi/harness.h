/* Shared by the MPI test programs, which know nothing of gpuring's insides. */
#ifndef TEST_MPI_HARNESS_H
#define TEST_MPI_HARNESS_H

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifdef WITH_CUDA
#include <cuda.h>
#define CUDA_OK(call) EXPECT((call) == CUDA_SUCCESS, "%s failed", #call)
#endif

#if OMPI_MAJOR_VERSION == 4
#include <mpi-ext.h>
#define INIT(Collective) MPIX_##Collective##_init
#else
#define INIT(Collective) MPI_##Collective##_init
#endif

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* Ends the job, with the test's context, unless the condition holds. */
#define EXPECT(condition, ...) ((condition) ? (void)0 : give_up(__FILE__, __LINE__, __VA_ARGS__))

_Noreturn void give_up(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void set_context(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* If set, runs after a failure has been printed and before the job ends. */
extern void (*explain_failure)(void);

extern int world_rank, world_size;

/* Zeroed, and never null. */
void *allocate_array(int count, size_t size);

typedef struct {
    const char *name;
    void (*run)(void);
} test_t;

/* Runs the tests that the arguments name between MPI_Init and MPI_Finalize. */
int run_tests(int argc, char **argv, const test_t *tests, int count);

/*
 * A barrier of all ranks in which no call advances. Tests order events with it, since a rank that
 * is kept from the CPU overturns an order that rests on sleeps.
 */
void meet_outside_mpi(void);

/* For ranks that come to one meeting from either side of a step, which some then take first. */
void meet_if(bool is_here);

/* Duplicates of MPI_COMM_WORLD. A forgiving one returns its errors. */
MPI_Comm fresh_comm(void);
MPI_Comm forgiving_comm(void);

/* Makes the primary context of a GPU, modulo their number, current. */
void use_gpu(int ordinal);

/* One of the software device's counters. Ends the job as skipped on a real GPU. */
uint64_t device_counter(const char *name);
uint64_t device_counter_or(const char *name, uint64_t on_a_gpu);

typedef enum {
    HOST,
    DEVICE,
    MANAGED,
    PINNED,
    POOL,
    VMM,       /* two mappings, which meet in the middle of the data */
    HOST_PAGES /* likewise of host memory, which only the GPU may use */
} memory_t;

extern const char *const memory_names[];

/* A buffer between guard bytes, and what the test expects it to hold. */
typedef struct {
    memory_t memory;
    size_t bytes;
    char *data;     /* for MPI */
    void *expected; /* on the host, filled with a pattern at first */
    size_t guard;
    void *context; /* the CUDA context that it was made in */
} buffer_t;

/* `offset` misaligns the data by that many bytes. The GPU is the rank's, unless one is current. */
buffer_t buffer_create(memory_t memory, size_t bytes, size_t offset);

/* Likewise on this GPU, modulo their number. The current context stays as it is. */
buffer_t buffer_create_on(int ordinal, memory_t memory, size_t bytes, size_t offset);

/* Fills the buffer with what is expected. */
void buffer_upload(const buffer_t *buffer);

/* Copies the data, without the guards, to the host. */
void buffer_download(const buffer_t *buffer, void *to);

/* Takes whatever the data now holds, from this byte on, for what is expected. */
void buffer_accept(buffer_t *buffer, size_t from);

/* Checks the data and the guards. */
void buffer_check(const buffer_t *buffer);
void buffer_free(buffer_t *buffer);
void buffer_check_and_free(buffer_t *buffer);

/* Different on every rank and at every index; sums of them are exact in every 32-bit type. */
static inline int32_t value_at(int rank, size_t index)
{
    return (
        int32_t)(((uint32_t)index * 2654435761U + (uint32_t)rank * 40503U * (uint32_t)(rank + 7)) >>
                 16);
}

#endif
