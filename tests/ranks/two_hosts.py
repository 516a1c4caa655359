"""Two network namespaces, joined only to each other, that `mpirun` takes for two hosts."""

import contextlib
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
ADDRESSES = ["10.77.0.1", "10.77.0.2"]


@contextlib.contextmanager
def host(name: str) -> Iterator[tuple[int, list[str]]]:
    """Yields the process that keeps a namespace alive, and a command prefix that enters it."""
    command = ["unshare", "--net", "--uts", "sh", "-c", f"hostname {name} && echo up && exec cat"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, text=True, **pipes) as keeper:  # type: ignore[call-overload]
        if (answer := keeper.stdout.readline().strip()) != "up":
            pytest.skip(f"network namespaces need CAP_SYS_ADMIN: {answer}")
        yield keeper.pid, ["nsenter", f"--target={keeper.pid}", "--net", "--uts"]


@contextlib.contextmanager
def two_hosts(scratch: Path) -> Iterator[tuple[list[str], list[str]]]:
    """Yields the `mpirun` command that starts a rank on each, and a prefix for the first host."""
    if not shutil.which("ip"):
        pytest.skip("joining network namespaces needs the `ip` command of iproute2")
    with host("first") as (_, first), host("second") as (second_pid, second):
        link = f"ip link add wire type veth peer name wire netns {second_pid}"
        made = subprocess.run([*first, *link.split()], capture_output=True, text=True)
        if made.returncode != 0:
            pytest.skip(f"a veth pair needs CAP_NET_ADMIN and the veth module: {made.stderr}")
        for enter, address in zip((first, second), ADDRESSES, strict=True):
            steps = f"address add {address}/24 dev wire\nlink set wire up\nlink set lo up\n"
            subprocess.run([*enter, "ip", "-batch", "-"], input=steps, text=True, check=True)

        host_file = scratch / "hosts"
        host_file.write_text("".join(f"{address} slots=1\n" for address in ADDRESSES))
        remote_shell = scratch / "remote-shell"  # Called as ssh is: HOST COMMAND...
        remote_shell.write_text(f'#!/bin/sh\nshift\nexec {" ".join(second)} sh -c "$*"\n')
        remote_shell.chmod(0o755)
        launch = ["--hostfile", str(host_file), "--mca", "plm_rsh_agent", str(remote_shell)]
        yield [*first, *MPIRUN, *launch], first
