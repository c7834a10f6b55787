import shutil
from contextlib import ExitStack

import pytest

from streamnb import Filter
from streamnb.data.settings import Settings
from streamnb.engine.engine import Engine
from streamnb.servers.spamd import SpamdServer
from streamnb.service.embedded import Service
from tests.mail.guide import reserved_port, shared_folder
from tests.mail.mails import as_delivered, letter


@pytest.fixture(scope="session")
def trained_file(tmp_path_factory):
    """Each spam has its own sender. The name of a single one would carry the score, and only hold."""
    path = tmp_path_factory.mktemp("mail") / "trained.db"
    with Filter(path, memory=4) as trained:
        trained.run(
            {"raw_b64": letter(label, n).replace(b"offers@", b"u%ds@" % n), "label": label}
            for n in range(150)
            for label in ("spam", "ham")
        )
    return path


@pytest.fixture(scope="session")
def site_file(tmp_path_factory):
    """Trained on delivered mail, so that the headers of delivery are not new to it and say nothing."""
    path = tmp_path_factory.mktemp("mail") / "site.db"
    with Filter(path, memory=4) as trained:
        trained.run(
            {"raw_b64": as_delivered(letter(label, n), n).replace(b"offers@", b"u%ds@" % n), "label": label}
            for n in range(150)
            for label in ("spam", "ham")
        )
    return path


@pytest.fixture
def settings():
    """Parametrize it to give the `service` others."""
    return Settings()


@pytest.fixture
def service(trained_file, db, settings):
    shutil.copy(trained_file, db)
    with Engine(db, settings) as engine, Service(engine) as running:
        yield running


@pytest.fixture
def serve(service):
    """Start a server with these options, until the test ends."""
    with ExitStack() as servers:
        yield lambda address="0", **options: servers.enter_context(SpamdServer(service, address, **options))


@pytest.fixture(scope="module")
def milter_port():
    with reserved_port() as port:
        yield port


@pytest.fixture
def folder():
    with shared_folder() as made:
        yield made


@pytest.fixture
def port(serve):
    return serve(allow_tell=True).address.rpartition(":")[2]


@pytest.fixture
def taught(service):
    """The id, label and source of each label given since training."""
    return lambda: [
        (row.id, row.label, row.source) for row in service.engine.labels() if row.source != "default"
    ]
