#include "call/blocks.h"

#include "support/error.h"
#include "support/recycling.h"

/* Whether the blocks of that way go to the root, or come from it. */
static inline bool faces_root(function_id_t id, way_t way)
{
    return id == (way == OUTGOING ? ID_gatherv : ID_scatterv);
}

static inline bool call_is_passed_in_place(const call_t *call, function_id_t id)
{
    return (id == ID_scatterv ? call->receive.address : call->send.address) == MPI_IN_PLACE;
}

static inline int call_block_count(const call_t *call, function_id_t id, way_t way)
{
    if (function_is_neighbourly(id)) {
        return neighbour_count(call->comm, way == OUTGOING);
    }
    if (faces_root(id, way)) {
        return 1;
    }
    const bool has_all = function_is_all_to_all(id) || call->root == ompi_comm_rank(call->comm);
    return has_all ? ompi_comm_size(call->comm) : 0;
}

static inline call_block_t call_block(const call_t *call, function_id_t id, way_t way, int index)
{
    call_block_t block = {.rank = faces_root(id, way) ? call->root : index};
    if (function_is_neighbourly(id)) {
        /* What leaves to the left arrives from the right. Both may be the same rank. */
        index ^= way == INCOMING && OMPI_COMM_IS_CART(call->comm);
        block.rank = neighbour_rank(call->comm, index, way == OUTGOING);
    }
    const bool in_place = call_is_passed_in_place(call, id);
    if (block.rank == MPI_PROC_NULL || (in_place && block.rank == ompi_comm_rank(call->comm))) {
        return block;
    }
    if (way == INCOMING || (in_place && function_is_all_to_all(id))) {
        block.part = argument_passed_part(&call->receive, index, (size_t)call->receive.count);
    } else {
        const bool is_common = id == ID_neighbor_allgather || id == ID_neighbor_allgatherv;
        block.part =
            argument_passed_part(&call->send, is_common ? 0 : index, (size_t)call->send.count);
    }
    block.bytes = block.part.count * type_bytes(block.part.type);
    return block;
}

/* Returns how many are the rank's own. */
static int list_one_way(block_list_t *list, const call_t *call, way_t way, int most)
{
    call_block_t *blocks = list->of[way];
    int own = 0;
    for (int i = 0; i < most; i++) {
        const call_block_t block = call_block(call, call->function->id, way, i);
        if (block.bytes == 0) {
            continue;
        }
        list->longest = MAX(list->longest, block.bytes);
        int place = list->count[way]++;
        if (block.rank == ompi_comm_rank(call->comm)) {
            for (; place > own; place--) {
                blocks[place] = blocks[place - 1];
            }
            own++;
        }
        blocks[place] = block;
    }
    return own;
}

bool blocks_list(block_list_t *list, const call_t *call, size_t short_bytes)
{
    const int incoming = call_block_count(call, call->function->id, INCOMING);
    const int outgoing = call_block_count(call, call->function->id, OUTGOING);
    *list = (block_list_t){.memory_bytes = (size_t)(incoming + outgoing) * sizeof(call_block_t)};
    list->of[INCOMING] = recycling_take(list->memory_bytes);
    if (list->of[INCOMING] == NULL) {
        return false;
    }
    list->of[OUTGOING] = list->of[INCOMING] + incoming;
    list->own = list_one_way(list, call, INCOMING, incoming);
    bool fits = list_one_way(list, call, OUTGOING, outgoing) == list->own;
    for (int i = 0; fits && i < list->own; i++) {
        fits = block_fits(list->of[OUTGOING][i].bytes, list->of[INCOMING][i].bytes, short_bytes);
    }
    if (!fits && call_check_own_room(call, short_bytes)) {
        error_set("a block that it sends itself has another size than it expects");
    }
    return fits;
}

void blocks_release(block_list_t *list)
{
    recycling_give_back(list->of[INCOMING], list->memory_bytes);
}

