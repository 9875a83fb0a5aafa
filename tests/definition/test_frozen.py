"""Old runs are judged by these files, so a change to either belongs in a new version."""

import hashlib

import pytest

from dgem_matrix.definition.loader import PUBLISHED

DIGESTS = {
    "v1": "54bf48427328b77a345e0e3ca527df447dee5d64894b8d02649ca9965a207252",
    "v2": "14f58df5276e8528cc20bb52af726674b6df54a1fd421a83131d12518a049114",
}


@pytest.mark.parametrize("version", DIGESTS)
def test_a_published_matrix_never_changes(version):
    assert hashlib.sha256(PUBLISHED[version].read_bytes()).hexdigest() == DIGESTS[version]
