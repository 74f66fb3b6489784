#include "engine/arrivals.h"

#include <assert.h>

#include "support/error.h"

typedef struct {
    signature_t signature;
    uint64_t gpu;         /* its identity; 0 for the host */
    uint32_t host_bridge; /* as in task_t */
    uint32_t epoch;       /* if its window takes flagged words; otherwise 0 */
    uint64_t slot_bytes;  /* from the reader's part of the window to its part of the next slot */
    uint64_t bytes_to_send, bytes_to_receive; /* which both must see alike */
    remote_window_t window;
} arrival_t;

typedef union {
    uint64_t words[RECORD_WORDS];
    arrival_t arrival;
} arrival_words_t;

/* A record's counters. The first are the signals of the pipelines. */
enum {
    COUNTER_TRIAL = MOST_PIPELINES, /* of the mapping through which the record's owner writes */
    COUNTER_VERDICT,                /* on the one through which its reader does */
};

static_assert(sizeof(arrival_t) <= RECORD_WORDS * sizeof(uint64_t), "an arrival fits a record");
static_assert((int)COUNTER_VERDICT < (int)FIRST_CELL_COUNTER, "so do its counters");
static_assert(MAPPING_UNPROVEN == 0, "a new record has no verdict");

bool arrivals_begin(arrivals_t *arrivals, layout_t *layout, lease_t *lease)
{
    *arrivals = (arrivals_t){layout, lease, .memory = arrivals->memory};
    arrivals->news =
        reuse(&arrivals->memory, (size_t)layout->task->plan->peer_count, sizeof *arrivals->news);
    return arrivals->news != NULL;
}

/* The ranks of an irregular call share no signature of their counts, so pairs compare them. */
static size_t bytes_with(const task_t *task, const task_peer_t *peer, buffer_t side)
{
    if (tiling_is_irregular(&task->tiling)) {
        return side == BUFFER_INPUT ? peer->bytes_sent : peer->bytes_received;
    }
    return side == BUFFER_INPUT ? peer->outbound_bytes : peer->inbound_bytes;
}

/* Where in its pool the peer's part of this rank's window lies. */
static size_t offset_in_pool(const arrivals_t *arrivals, const task_peer_t *peer)
{
    const allocation_t *window = &arrivals->lease->window;
    return (size_t)(window->memory - window->pool->memory) +
           bytes_in_window(peer->window_offset, arrivals->layout->epoch);
}

static record_key_t key_of_peers_record(const task_t *task, int rank)
{
    return (record_key_t){task->team->id, task_sequence_with(task, rank), task->iteration,
                          task->place_in_line};
}

static bool post(arrivals_t *arrivals, int index)
{
    const layout_t *layout = arrivals->layout;
    const task_t *task = layout->task;
    const task_peer_t *peer = &layout->peers[index];
    const allocation_t *window = &arrivals->lease->window;
    arrival_words_t posted = {0};
    arrival_t *arrival = &posted.arrival;
    arrival->signature = task->signature;
    arrival->bytes_to_send = bytes_with(task, peer, BUFFER_INPUT);
    arrival->bytes_to_receive = bytes_with(task, peer, BUFFER_OUTPUT);
    if (task->gpu != NULL) {
        arrival->gpu = gpu_identity(task->gpu);
        arrival->host_bridge = task->host_bridge;
        arrival->window.resources = task->resources->id;
    }
    const peer_t *member = team_member(task, peer);
    if (window->memory != NULL) {
        member->endpoint->may_map_pools = true;
        arrival->epoch = layout->epoch;
        arrival->slot_bytes = layout->window_slot_bytes;
        arrival->window.pool = window->pool->id;
        arrival->window.handle = window->pool->ipc_handle;
        arrival->window.offset = offset_in_pool(arrivals, peer);
    }
    const record_key_t key = {member->team, task_sequence_with(task, member->rank), task->iteration,
                              task->place_in_line};
    return link_post(member->link, &arrivals->news[index].posting, key, posted.words);
}

bool arrivals_post(arrivals_t *arrivals)
{
    const task_t *task = arrivals->layout->task;
    const allocation_t *window = &arrivals->lease->window;
    if (task->plan->peer_count == 0) {
        return true;
    }
    if (window->memory != NULL && !mapping_export(task->team->worker, window->pool)) {
        return false;
    }
    for (int i = 0; i < task->plan->peer_count; i++) {
        if (exchanges_arrivals(task, &arrivals->layout->peers[i]) && !post(arrivals, i)) {
            return false;
        }
    }
    return true;
}

