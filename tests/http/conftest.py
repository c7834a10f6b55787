from contextlib import ExitStack

import httpx
import pytest

from streamnb.engine.engine import Engine
from streamnb.servers.http import HttpServer
from streamnb.service.embedded import Service
from tests import synthetic
from tests.http.running import Site


@pytest.fixture
def serve():
    """Starts a real server on a free port. Its client carries the main token, if there is one."""
    with ExitStack() as running:

        def start(settings=None, model=None, service_type=Service, **options):
            engine = running.enter_context(Engine(None, settings, model={"memory": 4, **(model or {})}))
            service = running.enter_context(service_type(engine))
            url = f"http://{running.enter_context(HttpServer(service, '0', **options)).address}"
            headers = {"Authorization": f"Bearer {options['token']}"} if "token" in options else {}
            client = httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False, verify=False)
            return Site(service, url, running.enter_context(client))

        yield start


@pytest.fixture
def site(serve):
    return serve()


@pytest.fixture
def trained(site):
    site.post("labels", synthetic.labelled(400, source="archive"))
    return site
