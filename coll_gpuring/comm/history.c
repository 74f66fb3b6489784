#include "comm/history.h"

#include <inttypes.h>

#include "support/error.h"

void history_explain_stray(const history_t *history, ompi_communicator_t *comm,
                           const envelope_t *stray)
{
    const past_call_t *past = &history->calls[stray->call % HISTORY_LENGTH];
    if (past->number != 0 && past->sequence == stray->call &&
        !signatures_agree(comm, stray->rank, &stray->signature, ompi_comm_rank(comm),
                          &past->signature)) {
        error_set("in call %" PRIu64 ", %s", past->number, error_cause());
    } else {
        error_set("%s sent data that no call of rank %d took: do their calls or counts differ?",
                  describe_rank(comm, stray->rank).text, ompi_comm_rank(comm));
    }
}
