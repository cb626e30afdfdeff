"""The command line with which bubblewrap shuts Python in. docs/sandbox.md says what is visible inside."""

import os
import shutil
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

SCRATCH = "/scratch"
STDIN_FILE = "stdin.txt"  # in the scratch folder; there is no /proc for /dev/stdin to lead to
NOBODY = 65534
PYTHON = str(Path(getattr(sys, "_base_executable", sys.executable)).resolve())  # outside any virtual environment
HOW_TO_INSTALL = (
    "Install bubblewrap 0.8 or later: `apt install bubblewrap`, `dnf install bubblewrap` or "
    "`conda install -c conda-forge bubblewrap`. It needs Linux with user namespaces allowed (see docs/sandbox.md). "
    "To run model-written code with no protection at all, set sandbox=none."
)

_SYSTEM_LIBRARIES = ("/usr/lib", "/usr/lib64", "/lib", "/lib64", "/etc/ld.so.cache")
_DEVICES = ("/dev/null", "/dev/zero", "/dev/urandom")
_ALL_USERS = ["0", "0", "4294967295"]  # the id map of a process that is in no user namespace


def find() -> str | None:
    """On PATH, or beside the `python` of an environment that is not activated."""
    return shutil.which("bwrap") or shutil.which("bwrap", path=Path(sys.executable).parent)


def is_real_root() -> bool:
    """Linux exempts the machine's own root from the limit on processes, so its programs must run as another user."""
    return os.geteuid() == 0 and Path("/proc/self/uid_map").read_text().split() == _ALL_USERS


def map_users(pid: int) -> None:
    """As root, give a new sandbox both its own id and the one that the program will take."""
    for kind in ("uid", "gid"):
        Path(f"/proc/{pid}/{kind}_map").write_text(f"0 0 1\n{NOBODY} {NOBODY} 1\n")


def options(read_only: Sequence[Path], scratch_bytes: int, as_root: bool) -> list[str]:
    """bubblewrap's arguments, up to the command that it runs."""
    words = ["--unshare-all", "--unshare-user", "--hostname", "sandbox", "--new-session", "--die-with-parent"]
    words += ["--as-pid-1", "--cap-drop", "ALL"]  # when the first process ends, the kernel ends all the others
    words += ["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"] if as_root else ["--disable-userns"]
    words += ["--perms", "1777", "--size", str(scratch_bytes), "--tmpfs", SCRATCH, "--chdir", SCRATCH]
    words += _python_and_its_libraries()
    for path in read_only:
        words += _bound("--ro-bind", path)
    for device in _DEVICES:
        words += _bound("--dev-bind", Path(device))
    words += ["--symlink", SCRATCH, "/dev/shm"]  # where multiprocessing keeps its locks
    words += ["--symlink", f"{SCRATCH}/{STDIN_FILE}", "/dev/stdin"]
    if not any(path.is_relative_to("/tmp") for path in (Path(PYTHON), *read_only)):
        words += ["--symlink", SCRATCH, "/tmp"]
    return [*words, "--remount-ro", "/"]


def _python_and_its_libraries() -> list[str]:
    """Not all of /usr, where containers often keep the user's project."""
    base = {"base": sys.base_prefix, "platbase": sys.base_exec_prefix}
    wanted = [*map(Path, _SYSTEM_LIBRARIES), Path(sys.base_prefix, sys.platlibdir).resolve(), Path(PYTHON)]
    words: list[str] = []
    bound: list[Path] = []
    for path in filter(Path.exists, wanted):
        if any(map(path.is_relative_to, bound)):
            continue
        if path.is_symlink() and any(map(path.resolve().is_relative_to, bound)):
            words += ["--symlink", str(path.resolve()), str(path)]
        else:
            words += _bound("--ro-bind", path)
        bound.append(path)
    packages = Path(sysconfig.get_path("purelib", vars=base)).resolve()  # some hold data sets, with their answers
    if packages.is_dir() and any(map(packages.is_relative_to, bound)):
        words += ["--tmpfs", str(packages), "--remount-ro", str(packages)]
    return words


def _bound(how: str, path: Path) -> list[str]:
    """bubblewrap would make the folders above it for their owner alone."""
    return ["--dir", str(path.parent), how, str(path), str(path)]
