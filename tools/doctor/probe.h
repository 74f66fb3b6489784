/*
 * What only a job of its own can find out: whether gpuring is selected although the doctor has not
 * asked for it, and whether MPI_Send survives GPU memory. That job is the doctor itself, alone.
 */
#ifndef GPURING_DOCTOR_PROBE_H
#define GPURING_DOCTOR_PROBE_H

#include <stdbool.h>

/* The job takes these steps in order, until one fails or crashes. */
typedef enum {
    PROBE_NOTHING,
    PROBE_STARTED,
    PROBE_HAS_GPU,
    PROBE_SENT_CONTIGUOUS,
    PROBE_SENT_WITH_GAPS
} probe_step_t;

typedef struct {
    probe_step_t reached;
    bool gets_gpuring;
    bool admits_cuda; /* by MPIX_Query_cuda_support */
} probe_t;

/* Before MPI_Init, and before the doctor changes its environment. */
probe_t probe_run(void);

/* Whether this process is that job. */
bool is_probe(void);
int probe_main(void);

#endif
