#include "driver/graphs.h"

#include "driver/capture.h"
#include "driver/contexts.h"
#include "driver/streams.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    object_t object;
    CUcontext context; /* of its nodes */
    nodes_t nodes;
    mark_t last_launch; /* of an executable one */
} graph_t;

void nodes_append(nodes_t *nodes, work_t *work)
{
    work->next = NULL;
    *(nodes->last != NULL ? &nodes->last->next : &nodes->first) = work;
    nodes->last = work;
}

void nodes_free(nodes_t *nodes)
{
    for (work_t *next; nodes->first != NULL; nodes->first = next) {
        next = nodes->first->next;
        free(nodes->first);
    }
    nodes->last = NULL;
}

static work_t *copy_of(const work_t *node)
{
    work_t *copy = malloc(node->node_bytes);
    return copy != NULL ? memcpy(copy, node, node->node_bytes) : NULL;
}

static CUresult destroy(object_kind_t kind, const void *handle)
{
    graph_t *graph = object_find(kind, handle);
    REQUIRE_VALID(graph != NULL);
    nodes_free(&graph->nodes);
    object_destroy(&graph->object);
    count_call();
    return CUDA_SUCCESS;
}

/* NULL without memory. */
static void *create(object_kind_t kind, const nodes_t *nodes, CUcontext context)
{
    graph_t *graph = object_create(kind, sizeof *graph, NULL);
    REQUIRE(graph != NULL, NULL);
    graph->context = context;
    for (const work_t *node = nodes->first; node != NULL; node = node->next) {
        work_t *copy = copy_of(node);
        if (copy == NULL) {
            destroy(kind, graph->object.handle);
            return NULL;
        }
        nodes_append(&graph->nodes, copy);
    }
    return graph->object.handle;
}

CUresult graph_create(const nodes_t *nodes, const context_t *context, CUgraph *handle)
{
    *handle = create(OBJECT_GRAPH, nodes, context->object.handle);
    return *handle != NULL ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuGraphDestroy(CUgraph hGraph)
{
    ENTER(NEEDS_INIT);
    return destroy(OBJECT_GRAPH, hGraph);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *phGraphExec, CUgraph hGraph,
                                     unsigned long long flags)
{
    ENTER(NEEDS_INIT);
    const graph_t *graph = object_find(OBJECT_GRAPH, hGraph);
    REQUIRE_VALID(phGraphExec != NULL && graph != NULL);
    /* The others concern nodes that no graph has here, or priorities, which promise nothing. */
    REQUIRE(!(flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH), CUDA_ERROR_NOT_SUPPORTED);
    *phGraphExec = create(OBJECT_EXECUTABLE_GRAPH, &graph->nodes, graph->context);
    return *phGraphExec != NULL ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuGraphExecDestroy(CUgraphExec hGraphExec)
{
    ENTER(NEEDS_INIT);
    return destroy(OBJECT_EXECUTABLE_GRAPH, hGraphExec);
}

/* A launch follows the graph's earlier ones too, on whichever stream they were. */
CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream)
{
    ENTER_STREAM(NEEDS_INIT, hStream);
    graph_t *graph = object_find(OBJECT_EXECUTABLE_GRAPH, hGraphExec);
    REQUIRE_VALID(graph != NULL);
    REQUIRE(graph->context == stream->object.context->object.handle, CUDA_ERROR_NOT_SUPPORTED);
    TRY(capture_check_stream(stream));
    if (graph->last_launch.stream != stream->object.handle && !mark_reached(graph->last_launch)) {
        TRY(stream_await(stream, graph->last_launch));
    }
    for (const work_t *node = graph->nodes.first; node != NULL; node = node->next) {
        TRY(stream_submit(stream, copy_of(node)));
    }
    graph->last_launch = stream_end(stream);
    return CUDA_SUCCESS;
}
