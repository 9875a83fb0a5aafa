"""How soon a daily T0 pages for a lasting loss, and how often for none.

python -m benchmarks.drift [recorded.json.gz]
"""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from numpy.random import Generator

from benchmarks.gate_recorded import gpt_4o, read
from benchmarks.measuring import print_table
from benchmarks.simulation import T0, Scenario, draw_tier, with_runs
from dgem_matrix.scoring.change_point import Day, step_down
from dgem_matrix.scoring.statistics import Flags

YEARS, DAYS, SOUND_DAYS = 100, 365, 30


def pages(pinned: Flags, right: Flags) -> list[int]:
    """The days on which it pages. Both arrays are runs by answers."""
    changes = (right - pinned.mean(0)).sum(1)
    flips = (right != np.vstack([pinned[-1:], right[:-1]])).sum(1)
    days, paged = (
        [Day(change, right.shape[1], 1, flipped) for change, flipped in zip(changes, flips, strict=True)],
        [-1],
    )
    for today in range(len(days)):
        if (step := step_down(days[: today + 1], len(pinned))).is_certain and step.first > paged[-1]:
            paged.append(today)
    return paged[1:]


def simulated(random: Generator, runs: int, scenario: Scenario) -> tuple[Flags, Flags]:
    """So many runs before a change, and as many after it."""
    pairs = draw_tier(random, with_runs(T0, runs), scenario).values()
    return np.hstack([pair.baseline.right for pair in pairs]), np.hstack([pair.candidate.right for pair in pairs])


def recorded(file: Path, random: Generator, runs: int, scenario: Scenario) -> tuple[Flags, Flags]:
    """150 of GPT-4o's cases. Each run draws each case's answer from its five recorded ones."""
    found = gpt_4o(read(file))
    found = found.take(random.permutation(len(found.gold))[:150])
    before, after = (
        np.take_along_axis(found.picks, random.integers(5, size=(2 * runs, 150)), 0).reshape(2, runs, 150) == found.gold
    )
    after[:, random.permutation(np.flatnonzero(before.all(0)))[: round(1.5 * scenario.broken)]] = False
    return before, after


def row(
    draw: Callable[[Generator, int, Scenario], tuple[Flags, Flags]], pinned: int, losses: Sequence[Scenario]
) -> list[str]:
    random = np.random.default_rng(pinned)
    years = (draw(random, pinned + DAYS, Scenario())[0] for _ in range(YEARS))
    cells = [f"{np.mean([len(pages(runs[:pinned], runs[pinned:])) for runs in years]):.2f}"]
    for loss, sound in product(losses, (SOUND_DAYS, 0)):
        waits = []
        for before, after in (draw(random, 90, loss) for _ in range(YEARS)):
            later = [
                day
                for day in pages(before[:pinned], np.vstack([before[pinned : pinned + sound], after]))
                if day >= sound
            ]
            waits.append(later[0] - sound + 1 if later else np.inf)
        cells.append(f"{np.median(waits):g}".replace("inf", "over 90"))
    return [cells[0], *(f"{later}; {at_once}" for later, at_once in zip(cells[1::2], cells[2::2], strict=True))]


def main(file: str | None = None) -> None:
    print(f"Median days to a page, for a loss that begins after {SOUND_DAYS} sound days; and on the first day\n")
    broken, diffuse = [Scenario(broken=2), Scenario(broken=1)], [Scenario(diffuse=2), Scenario(diffuse=1)]
    rows = [("Simulated", pinned, *row(simulated, pinned, broken + diffuse)) for pinned in (3, 7, 20)]
    rows += [
        ("GPT-4o", pinned, *row(partial(recorded, Path(file)), pinned, broken), "", "") for pinned in (3, 20) if file
    ]
    print_table(("Noise", "Pinned runs", "False pages a year", "2 broken", "1 broken", "2 diffuse", "1 diffuse"), rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