void blocks_drop_long(block_list_t *list, size_t short_bytes)
{
    const int own = list->own;
    for (way_t way = INCOMING; way <= OUTGOING; way++) {
        const int count = list->count[way];
        list->count[way] = list->own = 0;
        for (int i = 0; i < count; i++) {
            if (list->of[way][i].bytes <= short_bytes) {
                list->of[way][list->count[way]++] = list->of[way][i];
                list->own += i < own;
            }
        }
    }
}

static bool select_one_way(selection_t *selection, const call_t *call, const block_list_t *list,
                           way_t way, size_t above)
{
    const bool is_of_send = way == OUTGOING && (!call->in_place || call->send.parts > 0);
    const argument_t *whole = is_of_send ? &call->send : &call->receive;
    argument_t *argument = way == OUTGOING ? &selection->call.send : &selection->call.receive;
    const int count = list->count[way];
    argument->address = whole->address;
    argument->is_selection = true;
    argument->retained = allocate((size_t)count, sizeof(part_t) + sizeof(int));
    if (argument->retained == NULL) {
        return false;
    }
    selection->peers[way] = (int *)(argument->retained + count);
    for (const call_block_t *block = list->of[way]; block < list->of[way] + count; block++) {
        if (block->bytes > above) {
            const int index = argument->parts++;
            argument->retained[index] = block->part;
            argument->retained[index].index = index;
            argument->bytes += block->bytes;
            selection->peers[way][index] = block->rank;
        }
    }
    if (way == OUTGOING) {
        argument->read.bytes = argument->bytes;
    } else {
        argument->written.bytes = argument->bytes;
    }
    if (whole->scattered) {
        return argument_locate(argument);
    }
    if (argument->parts > 0) {
        argument->location = whole->location;
    }
    return true;
}

selection_t *selection_create(const call_t *call, const block_list_t *list, size_t above,
                              bool in_place)
{
    selection_t *selection = allocate(1, sizeof *selection);
    if (selection == NULL) {
        return NULL;
    }
    call_t *selected = &selection->call;
    *selected = (call_t){call->function,
                         call->form,
                         call->comm,
                         call->module,
                         .root = call->root,
                         .in_place = in_place,
                         .number = call->number,
                         .stream_gpu = call_stream_gpu(call),
                         .ordinal = call->ordinal};
    if (!select_one_way(selection, call, list, INCOMING, above) ||
        (!in_place && !select_one_way(selection, call, list, OUTGOING, above))) {
        selection_destroy(selection);
        return NULL;
    }
    if (in_place) {
        selected->receive.read = selected->receive.written;
        selection->peers[OUTGOING] = selection->peers[INCOMING];
    }
    selected->payload_bytes = MAX(selected->send.bytes, selected->receive.bytes);
    return selection;
}

void selection_destroy(selection_t *selection)
{
    if (selection != NULL) {
        free(selection->call.send.retained);
        free(selection->call.receive.retained);
        free(selection);
    }
}

static int largest_degree(const mca_topo_base_comm_graph_t *graph)
{
    int degree = graph->index[0];
    for (int rank = 1; rank < graph->nnodes; rank++) {
        degree = MAX(degree, graph->index[rank] - graph->index[rank - 1]);
    }
    return degree;
}

int call_degree(const call_t *call)
{
    const ompi_communicator_t *comm = call->comm;
    if (!function_is_neighbourly(call->function->id)) {
        return ompi_comm_size(call->comm);
    }
    if (OMPI_COMM_IS_CART(comm)) {
        return neighbour_count(comm, true);
    }
    if (OMPI_COMM_IS_GRAPH(comm)) {
        return largest_degree(comm->c_topo->mtc.graph);
    }
    /*
     * A rank knows only its own edges of a distributed graph, and on few ranks many lead to the
     * same peer. With this, the 26 of a stencil in three dimensions take less than half of the
     * pool.
     */
    const int least_assumed = 16;
    return MAX(ompi_comm_size(call->comm), least_assumed);
}
