#include "communicators.h"

enum {
    MAX_DIMENSIONS = 3
};

const char *const comm_kind_names[] = {"world", "self",      "permuted", "split",
                                       "inter", "cartesian", "graph",    "dist_graph"};

static MPI_Comm lasting[COMM_KINDS][LASTING_VARIANTS];

static random_t random_of(comm_choice_t choice)
{
    return branch((random_t){choice.kind}, (uint64_t)choice.variant);
}

typedef struct {
    int dimensions;
    int sizes[MAX_DIMENSIONS], periodic[MAX_DIMENSIONS];
} grid_t;

static grid_t grid_of(comm_choice_t choice)
{
    random_t random = random_of(choice);
    grid_t grid = {.dimensions = 1 + below(&random, MAX_DIMENSIONS)};
    int left = world_size;
    for (int i = 0; i < grid.dimensions; i++) {
        grid.sizes[i] = i == grid.dimensions - 1 ? left : divisor_of(&random, left);
        grid.periodic[i] = one_in(&random, 3);
        left /= grid.sizes[i];
    }
    return grid;
}

/* What a rank sends upwards in a dimension arrives as the block from below, and vice versa. */
static void add_grid_sources(view_t *view, grid_t grid)
{
    int stride = world_size;
    for (int i = 0; i < grid.dimensions; i++) {
        const int size = grid.sizes[i];
        stride /= size;
        const int own = view->rank / stride % size;
        for (int upper = 0; upper < 2; upper++) {
            const int other = upper ? own + 1 : own - 1;
            const int wrapped = (other + size) % size;
            const bool exists = wrapped == other || grid.periodic[i];
            view->sources[view->source_count++] = (source_t){
                exists ? view->rank + (wrapped - own) * stride : MPI_PROC_NULL, 2 * i + !upper};
        }
    }
    view->destination_count = view->source_count;
}

/* Graphs have loops, double edges and lone ranks. Only a distributed one may be asymmetric. */
static int edge_count(comm_choice_t choice, int from, int to)
{
    const bool swaps = choice.kind == GRAPH && from > to;
    const int pair = swaps ? to * MAX_RANKS + from : from * MAX_RANKS + to;
    random_t random = branch(random_of(choice), (uint64_t)pair);
    const int counts[] = {0, 0, 0, 0, 1, 1, 1, 2};
    return PICK(&random, counts);
}

/* Lists the neighbours, starting after the rank itself, and returns their number. */
static int list_neighbours(comm_choice_t choice, int rank, bool outgoing, int *neighbours)
{
    int count = 0;
    for (int distance = 1; distance <= world_size; distance++) {
        const int other = (rank + distance) % world_size;
        const int edges =
            outgoing ? edge_count(choice, rank, other) : edge_count(choice, other, rank);
        for (int edge = 0; edge < edges; edge++) {
            neighbours[count++] = other;
        }
    }
    return count;
}

/* Double edges match in the order of their lists. */
static void add_graph_sources(view_t *view, comm_choice_t choice)
{
    int sources[MAX_BLOCKS];
    int destinations[MAX_BLOCKS];
    view->destination_count = list_neighbours(choice, view->rank, true, destinations);
    view->source_count = list_neighbours(choice, view->rank, false, sources);
    for (int i = 0; i < view->source_count; i++) {
        const int count = list_neighbours(choice, sources[i], true, destinations);
        int first = 0;
        while (first < count && destinations[first] != view->rank) {
            first++;
        }
        view->sources[i] = (source_t){sources[i], first + (i > 0 && sources[i - 1] == sources[i])};
    }
}

