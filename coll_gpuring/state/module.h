/* gpuring's state for one communicator, which Open MPI knows as a module. */
#ifndef GPURING_STATE_MODULE_H
#define GPURING_STATE_MODULE_H

#include <stdatomic.h>
#include <sys/queue.h>

#include "algorithms/select/planner.h"
#include "call/signature.h"
#include "cuda/gpu.h"
#include "state/hints.h"
#include "transport/team.h"

/* The calls in flight: see operation/queue.h. */
typedef struct {
    TAILQ_HEAD(, operation) calls;
    struct operation *oldest_in_line; /* NULL if no call is in line */
    LIST_ENTRY(module) link;          /* among the context's busy modules, while it has calls */
} call_queue_t;

/* Operations that may be started again: see operation/kept.h. The latest is last. */
typedef struct {
    pthread_mutex_t lock; /* taken only under threads, any of which may free a request */
    struct operation *calls[16];
    int count;
    unsigned replaced;
} kept_calls_t;

/* What has gone wrong on any of the ranks: see errors/failure.h. */
typedef struct {
    _Atomic enum {
        COMM_IN_STEP,
        COMM_BROKEN_BY_PEER,
        COMM_BROKEN_HERE
    } state;
    error_record_t breaking; /* the first error of a call that breaks the communicator */
    error_record_t lone;     /* the latest error of another call */
} failure_t;

/* See errors/roll_call.h. */
typedef struct {
    full_signature_t waiting;    /* this rank's latest call that has had to wait */
    double last_asked;           /* by another rank, by the coarse clock */
    struct roll_call *under_way; /* NULL unless this rank is asking */
} attendance_t;

typedef struct {
    uint64_t number;
    signature_t signature;
} past_call_t;

typedef struct module {
    mca_coll_base_module_t super;

    mca_coll_base_comm_coll_t underlying;
    /*
     * The communicator's table of functions, and the one that it has during an underlying call.
     * coll/han withdraws from a communicator by rewriting its table, and then calls it again.
     */
    mca_coll_base_comm_coll_t *outer_table, *inner_table;

    ompi_communicator_t *comm;         /* NULL until the module is enabled */
    ompi_communicator_t *private_comm; /* for out-of-band messages */
    uint64_t identity;                 /* see identity.h */
    bool in_one_node;
    bool has_network_collectives; /* it spans nodes, and hcoll or UCC lies underneath */
    hints_t hints;
    unsigned rules_version; /* grows with each change of gpuring_algorithm */

    /* MPI lets only one thread at a time make a communicator's calls. That thread owns these. */
    uint64_t calls;               /* so far, on any route */
    uint64_t neighbourhood_calls; /* that all ranks see; they have no number */
    uint64_t persistent_tags;     /* that have been taken */
    bool has_exchanged_blocks;
    bool errors_are_fatal;          /* as of the last call */
    struct call_findings *findings; /* where a tool wants to hear of its calls, or NULL */

    gpu_t *first_gpu;                  /* that of the first call on one, which the next publishes */
    _Atomic uint64_t first_gpu_call;   /* its number, or 0 */
    struct locality *_Atomic locality; /* see locality_of */
    atomic_bool lacks_mapping;         /* a short call on GPUs has had to use UCX */
    atomic_uint short_calls;           /* approximate under threads; see progress/drive.c */
    _Atomic uint64_t block_turns_given, block_turns_taken; /* see operation/blocks/short.h */
    kept_calls_t kept;

    /* The engine's lock guards the rest. */
    LIST_ENTRY(module) link;
    call_queue_t queue;
    double last_progress;     /* of any call, by the coarse clock */
    uint64_t latest_sequence; /* of a regular scheduled call */
    uint64_t regular_calls_in_line;
    past_call_t history[8]; /* the last regular scheduled calls, by their numbers */
    failure_t failure;
    attendance_t attendance;
    bool may_get_strays; /* it has been in quarantine */
    bool is_quarantined;
    TAILQ_ENTRY(module) in_quarantine;

    /* Made by the first scheduled call. A communicator of one rank has no team. */
    struct wireup *wireup;
    team_t *team;
    planner_t *planner;
} module_t;

static inline bool module_has_private_comm(const module_t *module)
{
    return module->private_comm != module->comm;
}

#endif
