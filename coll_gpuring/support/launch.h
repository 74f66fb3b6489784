/* For errors that are found before MPI_Init, when ranks cannot talk to each other. */
#ifndef GPURING_SUPPORT_LAUNCH_H
#define GPURING_SUPPORT_LAUNCH_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Rank 0, or a process that no launcher started. */
static inline bool is_first_rank(void)
{
    const char *rank = getenv("PMIX_RANK");
    return rank == NULL || strcmp(rank, "0") == 0;
}

/*
 * Call it before printing an error and exiting. Usually all ranks have the same error, and rank 0
 * ends the job before the others speak. They must not exit in silence: that would kill rank 0,
 * which may be late or have no error.
 */
static inline void let_first_rank_speak(void)
{
    if (!is_first_rank()) {
        sleep(5);
    }
}

#endif
