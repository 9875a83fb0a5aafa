"""A report opens in a browser, from a folder and from a bucket."""

import httpx
import pytest

from dgem_matrix.deployments.report_server import showing
from dgem_matrix.errors import InputError
from dgem_matrix.flows.links import announce_served, report_link
from dgem_matrix.store.location import Location


def test_a_folder_shows_its_reports_and_nothing_else(tmp_path, monkeypatch):
    output = Location(tmp_path / "runs")
    run = output / "T0/a run"
    for file in (run / "report.html", run / "manifest.json", output.parent / "report.html"):
        file.write(b"<p>page")
    monkeypatch.setenv("DGEM_MATRIX_SERVED_FOLDER", "{}")
    assert report_link(run, output, None) is None
    with showing(tmp_path / "runs", "0", "admin:word") as url, httpx.Client(trust_env=False) as browser:
        announce_served(tmp_path / "runs", url)
        link = report_link(run, output, None)
        assert browser.get(link).status_code == browser.get(link, auth=("admin", "other")).status_code == 401
        browser.auth = ("admin", "word")
        assert (browser.get(link).text, browser.get(link).headers["content-type"][:9]) == ("<p>page", "text/html")
        for other in (link.replace("report.html", "manifest.json"), f"{url}/%2e%2e/report.html"):
            assert browser.get(other).status_code == 404


@pytest.mark.parametrize("address", ["http", "70000", "0.0.0.0:0"])
def test_a_bad_or_unguarded_address_is_refused(tmp_path, address):
    with pytest.raises(InputError, match="--reports"), showing(tmp_path, address, None):
        pass


def test_a_bucket_stores_a_report_as_html(bucket, storage_emulator):
    (Location(bucket) / "T0/report.html").write(b"<p>page")
    name, prefix = bucket.removeprefix("gs://").split("/")
    stored = httpx.get(f"{storage_emulator}/storage/v1/b/{name}/o/{prefix}%2FT0%2Freport.html", trust_env=False)
    assert stored.json()["contentType"].startswith("text/html")
    link = report_link(Location(bucket) / "T0", Location(bucket), None)
    assert link == f"https://storage.cloud.google.com/{name}/{prefix}/T0/report.html"
