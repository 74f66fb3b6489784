"""What to change first: the remedies that fit a job, by the time that each could save."""

from __future__ import annotations

from collections.abc import Iterator

from analysis import Job
from document import Section
from formats import format_time

MOST_REMEDIES = 3
LEAST_SHARE = 0.05  # of the time in collectives, or of the wall time
BY_CHOICE = "the CPU folds a short share sooner than a kernel"
FOR_STAGED_CALLS = {
    "underlying:user_operator": "Use one of MPI's operators in place of the program's own",
    "underlying:no_kernel": "Use a datatype that a GPU can compute",
    "underlying:intercommunicator": "Merge the intercommunicator",
    "underlying:fault_tolerance": "Turn fault tolerance off",
}


def remedies(job: Job) -> Iterator[tuple[float, str]]:
    """Each with the seconds of a rank that it is about."""
    for rank, delay in job.delays.items():
        who = f"rank {rank} on {job.hosts.get(rank, 'an unknown host')}"
        waits = f"others waited {format_time(delay.seconds)} for it"
        yield delay.seconds, f"Find out why {who} comes late: {waits}."

    for reason, cost in job.costs_by(lambda kind: kind.why_slow or None).items():
        seconds = job.per_rank(cost.seconds - cost.wait)
        if reason != BY_CHOICE:
            calls = f"{format_time(seconds)} of transfers took a slow path, since {reason}"
            yield seconds, f'{calls}. See "Slow paths" in the troubleshooting page.'

    staged = job.costs_by(lambda kind: kind.schedule if "device" in kind.memory else None)
    for schedule in staged.keys() & FOR_STAGED_CALLS.keys():
        seconds = job.per_rank(staged[schedule].seconds - staged[schedule].wait)
        calls = f"GPU calls of {format_time(seconds)} went through the host"
        yield seconds, f"{FOR_STAGED_CALLS[schedule]}: {calls}."

    short = job.total(lambda kind: kind.is_blocking and kind.schedule == "short")
    seconds, count = job.per_rank(short.seconds - short.wait), round(job.per_rank(short.calls))
    if count >= 100:
        calls = f"{count} of them took {format_time(seconds)} without the waiting"
        yield seconds, f"Make fewer short calls, by joining their data: {calls}."


def advice(job: Job) -> Section:
    total = job.total()
    share = job.share_of_wall(total)
    if share is not None and share < LEAST_SHARE:
        sentences = ["Look outside the collectives: they take too little of the time to matter."]
    else:
        least = LEAST_SHARE * job.per_rank(total.seconds)
        found = sorted((remedy for remedy in remedies(job) if remedy[0] > least), reverse=True)
        sentences = [f"{i}. {text}" for i, (_, text) in enumerate(found[:MOST_REMEDIES], 1)]
    if not sentences and job.per_rank(total.unjudged) > job.per_rank(total.seconds) / 2:
        sentences = ["That is unknown: most of the time is in calls that Open MPI ran."]
    return Section("What to change first", sentences or ["Nothing stands out."])
