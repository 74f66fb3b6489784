/* What the irregular collectives and the scans cost. The property test draws their corner cases. */
#include <dlfcn.h>
#include <stdio.h>
#include <ucp/api/ucp.h>
#include <unistd.h>

#include "sockets.h"
#include "trial.h"

enum {
    MOST_RANKS = 16,
    LONG = 100000, /* 400 kB */
    SHORT = 16
};

typedef enum {
    GATHERV,
    SCATTERV,
    TO_ALL_V,
    TO_ALL_W,
    SCAN,
    EXSCAN,
    HALO_ALLGATHER,
    HALO_ALLGATHERV,
    HALO_ALLTOALL,
    HALO_ALLTOALLV,
    HALO_ALLTOALLW,
    KIND_COUNT
} kind_t;

static int endpoints;

__attribute__((visibility("default"))) ucs_status_t
ucp_ep_create(ucp_worker_h worker, const ucp_ep_params_t *params, ucp_ep_h *ep_p)
{
    endpoints++;
    return ((__typeof__(ucp_ep_create) *)dlsym(RTLD_NEXT, "ucp_ep_create"))(worker, params, ep_p);
}

static MPI_Comm ring_of_all(void)
{
    MPI_Comm ring;
    MPI_Cart_create(MPI_COMM_WORLD, 1, &world_size, (int[]){1}, 0, &ring);
    MPI_Comm_set_errhandler(ring, MPI_ERRORS_RETURN);
    return ring;
}

/* The arrays must outlive the call. */
typedef struct {
    int counts[MOST_RANKS], places[MOST_RANKS], byte_places[MOST_RANKS];
    MPI_Aint wide_places[MOST_RANKS];
    MPI_Datatype types[MOST_RANKS];
} blocks_t;

static blocks_t equal_blocks(int count)
{
    blocks_t blocks;
    for (int i = 0; i < MOST_RANKS; i++) {
        blocks.counts[i] = count;
        blocks.places[i] = i * count;
        blocks.wide_places[i] = blocks.byte_places[i] = i * count * (int)sizeof(int32_t);
        blocks.types[i] = MPI_INT32_T;
    }
    return blocks;
}

#define IN_FORM(Name, name, ...)                                     \
    (form == BLOCKING      ? MPI_##Name(__VA_ARGS__, comm)           \
     : form == NONBLOCKING ? MPI_I##name(__VA_ARGS__, comm, request) \
                           : INIT(Name)(__VA_ARGS__, comm, MPI_INFO_NULL, request))

static int issue(kind_t kind, form_t form, const void *in, void *out, const blocks_t *b,
                 MPI_Comm comm, MPI_Request *request)
{
    MPI_Datatype type = MPI_INT32_T;
    const int count = b->counts[0];
    switch (kind) {
    case GATHERV:
        return IN_FORM(Gatherv, gatherv, in, count, type, out, b->counts, b->places, type, 1);
    case SCATTERV:
        return IN_FORM(Scatterv, scatterv, in, b->counts, b->places, type, out, count, type, 1);
    case TO_ALL_V:
        return IN_FORM(Alltoallv, alltoallv, in, b->counts, b->places, type, out, b->counts,
                       b->places, type);
    case TO_ALL_W:
        return IN_FORM(Alltoallw, alltoallw, in, b->counts, b->byte_places, b->types, out,
                       b->counts, b->byte_places, b->types);
    case SCAN:
        return IN_FORM(Scan, scan, in, out, count, type, MPI_SUM);
    case EXSCAN:
        return IN_FORM(Exscan, exscan, in, out, count, type, MPI_SUM);
    case HALO_ALLGATHER:
        return IN_FORM(Neighbor_allgather, neighbor_allgather, in, count, type, out, count, type);
    case HALO_ALLGATHERV:
        return IN_FORM(Neighbor_allgatherv, neighbor_allgatherv, in, count, type, out, b->counts,
                       b->places, type);
    case HALO_ALLTOALL:
        return IN_FORM(Neighbor_alltoall, neighbor_alltoall, in, count, type, out, count, type);
    case HALO_ALLTOALLV:
        return IN_FORM(Neighbor_alltoallv, neighbor_alltoallv, in, b->counts, b->places, type, out,
                       b->counts, b->places, type);
    default:
        return IN_FORM(Neighbor_alltoallw, neighbor_alltoallw, in, b->counts, b->wide_places,
                       b->types, out, b->counts, b->wide_places, b->types);
    }
}

