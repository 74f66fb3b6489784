"""Writes the traces of a large job: made_up_traces.py DIRECTORY RANKS CALLS.

It is the worst case for gpuring-report's memory. In every call, each rank but the last waits 1 ms,
for eight others, of which one is the last.
"""

import sys
from pathlib import Path

directory, ranks, calls = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
directory.mkdir(parents=True)
for rank in range(ranks):
    with (directory / f"rank-{rank}.json").open("w") as file:
        file.write(
            f'[\n{{"name":"process_name","ph":"M","pid":{rank},"args":{{"gpuring_trace":2,"job":1,'
            f'"ranks":{ranks},"host":"n{rank // 8}","began_us":1e15}}}}'
        )
        for call in range(calls):
            start = f'"ph":"X","pid":{rank},"tid":0,"ts":{2000 * call}'
            args = (
                f'"communicator":"MPI_COMM_WORLD","id":"1","ranks":{ranks},"call":{call + 1},'
                '"bytes":1048576,"schedule":"ring","path":"mapped","memory":"device"'
            )
            if rank == ranks - 1:
                file.write(f',\n{{"name":"allreduce",{start},"dur":100,"args":{{{args}}}}}')
                continue
            awaited = [(rank + call + i) % (ranks - 1) for i in range(7)] + [ranks - 1]
            file.write(
                f',\n{{"name":"allreduce",{start},"dur":1100,'
                f'"args":{{{args},"wait_us":1000,"awaited":{awaited}}}}}'
                f',\n{{"name":"wait for peers",{start},"dur":1000}}'
                f',\n{{"name":"transfer",{start},"dur":100}}'
            )
        file.write(f',\n{{"name":"end","ph":"i","args":{{"wall_us":{2000 * calls}}}}}\n]\n')
