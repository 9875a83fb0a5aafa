"""Old runs are judged by these files, so a change to one belongs in a new version."""

import hashlib

import pytest

from dgem_matrix.engine.loader import PUBLISHED

DIGESTS = {
    "v1": "54bf48427328b77a345e0e3ca527df447dee5d64894b8d02649ca9965a207252",
    "v2": "14f58df5276e8528cc20bb52af726674b6df54a1fd421a83131d12518a049114",
    "v3": "1db43be3225ee7c72706875612ea6ffb774a1eb75061ac29380fa9d2d6dea7ae",
    "builtin": "dd8b3587ec7bc3101a79fed37daae58292a0eb533065a88dcd4f10afcef50bb3",
    "serving": "2a902a7377716d9313329304cb38350c5a8df6f03fa59c8f339b7131321e9505",
}


@pytest.mark.parametrize("version", DIGESTS)
def test_a_published_matrix_never_changes(version):
    assert hashlib.sha256(PUBLISHED[version].read_bytes()).hexdigest() == DIGESTS[version]
