"""A small process that keeps a network namespace alive, and hands out sockets that belong to it.

Its standard input is a Unix socket to Perch. It sends its process id, and then answers each byte,
which is an address family, with a new socket. This file runs as a script.
"""

import os
import socket
import sys

if __name__ == "__main__" and sys.platform != "win32":
    perch = socket.socket(fileno=0)
    perch.sendall(str(os.getpid()).encode())
    while family := perch.recv(1):
        with socket.socket(family[0]) as made:
            socket.send_fds(perch, [family], [made.fileno()])
