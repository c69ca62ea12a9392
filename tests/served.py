"""A real server in a thread of this process."""

import threading
from contextlib import contextmanager

from xmem.serve import listening


@contextmanager
def running(app):
    """Gives its URL."""
    server = listening.server(app)
    with listening.listen("127.0.0.1", 0) as listener:
        url = listening.url(listener)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()
