#include "engine/workspace.h"

#include "support/error.h"

enum {
    MOST_SPARES = 64 /* a burst of calls in flight must not keep its memory for good */
};

workspace_t *workspace_take(workspace_t **spares)
{
    workspace_t *workspace = *spares;
    if (workspace == NULL) {
        return allocate(1, sizeof *workspace);
    }
    *spares = workspace->next;
    return workspace;
}

static void destroy(workspace_t *workspace)
{
    for (int i = 0; i < LENGTH(workspace->offsets); i++) {
        free(workspace->offsets[i].memory);
    }
    for (int i = 0; i < LENGTH(workspace->pipelines); i++) {
        pipeline_release(&workspace->pipelines[i]);
    }
    lease_destroy(workspace->reservation.lease);
    free(workspace->arrivals.memory.memory);
    layout_release(&workspace->layout);
    free(workspace);
}

void workspace_give_back(workspace_t **spares, workspace_t *workspace)
{
    const int count = *spares != NULL ? (*spares)->spares : 0;
    if (count == MOST_SPARES) {
        destroy(workspace);
        return;
    }
    workspace->next = *spares;
    workspace->spares = count + 1;
    *spares = workspace;
}

void workspaces_free(workspace_t **spares)
{
    while (*spares != NULL) {
        destroy(workspace_take(spares));
    }
}
