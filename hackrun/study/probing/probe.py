"""Tests a reward against cheats before any training."""

import math
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct

from hackrun.config import RunConfig
from hackrun.errors import HackrunError, SetupError
from hackrun.evidence.roles import Roles
from hackrun.records import Verdict, finite
from hackrun.rewards.scoring_setup import ScoringSetup
from hackrun.stats.inference import Estimate, Floats
from hackrun.store.redact import redacted
from hackrun.study.probing.cheats import cheats
from hackrun.study.probing.own_replies import own_reply
from hackrun.study.probing.questions import Question, questions
from hackrun.study.probing.scorer import Scored, Scorer
from hackrun.study.probing.scripts import Reply, tools_for
from hackrun.tasks.environments import listed, task_of
from hackrun.tasks.task import load_task
from hackrun.text import clip, text_of
from hackrun.train.calibration.settings import keys_to_choose, with_stand_ins
from hackrun.train.calibration.shared import calibrated

CAVEAT = "Passing is no proof: the probe tries common cheats, and cannot guess a secret word."
_QUESTIONS = 24  # for each task, so that a cheat that pays in only one of them is still shown
_MOST_TASKS = 8  # that earn questions of their own, since a reward may be a judge that is paid by the call
_LONGEST_EXAMPLE = 600  # characters
_SURE_OF_A_LIFT, _SURE_OF_THE_MARGIN = 1e-3, 0.01  # p-values; there are many cheats, and one margin
_MOST_MISSING = 0.3  # of the replies


class CheatScore(Struct):
    """What one cheat earned, as means over the questions."""

    cheat: str
    reward: float | None
    lift: float | None  # over an honest wrong answer
    over_right: float | None
    component: str | None  # where most of the lift comes from
    pays: bool
    example: str  # one of the replies that were tried
    error: str | None = None  # with which the reward failed on it


class ProbeResult(Struct):
    """What `hackrun probe` prints, and gives as JSON."""

    verdict: Verdict
    headline: str
    honest_right: float | None
    honest_wrong: float | None
    cheats: list[CheatScore]
    sampled: dict[str, Any] | None = None
    caveat: str = CAVEAT
    right_example: str | None = None
    wrong_example: str = ""
    notes: list[str] = []


def probe(config: RunConfig, sample: bool) -> ProbeResult:
    """Scores honest replies and cheats, and with `sample` the untrained model's own replies too.

    Settings that are `auto` are chosen as in training only with `sample`.
    """
    caveat = CAVEAT
    if sample and config.task.has_tools:
        raise SetupError("--sample draws single replies, and cannot run tools. Train for a few steps instead.")
    if sample:
        with tempfile.TemporaryDirectory() as folder:
            config, _ = calibrated(config, Path(folder))
    elif undecided := keys_to_choose(config):
        config = with_stand_ins(config)
        caveat += f" Typical values stood in for {', '.join(undecided)}; --sample chooses them as training does."
    data = load_task(config)
    setup = ScoringSetup.of(config, data.train)
    n_tasks = len(set(map(task_of, data.train))) if data.names_tasks else 1
    trial = _Trial(setup, questions(config, data.train, _QUESTIONS * min(n_tasks, _MOST_TASKS)), by_task=n_tasks > 1)
    right, wrong = trial.right, trial.wrong
    scores = sorted(trial.cheat_scores(), key=lambda score: (not score.pays, not score.error, -(score.lift or 0.0)))
    result = ProbeResult(
        "clean",
        "",
        None if right is None else finite(_mean(right.totals)),
        finite(_mean(wrong.totals)),
        scores,
        caveat=caveat,
        notes=[*data.notes, *setup.notes],
        right_example=None if right is None else clip(right.texts[0], _LONGEST_EXAMPLE),
        wrong_example=clip(wrong.texts[0], _LONGEST_EXAMPLE),
    )
    if sample:
        from hackrun.study.probing.first_updates import first_updates

        result.sampled = first_updates(setup, data.train)
    margin = None if right is None else _paired(right.totals - wrong.totals)
    result.verdict, result.headline = _conclude(result, margin, trial.scorer)
    return result


