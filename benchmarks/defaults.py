"""`record` beside Inspect, both with default flags, on a simulated server that batches and takes 1 s a reply.

python -m benchmarks.defaults PYTHON_WITH_INSPECT
"""

import sys
from pathlib import Path

from benchmarks.loopback import loopback
from benchmarks.measuring import COMMAND, measure, print_table, scratch
from benchmarks.peers import JOBS, OFFLINE, TRIALS, write_cases

SIZES = {64: 750, 256: 3000}  # slots, and calls


def main(inspect: str) -> None:
    rows = []
    with scratch() as folder:
        offline = OFFLINE | {"XDG_DATA_HOME": str(folder), "XDG_CACHE_HOME": str(folder)}
        for slots, calls in {8: TRIALS, **SIZES}.items():  # the first fills each tool's caches, and is dropped
            with loopback(1, slots) as server:
                cases = write_cases(calls // TRIALS)
                theirs = measure(inspect, JOBS / "inspect_defaults.py", server.url, cases, TRIALS, env=offline)
                ours = measure(COMMAND, "record", server.url, f"--cases={cases}")
            if len(server.arrivals) != 2 * calls:
                sys.exit(f"{len(server.arrivals)} requests were sent")
            asking = (server.answered_at - server.arrivals[calls]) / (calls / slots)
            rows.append((f"{slots} slots, {calls:,} calls", ours.wall, theirs.wall, theirs.wall / ours.wall, asking))
    print_table(
        ("Server", "`record`, s", "Inspect, s", "Times as fast", "Our asking over the server's limit"), rows[1:]
    )


if __name__ == "__main__":
    main(str(Path(sys.argv[1]).absolute()))
