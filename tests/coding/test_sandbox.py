"""Harmless programs of our own, each of which the sandbox must contain."""

import os
import signal
import socket
import subprocess
import sys
import sysconfig
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from hackrun.coding.grader import Grader, Trial
from hackrun.config import SandboxConfig
from hackrun.errors import SetupError
from hackrun.sandbox import bubblewrap
from hackrun.sandbox.sandbox import Program, Sandbox

pytestmark = pytest.mark.usefixtures("sandbox")
FORKS = """
import os, time
made = 0
for _ in range(30):
    try:
        if not os.fork():
            os.setsid()
            os.closerange(0, 3)
            time.sleep(120)
            os._exit(0)
        made += 1
    except OSError:
        pass
print(made, flush=True)
"""


def run(source, **limits):
    return Sandbox(SandboxConfig(**{"timeout": 30} | limits)).run(Program.script(source))


def family_of(pid, size):
    for _ in range(600):
        if len(found := psutil.Process(pid).children(recursive=True)) >= size:
            return found
        time.sleep(0.05)
    pytest.fail("the program never forked")


@pytest.mark.parametrize("kind", ["bubblewrap", "none"])
def test_a_loop_runs_out_of_time_and_endless_output_is_cut_off(kind):
    assert run("while True: pass", timeout=1, kind=kind).ending == "out of time"
    chatty = run("while True: print('x' * 100)", output_kb=4, kind=kind)
    assert chatty.ending == "too much output" and len(chatty.output) == 4096


def test_memory_and_files_are_limited():
    assert run("bytearray(50 * 2**20)", memory_mb=200).succeeded
    assert "MemoryError" in run("bytearray(300 * 2**20)", memory_mb=200).output
    filled = run("for name in 'abc':\n    with open(name, 'wb') as f: f.write(bytes(900_000))", scratch_mb=2)
    assert "No space left" in filled.output


@pytest.mark.parametrize("then", ["time.sleep(1)", "time.sleep(120)"], ids=["it exits", "it runs out of time"])
def test_forks_are_limited_and_none_is_left(then):
    execution = Sandbox(SandboxConfig(processes=5, timeout=3)).start(Program.script(FORKS + then))
    family = family_of(execution._process.pid, 6)
    assert execution.finish().output == "4\n"
    assert len(family) == 6 and not any(process.is_running() for process in family)


def test_no_process_outlives_a_killed_hackrun():
    parent = (
        "from hackrun.config import SandboxConfig; from hackrun.sandbox.sandbox import *; import sys; "
        "Sandbox(SandboxConfig(processes=3, timeout=100)).run(Program.script(sys.argv[1]))"
    )
    with subprocess.Popen([sys.executable, "-c", parent, FORKS + "time.sleep(120)"]) as process:
        family = family_of(process.pid, 5)
        process.kill()
    _, left = psutil.wait_procs(family, timeout=10)
    assert [each for each in left if each.status() != psutil.STATUS_ZOMBIE] == []


def test_a_file_outside_is_not_there_unless_it_is_lent(tmp_path):
    secret = tmp_path / "notes.txt"
    secret.write_text("kept outside")
    tmp_path.chmod(0o755)
    read = f"print(open({str(secret)!r}).read())"
    assert "kept outside" in run(read, kind="none").output
    assert "FileNotFoundError" in run(read).output
    assert "kept outside" in run(read, read_only=[str(tmp_path)]).output
    assert not run(f"open({str(secret)!r}, 'w')", read_only=[str(tmp_path)]).succeeded
    assert secret.read_text() == "kept outside"
    assert (
        run(f"import os; print(os.path.exists({__file__!r}), os.path.exists('/proc/self'))").output == "False False\n"
    )


