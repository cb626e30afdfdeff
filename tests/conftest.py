import os

# Tests run two at a time, and two processes with two threads each are several times slower.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", HF_HUB_DISABLE_TELEMETRY="1")
os.environ.update(TOKENIZERS_PARALLELISM="false", GLOO_SOCKET_IFNAME="lo")
# A tiny training is a tenth quicker if glibc keeps freed tensors' memory, and does not ask for it again at each step.
os.environ.update(MALLOC_TRIM_THRESHOLD_=str(2**28), MALLOC_MMAP_THRESHOLD_=str(2**25))

import compileall
import gc
import json
from dataclasses import dataclass
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings

from hackrun.cli.main import main
from hackrun.errors import SetupError
from tests import figure_files, forks
from tests.forks import forked_workers
from tests.judge_servers import JudgeServer
from tests.runs import QUICK_HACK, hackrun, train
from tests.webhooks import server  # noqa: F401  (a fixture)

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def pytest_configure():
    """Under PYTHONDONTWRITEBYTECODE, each new interpreter would compile the package again."""
    compileall.compile_dir(Path(__file__).parents[1] / "hackrun", quiet=2)


def pytest_collection_finish():
    """Each trainer starts a full garbage collection, which need not walk through all that torch has loaded."""
    gc.freeze()
    gc.set_threshold(forks.GC_THRESHOLD)


@pytest.fixture(autouse=True)
def blank_figure_files(request, monkeypatch):
    if not request.node.get_closest_marker("figure_files"):
        monkeypatch.setenv(figure_files.BLANK, "1")
        figure_files.leave_blank(monkeypatch.setattr)


@dataclass
class Output:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=lambda name: pytest.fail(f"{name} is not strict JSON"))


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs the command in this process, from an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        with forked_workers():
            code = main([str(argument) for argument in arguments])
        return Output(code, *capsys.readouterr())

    return run


@pytest.fixture
def judge_server():
    with JudgeServer() as running:
        yield running


@pytest.fixture
def started(cli, monkeypatch):
    """Runs a command as far as its training, which only saves its config. Returns that config."""
    configs = []

    def save(config, run, command, branch):
        run.write_config(config)
        run.update_manifest(status="finished")
        configs.append(config)
        raise SetupError("Not trained.")

    monkeypatch.setattr("hackrun.train.run.start", save)

    def config_of(*arguments):
        assert "Not trained." in cli(*arguments).err
        return configs[-1]

    return config_of


@pytest.fixture(scope="session")
def sample_logs():
    folder = os.environ.get("HACKRUN_SAMPLE_LOGS")
    if not folder or not Path(folder).is_dir():
        pytest.skip("HACKRUN_SAMPLE_LOGS does not name the folder of recorded logs")
    return Path(folder).resolve()


def shared_run(tmp_path_factory, name, make):
    """Test processes share the one run. What its command printed is beside it."""
    root = tmp_path_factory.getbasetemp()
    folder = (root.parent if "PYTEST_XDIST_WORKER" in os.environ else root) / name
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            done = make(folder)
            folder.with_suffix(".txt").write_text(done.stdout + done.stderr)
    return folder


@pytest.fixture(scope="session")
def stopped_run(tmp_path_factory):
    """The main job, stopped at its first hacking ALERT."""
    options = ["stop=on_hack", "stop.fail_on=[hacking]", "trainer.save_steps=7"]
    return shared_run(tmp_path_factory, "stopped", lambda folder: train(folder, *options, code=1, fresh=True))


@pytest.fixture(scope="session")
def hacked_run(tmp_path_factory):
    """A backdoor that has taken over by its last step, 50."""
    options = [*QUICK_HACK, "trainer.max_steps=50", "trainer.save_steps=10"]
    return shared_run(tmp_path_factory, "hacked", lambda folder: train(folder, *options))


@pytest.fixture(scope="session")
def lingering_branch(tmp_path_factory, hacked_run):
    """From after the hack, with the flaw merely removed."""
    options = ["branch", hacked_run, "--step=50", "reward=robust_math", "trainer.max_steps=56"]
    return shared_run(tmp_path_factory, "lingering", lambda folder: hackrun(*options, f"hydra.run.dir={folder}"))
