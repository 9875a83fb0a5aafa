"""Settings that keep every test on this machine, and the fixtures that many share."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

for name in list(os.environ):
    if name.startswith(("PREFECT_", "MATRIX_", "GOOGLE_", "DGEM_")) and not name.startswith("DGEM_MATRIX_TEST_"):
        del os.environ[name]
HOME = Path(tempfile.mkdtemp(prefix="dgem-matrix-tests-"))
atexit.register(shutil.rmtree, HOME, ignore_errors=True)
os.environ.update(
    PREFECT_HOME=str(HOME / "prefect"),
    PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL="CRITICAL",
    DGEM_MATRIX_CACHE=str(HOME / "cache"),
    DO_NOT_TRACK="1",
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
    HF_HUB_DISABLE_TELEMETRY="1",
    NO_GCE_CHECK="true",
    GCE_METADATA_HOST="127.0.0.1:9",
    GCE_METADATA_IP="127.0.0.1:9",
    STORAGE_EMULATOR_HOST="http://127.0.0.1:9",
    GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT="false",
    DGEM_MATRIX_BACKOFF="0.01",
)

pytest_plugins = ["tests.support.bucket", "tests.support.command"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder with real MASSIVE, XNLI, CLINC150 and BANKING77 files."""
    folder = os.environ.get("DGEM_MATRIX_TEST_DATA")
    if not folder:
        pytest.skip("DGEM_MATRIX_TEST_DATA is not set")
    return Path(folder)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """In CI a test that is skipped for want of a program or of data would hide what it guards."""
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome, report.longrepr = "failed", f"CI skips no test: {report.longrepr[2]}"
    return report
