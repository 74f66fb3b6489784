/*
 * The messages for users, as formats. They are in no help file, since Open MPI 6 reads none, and
 * 4.1 with PMIx 4 often loses those that it relays.
 */
#ifndef GPURING_OMPI_HELP_H
#define GPURING_OMPI_HELP_H

/* clang-format off */
#define HELP_BAD_SETTING \
    "gpuring cannot use a setting, so the job will stop.\n" \
    "\n" \
    "  %s\n" \
    "\n" \
    "\"ompi_info --param coll gpuring --level 9\" describes every setting.\n"

#define HELP_UNKNOWN_SETTING \
    "gpuring has no setting %s, and ignores it.%s\n" \
    "\n" \
    "The names that may follow \"coll_gpuring_\" are:\n" \
    "%s\n"

#define HELP_BAD_FILE \
    "gpuring cannot read all settings. The MCA parameter file %s\n" \
    "%s.\n" \
    "\n" \
    "Save it as UTF-8 without a byte-order mark, and with Unix line ends.\n"

#define HELP_JOINED_LINES \
    "A setting of gpuring's has no line of its own in an MCA parameter file:\n" \
    "\"%s\" has become part of the value of %s.%s\n" \
    "\n" \
    "That comes of appending to a file that has no final newline. Break the line.\n"

#define HELP_ANOTHER_BUILD \
    "gpuring was built for this release of Open MPI, but for one that was configured\n" \
    "differently: %s has another size. The job will stop.\n" \
    "\n" \
    "Build gpuring again, with --with-ompi=DIR naming this installation.\n"

#define HELP_NOTHING_UNDERNEATH \
    "gpuring cannot take part, because there is no component below it.\n" \
    "\n" \
    "It needs underlying components for the calls that it does not schedule. Give\n" \
    "\"--mca coll gpuring\" with no other name, which loads them all, and keep\n" \
    "coll_gpuring_priority (now %d) above their priorities.\n"

#define HELP_DISPLACED \
    "The coll component %s has taken collectives from gpuring, since its priority is\n" \
    "above coll_gpuring_priority (now %d). The job goes on, but may crash if it passes\n" \
    "GPU buffers. Leave coll_gpuring_priority at 100, or exclude that component.\n"

#define HELP_TRACE_LOST \
    "gpuring cannot write the trace of rank %d. The job goes on without it.\n" \
    "\n" \
    "  %s: %s\n"

#define HELP_CALL_FAILED \
    "gpuring could not complete a collective call.\n"

#define HELP_CALL_STUCK \
    "gpuring stops the job. A collective call has failed, but cannot return: a\n" \
    "transfer or Open MPI's own algorithm could still use its buffers.\n"

#define HELP_CALL_WAITS \
    "gpuring has waited for a long time, and goes on waiting. This is no error if a\n" \
    "rank is just slow. coll_gpuring_timeout=SECONDS would make it one.\n"

#define HELP_ROUND_ENDED \
    "gpuring ends a round of a collective that waits on a stream. Its output, and that\n" \
    "of the request's later rounds, is no result.\n"

#define HELP_CALL_WAS_WRONG \
    "gpuring has found that a result was wrong.\n" \
    "The ranks disagreed in a collective call that has returned.\n"

#define HELP_ABOUT_CALL \
    "%s\n" \
    "  Call:          %s\n" \
    "  Communicator:  %s\n" \
    "  Rank:          %d, on %s\n" \
    "  Cause:         %s\n"
/* clang-format on */

/* In a frame, and in one write. */
void help_show(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