static bool open_mapping(arrivals_t *arrivals, int index, const arrival_t *arrival)
{
    const task_t *task = arrivals->layout->task;
    task_peer_t *peer = &arrivals->layout->peers[index];
    peer->window_slot_bytes = arrival->slot_bytes;
    peer->window_epoch = arrival->epoch;
    uint64_t trial;
    if (!mapping_open(team_member(task, peer)->endpoint, peer->rank, task->resources,
                      &arrival->window, &trial)) {
        return false;
    }
    if (trial != NO_TRIAL) {
        posting_set_counter(&arrivals->news[index].posting, COUNTER_TRIAL, trial);
    }
    return true;
}

static bool accept_arrival(arrivals_t *arrivals, int index, const arrival_t *arrival)
{
    const task_t *task = arrivals->layout->task;
    const task_peer_t *peer = &arrivals->layout->peers[index];
    peer_news_t *news = &arrivals->news[index];
    if (arrival->bytes_to_send != bytes_with(task, peer, BUFFER_OUTPUT) ||
        arrival->bytes_to_receive != bytes_with(task, peer, BUFFER_INPUT)) {
        return fail_for_misfit(peer->rank);
    }
    news->has_arrived = true;
    news->is_on_host = arrival->window.resources == 0;
    news->window = arrival->window;
    news->is_beyond_bridge = task->host_bridge != 0 && arrival->host_bridge != 0 &&
                             task->host_bridge != arrival->host_bridge;
    if (task->gpu == NULL || news->is_on_host || news->is_beyond_bridge) {
        news->inbound = news->outbound = MAPPING_REFUSED;
        return true;
    }
    arrivals->takes_turns_on_gpu |=
        arrival->gpu == gpu_identity(task->gpu) && !gpu_has_mps(task->gpu);
    if (arrivals->layout->window == 0 || !layout_is_written_by(arrivals->layout, peer)) {
        news->inbound = MAPPING_REFUSED;
    }
    if (arrival->window.pool == 0 || !layout_writes_to(arrivals->layout, peer)) {
        news->outbound = MAPPING_REFUSED;
        return true;
    }
    return open_mapping(arrivals, index, arrival);
}

static bool validate(const task_t *task, int rank, const arrival_t *arrival)
{
    if (memcmp(&arrival->signature, &task->signature, sizeof task->signature) == 0) {
        return true;
    }
    const envelope_t envelope = {.sequence = task_sequence_with(task, rank),
                                 .iteration = task->iteration,
                                 .rank = rank,
                                 .signature = arrival->signature};
    return task->validate(task->context, &envelope);
}

/* A peer that is no peer has a record of this task only if one of the two has made a mistake. */
static bool look_at(arrivals_t *arrivals, const peer_t *member, bool *busy)
{
    const task_t *task = arrivals->layout->task;
    const int index = plan_find_peer(task->plan, member->rank);
    if (index >= 0 && arrivals->news[index].posting.peers.record != NULL) {
        return true;
    }
    sighting_t sighting;
    arrival_words_t found;
    const bool has_arrived =
        link_find(member->link, key_of_peers_record(task, member->rank), &sighting, found.words);
    /* Afterwards, since a peer tells of a context's end before it arrives in the next one. */
    mappings_note_ended_contexts(member->endpoint);
    if (!has_arrived) {
        return true;
    }
    if (!validate(task, member->rank, &found.arrival)) {
        return false;
    }
    if (index < 0) {
        return fail_for_surplus(member->rank);
    }
    *busy = true;
    arrivals->news[index].posting.peers = sighting;
    return accept_arrival(arrivals, index, &found.arrival);
}

bool arrivals_look(arrivals_t *arrivals, bool *busy)
{
    const team_t *team = arrivals->layout->task->team;
    if (team == NULL) {
        return true;
    }
    const uint64_t news = team_news(team);
    if (news == arrivals->news_seen) {
        return true;
    }
    ARRAY_FOR_EACH (rank, team->linked_ranks) {
        if (!look_at(arrivals, team->peers[*rank], busy)) {
            return false;
        }
    }
    arrivals->news_seen = news;
    return true;
}

