/*
 * While the application captures a graph, a query or an allocation fails and spoils that graph,
 * unless the calling thread's capture mode is relaxed. gpuring's work is never part of a graph.
 */
#ifndef GPURING_CUDA_CAPTURE_H
#define GPURING_CUDA_CAPTURE_H

#include <stdbool.h>

/*
 * Relax this thread's mode, and restore it. They nest, need no context, and make no CUDA call
 * until the application has passed a GPU's memory. gpu_enter and gpu_leave include them.
 */
bool capture_relax(void);
bool capture_restore(void);

/* Like capture_relax, but leaves the relaxing to the first of those that it encloses. */
void capture_enclose(void);

static inline bool capture_restore_after(bool succeeded)
{
    return capture_restore() && succeeded;
}

/* Evaluates the step, which is true if it succeeds, in relaxed mode. */
#define DESPITE_CAPTURE(step) (capture_relax() && capture_restore_after(step))

#endif