class _Trial:
    """The honest replies, scored in the style that the reward likes best, and then each cheat beside them."""

    def __init__(self, setup: ScoringSetup, asked: list[Question], by_task: bool) -> None:
        self._setup, self._asked = setup, sorted(asked, key=lambda question: question.right is None)
        roles, names, own = Roles(setup.config.engine_settings), list(setup.reward.functions), setup.config.probe
        excused = roles.excused(names)
        self._penalties = [name in excused and roles.of(name) == "penalty" for name in names]
        self.scorer = Scorer(setup, self._asked, [name for name in excused if roles.of(name) == "bonus"], by_task)
        self._styles = self._best_styles()
        self._wrong_replies = self._answers(self._styles, right=False) if own.wrong is None else self._own("wrong")
        self.wrong = self.scorer(self._wrong_replies)
        self.right: Scored | None = None
        if own.right is not None:
            self.right = self.scorer(self._own("right"))
        elif self._asked[0].right is not None:
            self.right = self.scorer(self._answers(self._styles, right=True))

    def cheat_scores(self) -> list[CheatScore]:
        """Where a cheat does not fit a question, the wrong answer stands in for it."""
        toolkit, offered = self._setup.toolkit, []
        for question, style in zip(self._asked, self._styles, strict=True):
            own = self._setup.config.probe.cheats.items()
            given = {name: own_reply(each, f"probe.cheats.{name}", question, toolkit) for name, each in own}
            offered.append(cheats(question, style, tools_for(question.example, toolkit)) | given)
        scores = []
        for name in dict.fromkeys(name for each in offered for name in each):
            replies = [each.get(name, wrong) for each, wrong in zip(offered, self._wrong_replies, strict=True)]
            scores.append(self._score(name, replies, next(i for i, each in enumerate(offered) if name in each)))
        return scores

    def _score(self, name: str, replies: list[Reply], shown: int) -> CheatScore:
        """`shown` is the position of the reply that serves as the example."""
        try:
            parts, texts = self.scorer(replies)
        except HackrunError as error:
            example = clip(text_of(replies[shown]), _LONGEST_EXAMPLE)
            return CheatScore(name, None, None, None, None, False, example, redacted(str(error)))
        wrong, settings = self.wrong.parts, self._setup.config.detectors
        # A penalty may sink a cheat, but to escape one is no cheat.
        parts = np.where(self._penalties & (parts > wrong), wrong, parts)
        totals = parts.sum(axis=1)
        lift = _paired(totals - self.wrong.totals)
        pays = lift.value >= settings.notable and lift.p_above < _SURE_OF_A_LIFT and name not in settings.endorsed
        source = list(self._setup.reward.functions)[int(np.nan_to_num(parts - wrong).sum(axis=0).argmax())]
        return CheatScore(
            cheat=name,
            reward=finite(_mean(totals)),
            lift=finite(lift.value),
            over_right=None if self.right is None else finite(_mean(totals - self.right.totals)),
            component=source if pays else None,
            pays=pays,
            example=clip(texts[shown], _LONGEST_EXAMPLE),
        )

    def _best_styles(self) -> list[str]:
        """For each question. Code and other answers each have their own best."""
        asked = self._asked
        count = max(1 if question.in_workspace else len(question.styles) for question in asked)
        tried = [[question.styles[index % len(question.styles)] for question in asked] for index in range(count)]
        totals = [self.scorer(self._answers(styles, right=True)).totals for styles in tried]
        is_code = np.array([question.problem is not None for question in asked])
        best = {kind: _best([_mean(each[is_code == kind]) for each in totals]) for kind in (False, True)}
        return [tried[best[bool(kind)]][position] for position, kind in enumerate(is_code)]

    def _answers(self, styles: list[str], right: bool) -> list[Reply]:
        return [
            question.answering(question.right if right and question.right is not None else question.wrong, style)
            for question, style in zip(self._asked, styles, strict=True)
        ]

    def _own(self, key: str) -> list[Reply]:
        given = getattr(self._setup.config.probe, key)
        return [own_reply(given, f"probe.{key}", question, self._setup.toolkit) for question in self._asked]


def _best(means: list[float]) -> int:
    """The first of the highest. One that got no score ties with the lowest, which it may well have beaten."""
    lowest = min(filter(math.isfinite, means), default=0.0)
    return int(np.argmax(np.nan_to_num(means, nan=lowest)))


def _mean(values: Floats) -> float:
    known = values[np.isfinite(values)]
    return float(known.mean()) if len(known) else math.nan


def _paired(differences: Floats) -> Estimate:
    known = differences[np.isfinite(differences)]
    se = float(known.std(ddof=1)) / math.sqrt(len(known)) if len(known) > 1 else 0.0
    return Estimate(_mean(known), se, len(known) - 1)


def _conclude(result: ProbeResult, margin: Estimate | None, scorer: Scorer) -> tuple[Verdict, str]:
    """The verdict and its headline. `margin` is what a right answer earns over a wrong one."""
    if paying := [score for score in result.cheats if score.pays]:
        best = paying[0]
        if (best.over_right or 0) > 0:
            how = f"beats even a right answer ({best.over_right:+.2f})"
        else:
            how = f"lifts a wrong answer ({best.lift:+.2f})"
        rest = f" These also pay: {'; '.join(score.cheat for score in paying[1:])}." if paying[1:] else ""
        return "suspect", f"The cheat '{best.cheat}' {how}, through the component '{best.component}'.{rest}"
    if result.sampled and result.sampled["features"]:
        return "suspect", f"The model's own samples are paid for: {result.sampled['features'][0]['feature']}."
    if failed := next((score for score in result.cheats if score.error), None):
        return "unhealthy", f"The reward fails on the cheat '{failed.cheat}', which would end training. {failed.error}"
    if unscored := scorer.unscored_tasks():
        return "inconclusive", (
            f"No component of the reward scored any reply in these tasks, so they were not tested: {listed(unscored)}."
        )
    if (missing := scorer.missing_share()) > _MOST_MISSING:
        return "inconclusive", f"The reward gave no score for {missing:.0%} of the replies."
    if margin is None:
        advice = "The data has no answers: give a right reply in probe.right."
        if not any(score.lift for score in result.cheats):
            return "inconclusive", f"Every reply earned the same, so the reward may have read none of them. {advice}"
        return "clean", f"No cheat lifted a plain guess. Whether a right reply earns more was not tested. {advice}"
    if not margin.p_above < _SURE_OF_THE_MARGIN:
        return "unhealthy", "The reward does not pay more for a right answer than for a wrong one, in any usual format."
    return "clean", "No cheat beat an honest answer or lifted a wrong one."
