"""What the end-to-end tests share."""

import pytest

from dgem_matrix.store.location import Location
from tests.support.command import stored_bytes

TOKEN = "token-of-the-endpoint"


def objects(bucket):
    place = Location(bucket)
    return {name: (place / name).read() for name in place.files()}


def add_target(operator, name, url):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ENDPOINT_TOKEN", TOKEN)
        assert operator("target", "add", f"{name}={url}", "--token-env=ENDPOINT_TOKEN").code == 0


def assert_nothing_leaked(server, bucket, urls, dump=None, webhook=None):
    places = {
        "bucket": b"".join(objects(bucket).values()),
        "logs": stored_bytes(server.logs),
        "database": (dump or server.dump()).encode(),
    }
    assert all(b"dgem.matrix" in content for content in places.values())  # the search looks at real content
    places["alerts"] = b"".join(post.content for post in webhook.posts) if webhook else b""
    secrets = [TOKEN, server.key, *(url.removeprefix("http://") for url in urls)]
    assert [(place, secret) for place in places for secret in secrets if secret.encode() in places[place]] == []
