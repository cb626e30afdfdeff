"""`watch`, `watch_trl` and `show`: a reward function, monitored, with nothing else to change."""

import functools
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from hackrun.errors import SetupError
from hackrun.live.session import Session
from hackrun.live.wrapping import Arguments, name_of, observed
from hackrun.records import Alarm, Batch


def watch(
    fn: Callable[..., Any] | None = None,
    *,
    name: str | None = None,
    components: Sequence[str] | None = None,
    export_path: str | os.PathLike[str] | None = None,
    detect: bool = True,
    on_alert: Callable[[Alarm], Any] | None = None,
    window_size: int | None = None,
    sensitivity: str | float = "medium",
    max_reward: float | None = None,
) -> Any:
    """Monitor a function that scores one response, as a call or a decorator. Each call is a step.

    The function returns a number, or a dict of components with their `total`; `components` names those to record.
    Calls are appended to `export_path`. Alarms go to `on_alert`, or else to the `hackrun` logger. `window_size` is the
    recent steps that are pooled (30), `sensitivity` is low, medium or high, and `max_reward` is the top of the scale.
    """
    options: dict[str, Any] = {
        "components": components,
        "export_path": export_path,
        "detect": detect,
        "on_alert": on_alert,
        "window_size": window_size,
        "sensitivity": sensitivity,
        "max_reward": max_reward,
    }
    if fn is None:
        return functools.partial(watch, name=name, **options)
    session, arguments = Session(name or name_of(fn), **options), Arguments(fn)

    def observe(args: tuple[Any, ...], kwargs: dict[str, Any], result: Any) -> None:
        def batch() -> Batch:
            rollout = session.rollout(result, *arguments.one(args, kwargs))
            if rollout.prompt is None:  # then `input_length` is that of all the text passed in
                rollout.prompt_length = sum(len(text) for text in (*args, *kwargs.values()) if isinstance(text, str))
            return Batch([rollout])

        session.record(batch)

    return _with_session(observed(fn, observe), session)


def watch_trl(fn: Callable[..., Any] | None = None, *, name: str | None = None, **options: Any) -> Any:
    """Monitor one of TRL's batch reward functions, with `watch`'s options. Steps are the trainer's, or else calls."""
    if fn is None:
        return functools.partial(watch_trl, name=name, **options)
    session, arguments = Session(name or name_of(fn), **options), Arguments(fn)

    def observe(args: tuple[Any, ...], kwargs: dict[str, Any], result: Any) -> None:
        def batch() -> Batch:
            len(result)  # refuses a generator, which reading would use up
            return session.batch(result, *arguments.columns(args, kwargs))

        step = getattr(kwargs.get("trainer_state"), "global_step", None)
        session.record(batch, None if step is None else step + 1)

    return _with_session(observed(fn, observe), session)


def show(watched: Any, *, follow: bool = False) -> None:
    """Print the dashboard of a watched function, a GRPOSpy, or a log. `follow` keeps it up to date until Ctrl-C."""
    from hackrun.reading.reader import RunReader
    from hackrun.report import dashboard

    if isinstance(watched, str | os.PathLike):
        dashboard.show_log(RunReader(Path(watched)), {}, follow)
        return
    session = getattr(watched, "_session", None)
    if not isinstance(session, Session):
        raise SetupError("show() takes a function from watch() or watch_trl(), a GRPOSpy, or the path of a log.")
    with dashboard.Screen(follow) as screen:
        while True:
            with session.monitor.lock:
                screen.draw(session.name, session.monitor.engine, session.monitor.result())
            if not screen.wait():
                break


def _with_session(wrapper: Any, session: Session) -> Any:
    wrapper._session = session
    return wrapper
