"""Runs the commands that come as JSON on stdin, one after another, and prints what each took.

Deno forks itself to start a child, which would add the same milliseconds to both guards and so
shrink every ratio. posix_spawn is cheaper, and wait4 gives the peak memory on Linux and macOS alike.
"""

import json
import os
import sys
import tempfile
import time

MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024
BUFFER = bytearray(1024 * 1024)


def measure(command: list[str], env: dict[str, str], cwd: str, stdin: str = os.devnull) -> dict:
    os.chdir(cwd)
    reader, writer = os.pipe()
    with open(stdin) as given, tempfile.TemporaryFile() as errors:
        streams = [given.fileno(), writer, errors.fileno()]
        actions = [(os.POSIX_SPAWN_DUP2, source, fd) for fd, source in enumerate(streams)]
        size = 0
        start = time.perf_counter()
        pid = os.posix_spawn(command[0], command, env, file_actions=actions)
        os.close(writer)
        while read := os.readv(reader, [BUFFER]):
            size += read
        _, status, usage = os.wait4(pid, 0)
        seconds = time.perf_counter() - start
        os.close(reader)
        errors.seek(0)
        return {
            "ms": seconds * 1000,
            "peak": usage.ru_maxrss * MAXRSS_UNIT,
            "code": os.waitstatus_to_exitcode(status),
            "bytes": size,
            "stderr": errors.read(1000).decode(errors="replace"),
        }


json.dump([measure(**run) for run in json.load(sys.stdin)], sys.stdout)
