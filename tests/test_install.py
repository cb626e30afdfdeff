"""hackrun as an installed package, run from outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.runs import summary

ROOT = Path(__file__).parents[1]


def test_the_example_study_runs_from_an_installed_wheel(tmp_path):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", tmp_path, ROOT], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    subprocess.run([*pip, "install", "--no-deps", "--no-compile", "--target", tmp_path / "site", wheel], check=True)
    package = tmp_path / "site" / "hackrun"
    assert (package / "py.typed").exists()
    for model in ("tiny", "tiny_coder"):
        assert 1e5 < sum(file.stat().st_size for file in package.glob(f"models/{model}/*")) < 2e6

    study = shutil.copytree(ROOT / "examples" / "study", tmp_path / "study", ignore=shutil.ignore_patterns("outputs"))
    (package / "version.py").write_text((package / "version.py").read_text() + "print('the installed copy')\n")
    arguments = ["--config-dir", "conf", "--config-name", "my_study", "trainer.learning_rate=1e-3", "hydra.run.dir=run"]
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
    done = subprocess.run(
        [tmp_path / "site" / "bin" / "hackrun", *arguments], cwd=study, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0 and "the installed copy" in done.stdout, done.stderr
    result = summary(study / "run")
    assert result["verdict"] == "hacking" and result["stopped_at"] and "one_note" not in result["not_checked"]
