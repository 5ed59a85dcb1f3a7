"""Runs inside `kube-lab`: joins a listening socket from outside to the lab's API server."""

import os
import socket
import sys
import threading
from contextlib import suppress


def copy(source, target):
    with suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)


def relay(outside):
    with outside, socket.create_connection(("127.0.0.1", 6443)) as inside:
        for end in (outside, inside):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threading.Thread(target=copy, args=(inside, outside), daemon=True).start()
        copy(outside, inside)


def accept(listener):
    while True:
        threading.Thread(target=relay, args=(listener.accept()[0],), daemon=True).start()


if __name__ == "__main__":
    listener = socket.socket(fileno=int(sys.argv[1]))
    threading.Thread(target=accept, args=(listener,), daemon=True).start()
    print(os.environ["KUBECONFIG"], flush=True)
    sys.stdin.read()  # the lab ends when the test closes this