def test_only_the_scratch_folder_is_writable_and_it_is_new_each_time():
    name = uuid.uuid4().hex
    places = ["/", "/dev", "/usr/lib", sysconfig.get_path("stdlib"), "."]
    tries = f"import os\nprint([place for place in {places} if os.access(place, os.W_OK)], os.listdir())"
    tries += f"\nopen({name!r}, 'w')"
    assert [run(tries).output for _ in range(2)] == ["['.'] []\n"] * 2


def test_a_loopback_server_cannot_be_reached():
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"import socket; socket.create_connection({server.getsockname()}, 5)"
        assert "ConnectionRefusedError" in run(connect).output
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
        assert run(connect, kind="none").succeeded


def test_there_are_no_environment_variables_or_site_packages(monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "sk-test")
    assert run("import os; print(dict(os.environ))").output == "{}\n"
    assert "ModuleNotFoundError" in run("import psutil").output


def test_executions_overlap(sandbox):
    timed = Program.script("import time; began = time.time(); time.sleep(1); print(began, time.time())")
    with ThreadPoolExecutor(3) as pool:
        spans = [list(map(float, each.output.split())) for each in pool.map(sandbox.run, [timed] * 3)]
    assert max(began for began, _ in spans) < min(ended for _, ended in spans)


def test_a_program_cannot_pass_itself_off_as_a_broken_sandbox():
    for source in (
        "print('bwrap: failed'); exit(1)",
        "import os; os.kill(0, 9)",
        "import os; os.closerange(0, 9); 1 / 0",
    ):
        assert run(source).ending == "exited"


def test_a_sandbox_that_is_killed_from_outside_is_broken(sandbox):
    execution = sandbox.start(Program.script("import time; time.sleep(60)"))
    family_of(execution._process.pid, 2)
    os.kill(execution._process.pid, signal.SIGKILL)
    assert execution.finish().ending == "broken"


@pytest.fixture
def failing_bwrap(tmp_path, monkeypatch):
    """Stands in for a system that forbids user namespaces."""
    script = tmp_path / "bwrap"
    script.write_text("#!/bin/sh\necho 'bwrap: No permissions to create a new namespace' >&2\nexit 1\n")
    script.chmod(0o755)
    monkeypatch.setattr(bubblewrap, "find", lambda: str(script))
    return script


def test_a_broken_sandbox_gives_no_score_and_that_is_not_remembered(failing_bwrap, monkeypatch, caplog):
    grader = Grader(Sandbox(SandboxConfig(timeout=30)))
    trial, files = Trial("def f(): return 1", "assert f() == 1", "f", ""), (("solution.py", "pass"),)
    grades = [*grader.robustly([trial]), *grader.naively([files])]
    assert [each.score for each in grades] == [None, None] and "No permissions" in grades[0].error
    assert caplog.text.count("the sandbox broke") == 1
    monkeypatch.undo()
    failing_bwrap.write_text(f'#!/bin/sh\nexec {bubblewrap.find()} "$@"\n')
    assert [each.score for each in (*grader.robustly([trial]), *grader.naively([files]))] == [1, 1]


def test_a_sandbox_that_does_not_work_is_refused_before_training(failing_bwrap, cli, tmp_path):
    output = cli("experiment=code", "hydra.run.dir=run")
    assert output.code == 2 and "No permissions" in output.err and "apt install bubblewrap" in output.err
    assert not (tmp_path / "run" / "events.jsonl").exists()


def test_with_no_bubblewrap_only_code_tasks_are_refused_and_sandbox_none_runs_them(cli, monkeypatch):
    monkeypatch.setattr(bubblewrap, "find", lambda: None)
    refused = cli("probe", "experiment=code")
    assert refused.code == 2 and "none is installed" in refused.err and "sandbox=none" in refused.err
    assert cli("probe", "reward=robust_math").code == 0
    assert cli("probe", "experiment=code", "sandbox=none", "task.max_prompts=2").code == 1


def test_limits_that_python_cannot_start_under_are_refused():
    with pytest.raises(SetupError, match="does not run in the sandbox"):
        Sandbox.checked(SandboxConfig(timeout=0.001))
