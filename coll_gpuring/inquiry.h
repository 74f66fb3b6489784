/* What the tools ask the component, through dlsym. It is no interface for other programs. */
#ifndef GPURING_INQUIRY_H
#define GPURING_INQUIRY_H

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>

#include "observe/findings.h"

typedef struct {
    const char *ucx_version, *ucx_failure; /* one of them is NULL */
    bool ucx_has_cuda;
    bool has_only_tcp;
    int nics;
    /* Of the last data to or from the peer; NULL if there was none. */
    const char *path;
    const char *obstacle; /* why it bounced or was relayed, or NULL */
} findings_t;

typedef struct {
    uint64_t identity; /* 0 if there is no GPU */
    char bus_id[32];
    int clique_size;  /* the GPUs that NVLink joins it to, and itself; 0 behind a switch */
    int gpus_in_node; /* also those that the process cannot see; 0 if that is not known */
} gpu_findings_t;

typedef struct {
    /* These two are false unless gpuring serves the communicator. */
    bool (*about_peer)(MPI_Comm comm, int peer, findings_t *findings);
    /* Each of its calls overwrites the findings, until this is called with NULL. */
    bool (*follow_calls)(MPI_Comm comm, call_findings_t *findings);

    /* Describes the current context's GPU. */
    gpu_findings_t (*about_gpu)(void);

    /*
     * For the communicators that have had no call yet. All ranks must do the same.
     * Returns what is wrong, or NULL.
     */
    const char *(*change_setting)(const char *name, const char *text);

    size_t (*small_bytes)(void);
} inquiries_t;

extern __attribute__((visibility("default"))) const inquiries_t gpuring_inquiries;

#endif
