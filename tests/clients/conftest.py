import httpx
import pytest
from served import running

import xmem
from xmem.serve.app import make_app


class Line(httpx.BaseTransport):
    """The way to a vault on the shared server. Each of the `faults` befalls one request."""

    def __init__(self, calls, vault, real):
        self._calls, self._vault, self._real = calls, vault, real
        self.faults, self.sent = [], []

    def handle_request(self, request):
        def passed_on():
            reply = self._real.handle_request(request)
            reply.read()
            return reply

        self._calls.vault = self._vault
        self.sent.append(request.url.path.removeprefix("/v1/"))
        return self.faults.pop(0)(passed_on) if self.faults else passed_on()


@pytest.fixture(scope="session")
def connected():
    """Gives a client of a vault, with its `line`. One server takes turns to serve them all."""
    app = make_app(None, readers=2)

    def connect(vault, token=None, **options):
        token = token or vault.tokens.create(str(len(vault.tokens.all())), everything=True)
        line = Line(app.state.calls, vault, real)
        client = xmem.connect(url, token, transport=line, **options)
        client.line = line
        return client

    with running(app) as url, httpx.HTTPTransport() as real:
        yield connect