static int run_to_end(kind_t kind, form_t form, const void *in, void *out, const blocks_t *blocks,
                      MPI_Comm comm)
{
    MPI_Request request = MPI_REQUEST_NULL;
    int status = issue(kind, form, in, out, blocks, comm, &request);
    if (status == MPI_SUCCESS && form == PERSISTENT) {
        status = MPI_Start(&request);
    }
    if (status == MPI_SUCCESS) {
        status = MPI_Wait(&request, MPI_STATUS_IGNORE); /* NOLINT(*.MPI-Checker) */
    }
    if (request != MPI_REQUEST_NULL) {
        MPI_Request_free(&request);
    }
    return status;
}

static int blocks_received(kind_t kind)
{
    if (kind >= HALO_ALLGATHER) {
        return 2;
    }
    if (kind == GATHERV) {
        return world_rank == 1 ? world_size : 0;
    }
    return kind == TO_ALL_V || kind == TO_ALL_W ? world_size : kind != EXSCAN || world_rank > 0;
}

static int32_t expected_at(kind_t kind, int block, size_t count, size_t index)
{
    if (kind == SCAN || kind == EXSCAN) {
        int32_t sum = 0;
        for (int rank = 0; rank < world_rank + (kind == SCAN); rank++) {
            sum += value_at(rank, index);
        }
        return sum;
    }
    if (kind >= HALO_ALLGATHER) {
        const int source = (world_rank + (block == 0 ? world_size - 1 : 1)) % world_size;
        return value_at(source, (kind >= HALO_ALLTOALL && block == 0 ? count : 0) + index);
    }
    return value_at(kind == SCATTERV ? 1 : block,
                    (kind == GATHERV ? 0 : (size_t)world_rank * count) + index);
}

static uint64_t bytes_through_host(void)
{
#ifdef WITH_CUDA
    return device_counter_or("h2d_bytes", 0) + device_counter_or("d2h_bytes", 0);
#else
    return 0;
#endif
}

/* Returns the bytes that the call moved between the GPU and the host. */
static uint64_t exchange(kind_t kind, form_t form, int count, memory_t memory, MPI_Comm comm)
{
    set_context("kind %d in form %d, with %d", kind, form, count);
    const size_t elements = (size_t)count * (size_t)world_size;
    buffer_t input = buffer_create(memory, elements * sizeof(int32_t), 0);
    buffer_t output = buffer_create(memory, elements * sizeof(int32_t), 0);
    for (size_t i = 0; i < elements; i++) {
        ((int32_t *)input.expected)[i] = value_at(world_rank, i);
    }
    buffer_upload(&input);
    buffer_upload(&output);
#ifdef WITH_CUDA
    EXPECT(memory == HOST || cuCtxSynchronize() == CUDA_SUCCESS, "the upload failed");
#endif
    const uint64_t before = memory == HOST ? 0 : bytes_through_host();
    const blocks_t blocks = equal_blocks(count);
    EXPECT(run_to_end(kind, form, input.data, output.data, &blocks, comm) == MPI_SUCCESS,
           "the call failed");
    const uint64_t moved = memory == HOST ? 0 : bytes_through_host() - before;
    for (size_t i = 0; i < (size_t)blocks_received(kind) * (size_t)count; i++) {
        ((int32_t *)output.expected)[i] =
            expected_at(kind, (int)(i / (size_t)count), (size_t)count, i % (size_t)count);
    }
    buffer_check_and_free(&input);
    buffer_check_and_free(&output);
    return moved;
}

static void long_blocks_stay_on_the_gpu(void)
{
    MPI_Comm ring = ring_of_all();
    /* The proof of each mapping passes a few bytes through the host. */
    (void)exchange(TO_ALL_V, BLOCKING, LONG, DEVICE, ring);
    for (kind_t kind = 0; kind < KIND_COUNT; kind++) {
        for (form_t form = 0; form < FORM_COUNT; form++) {
            EXPECT(exchange(kind, form, LONG, DEVICE, ring) == 0, "data went through the host");
        }
    }
    EXPECT(exchange(HALO_ALLTOALL, BLOCKING, SHORT, DEVICE, ring) > 0, "the counters are blind");
    MPI_Comm_free(&ring);
}

/* One rank's buffers make it take the long way round, where the others take route_host_blocks. */
static void short_blocks_need_no_ucx(void)
{
    MPI_Comm ring = ring_of_all();
    for (kind_t kind = 0; kind < KIND_COUNT; kind++) {
        for (form_t form = 0; form < FORM_COUNT; form++) {
            (void)exchange(kind, form, SHORT, HOST, ring);
            (void)exchange(kind, form, SHORT, world_rank == 1 ? MEMORY : HOST, ring);
        }
    }
    EXPECT(endpoints == 0, "there are %d endpoints", endpoints);
    MPI_Comm_free(&ring);
}

