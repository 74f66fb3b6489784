/* Each rank's findings, printed by rank 0 with those of like ranks together. */
#ifndef GPURING_DOCTOR_VERDICTS_H
#define GPURING_DOCTOR_VERDICTS_H

#include "support/text.h"

typedef enum {
    UNSAID,
    FINE,
    WARNING,
    FAULT
} level_t;

typedef struct {
    level_t level;
    string_t text, remedy;
} verdict_t;

verdict_t verdict_of(level_t level, string_t text, const char *remedy);

/* By this process alone, as before MPI_Init. */
void verdict_print(const char *subject, const verdict_t *verdict, const char *ranks);

/* In MPI_COMM_WORLD, and so in the doctor's copies of it. */
int own_rank(void);
int all_ranks(void);

/* By all ranks. Returns the worst level among them. */
level_t verdict_share(const char *subject, verdict_t verdict);

/* Of all that this process has printed or shared. */
level_t worst_verdict(void);

/* The marked ones, as "0-3, 7". */
string_t list_ranks(const bool *marked, int count);

/* Zeroed. It ends the job if there is no memory. */
void *must_allocate(int count, size_t item_bytes);

/* False, with MPI's words as the error, unless the status is success. */
bool mpi_check(int status);

#endif
