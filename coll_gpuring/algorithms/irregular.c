/*
 * Every block goes straight to its destination. The axis has the outgoing blocks, then those that
 * the rank gives itself, and then the incoming ones. A block's owner is its index in the pattern.
 */
#include "algorithms/irregular.h"

#include <assert.h>

#include "support/error.h"

typedef struct {
    int distance; /* from the source up to the destination */
    int index;
} block_message_t;

int irregular_rounds(const algorithm_t *algorithm, int ranks)
{
    const int batch = algorithm->exchange.batch;
    return batch > 0 && ranks > 1 ? (int)divide_up((size_t)ranks - 1, (size_t)batch) : 1;
}

/* Two ranks may exchange several blocks, which must keep their order. */
static int compare_messages(const void *left, const void *right)
{
    const block_message_t *a = left;
    const block_message_t *b = right;
    return a->distance != b->distance ? COMPARE(a->distance, b->distance)
                                      : COMPARE(a->index, b->index);
}

/* The nearest peer comes first, so that the ranks do not all begin with the same one. */
static block_message_t *sort_by_distance(plan_builder_t *builder, int ranks, const int *peers,
                                         int count, int direction)
{
    block_message_t *messages = plan_temporary(builder, count, sizeof *messages);
    if (messages == NULL) {
        return NULL;
    }
    for (int i = 0; i < count; i++) {
        messages[i] = (block_message_t){wrap(direction * (peers[i] - builder->rank), ranks), i};
    }
    qsort(messages, (size_t)count, sizeof *messages, compare_messages);
    return messages;
}

static void begin_round_of(plan_builder_t *builder, const algorithm_t *algorithm,
                           block_message_t message)
{
    const int batch = algorithm->exchange.batch;
    plan_begin_round(builder, batch > 0 ? (message.distance - 1) / batch : 0);
}

static void compose(plan_builder_t *builder, const algorithm_t *algorithm, const pattern_t *pattern,
                    plan_t *plan)
{
    const block_message_t *outgoing =
        sort_by_distance(builder, plan->ranks, pattern->destinations, pattern->sent, +1);
    const block_message_t *incoming =
        sort_by_distance(builder, plan->ranks, pattern->sources, pattern->received, -1);
    if (builder->failed) {
        return;
    }
    int own = 0;
    while (own < pattern->sent && outgoing[own].distance == 0) {
        own++;
    }
    if (!plan_cut_axis(plan, pattern->sent + pattern->received - own)) {
        builder->failed = true;
        return;
    }
    plan->inputs = pattern->sent;
    plan->outputs = (slice_t){pattern->sent - own, pattern->received};

    int block = 0;
    for (int i = own; i < pattern->sent; i++, block++) {
        plan->block_owner[block] = outgoing[i].index;
        begin_round_of(builder, algorithm, outgoing[i]);
        plan_offer(builder, pattern->destinations[outgoing[i].index],
                   plan_block_range(plan, block, block + 1));
    }
    for (int i = 0; i < pattern->received; i++, block++) {
        plan->block_owner[block] = incoming[i].index;
        if (i < own) {
            assert(incoming[i].distance == 0 && incoming[i].index == outgoing[i].index);
            continue;
        }
        begin_round_of(builder, algorithm, incoming[i]);
        plan_receive(builder, pattern->sources[incoming[i].index],
                     plan_block_range(plan, block, block + 1));
    }
}

void compose_irregular(plan_builder_t *builder, const plan_request_t *request, plan_t *plan)
{
    if (request->pattern != NULL) {
        compose(builder, request->schedule.algorithm, request->pattern, plan);
        return;
    }
    int *everyone = plan_temporary(builder, plan->ranks, sizeof *everyone);
    if (everyone == NULL) {
        return;
    }
    for (int rank = 0; rank < plan->ranks; rank++) {
        everyone[rank] = rank;
    }
    const pattern_t dense = {plan->ranks, everyone, everyone, plan->ranks, plan->ranks};
    compose(builder, request->schedule.algorithm, &dense, plan);
}

/* An empty list may be NULL. */
static bool same_peers(const int *a, const int *b, int count)
{
    return count == 0 || memcmp(a, b, (size_t)count * sizeof *a) == 0;
}

static const int *copy_peers(int *to, const int *from, size_t count)
{
    return count > 0 ? memcpy(to, from, count * sizeof *to) : to;
}

bool pattern_equal(const pattern_t *a, const pattern_t *b)
{
    if (a == NULL || b == NULL) {
        return a == b;
    }
    return a->sent == b->sent && a->received == b->received &&
           same_peers(a->destinations, b->destinations, a->sent) &&
           same_peers(a->sources, b->sources, a->received);
}

pattern_t *pattern_copy(const pattern_t *pattern)
{
    const size_t sent = (size_t)pattern->sent;
    const size_t received = (size_t)pattern->received;
    pattern_t *copy = allocate(1, sizeof *copy + (sent + received) * sizeof(int));
    if (copy != NULL) {
        int *peers = (int *)(copy + 1);
        *copy = *pattern;
        copy->destinations = copy_peers(peers, pattern->destinations, sent);
        copy->sources = copy_peers(peers + sent, pattern->sources, received);
    }
    return copy;
}
