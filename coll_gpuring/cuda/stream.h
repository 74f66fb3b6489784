/*
 * Queues copies and reductions on a GPU, whose context must be current.
 *
 * A stream_t is one user's work, in order. While it has any, it runs on one of the GPU's few fixed
 * CUDA streams (fixed_streams.h). Work that must wait for the application's while another stream_t
 * does so already is held back on the host, until a poll finds that it can run.
 */
#ifndef GPURING_CUDA_STREAM_H
#define GPURING_CUDA_STREAM_H

#include "cuda/program_stream.h"
#include "cuda/recording.h"
#include "cuda/reduction.h"
#include "cuda/round.h"
#include "cuda/typemap.h"

typedef struct stream stream_t;

/* Streams are kept for reuse. NULL on failure. */
stream_t *stream_acquire(gpu_t *gpu);

/* After a failure the stream may have work left, and is drained first. */
void stream_release(stream_t *stream);

/* Until it is released, none of its launches has more thread blocks. */
void stream_limit_blocks(stream_t *stream, unsigned most_blocks);
unsigned stream_most_blocks(const stream_t *stream);

/*
 * Gathers folds into as few launches as possible, so those between two flushes or submissions must
 * be independent, and have one reduction. They can reach this GPU's memory, mapped memory of its
 * peers, and pinned memory. Stores are widest to the first destination and to those aligned like
 * it. A copy among folds must be whole elements, aligned as in C.
 */
bool stream_fold(stream_t *stream, reduction_t reduction, const fold_t *fold);

/* Flushes, and gives later folds this guard (batch_t). It must be set back to 0. */
bool stream_guard_folds(stream_t *stream, uintptr_t guard);

/* Launches the gathered folds, so that later work runs behind them. It does not submit. */
bool stream_flush(stream_t *stream);

/* Within this GPU, or to or from the host. It runs before the folds that are not yet launched. */
bool stream_copy(stream_t *stream, void *to, const void *from, size_t bytes);

/* Like stream_copy, but either end may be on another GPU. */
bool stream_copy_remote(stream_t *stream, void *to, const void *from, size_t bytes);

/* It runs like a copy, and reaches what folds do. */
bool stream_repack(stream_t *stream, const repacking_t *task);

/* Runs like a copy. The number of threads comes from flagged_threads. */
bool stream_launch_flagged(stream_t *stream, const flagged_batch_t *batch, unsigned threads);

/* Likewise, for a round on the program's stream. */
bool stream_launch_gate(stream_t *stream, const lone_gate_t *gate);
bool stream_launch_round(stream_t *stream, const flagged_round_t *round, unsigned threads);

/* Sets device memory to zero. It runs like a copy. */
bool stream_clear(stream_t *stream, void *memory, size_t bytes);

bool stream_submit(stream_t *stream);

/* Instead of submitting and polling: blocks until all has run. For work that does not follow the
 * application. */
bool stream_finish(stream_t *stream);

/*
 * Between these two, its launches and copies are only kept. The first finishes its earlier work.
 * The second is NULL on failure.
 */
bool stream_begin_recording(stream_t *stream);
recording_t *stream_end_recording(stream_t *stream);

/* Submits a wait for what the application has queued on that stream, which is this GPU's. */
bool stream_follow_program(stream_t *stream, program_stream_t leader);

/* Whether work for that GPU can be queued behind its work yet. */
bool stream_can_lead(const stream_t *leader, const gpu_t *gpu);

/* For an idle stream: its work is to run behind all that has been submitted to such a leader. */
void stream_follow(stream_t *stream, const stream_t *leader);

/* Whether it is known to have finished all that was submitted. */
bool stream_is_idle(const stream_t *stream);

/* Whether all that was submitted has finished. Any context may be current. */
bool stream_poll(stream_t *stream, bool *finished);

/* After a failure: drops what is not yet launched, and waits for the rest, whatever the outcome. */
void stream_drain(stream_t *stream);

#endif
