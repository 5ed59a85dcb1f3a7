import os
import socket
import time

import pytest

from tests.discovery.clouds import offline_environment
from tests.discovery.loopback import certificate_pem, key_pem


@pytest.fixture
def offline(monkeypatch, tmp_path):
    """No credentials of the machine's own, and no look-up or connection beyond loopback."""
    for name in os.environ:
        if name.startswith(("AWS_", "GOOGLE_", "OCI_", "NEBIUS_", "LAMBDA_", "IAM_TOKEN")):
            monkeypatch.delenv(name)
    for name, value in offline_environment(tmp_path).items():
        monkeypatch.setenv(name, value)
    strays, look_up = [], socket.getaddrinfo

    def only_loopback(host, *rest, **options):
        if host != "127.0.0.1":
            strays.append(host)
            raise OSError(f"a test may not reach {host}")
        return look_up(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    yield
    assert not strays


@pytest.fixture
def waits(monkeypatch):
    """The pauses that clients ask for. They take no time, but the monotonic clock counts them."""
    asked, monotonic = [], time.monotonic
    monkeypatch.setattr(time, "sleep", asked.append)
    monkeypatch.setattr(time, "monotonic", lambda: monotonic() + sum(asked))
    return asked


@pytest.fixture
def certificate(tmp_path):
    path = tmp_path / "loopback.pem"
    path.write_text(certificate_pem() + key_pem())
    return path
