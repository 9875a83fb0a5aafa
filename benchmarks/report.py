"""What `report` costs on a recorded run, and how soon its page is usable in headless Chromium.

python -m benchmarks.report RUN_DIR
"""

import shutil
import statistics
import sys
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.measuring import COMMAND, measure, median, print_table

ROUNDS = 5


def seconds_to_open(page: Path) -> float:
    """Until the first frame after its script has drawn the list of cases."""
    times = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(ROUNDS):
            tab, started = browser.new_page(), time.monotonic()
            tab.goto(page.absolute().as_uri())
            tab.evaluate("new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)))")
            times.append(time.monotonic() - started)
    return statistics.median(times)


def main(run: Path) -> None:
    cost = median([measure(COMMAND, "report", run, codes=(0, 1)) for _ in range(ROUNDS)])
    page = run / "report.html"
    row = cost.wall, f"{cost.mib:.0f}", page.stat().st_size / 1e6, seconds_to_open(page)
    print_table(("`report`, s", "MiB", "The page, MB", "Opens in, s"), [row])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
