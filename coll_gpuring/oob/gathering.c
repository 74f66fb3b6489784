#include "oob/gathering.h"

#include <assert.h>

#include "oob/leftovers.h"
#include "support/error.h"

bool gathering_begin(gathering_t *gathering, ompi_communicator_t *comm, int tag, const void *own,
                     size_t item_bytes)
{
    assert(!gathering_has_begun(gathering));
    char *items = allocate((size_t)ompi_comm_size(comm), item_bytes);
    if (items == NULL) {
        return false;
    }
    memcpy(items, own, item_bytes);
    *gathering = (gathering_t){comm, tag, item_bytes, items, .known = 1};
    gathering->oob = (oob_messages_t){gathering->round, 0, LENGTH(gathering->round)};
    return true;
}

static bool double_known_items(gathering_t *gathering)
{
    const int rank = ompi_comm_rank(gathering->comm);
    const int size = ompi_comm_size(gathering->comm);
    const int known = gathering->known;
    const int count = MIN(known, size - known);
    const size_t bytes = (size_t)count * gathering->item_bytes;
    char *unknown = gathering->items + (size_t)known * gathering->item_bytes;
    gathering->known += count;
    if (!oob_receive(&gathering->oob, gathering->comm, gathering->tag, (rank + known) % size,
                     unknown, bytes)) {
        return false;
    }
    return oob_send(&gathering->oob, gathering->comm, gathering->tag, (rank - known + size) % size,
                    gathering->items, bytes);
}

bool gathering_progress(gathering_t *gathering, bool *is_complete)
{
    *is_complete = false;
    if (!oob_collect(&gathering->oob, NULL, NULL)) {
        return false;
    }
    if (gathering->oob.count > 0) {
        return true;
    }
    *is_complete = gathering->known == ompi_comm_size(gathering->comm);
    if (*is_complete) {
        return true;
    }
    return double_known_items(gathering);
}

const void *gathering_item(const gathering_t *gathering, int rank)
{
    const int size = ompi_comm_size(gathering->comm);
    const int index = (rank - ompi_comm_rank(gathering->comm) + size) % size;
    assert(index < gathering->known);
    return gathering->items + (size_t)index * gathering->item_bytes;
}

void gathering_abandon(gathering_t *gathering)
{
    abandon_messages(&gathering->oob, gathering->comm, gathering->items);
    gathering->items = NULL;
    gathering_end(gathering);
}

void gathering_end(gathering_t *gathering)
{
    free_unless_in_use(gathering->items, gathering->oob.count > 0);
    *gathering = (gathering_t){0};
}
