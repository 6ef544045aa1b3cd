"""Answers and sends packets in named network namespaces. It runs on the emulated host and beside it.

`serve` takes a JSON list of [namespace, protocol, port]. `send` takes one of
[namespace, source address, protocol, address, port], and prints for each whether it was answered.
"""

import json
import os
import select
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

PATIENCE = 6
KINDS = {"tcp": socket.SOCK_STREAM, "udp": socket.SOCK_DGRAM}


def socket_in(namespace, protocol):
    def make():
        if namespace:
            with open(f"/run/netns/{namespace}") as file:
                os.setns(file.fileno())
        return socket.socket(type=KINDS[protocol])

    # A thread of its own, as it stays in the namespace.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(make).result()


def serve(ports):
    servers = []
    for namespace, protocol, port in ports:
        servers.append(server := socket_in(namespace, protocol))
        server.bind(("", port))
        if protocol == "tcp":
            server.listen(64)
    while True:
        for server in select.select(servers, [], [])[0]:
            if server.type == socket.SOCK_STREAM:
                with server.accept()[0] as connection:
                    connection.send(b"!")
            else:
                server.sendto(b"!", server.recvfrom(1)[1])


def is_answered(namespace, source, protocol, address, port):
    """Only silence counts as a drop. A refusal or a missing route is a mistake of the test, and raises."""
    with socket_in(namespace, protocol) as client:
        client.bind((source, 0))
        client.settimeout(PATIENCE)
        try:
            if protocol == "udp":
                client.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
                client.sendto(b"?", (address, port))
            else:
                client.connect((address, port))
            return client.recv(1) == b"!"
        except TimeoutError:
            return False


if __name__ == "__main__":
    cases = json.loads(sys.argv[2])
    if sys.argv[1] == "serve":
        serve(cases)
    with ThreadPoolExecutor(64) as pool:
        print(json.dumps(list(pool.map(lambda case: is_answered(*case), cases))))
