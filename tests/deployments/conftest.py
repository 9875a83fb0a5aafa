import pytest

from tests.support.prefect_server import real_server
from tests.support.scripted import scripted


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory):
    with real_server(tmp_path_factory.mktemp("prefect")) as server:
        yield server


@pytest.fixture
def server(shared_server):
    """With nothing deployed. A module may replace it with a server of its own."""
    shared_server.clear()
    return shared_server


@pytest.fixture
def operator(server, offline_command):
    """The command, as called by someone whose PREFECT_API_URL is the server."""
    from prefect.settings import temporary_settings

    api = {"api.url": server.env["PREFECT_API_URL"], "api.auth_string": server.password}
    with temporary_settings(api | {"ui_url": server.url}):  # a new process would infer it from the API's
        yield offline_command


@pytest.fixture
def webhook():
    with scripted(lambda request: (200, {})) as receiver:
        receiver.alerts = lambda kind: [post.json for post in receiver.posts if post.json["alert"] == kind]
        yield receiver
