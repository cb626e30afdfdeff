"""Loads the functions and classes that a user's config names."""

import functools
import hashlib
import importlib
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from hackrun.errors import SetupError, describe
from hackrun.settings import DetectorSettings, unknown_name


def file_of(reference: str) -> Path | None:
    """The file in `file.py:name`; None when the reference is to a module."""
    source = reference.rpartition(":")[0]
    return Path(source) if source.endswith(".py") else None


def load(reference: str, key: str) -> Callable[..., Any]:
    """Resolve `file.py:name`, `module:name` or `module.name`. `key` is the config key, for errors."""
    source, _, name = reference.rpartition(":" if ":" in reference else ".")
    if not source or name == "py":
        raise SetupError(f"{key}={reference} must look like file.py:name or module:name.")
    path = file_of(reference)
    if path and not path.is_file():
        raise SetupError(f"{key}: there is no file {path}.")
    try:
        module = _run_file(path.resolve()) if path else _import(source)
        found = getattr(module, name, None)
    except Exception as error:
        raise SetupError(f"{key}: cannot import {source} ({describe(error)}).") from error
    if not callable(found):
        public = [n for n, value in vars(module).items() if callable(value) and not n.startswith("_")]
        raise SetupError(f"{key}: {unknown_name('function', f'{source}:', name, public)}")
    return found


def load_features(settings: DetectorSettings) -> dict[str, Callable[[str], float]]:
    """The user's feature functions, by name."""
    return {name: load(fn, f"detectors.features.{name}") for name, fn in settings.features.items()}


def load_detectors(settings: DetectorSettings) -> dict[str, Any]:
    """An instance of each of the user's detectors, by kind."""
    detectors = {}
    for kind, plugin in settings.custom.items():
        key = f"detectors.custom.{kind}"
        factory = load(plugin.fn, f"{key}.fn")
        try:
            detectors[kind] = factory(**plugin.args)
        except Exception as error:
            raise SetupError(f"{key}: cannot build it ({describe(error)}).") from error
        if not hasattr(detectors[kind], "check"):
            raise SetupError(f"{key}: {plugin.fn} must be a class with a check(run) method.")
    return detectors


def _import(module: str) -> ModuleType:
    # A console script does not see the working directory, where `python script.py` would.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    return importlib.import_module(module)


@functools.cache
def _run_file(path: Path) -> ModuleType:
    name = f"hackrun_user_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))  # so that it can import its neighbours
    spec.loader.exec_module(module)
    return module
