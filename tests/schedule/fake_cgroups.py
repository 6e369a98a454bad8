"""Does the kernel's cgroup bookkeeping on a tmpfs, which systemd takes for a legacy hierarchy.

systemd writes the pid that it starts into cgroup.procs, and this lists that pid's descendants
there. An orphan that was never seen with its parent goes to the unit that started last, so start
one unit at a time where that matters.
"""
import glob
import os
import time

ROOT = "/sys/fs/cgroup/systemd"
UNITS = os.environ["HOME"] + "/.config/systemd/user"
lists = []


def make(group):
    os.makedirs(f"{ROOT}/{group}", exist_ok=True)
    open(f"{ROOT}/{group}/cgroup.procs", "a").close()
    if ".slice/" in group:
        lists.append(f"{ROOT}/{group}/cgroup.procs")


def read(path):
    with open(path) as file:
        return file.read()


def living():
    """The parent of each process that is no zombie."""
    parents = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            state, parent = read(f"/proc/{pid}/stat").rsplit(")", 1)[1].split()[:2]
        except (OSError, IndexError):
            continue
        if state != "Z":
            parents[pid] = parent
    return parents


for group in ("", "app.slice", "session.slice", "session.slice/dbus.service", "init.scope"):
    make(group)

unit_of, started, wrote, last, seen, services = {}, set(), {}, None, set(), set()
while True:
    for service in set(glob.glob(f"{UNITS}/*.service")) - services:
        make(f"app.slice/{os.path.basename(service)}")
        services.add(service)
    # One that nobody has written to is empty, and stays so.
    files = [path for path in lists if path in wrote or os.path.getsize(path)]
    parents = living()
    manager = read(f"{ROOT}/init.scope/cgroup.procs").strip()
    for path in files:
        text = read(path)
        if text.split() and text != wrote.get(path):
            pid = text.split()[0]
            unit_of[pid] = last = path
            started.add(pid)
            wrote[path] = text
    for pid in sorted(parents, key=int):
        parent = parents[pid]
        if pid not in unit_of and (parent in unit_of or parent == manager and pid in seen):
            unit_of[pid] = unit_of.get(parent, last)
    seen = set(parents)
    for path in files:
        # systemd signals its own children itself, and would take their zombies for survivors.
        text = "".join(f"{pid}\n" for pid in parents if unit_of.get(pid) == path and pid not in started)
        if text != wrote.get(path, "") and read(path) == wrote.get(path, ""):
            with open(path, "r+") as file:
                file.write(text)
                file.truncate()
            wrote[path] = text
    time.sleep(0.05)
