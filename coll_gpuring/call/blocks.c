#include "call/blocks.h"

#include "support/error.h"

/* `own` counts those to the rank itself. */
static bool list_one_way(block_lists_t *lists, const call_t *call, way_t way, int *own)
{
    const function_id_t id = call->function->id;
    const int count = call_block_count(call, id, way);
    for (int i = 0; i < count; i++) {
        const call_block_t block = call_block(call, id, way, i);
        if (block.bytes == 0) {
            continue;
        }
        if (!ARRAY_PUSH(lists->of[way], block)) {
            return FAIL("out of host memory for a list of blocks");
        }
        if (block.rank == ompi_comm_rank(call->comm)) {
            call_block_t *place = &lists->of[way].items[(*own)++];
            memmove(place + 1, place, (size_t)(lists->of[way].count - *own) * sizeof block);
            *place = block;
        }
    }
    return true;
}

bool blocks_list(block_lists_t *lists, const call_t *call)
{
    *lists = (block_lists_t){0};
    int own[2] = {0, 0};
    if (!list_one_way(lists, call, INCOMING, &own[INCOMING]) ||
        !list_one_way(lists, call, OUTGOING, &own[OUTGOING])) {
        return false;
    }
    bool agree = own[INCOMING] == own[OUTGOING];
    for (int i = 0; agree && i < own[INCOMING]; i++) {
        agree = lists->of[INCOMING].items[i].bytes == lists->of[OUTGOING].items[i].bytes;
    }
    return agree || FAIL("a block that it sends itself has another size than it expects");
}

void block_lists_release(block_lists_t *lists)
{
    free(lists->of[INCOMING].items);
    free(lists->of[OUTGOING].items);
}

typedef struct {
    size_t above, most;
} sizes_t;

static bool has_size(const call_block_t *block, sizes_t sizes)
{
    return sizes.above < block->bytes && block->bytes <= sizes.most;
}

static bool select_one_way(selection_t *selection, const call_t *call, const block_lists_t *lists,
                           way_t way, sizes_t sizes)
{
    size_t selected = 0;
    ARRAY_FOR_EACH (block, lists->of[way]) {
        selected += has_size(block, sizes);
    }
    if (selected == 0) {
        return true;
    }
    const bool is_of_send = way == OUTGOING && (!call->in_place || call->send.parts > 0);
    const argument_t *whole = is_of_send ? &call->send : &call->receive;
    argument_t *argument = way == OUTGOING ? &selection->call.send : &selection->call.receive;
    argument->address = whole->address;
    argument->is_selection = true;
    argument->retained = allocate(selected, sizeof(part_t) + sizeof(int));
    if (argument->retained == NULL) {
        return false;
    }
    selection->peers[way] = (int *)(argument->retained + selected);
    ARRAY_FOR_EACH (block, lists->of[way]) {
        if (has_size(block, sizes)) {
            const int index = argument->parts++;
            argument->retained[index] = block->part;
            argument->retained[index].index = index;
            argument->bytes += block->bytes;
            selection->peers[way][index] = block->rank;
        }
    }
    const stretch_t all = {0, argument->bytes};
    if (way == OUTGOING) {
        argument->read = all;
    } else {
        argument->written = all;
    }
    if (whole->scattered) {
        return argument_locate(argument);
    }
    argument->location = whole->location;
    return true;
}

static void copy_all_but_arguments(call_t *selected, const call_t *call)
{
    selected->function = call->function;
    selected->form = call->form;
    selected->comm = call->comm;
    selected->module = call->module;
    selected->root = call->root;
    selected->number = call->number;
    selected->ordinal = call->ordinal;
    selected->stream_gpu = call_stream_gpu(call);
}

bool select_long_blocks(selection_t *selection, const call_t *call, const block_lists_t *lists,
                        size_t short_bytes)
{
    const sizes_t sizes = {short_bytes, SIZE_MAX};
    call_t *selected = &selection->call;
    copy_all_but_arguments(selected, call);
    selected->in_place = call->in_place && function_is_all_to_all(call->function->id);
    if (!select_one_way(selection, call, lists, INCOMING, sizes) ||
        (!selected->in_place && !select_one_way(selection, call, lists, OUTGOING, sizes))) {
        return false;
    }
    if (selected->in_place) {
        selected->receive.read = selected->receive.written;
        selection->peers[OUTGOING] = selection->peers[INCOMING];
    }
    selected->payload_bytes = MAX(selected->send.bytes, selected->receive.bytes);
    return true;
}

bool select_short_blocks(selection_t *selection, const call_t *call, const block_lists_t *lists,
                         size_t short_bytes)
{
    const sizes_t sizes = {0, short_bytes};
    copy_all_but_arguments(&selection->call, call);
    return select_one_way(selection, call, lists, INCOMING, sizes) &&
           select_one_way(selection, call, lists, OUTGOING, sizes);
}

void selection_release(selection_t *selection)
{
    free(selection->call.send.retained);
    free(selection->call.receive.retained);
}

int call_degree(const call_t *call)
{
    const bool is_on_grid =
        function_is_neighbourly(call->function->id) && OMPI_COMM_IS_CART(call->comm);
    return is_on_grid ? neighbour_count(call->comm, true) : ompi_comm_size(call->comm);
}