/* Open MPI does not even bring a rank to gpuring that has nothing to exchange. */
static void only_neighbours_meet(void)
{
    const bool is_linked = world_rank < 2;
    const int peer = 1 - world_rank;
    MPI_Comm pair;
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, is_linked, &peer, (int[]){1}, is_linked, &peer,
                                   (int[]){1}, MPI_INFO_NULL, 0, &pair);
    int32_t *values = allocate_array(2 * LONG, sizeof *values);
    values[LONG - 1] = world_rank;
    MPI_Neighbor_alltoall(values, is_linked ? LONG : 0, MPI_INT32_T, values + LONG,
                          is_linked ? LONG : 0, MPI_INT32_T, pair);
    EXPECT(!is_linked || values[2 * LONG - 1] == peer, "the block is wrong");
    EXPECT(endpoints == is_linked, "a pair has made %d endpoints", endpoints);
    free(values);

    MPI_Comm ring = ring_of_all();
    (void)exchange(HALO_ALLTOALLV, BLOCKING, LONG, HOST, ring);
    EXPECT(endpoints == 2, "a halo has made %d endpoints", endpoints);
    run_trial((trial_t){ALLREDUCE, pair, .count = LONG});
    MPI_Comm_free(&ring);
    MPI_Comm_free(&pair);
}

static void gather_a_misfit(form_t form)
{
    set_context("form %d", form);
    MPI_Comm ring = ring_of_all();
    int32_t in[2 * SHORT] = {0};
    int32_t out[MOST_RANKS * SHORT];
    const blocks_t blocks = equal_blocks(SHORT + (world_rank == 0));
    const int status = run_to_end(GATHERV, form, in, out, &blocks, ring);
    const char *cause =
        world_rank == 1 ? "rank 0 sent data that does not fit" : "rank 1 failed: rank 0 sent data";
    /* A rank that only sends hears of it in this call if it is late, and otherwise in the next. */
    const bool has_heard = world_rank == 1 || status != MPI_SUCCESS;
    if (has_heard) {
        expect_error(status, cause);
    }
    /* No later call may take what that one has left behind. */
    expect_error(MPI_Neighbor_allgather(in, 1, MPI_INT32_T, out, 1, MPI_INT32_T, ring),
                 has_heard ? "an earlier call failed" : cause);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Comm_free(&ring);
}

static void short_blocks_that_do_not_fit(void)
{
    for (form_t form = 0; form < FORM_COUNT; form++) {
        gather_a_misfit(form);
    }
}

static void rank_is_late_for_a_request(void)
{
    sleep(world_rank == 1 ? 3 : 0);
    (void)exchange(TO_ALL_V, NONBLOCKING, SHORT, HOST, MPI_COMM_WORLD);
}

static void add_segments(const connection_t *connection, void *sum)
{
    if (connection->own_address != connection->peer_address) {
        const struct tcp_info *counters = &connection->counters;
        *(long *)sum += counters->tcpi_data_segs_out - counters->tcpi_total_retrans;
    }
}

/* Those with data, to other hosts. */
static long segments_sent(void)
{
    long segments = 0;
    for_each_connection(add_segments, &segments);
    return segments;
}

/* A short message is one segment. */
static void network_messages(void)
{
    enum {
        CALLS = 10
    };
    (void)exchange(TO_ALL_V, BLOCKING, SHORT, MEMORY, MPI_COMM_WORLD);
    long segments = -segments_sent();
    for (int call = 0; call < CALLS; call++) {
        (void)exchange(TO_ALL_V, call % FORM_COUNT, SHORT, MEMORY, MPI_COMM_WORLD);
    }
    segments += segments_sent();
    MPI_Allreduce(MPI_IN_PLACE, &segments, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    if (world_rank == 0) {
        printf("messages %ld\n", (segments + CALLS / 2) / CALLS);
    }
}

int main(int argc, char **argv)
{
    const test_t tests[] = {{"long_blocks_stay_on_the_gpu", long_blocks_stay_on_the_gpu},
                            {"short_blocks_need_no_ucx", short_blocks_need_no_ucx},
                            {"only_neighbours_meet", only_neighbours_meet},
                            {"short_blocks_that_do_not_fit", short_blocks_that_do_not_fit},
                            {"rank_is_late_for_a_request", rank_is_late_for_a_request},
                            {"network_messages", network_messages}};
    return run_tests(argc, argv, tests, COUNT_OF(tests));
}
