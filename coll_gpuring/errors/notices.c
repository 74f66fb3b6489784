#include "errors/notices.h"

#include <assert.h>

#include "oob/leftovers.h"
#include "state/context.h"

void notice_send(const module_t *module, int rank, notice_t notice)
{
    assert(engine_is_held());
    ompi_communicator_t *carrier = module->private_comm;
    if (module->identity != 0) {
        carrier = gpuring.world;
        rank = world_rank_of(module->comm, rank);
    }
    notice.identity = module->identity;
    notice.rank = ompi_comm_rank(module->comm);
    if (carrier != NULL) {
        (void)send_and_leave(carrier, TAG_NOTICE, rank, &notice, sizeof notice);
    }
}

void notice_send_to_all(const module_t *module, notice_t notice)
{
    for (int rank = 0; rank < ompi_comm_size(module->comm); rank++) {
        if (rank != ompi_comm_rank(module->comm)) {
            notice_send(module, rank, notice);
        }
    }
}
