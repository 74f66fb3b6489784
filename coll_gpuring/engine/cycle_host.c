/* A cycle on the host: wave by wave, and within a wave each fragment as its operands come. */
#include <assert.h>

#include "engine/host_fold.h"
#include "engine/messages.h"
#include "support/error.h"

/* For each source of a combine, where a fragment of it lies in a message, or NULL. */
typedef const char *payloads_t[PLAN_MAX_SOURCES];

static void fold_run(const pipeline_t *pipeline, const work_t *work, const run_t *run,
                     byte_range_t fragment, const payloads_t payloads)
{
    const layout_t *layout = pipeline->layout;
    const plan_t *plan = layout->task->plan;
    const size_t begin = MAX(run->offset, fragment.first);
    const size_t end = MIN(run->offset + run->bytes, fragment.first + fragment.bytes);
    if (begin >= end) {
        return;
    }
    const slice_t edges = plan->ops[work->op].edges;
    const void *from[PLAN_MAX_SOURCES];
    int weights[PLAN_MAX_SOURCES];
    from[0] = NULL;
    for (int i = 0; i < edges.count; i++) {
        const int edge = edges.first + i;
        weights[i] = run_weight(run, plan, work->op, i);
        if (plan->edges[edge].peer == PEER_SELF) {
            from[i] = (const char *)run->from + (begin - run->offset);
        } else if (payloads[i] != NULL) {
            from[i] = payloads[i] + (begin - fragment.first);
        } else {
            from[i] = (const char *)layout_edge_address(layout, edge, work->tile) + begin;
        }
    }

    void *to[2];
    fold_t fold = {.bytes = end - begin,
                   .to = to,
                   .from = from,
                   .sources = edges.count,
                   .divisor = task_divisor(layout->task, work->op),
                   .weights = weights};
    char *result = (char *)run->to + (begin - run->offset);
    if (edges.count > 1 || result != from[0]) {
        to[fold.destinations++] = result;
    }
    char *packed = (char *)layout_packed_destination(layout, work->op, MEMORY_LOCAL, work->tile);
    if (packed != NULL) {
        to[fold.destinations++] = packed + begin;
    }
    host_fold(layout->task->reduction, &fold);
}

static void fold(const pipeline_t *pipeline, const work_t *work, byte_range_t fragment,
                 const payloads_t payloads)
{
    runs_t runs;
    runs_begin(&runs, pipeline->layout, work->op, work->tile);
    for (run_t run; runs_next(&runs, &run) && run.offset < fragment.first + fragment.bytes;) {
        fold_run(pipeline, work, &run, fragment, payloads);
    }
}

static bool pass_on(pipeline_t *pipeline, const work_t *work, byte_range_t fragment)
{
    op_state_t *state = &pipeline->ops[work->op];
    state->bytes_to_fold -= fragment.bytes;
    pipeline->work_finished += state->bytes_to_fold == 0;
    return messages_send(pipeline, work, fragment);
}

/* A message may have several fragments, which can be folded in any order. */
static bool pass_on_if_message_is_ready(pipeline_t *pipeline, const work_t *work,
                                        byte_range_t fragment)
{
    const size_t most = pipeline->layout->message_bytes;
    const size_t index = fragment.first / most;
    const byte_range_t message = {index * most, MIN(most, work->bytes - index * most)};
    if (message.bytes > fragment.bytes) {
        uint8_t *folded = &pipeline->ops[work->op].folded[index];
        *folded = (uint8_t)((*folded + 1U) % divide_up(message.bytes, FRAGMENT_BYTES));
        if (*folded != 0) {
            return true;
        }
    }
    return pass_on(pipeline, work, message);
}

static int remote_operands(const plan_t *plan, int op)
{
    /* Every reduction has the rank's own operand too. */
    const int sources = plan->ops[op].edges.count;
    return sources > 1 ? sources - 1 : !plan_is_local_copy(plan, &plan->ops[op]);
}

/* Whether all that the op offers is sent from the input, and so need not wait for the copy. */
static bool offers_its_source(const pipeline_t *pipeline, int op)
{
    const plan_t *plan = task_of(pipeline)->plan;
    const int offer = plan->ops[op].next_offer;
    return offer != NO_OP &&
           pipeline->layout->edges[plan->ops[offer].edges.first].area == AREA_SOURCE;
}

static bool run_local_copy(pipeline_t *pipeline, const work_t *work)
{
    static const payloads_t none;
    const byte_range_t whole = {0, work->bytes};
    if (offers_its_source(pipeline, work->op)) {
        const bool sent = pass_on(pipeline, work, whole);
        fold(pipeline, work, whole, none);
        return sent;
    }
    fold(pipeline, work, whole, none);
    return pass_on(pipeline, work, whole);
}

static bool prepare_to_count(pipeline_t *pipeline, int op)
{
    op_state_t *state = &pipeline->ops[op];
    if (state->operands != NULL) {
        return true;
    }
    const size_t fragments = divide_up(pipeline->layout->ops[op].capacity, FRAGMENT_BYTES);
    state->operands = allocate(2 * fragments, sizeof *state->operands);
    if (state->operands == NULL) {
        return false;
    }
    state->folded = state->operands + fragments;
    return true;
}