static void add_groups(view_t *view, comm_choice_t choice)
{
    const comm_kind_t kind = choice.kind;
    random_t random = random_of(choice);
    int order[MAX_RANKS];
    permute(&random, order, world_size);
    const bool is_cut = kind == SPLIT || kind == INTER;
    const int cut = is_cut ? 1 + below(&random, world_size - 1) : world_size;

    group_t sides[2] = {{0}};
    for (int i = 0; i < world_size; i++) {
        const int member = is_cut || kind == PERMUTED ? order[i] : i;
        group_t *group = &sides[i >= cut];
        if (member == world_rank) {
            view->side = i >= cut;
            view->rank = group->size;
        }
        if (member == world_rank || kind != SELF) {
            group->members[group->size++] = member;
        }
    }
    view->side_sizes[0] = sides[0].size;
    view->side_sizes[1] = sides[1].size;
    view->local = sides[view->side];
    view->peers = sides[kind == INTER ? !view->side : view->side];
}

view_t view_of(comm_choice_t choice)
{
    view_t view = {0};
    add_groups(&view, choice);
    if (choice.kind == CARTESIAN) {
        add_grid_sources(&view, grid_of(choice));
    } else if (choice.kind == GRAPH || choice.kind == DIST_GRAPH) {
        add_graph_sources(&view, choice);
    }
    return view;
}

static void create_grid(comm_choice_t choice, MPI_Comm *comm)
{
    const grid_t grid = grid_of(choice);
    MPI_Cart_create(MPI_COMM_WORLD, grid.dimensions, grid.sizes, grid.periodic, false, comm);
}

static void create_graph(comm_choice_t choice, MPI_Comm *comm)
{
    int ends[MAX_RANKS];
    int edges[MAX_RANKS * MAX_BLOCKS];
    for (int rank = 0, count = 0; rank < world_size; rank++) {
        count += list_neighbours(choice, rank, true, edges + count);
        ends[rank] = count;
    }
    MPI_Graph_create(MPI_COMM_WORLD, world_size, ends, edges, false, comm);
}

static void create_dist_graph(comm_choice_t choice, MPI_Comm *comm)
{
    int sources[MAX_BLOCKS];
    int destinations[MAX_BLOCKS];
    const int weights[MAX_BLOCKS] = {0};
    const int source_count = list_neighbours(choice, world_rank, false, sources);
    const int destination_count = list_neighbours(choice, world_rank, true, destinations);
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, source_count, sources, weights,
                                   destination_count, destinations, weights, MPI_INFO_NULL, false,
                                   comm);
}

static void create_groups(comm_choice_t choice, MPI_Comm *comm)
{
    const view_t view = view_of(choice);
    MPI_Comm_split(MPI_COMM_WORLD, view.side, view.rank, comm);
    if (choice.kind == INTER) {
        MPI_Comm local = *comm;
        MPI_Intercomm_create(local, 0, MPI_COMM_WORLD, view.peers.members[0], 0, comm);
        MPI_Comm_free(&local);
    }
}

static void create_duplicate(comm_choice_t choice, MPI_Comm *comm)
{
    MPI_Comm_dup(choice.kind == WORLD ? MPI_COMM_WORLD : MPI_COMM_SELF, comm);
}

MPI_Comm communicator_get(comm_choice_t choice)
{
    static void (*const creators[])(comm_choice_t, MPI_Comm *) = {
        [WORLD] = create_duplicate, [SELF] = create_duplicate,       [PERMUTED] = create_groups,
        [SPLIT] = create_groups,    [INTER] = create_groups,         [CARTESIAN] = create_grid,
        [GRAPH] = create_graph,     [DIST_GRAPH] = create_dist_graph};
    if (!is_fresh(choice) && choice.kind <= SELF) {
        return choice.kind == WORLD ? MPI_COMM_WORLD : MPI_COMM_SELF;
    }
    MPI_Comm fresh = NULL;
    MPI_Comm *comm = is_fresh(choice) ? &fresh : &lasting[choice.kind][choice.variant];
    if (*comm == NULL) {
        creators[choice.kind](choice, comm);
    }
    return *comm;
}

void communicators_free(void)
{
    for (int kind = 0; kind < COMM_KINDS; kind++) {
        for (int variant = 0; variant < LASTING_VARIANTS; variant++) {
            if (lasting[kind][variant] != NULL) {
                MPI_Comm_free(&lasting[kind][variant]);
            }
        }
    }
}
