"""A stand-in for a device behind an RPC tracker. It listens on this machine's loopback address only.

python board.py serve      run the server, on a free port that it writes to $BOARD_STATE/port
python board.py WORD...    send one request, and print the answer
"""

import os
import socket
import socketserver
import sys
from pathlib import Path


def request(*words: object) -> str:
    port = int(Path(os.environ["BOARD_STATE"], "port").read_text())
    with socket.create_connection(("127.0.0.1", port)) as connection, connection.makefile("rw") as stream:
        print(*words, file=stream, flush=True)
        return stream.readline().strip()


class Board(socketserver.StreamRequestHandler):
    """Like real firmware it has a fault: until it is first rebooted, it never answers `sort`."""

    rebooted = False

    def handle(self) -> None:
        command, *words = self.rfile.readline().decode().split()
        numbers = [int(word) for word in words]
        answer: list[object] = ["ok"]
        if command == "reboot":
            Board.rebooted = True
        elif command == "add":
            answer = [sum(numbers)]
        elif command == "sort":
            if not Board.rebooted:
                self.rfile.read()  # until the client dies
                return
            answer = [*sorted(numbers)]
        self.wfile.write(" ".join(map(str, answer)).encode() + b"\n")


def serve() -> None:
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Board) as server:
        Path(os.environ["BOARD_STATE"], "port").write_text(str(server.server_address[1]))
        server.serve_forever()


if __name__ == "__main__":
    if sys.argv[1:] == ["serve"]:
        serve()
    else:
        print(request(*sys.argv[1:]))
