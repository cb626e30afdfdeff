"""`origin.json`: what a branch takes from its parent, so that it trains and resumes without the parent's folder."""

import msgspec

from hackrun.errors import InputError, describe
from hackrun.records import Fork, Json, Rollout, Row
from hackrun.store.rundir import RunDir, write_whole


class Origin(msgspec.Struct):
    """The contents of a branch's `origin.json`."""

    fork: Fork  # as it is before rescoring
    parent_config: dict[str, Json]  # with references in place of secrets
    holdout: list[Row] | None  # without the system prompt; None if the parent never sampled one, and its data is gone
    hacked: dict[str, list[Rollout]]  # for each exploit, groups in which some replies did it and some did not
    first_replies: list[Rollout]  # judged replies of the first policy
    notes: list[str] = []


def read_origin(run: RunDir) -> Origin | None:
    """What a branch took from its parent. None for a run that is no branch."""
    if not run.origin_file.is_file():
        return None
    try:
        return msgspec.json.decode(run.origin_file.read_bytes(), type=Origin)
    except msgspec.DecodeError as error:
        raise InputError(f"Cannot read {run.origin_file} ({describe(error)}).") from None


def write_origin(run: RunDir, origin: Origin) -> None:
    write_whole(run.origin_file, msgspec.json.encode(origin))
