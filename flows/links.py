"""The address at which a browser opens a run's report. Prefect's UI and chat services open no file:// link."""

import json
import os
from pathlib import Path
from urllib.parse import quote

from dgem_matrix.store.location import Location

_SERVED = "DGEM_MATRIX_SERVED_FOLDER"


def announce_served(folder: Path, url: str) -> None:
    """To the runs that this process starts."""
    os.environ[_SERVED] = json.dumps({str(folder): url})


def report_link(run: Location, output: Location, output_url: str | None) -> str | None:
    """`run` is below `output`, which a web server may show at `output_url`."""
    report = run / "report.html"
    if url := output_url or json.loads(os.environ.get(_SERVED, "{}")).get(str(output)):
        return f"{url.rstrip('/')}/{quote(str(report).removeprefix(f'{output}/'))}"
    return report.browser_url