/* Post even a verdict that is known already: the writer's task that got it may have failed. */
static bool give_verdict(arrivals_t *arrivals, int index)
{
    const task_peer_t *peer = &arrivals->layout->peers[index];
    peer_news_t *news = &arrivals->news[index];
    const trial_t trial = {news->window.resources, arrivals->lease->window.pool,
                           offset_in_pool(arrivals, peer),
                           posting_peers_counter(&news->posting, COUNTER_TRIAL)};
    if (!mapping_judge(team_member(arrivals->layout->task, peer)->endpoint, &trial,
                       &news->inbound)) {
        return false;
    }
    if (news->inbound != MAPPING_UNPROVEN) {
        posting_set_counter(&news->posting, COUNTER_VERDICT, news->inbound);
    }
    return true;
}

static bool take_verdict(arrivals_t *arrivals, int index)
{
    const task_t *task = arrivals->layout->task;
    task_peer_t *peer = &arrivals->layout->peers[index];
    peer_news_t *news = &arrivals->news[index];
    const mapping_state_t verdict =
        (mapping_state_t)posting_peers_counter(&news->posting, COUNTER_VERDICT);
    const mapping_t *import = mapping_take_verdict(team_member(task, peer)->endpoint,
                                                   task->resources, news->window.pool, verdict);
    news->outbound = import->state;
    if (import->state != MAPPING_PROVEN) {
        return true;
    }
    if (import->address == NULL) {
        return FAIL("the pool of rank %d could not be mapped again", peer->rank);
    }
    peer->window = (uintptr_t)import->address + news->window.offset;
    return true;
}

bool arrivals_await(const arrivals_t *arrivals, int peer)
{
    const peer_news_t *news = &arrivals->news[peer];
    return exchanges_arrivals(arrivals->layout->task, &arrivals->layout->peers[peer]) &&
           (news->inbound == MAPPING_UNPROVEN || news->outbound == MAPPING_UNPROVEN);
}

bool arrivals_settle(arrivals_t *arrivals, bool *settled)
{
    *settled = true;
    for (int i = 0; i < arrivals->layout->task->plan->peer_count; i++) {
        const peer_news_t *news = &arrivals->news[i];
        if (news->has_arrived && news->inbound == MAPPING_UNPROVEN && !give_verdict(arrivals, i)) {
            return false;
        }
        if (news->has_arrived && news->outbound == MAPPING_UNPROVEN && !take_verdict(arrivals, i)) {
            return false;
        }
        *settled &= !arrivals_await(arrivals, i);
    }
    return true;
}

void arrivals_signal(const arrivals_t *arrivals, int peer, int pipeline, signal_t signal)
{
    assert(pipeline < MOST_PIPELINES);
    posting_set_counter(&arrivals->news[peer].posting, pipeline,
                        (uint64_t)signal.cycles << 1 | signal.has_stalled);
}

signal_t arrivals_read_signal(const arrivals_t *arrivals, int peer, int pipeline)
{
    const posting_t *posting = &arrivals->news[peer].posting;
    if (posting->record == NULL || posting->peers.record == NULL) {
        return (signal_t){0};
    }
    const uint64_t counter = posting_peers_counter(posting, pipeline);
    return (signal_t){(cycle_t)(counter >> 1), counter & 1};
}

void arrivals_end(arrivals_t *arrivals, bool awaits_writers)
{
    for (int i = 0; arrivals->news != NULL && i < arrivals->layout->task->plan->peer_count; i++) {
        const task_t *task = arrivals->layout->task;
        const task_peer_t *peer = &arrivals->layout->peers[i];
        posting_t *posting = &arrivals->news[i].posting;
        if (posting->record == NULL) {
            continue;
        }
        node_link_t *link = team_member(task, peer)->link;
        if (!awaits_writers) {
            link_finish(link, posting);
            continue;
        }
        link_withdraw(link, posting, key_of_peers_record(task, peer->rank));
        if (arrivals->lease->window.memory != NULL &&
            layout_is_written_by(arrivals->layout, peer)) {
            lease_await_writer(arrivals->lease, task->team->worker, posting->peers);
        }
    }
    arrivals->news = NULL;
}
