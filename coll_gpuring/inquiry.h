/* What gpuring-doctor asks the component, through dlsym. It is no interface for other programs. */
#ifndef GPURING_INQUIRY_H
#define GPURING_INQUIRY_H

#include <mpi.h>
#include <stdbool.h>

typedef struct {
    const char *ucx_version, *ucx_failure; /* one of them is NULL */
    bool ucx_has_cuda;
    /* Of the last data to or from the peer; NULL if there was none. */
    const char *path;
    const char *obstacle; /* why it bounced or was relayed, or NULL */
    bool shares_gpu;
} findings_t;

/* False unless the communicator has had a scheduled call. */
__attribute__((visibility("default"))) bool gpuring_inquire(MPI_Comm comm, int peer,
                                                            findings_t *findings);

#endif
