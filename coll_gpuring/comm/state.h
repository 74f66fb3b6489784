/* gpuring's state for one communicator, which Open MPI knows as a module. */
#ifndef GPURING_COMM_STATE_H
#define GPURING_COMM_STATE_H

#include <stdatomic.h>
#include <sys/queue.h>

#include "algorithms/select/planner.h"
#include "call/functions.h"
#include "comm/hints.h"
#include "comm/locality.h"
#include "comm/roll_call.h"
#include "comm/wireup.h"
#include "ompi/ompi.h"

typedef struct {
    uint64_t sequence, number;
    signature_t signature;
} past_call_t;

/* For request.c: calls of which only the oldest are polled. The thread that polls owns it. */
typedef struct {
    int advancing;
    TAILQ_HEAD(, request) waiting;
} lane_t;

/* See routes/prepared.h. The latest is last. */
typedef struct {
    pthread_mutex_t lock; /* under threads, since any of them may free a request */
    struct prepared *calls[16];
    int count;
    unsigned replaced;
} kept_calls_t;

typedef struct module {
    mca_coll_base_module_t super;

    mca_coll_base_comm_coll_t underlying;
    /*
     * The communicator's table of functions, and the one that it has during an underlying call.
     * coll/han withdraws from a communicator by rewriting its table, and then calls it again.
     */
    mca_coll_base_comm_coll_t *outer_table, *inner_table;

    ompi_communicator_t *comm;         /* NULL until it is opened */
    ompi_communicator_t *private_comm; /* for out-of-band messages */
    uint64_t calls;                    /* so far, on any route */
    uint64_t neighbourhood_calls;      /* that all ranks see; they have no number */
    bool has_exchanged_blocks;
    uint64_t persistent_tags; /* that have been taken */
    bool in_one_node;
    bool has_network_collectives; /* hcoll or UCC lies underneath, and it spans nodes */
    locality_t *_Atomic locality; /* made by the first short call */
    atomic_bool lacks_mapping;    /* a short call on GPUs has had to use UCX */
    size_t host_block_bytes;      /* the longest block that may take routes/host_blocks.h */
    bool last_call_was_on_gpu;
    _Atomic uint64_t short_turns_given, short_turns_taken; /* see routes/short_blocks.h */
    atomic_bool is_broken;                                 /* there is a scheduled_error */
    atomic_uint prompt_calls;                              /* see let_messages_move */
    kept_calls_t kept;
    unsigned rules_version;
    hints_t hints;
    struct call_findings *findings; /* where a tool wants to hear of its calls, or NULL */

    lane_t short_lane, long_lane;

    /* The engine's lock guards the rest. */
    double last_progress; /* of any scheduled call, by the coarse clock */
    LIST_ENTRY(module) link;
    uint64_t identity;        /* see identity.h */
    uint64_t latest_sequence; /* of a regular scheduled call */
    uint64_t regular_calls_queued;
    TAILQ_HEAD(scheduled_queue, scheduled) queue; /* running and not persistent, oldest first */
    TAILQ_HEAD(, scheduled) handed_over;          /* those that the progress thread advances */
    LIST_ENTRY(module) with_thread;               /* while there are any */
    bool failed;            /* a scheduled call has, so this rank is out of step with the others */
    bool errors_are_fatal;  /* as of the last call */
    past_call_t history[8]; /* the last scheduled calls, by their sequence numbers */
    /* Raised by any rank: the first that breaks the communicator, and the latest of the others. */
    error_record_t scheduled_error, lone_error;
    roll_call_t roll_call;
    bool may_get_strays; /* it has been in quarantine */
    bool is_quarantined;
    TAILQ_ENTRY(module) in_quarantine;

    /* Made by the first scheduled call. */
    wireup_t *wireup;
    planner_t *planner;
} module_t;

/* While the communicator is created, and destroyed. These need the engine locked. */
bool module_open(module_t *module, ompi_communicator_t *comm);
void module_close(module_t *module);

/* NULL unless gpuring serves the communicator. */
module_t *module_of(const ompi_communicator_t *comm);

/* After a change of its info keys. */
void module_follow_rules(module_t *module);

/* NULL on failure. */
locality_t *module_add_locality(module_t *module);

/* Persistent calls may be started in any order, and so cannot share a tag. */
static inline int module_take_persistent_tag(module_t *module)
{
    return TAG_SHORT_BLOCKS + 1 + (int)(module->persistent_tags++ % (uint64_t)mca_pml.pml_max_tag);
}

/* These two make its wire-up if it has none. See wireup_gather for the second. */
bool module_connect(module_t *module);
bool module_gather_topology(module_t *module, const claim_t *claim, gpu_t *gpu);

/* Destroys its locality, its wire-up and its planner, if it has them. */
void module_disconnect(module_t *module);

/* Leaves as the error why no call has taken this message. */
void module_explain_stray(const module_t *module, const envelope_t *stray);

bool module_fail_as_broken(const module_t *module);

/* Irregular calls match their messages by order alone, which any rank's failure may have upset. */
static inline bool module_check_unbroken(const module_t *module)
{
    return !module->is_broken || module_fail_as_broken(module);
}

static inline bool module_has_private_comm(const module_t *module)
{
    return module->private_comm != module->comm;
}

/* NULL before the first scheduled call, and for a communicator of one rank. */
static inline team_t *module_team(const module_t *module)
{
    return module->wireup != NULL ? module->wireup->team : NULL;
}

/* Only one thread at a time makes a communicator's calls, but another may answer for it. */
static inline uint64_t module_count_call(module_t *module)
{
    const uint64_t number = module->calls + 1;
    __atomic_store_n(&module->calls, number, __ATOMIC_RELAXED);
    return number;
}

/*
 * Names the latest call alike on all ranks, for its messages. Unlike its number, it counts the
 * neighbourhood calls that all ranks see. Those that some may miss take the odd value after it.
 */
static inline uint64_t module_ordinal(const module_t *module)
{
    return 2 * (module->calls + module->neighbourhood_calls + 1);
}

#endif
