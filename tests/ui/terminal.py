"""A program on a real pseudo-terminal."""

import fcntl
import os
import select
import struct
import subprocess
import sys
import termios
import time

# Makes the pseudo-terminal the program's controlling terminal, as a login would.
LOGIN = """
import fcntl, os, sys, termios
fcntl.ioctl(0, termios.TIOCSCTTY, 0)
os.execvp(sys.argv[1], sys.argv[1:])
"""
LEAVE_ALTERNATE_SCREEN, SHOW_CURSOR = b"\x1b[?1049l", b"\x1b[?25h"


class Terminal:
    def __init__(self, command, **environment):
        self.master, self.slave = os.openpty()
        fcntl.ioctl(self.slave, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        self.modes = termios.tcgetattr(self.slave)
        self.output = b""
        self.process = subprocess.Popen(
            [sys.executable, "-c", LOGIN, *command],
            **dict.fromkeys(("stdin", "stdout", "stderr"), self.slave),
            env=os.environ | {"TERM": "xterm", "LC_ALL": "C.UTF-8"} | environment,
            start_new_session=True,
        )

    def until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, self.output[-2000:]
            self.read(0.02)

    def read(self, wait=0):
        while select.select([self.master] * (self.master is not None), [], [], wait)[0]:
            self.output += os.read(self.master, 65536)
            wait = 0

    def exit_status(self):
        self.until(lambda: self.process.poll() is not None)
        self.read()
        return self.process.returncode

    def hang_up(self):
        os.close(self.master)
        self.master = None

    def close(self):
        self.process.kill()
        self.process.wait()
        for descriptor in filter(None, (self.master, self.slave)):
            os.close(descriptor)
