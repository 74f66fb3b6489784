/*
 * Ends the job if one of UCX's own copies to or from a GPU fails. UCX logs that, but then sends or
 * delivers the bytes that were there before, and reports success. A peer's call could thus be over
 * before any error reached it, so the process ends inside the log handler.
 */
#ifndef GPURING_TRANSPORT_COPY_GUARD_H
#define GPURING_TRANSPORT_COPY_GUARD_H

/* Around the time in which UCX works on GPU memory for gpuring. */
void copy_guard_raise(void);
void copy_guard_lower(void);

#endif
