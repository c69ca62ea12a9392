"""A throwaway Slurm of one node on loopback: `with cluster() as environment: ...`."""

import getpass
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

# The node claims room for two jobs of the default size, whatever the machine has.
_CONFIG = """\
ClusterName=xmem
SlurmctldHost={host}({address})
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName={host} NodeAddr={address} CPUs=4 RealMemory=16384
PartitionName=main Nodes={host} Default=YES
"""


def program(name):
    """Debian keeps the daemons off a user's PATH."""
    return shutil.which(name) or shutil.which(name, path="/usr/sbin")


def lacking():
    """What keeps a cluster from running here, or None."""
    if not all(map(program, ("munged", "slurmctld", "slurmd", "sbatch"))):
        return "Slurm is not installed"
    if not _address().startswith("127."):
        return "Slurm would listen beyond loopback, at the address of this machine's name"
    return None


@contextmanager
def cluster():
    """Gives the environment variables that send Slurm's commands to it."""
    with tempfile.TemporaryDirectory(prefix="xmem-slurm-") as name, ExitStack() as running:
        folder = Path(name)
        _configure(folder)
        own = {"SLURM_CONF": str(folder / "slurm.conf")}
        log = running.enter_context((folder / "log").open("w"))
        options = {"env": os.environ | own, "cwd": folder, "stderr": log, "text": True}

        def start(daemon, *arguments):
            process = subprocess.Popen([program(daemon), *arguments], stdout=log, **options)
            running.callback(process.wait)
            running.callback(process.terminate)

        def output(*command):
            return subprocess.run(command, stdout=subprocess.PIPE, **options).stdout.strip()

        def until(check):
            deadline = time.monotonic() + 60
            while not check():
                assert time.monotonic() < deadline, (folder / "log").read_text()
                time.sleep(0.05)

        files = ("socket", "key-file", "pid-file", "seed-file")
        start("munged", "--foreground", *(f"--{each}={folder}/munge.{each}" for each in files))
        until((folder / "munge.socket").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        until(lambda: output("sinfo", "--noheader", "--format=%T") == "idle")
        try:
            yield own
        finally:  # a job would outlive the daemons
            output("scancel", "--partition=main")
            until(lambda: not output("squeue", "--noheader"))


def _address():
    try:
        return socket.gethostbyname(socket.gethostname())
    except socket.gaierror:
        return ""


def _configure(folder):
    folder.chmod(0o755)  # munged wants its socket in everyone's reach, and its key in nobody's
    (folder / "munge.key-file").touch(0o600)
    (folder / "munge.key-file").write_bytes(os.urandom(128))
    address = _address()
    with socket.create_server((address, 0)) as one, socket.create_server((address, 0)) as two:
        ports = [each.getsockname()[1] for each in (one, two)]
    host, user = socket.gethostname().partition(".")[0], getpass.getuser()
    config = _CONFIG.format(host=host, address=address, ports=ports, user=user, folder=folder)
    (folder / "slurm.conf").write_text(config)