static bool begin_wave(pipeline_t *pipeline)
{
    const plan_t *plan = task_of(pipeline)->plan;
    const work_t *items = pipeline->work.items;
    pipeline->wave = plan->ops[items[pipeline->work_begun].op].wave;
    pipeline->has_news = true;
    bool ok = true;
    while (ok && pipeline->work_begun < pipeline->work.count &&
           plan->ops[items[pipeline->work_begun].op].wave == pipeline->wave) {
        const work_t *work = &items[pipeline->work_begun++];
        const int operands = remote_operands(plan, work->op);
        pipeline->ops[work->op].bytes_to_fold = work->bytes;
        if (operands == 0) {
            ok = run_local_copy(pipeline, work);
        } else if (operands > 1 || pipeline->layout->message_bytes > FRAGMENT_BYTES) {
            ok = prepare_to_count(pipeline, work->op);
        }
    }
    return ok;
}

static bool open_cycle(pipeline_t *pipeline)
{
    pipeline->work_begun = pipeline->work_finished = 0;
    if (pipeline->work.count == 0) {
        return true;
    }
    return begin_wave(pipeline);
}

/* Whether this was the last operand that the fragment was waiting for. */
static bool count_operand(pipeline_t *pipeline, const work_t *work, byte_range_t fragment)
{
    const int operands = remote_operands(task_of(pipeline)->plan, work->op);
    assert(operands > 0);
    if (operands == 1) {
        return true;
    }
    uint8_t *count = &pipeline->ops[work->op].operands[fragment.first / FRAGMENT_BYTES];
    *count = (uint8_t)((*count + 1) % operands);
    return *count == 0;
}

static void copy_to_slot(const pipeline_t *pipeline, int edge, byte_range_t fragment,
                         const char *data)
{
    const size_t tile = work_of_edge(pipeline, edge)->tile;
    memcpy((char *)layout_edge_address(pipeline->layout, edge, tile) + fragment.first, data,
           fragment.bytes);
}

/* With the fragment's last operand. The earlier ones lie in their slots, or in messages that are
 * held. */
static bool fold_fragment(pipeline_t *pipeline, int edge, byte_range_t fragment, const char *data)
{
    const work_t *work = work_of_edge(pipeline, edge);
    const op_t *op = &task_of(pipeline)->plan->ops[work->op];
    /* A receive's packed copy is where it lands, and its offers are sent from there. */
    if (data != NULL && op->edges.count == 1 && op->next_offer != NO_OP &&
        pipeline->layout->edges[edge].area == AREA_LOCAL) {
        copy_to_slot(pipeline, edge, fragment, data);
    }
    payloads_t payloads;
    memset(payloads, 0, (size_t)op->edges.count * sizeof *payloads);
    payloads[edge - op->edges.first] = data;
    message_queue_t used = TAILQ_HEAD_INITIALIZER(used);
    FOR_EACH_MESSAGE (message, &pipeline->held) {
        if (work_of_edge(pipeline, message->edge) == work &&
            message->offer.offset == fragment.first) {
            payloads[message->edge - op->edges.first] = message->payload;
            TAILQ_REMOVE(&pipeline->held, message, link);
            TAILQ_INSERT_TAIL(&used, message, link);
        }
    }
    fold(pipeline, work, fragment, payloads);
    messages_discard(&used);
    return pass_on_if_message_is_ready(pipeline, work, fragment);
}

/* An operand that must wait for others stays in its message, unless that has several fragments. */
static bool land(pipeline_t *pipeline, int edge, byte_range_t landed, message_t *message)
{
    const work_t *work = work_of_edge(pipeline, edge);
    assert(landed.first % FRAGMENT_BYTES == 0);
    bool ok = true;
    for (size_t done = 0; ok && done < landed.bytes; done += FRAGMENT_BYTES) {
        const byte_range_t fragment = {landed.first + done,
                                       MIN(FRAGMENT_BYTES, landed.bytes - done)};
        const char *data = message != NULL ? (const char *)message->payload + done : NULL;
        if (count_operand(pipeline, work, fragment)) {
            ok = fold_fragment(pipeline, edge, fragment, data);
        } else if (message != NULL && landed.bytes <= FRAGMENT_BYTES) {
            TAILQ_INSERT_TAIL(&pipeline->held, message, link);
            return true;
        } else if (message != NULL) {
            copy_to_slot(pipeline, edge, fragment, data);
        }
    }
    return (message == NULL || message_release(message)) && ok;
}

static bool rest(pipeline_t *pipeline)
{
    FOR_EACH_MESSAGE (message, &pipeline->held) {
        copy_to_slot(pipeline, message->edge, (byte_range_t){message->offer.offset, message->bytes},
                     message->payload);
        message_discard(&pipeline->held, message);
    }
    return true;
}

static bool advance(pipeline_t *pipeline, bool *busy, bool *finished)
{
    *finished = pipeline->work_finished == pipeline->work.count;
    if (*finished) {
        return pipeline_repack(pipeline, UNPACK);
    }
    if (pipeline->work_finished < pipeline->work_begun) {
        return true;
    }
    *busy = true;
    return begin_wave(pipeline);
}

const cycle_runner_t cycle_on_host = {open_cycle, land, advance, rest};
