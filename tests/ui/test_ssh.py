"""The demo over a real SSH connection, to a server that the test starts on loopback."""

import getpass
import os
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.ui.terminal import LEAVE_ALTERNATE_SCREEN, Terminal

SSHD = shutil.which("sshd", path=f"{os.environ.get('PATH', '')}{os.pathsep}/usr/sbin")
pytestmark = pytest.mark.skipif(
    not SSHD or not shutil.which("ssh") or (os.geteuid() == 0 and not Path("/run/sshd").is_dir()),
    reason="needs OpenSSH's client and server, and as root the server's folder /run/sshd",
)


@pytest.fixture
def ssh(tmp_path):
    """The start of an ssh command. Its keys and settings are its own, not the user's."""
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", tmp_path / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (tmp_path / "known").write_text(f"[127.0.0.1]:{port} {(tmp_path / 'host.pub').read_text()}")
    (tmp_path / "config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {tmp_path}/host\nPidFile none\nUsePAM no\n"
        f"AuthorizedKeysFile {tmp_path}/user.pub\nAuthenticationMethods publickey\nStrictModes no\n"
    )
    command = [SSHD, "-D", "-e", "-f", tmp_path / "config"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as server:
        try:
            assert b"listening" in (said := server.stderr.readline()), said
            options = (
                f"UserKnownHostsFile={tmp_path}/known",
                "IdentityAgent=none",
                "BatchMode=yes",
            )
            yield [
                *("ssh", "-t", "-F", "/dev/null", "-p", str(port), "-i", tmp_path / "user"),
                *(f"-o{option}" for option in options),
                f"{getpass.getuser()}@127.0.0.1",
            ]
        finally:
            server.terminate()


def test_the_demo_is_browsed_and_exported_over_ssh(ssh, tmp_path):
    passed = {name: os.environ.get(name, "") for name in ("PYTHONPATH", "XDG_CACHE_HOME")}
    program = [sys.executable, "-c", "from kernelpair_tui.cli import main; main()", "demo"]
    remote = ["env", "LANG=C.UTF-8", *(f"{x}={y}" for x, y in passed.items()), *program]
    app = Terminal([*ssh, f"cd {shlex.quote(str(tmp_path))} && {shlex.join(remote)}"])
    try:
        # Each burst reaches the app as one packet.
        for keys, shown in ((b"", b"faster"), (b"n\r", b"GPU idle for"), (b"L++ze\r", b"Wrote")):
            os.write(app.master, keys)
            app.until(lambda shown=shown: shown in app.output)
        os.write(app.master, b"q")
        assert app.exit_status() == 0
    finally:
        app.close()
    assert LEAVE_ALTERNATE_SCREEN in app.output and "█".encode() in app.output
    assert "build_metadata" in next(tmp_path.glob("kernelpair-*.md")).read_text().replace("\\", "")
