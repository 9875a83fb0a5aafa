import threading

import pytest

from dgem_matrix.errors import InputError, StoreError
from dgem_matrix.store import location
from dgem_matrix.store.location import Location, Missing, Stalled, read_many
from tests.support.bucket import FORBIDDEN, object_creator


@pytest.fixture(params=["folder", "bucket"])
def root(request, tmp_path):
    return Location(request.getfixturevalue("bucket") if request.param == "bucket" else tmp_path / "a [b]*")


def test_a_folder_and_a_bucket_behave_alike(root):
    first, second, absent = root / "x/summary.json", root / "y [1]/z/summary.json", root / "absent"
    assert not first.exists() and root.files() == []
    root.check_writable()
    first.write(b"old")
    assert [root / name for name in root.files()] == [first]
    for file, data in {first: b"1\n", second: "ж".encode(), root / "not-summary.json": b""}.items():
        file.write(data)
    Location(f"{root}-neighbour/summary.json").write(b"")
    assert first.exists() and {first, second} <= {root / name for name in root.files()} and len(root.files()) == 3
    found = read_many([first, second, absent])
    assert (found[first], found[second], type(found[absent])) == (b"1\n", "ж".encode(), Missing)
    assert (first.parent.name, first.name) == ("x", "summary.json")


@pytest.mark.parametrize("text", ["gs://", "gs:/b/x", "GS://b", "gs://B", "gs://b/../c", "s3://b/x", "https://host/x"])
def test_other_urls_are_refused(text):
    with pytest.raises(InputError, match="gs://BUCKET/PREFIX"):
        Location(text)


@pytest.mark.parametrize("name", ["../x", "a/../../x", "/x"])
def test_no_name_leads_outside(name):
    with pytest.raises(StoreError, match="outside"):
        Location("gs://b/run") / name


def test_only_an_emulator_is_asked_anonymously(monkeypatch):
    assert Location("gs://b").filesystem_settings["token"] == "anon"
    monkeypatch.delenv("STORAGE_EMULATOR_HOST")
    assert Location("gs://b").filesystem_settings["token"] == "google_default"


def test_write_access_is_checked(front, bucket, monkeypatch):
    monkeypatch.setenv("DGEM_MATRIX_TOKEN", "for-targets-only")
    with pytest.raises(StoreError, match="no such bucket"):
        Location("gs://absent/x").check_writable()
    front.rule = object_creator(front)
    Location(bucket).check_writable(create_only=True)
    with pytest.raises(StoreError, match=f"cannot write {bucket}: Forbidden.*lacks this permission"):
        Location(bucket).check_writable()
    assert not any("authorization" in request.headers for request in front.seen)


def test_a_refusal_is_not_taken_for_absence(front, bucket):
    front.rule = lambda request: FORBIDDEN
    with pytest.raises(StoreError, match="Forbidden"):
        (Location(bucket) / "manifest.json").exists()


def test_a_bucket_that_stalls_is_given_up(front, bucket, monkeypatch):
    monkeypatch.setattr(location, "DEADLINE", 0.2)
    over = threading.Event()
    front.rule = lambda request: over.wait(60) and FORBIDDEN
    with pytest.raises(Stalled):
        (Location(bucket) / "x").write(b"x")
    found = read_many(Location(bucket) / str(number) for number in range(200))
    over.set()
    assert {type(error) for error in found.values()} == {Stalled} and len(front.seen) <= 1 + location.READERS
