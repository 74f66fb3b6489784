/*
 * What the ranks of a communicator tell one another when a call goes wrong: that it has failed, and
 * who has arrived at it. These messages must reach ranks that are connected to nobody, are in
 * another call or have freed the communicator. So they travel on MPI_COMM_WORLD, and are read from
 * Open MPI's progress loop. Nothing is sent while all is well. Any thread may call these functions.
 */
#ifndef GPURING_COMM_ALARMS_H
#define GPURING_COMM_ALARMS_H

#include <sys/queue.h>

#include "call/signature.h"
#include "transport/team.h"

typedef struct {
    uint64_t number; /* of the call that failed; 0 for none */
    int rank;
    char cause[CAUSE_BYTES];
} alarm_t;

typedef enum {
    SILENT,
    ABSENT,
    ARRIVED
} presence_t;

typedef struct {
    uint8_t *presence; /* presence_t, per rank; NULL if there is no roll call */
    int unanswered;
    claim_t claim;
    phrase_t mismatch; /* that an answer has shown */
} roll_call_t;

/* A communicator's place among the others. All but `calls` is private. */
typedef struct station {
    uint64_t calls; /* so far, on any route */

    ompi_communicator_t *comm;
    uint64_t identity; /* alike on all its ranks; 0 if it has none */
    LIST_ENTRY(station) others;
    alarm_t scheduled_alarm, underlying_alarm;
    claim_t stalled;        /* this rank's latest call that has had to wait */
    uint64_t number_called; /* by another rank's roll call */
    roll_call_t roll_call;
} station_t;

/* While the communicator is created, and destroyed. It sends nothing. */
void station_open(station_t *station, ompi_communicator_t *comm);
void station_close(station_t *station);

/* Only one thread at a time makes a communicator's calls, but another may answer for it. */
static inline uint64_t station_count_call(station_t *station)
{
    const uint64_t number = station->calls + 1;
    __atomic_store_n(&station->calls, number, __ATOMIC_RELAXED);
    return number;
}

/* Reads and answers what has arrived. */
void alarms_poll(void);
void alarms_stop(void);

/* Tells all ranks of the error, unless one has told this one. It leaves the error as it is. */
void alarm_raise(station_t *station, uint64_t number, bool scheduled);

/*
 * Notes that a call is waiting. False, with the cause as the error, if it has failed elsewhere. A
 * scheduled one also fails with any up to `latest`. Sets `called` if another rank is calling the
 * roll.
 */
bool alarm_check(station_t *station, const claim_t *claim, bool scheduled, uint64_t latest,
                 bool *called);

/* Asks all ranks whether they have arrived. False if that is not possible now. */
bool roll_call_begin(station_t *station, const claim_t *claim);
bool roll_call_is_complete(station_t *station);

/* Says what the answers so far show. */
phrase_t roll_call_end(station_t *station);

#endif
