/* A cycle on the host: wave by wave, and within a wave each portion as its operands come. */
#include <assert.h>

#include "engine/host_fold.h"
#include "engine/messages.h"
#include "support/error.h"

/* An operand that is read where UCX received it. */
typedef struct {
    int edge;
    const char *data; /* the portion's; NULL if there is no such operand */
} payload_t;

static void fold_run(const pipeline_t *pipeline, const work_t *work, const run_t *run,
                     portion_t portion, payload_t payload)
{
    const layout_t *layout = pipeline->layout;
    const plan_t *plan = layout->task->plan;
    const size_t begin = MAX(run->offset, portion.offset);
    const size_t end = MIN(run->offset + run->bytes, portion.offset + portion.bytes);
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
        } else if (payload.data != NULL && payload.edge == edge) {
            from[i] = payload.data + (begin - portion.offset);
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
    char *packed = (char *)layout_packed_destination(layout, work->op, MEMORY_NEAR, work->tile);
    if (packed != NULL) {
        to[fold.destinations++] = packed + begin;
    }
    host_fold(layout->task->reduction, &fold);
}

static void fold(const pipeline_t *pipeline, const work_t *work, portion_t portion,
                 payload_t payload)
{
    runs_t runs;
    runs_begin(&runs, pipeline->layout, work->op, work->tile);
    for (run_t run; runs_next(&runs, &run) && run.offset < portion.offset + portion.bytes;) {
        fold_run(pipeline, work, &run, portion, payload);
    }
}

static bool pass_on(pipeline_t *pipeline, const work_t *work, portion_t portion)
{
    op_state_t *state = &pipeline->ops[work->op];
    state->bytes_to_fold -= portion.bytes;
    pipeline->work_finished += state->bytes_to_fold == 0;
    return messages_send(pipeline, work, portion);
}

static size_t portion_bytes(const pipeline_t *pipeline, const work_t *work)
{
    return pipelining_portion_bytes(&task_of(pipeline)->pipelining, work->bytes);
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
    const portion_t whole = {0, work->bytes};
    if (offers_its_source(pipeline, work->op)) {
        const bool sent = pass_on(pipeline, work, whole);
        fold(pipeline, work, whole, (payload_t){0});
        return sent;
    }
    const bool is_whole = messages_go_in_halves(pipeline, work) ||
                          task_of(pipeline)->plan->ops[work->op].next_offer == NO_OP;
    const size_t most = is_whole ? work->bytes : portion_bytes(pipeline, work);
    for (size_t offset = 0; offset < work->bytes; offset += most) {
        const portion_t portion = {offset, MIN(most, work->bytes - offset)};
        fold(pipeline, work, portion, (payload_t){0});
        if (!pass_on(pipeline, work, portion)) {
            return false;
        }
    }
    return true;
}

static bool prepare_to_count_operands(pipeline_t *pipeline, int op)
{
    op_state_t *state = &pipeline->ops[op];
    if (state->operands == NULL) {
        const size_t portions = divide_up(pipeline->layout->ops[op].capacity, SHORT_MESSAGE_BYTES);
        state->operands = allocate(portions, sizeof *state->operands);
    }
    return state->operands != NULL;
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
        } else if (operands > 1) {
            ok = prepare_to_count_operands(pipeline, work->op);
        }
    }
    return ok;
}

static bool open_cycle(pipeline_t *pipeline)
{
    pipeline->work_begun = pipeline->work_finished = 0;
    return pipeline->work.count == 0 || begin_wave(pipeline);
}

/* Whether this was the last operand that the portion was waiting for. */
static bool count_operand(pipeline_t *pipeline, const work_t *work, portion_t portion)
{
    const int operands = remote_operands(task_of(pipeline)->plan, work->op);
    assert(operands > 0);
    if (operands == 1) {
        return true;
    }
    uint8_t *count =
        &pipeline->ops[work->op].operands[portion.offset / portion_bytes(pipeline, work)];
    *count = (uint8_t)((*count + 1) % operands);
    return *count == 0;
}

static bool land_portion(pipeline_t *pipeline, const work_t *work, portion_t portion,
                         payload_t payload)
{
    const layout_t *layout = pipeline->layout;
    const op_t *op = &layout->task->plan->ops[work->op];
    const bool is_last = count_operand(pipeline, work, portion);
    /* A receive's packed copy is where it lands, and its offers are sent from there. */
    const bool is_forwarded_as_it_lands = op->edges.count == 1 && op->next_offer != NO_OP &&
                                          layout->edges[payload.edge].area == AREA_NEAR;
    if (payload.data != NULL && (!is_last || is_forwarded_as_it_lands)) {
        char *place = (char *)layout_edge_address(layout, payload.edge, work->tile);
        memcpy(place + portion.offset, payload.data, portion.bytes);
    }
    if (!is_last) {
        return true;
    }
    fold(pipeline, work, portion, payload);
    return pass_on(pipeline, work, portion);
}

/* A message from a GPU, or one in halves, covers several portions. */
static bool land(pipeline_t *pipeline, int edge, portion_t landed, message_t *eager)
{
    const work_t *work = work_of_edge(pipeline, edge);
    const size_t most = portion_bytes(pipeline, work);
    bool ok = true;
    for (size_t done = 0; ok && done < landed.bytes; done += most) {
        const portion_t portion = {landed.offset + done, MIN(most, landed.bytes - done)};
        const payload_t payload = {edge,
                                   eager != NULL ? (const char *)eager->payload + done : NULL};
        ok = land_portion(pipeline, work, portion, payload);
    }
    return (eager == NULL || message_release(eager)) && ok;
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

const cycle_runner_t cycle_on_host = {open_cycle, land, advance};
