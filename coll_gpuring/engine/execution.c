#include "engine/execution.h"

#include <sched.h>

#include "engine/edges.h"
#include "support/clock.h"
#include "support/fault.h"

enum {
    DRAIN_SECONDS = 5
};

bool execution_start(execution_t *execution, const job_t *job)
{
    *execution = (execution_t){.job = *job};
    job_t *own = &execution->job;
    own->site = site_of(job->gpu);
    if (own->site == NULL || (job->channel != NULL && !site_is_direct(own->site, &own->direct))) {
        return false;
    }
    own->maps = job->gpu != NULL && own->direct && worker_is_recent();
    return true;
}

static size_t lane_of(const execution_t *execution, size_t tile)
{
    return tile % (size_t)execution->job.window;
}

/* Every rank opens tiles in order, so that if each can open its oldest, one completes. */
static bool open_tiles(execution_t *execution, bool urgent, bool *opened_any)
{
    const size_t end =
        LESSER(execution->oldest + (size_t)execution->job.window, execution->job.tiling.tiles);
    while (execution->next < end) {
        const bool insists = urgent && execution->next == execution->oldest;
        if (execution->pools_full && !insists && execution->returns_seen == leases_returned()) {
            break;
        }
        const size_t lane = lane_of(execution, execution->next);
        if (execution->lanes[lane] == NULL) {
            execution->lanes[lane] = tile_create(&execution->job);
        }
        bool opened = false;
        if (execution->lanes[lane] == NULL ||
            !tile_open(execution->lanes[lane], execution->next, insists, &opened)) {
            return false;
        }
        execution->open[lane] = opened;
        execution->pools_full = !opened;
        execution->returns_seen = leases_returned();
        execution->next += opened;
        *opened_any |= opened;
    }
    return true;
}

static bool is_suspect(const job_t *job, const offer_header_t *header)
{
    return header->call == job->call
               ? memcmp(&header->signature, &job->signature, sizeof job->signature) != 0
               : header->round == 0 && header->call < job->channel->oldest_call;
}

/* Hands the offers in the inbox to their tiles. Those for later tiles and calls stay there. */
static bool deliver(execution_t *execution)
{
    const job_t *job = &execution->job;
    channel_t *channel = job->channel;
    execution->arrivals_seen = channel->arrivals;
    for (message_t **link = &channel->inbox; *link != NULL;) {
        message_t *message = *link;
        if (is_suspect(job, &message->header) && !job->vet(job->context, &message->header)) {
            return false;
        }
        if (message->header.call != job->call || message->header.round != job->round ||
            message->header.tile >= execution->next) {
            link = &message->next;
            continue;
        }
        const size_t lane = lane_of(execution, message->header.tile);
        if (message->header.tile < execution->oldest || !execution->open[lane]) {
            return FAIL("rank %d sent more data than this call has: do its counts differ?",
                        message->header.rank);
        }
        *link = message->next;
        channel->inbox_end = *link == NULL ? link : channel->inbox_end;
        if (!tile_accept(execution->lanes[lane], message)) {
            return false;
        }
    }
    return true;
}

static bool check_peers(const job_t *job)
{
    if (!channel_check(job->channel, job->call, job->round)) {
        return false;
    }
    for (int i = 0; worker_has_failures() && i < job->plan->peer_count; i++) {
        const int rank = job->plan->peers[i];
        const endpoint_t *endpoint = job->channel->peers[rank].endpoint;
        const ucs_status_t failure = endpoint != NULL ? endpoint->failure : UCS_OK;
        if (failure != UCS_OK) {
            return FAIL("the UCX connection to rank %d failed: %s", rank,
                        ucs_status_string(failure));
        }
    }
    return true;
}

static bool advance_tiles(execution_t *execution, bool *busy)
{
    for (size_t index = execution->oldest; index < execution->next; index++) {
        const size_t lane = lane_of(execution, index);
        tile_t *tile = execution->lanes[lane];
        if (execution->open[lane] && !tile_progress(tile, busy)) {
            return false;
        }
        if (execution->open[lane] && tile->unfinished == 0) {
            execution->open[lane] = false;
            execution->paths |= tile->paths;
            execution->overflows +=
                tile->leases[MEMORY_NEAR].overflow || tile->leases[MEMORY_PINNED].overflow;
            *busy = true;
            if (!tile_close(tile)) {
                return false;
            }
        }
        execution->oldest += index == execution->oldest && !execution->open[lane];
    }
    return true;
}

/* What was just read may be no longer the data, if its sender has failed and returned. */
static bool confirm(const job_t *job)
{
    bool busy = false;
    return offers_progress(&busy) && channel_check(job->channel, job->call, job->round);
}

bool execution_progress(execution_t *execution, bool urgent, bool *busy)
{
    const job_t *job = &execution->job;
    bool opened = false;
    if (!open_tiles(execution, urgent, &opened)) {
        return false;
    }
    if (job->channel != NULL) {
        if (!offers_progress(busy) || !check_peers(job)) {
            return false;
        }
        const bool has_news = opened || execution->arrivals_seen != job->channel->arrivals;
        if (has_news && !deliver(execution)) {
            return false;
        }
    }
    return advance_tiles(execution, busy) &&
           (job->channel == NULL || !execution_is_complete(execution) || confirm(job));
}

void execution_mark_awaited(const execution_t *execution, bool *awaited)
{
    const plan_t *plan = execution->job.plan;
    const size_t lane = lane_of(execution, execution->oldest);
    for (int i = 0; execution->open[lane] && i < plan->edge_count; i++) {
        const edge_state_t *edge = &execution->lanes[lane]->edges[i];
        const bool incoming = plan->ops[plan->edges[i].op].kind == OP_COMBINE;
        if (edge->under_way || (incoming && !edge->arrived)) {
            awaited[plan->edges[i].peer] = true;
        }
    }
}

/* UCX cannot cancel a transfer. A fetch needs nothing more from its sender's plan, so it ends. */
static bool drain(tile_t *tile, double deadline)
{
    if (tile->stream != NULL) {
        stream_drain(tile->stream);
    }
    for (edges_settle(tile); tile->fetches > 0 && clock_seconds() < deadline; edges_settle(tile)) {
        bool busy = false;
        offers_progress(&busy);
        sched_yield();
    }
    return tile->fetches == 0;
}

bool execution_end(execution_t *execution)
{
    const bool failed = !execution_is_complete(execution);
    const double deadline = failed ? clock_seconds() + DRAIN_SECONDS : 0;
    bool drained = true;
    for (int lane = 0; lane < execution->job.window; lane++) {
        tile_t *tile = execution->lanes[lane];
        if (tile == NULL) {
            continue;
        }
        if (failed) {
            drained &= drain(tile, deadline);
            if (tile->sends + tile->fetches > 0) {
                worker.has_orphans = true;
                continue; /* abandoned with its scratch, since UCX still refers to both */
            }
            tile_close(tile);
        }
        tile_destroy(tile);
    }
    return drained;
}
