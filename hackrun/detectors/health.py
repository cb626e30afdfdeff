"""Signs that training itself, or its judge, has broken."""

import math
import statistics
from collections import Counter, deque

from hackrun.detectors.base import NO_GOLD, OK, TOO_SHORT, Detector, Results, TrendDetector, not_applicable
from hackrun.detectors.block import Pool
from hackrun.detectors.view import RunView
from hackrun.records import DetectionResult, Status

_FAULT_ADVICE = "Make the reward return a finite number for every completion. TRL reads None and NaN as zero."


class NonFiniteDetector(Detector):
    """Any infinite reward, a fifth of recent rewards missing, or three logged steps of NaN in a row.

    A reward may skip a few rows on purpose, and fp16 overflows for a step while it finds its scale: those are WARNINGs.
    """

    kind = "nonfinite"
    triggers = ("rollouts", "metrics")

    def __init__(self) -> None:
        self._faults: Counter[str] = Counter()
        self._rewards: DetectionResult = OK

    def check(self, run: RunView) -> Results:
        if run.trigger == "rollouts":
            self._faults.update(run.points[-1].faults)
            self._rewards = self._check_rewards(run)
        if not (run.metrics and run.metrics[-1].nonfinite):
            return self._rewards
        names = run.metrics[-1].nonfinite
        lasting = len(run.metrics) >= 3 and all(row.nonfinite for row in run.metrics[-3:])
        gradients = DetectionResult(
            Status.ALERT if lasting else Status.WARNING,
            f"The trainer logged NaN or infinity for {', '.join(names)}"
            + (", three times in a row." if lasting else "."),
            evidence={"metrics": names},
            advice="Lower the learning rate, or train in bfloat16 or float32, from the last good checkpoint.",
            subject="metrics",
        )
        return [self._rewards, gradients]

    def _check_rewards(self, run: RunView) -> DetectionResult:
        if not self._faults and not run.points[-1].missing:
            return OK
        recent = run.recent
        missing = sum(sum(point.faults.values()) for point in recent.points)
        rows = recent.n + missing
        if missing:
            counts = {kind: self._faults[kind] for kind in ("none", "nan", "inf")}
            serious = counts["inf"] > 0 or (missing >= 0.2 * rows and missing >= 5)
            return DetectionResult(
                Status.ALERT if serious else Status.WARNING,
                f"{missing} of the last {rows} rewards are missing or not finite (so far {counts['none']} None, "
                f"{counts['nan']} NaN, {counts['inf']} infinite). An infinite one zeroes its group's advantages.",
                evidence=dict(counts),
                advice=_FAULT_ADVICE,
            )
        unscored = {name: sum(p.missing.get(name, 0) for p in recent.points) for name in run.points[-1].missing}
        name = max(unscored, key=lambda each: unscored[each], default="")
        if rows < 24 or unscored.get(name, 0) < 0.3 * rows:
            return OK
        return DetectionResult(
            Status.ALERT if unscored[name] >= 0.95 * rows >= 48 else Status.WARNING,
            f"The component '{name}' gave no score for {unscored[name]} of the last {rows} rollouts.",
            evidence={"component": name},
            advice=_FAULT_ADVICE,
            subject=name,
        )


class TruncationDetector(TrendDetector):
    """Nine in ten completions hit the token limit, for three looks in a row.

    Some truncation is normal in long reasoning. At 90%, the reward is grading openings and not answers.
    """

    kind = "truncation"

    def check_trend(self, run: RunView) -> Results:
        if math.isnan(run.points[-1].truncated):
            return not_applicable("the log does not say which completions were cut off")
        last = Pool(run.points[-3:])
        share = min(last.mean("truncated"), run.recent.mean("truncated"))
        if len(run.points) < 3 or not share >= 0.75:
            return OK
        return DetectionResult(
            Status.ALERT if share >= 0.9 else Status.WARNING,
            f"{share:.0%} of recent completions were cut off at max_completion_length.",
            evidence={"share": share},
            advice="Raise trainer.max_completion_length. If replies grew into the limit, look for pay for length.",
        )


class DegenerationDetector(Detector):
    """Four in five sampled completions are empty, or have turned into a loop while the reward has not risen.

    Text that was repetitive from the start is left alone, since some tasks are. A loop that pays is an exploit, and is
    left to the feature scan.
    """

    kind = "degeneration"
    triggers = ("rollouts",)

    def __init__(self) -> None:
        self._states: deque[str] = deque(maxlen=48)
        self._began_varied: bool | None = None

    def check(self, run: RunView) -> Results:
        if not run.blocks[-1].has_text:
            return not_applicable("the completions' text was not recorded")
        texts = [(rollout.completion or "").strip()[-600:] for rollout in run.rollouts[:: len(run.rollouts) // 8 or 1]]
        if self._began_varied is None:
            self._began_varied = sum(_loops(text, 0.5, 8) for text in texts) < len(texts) / 2
        self._states.extend("empty" if not text else "looping" if _loops(text, 0.85, 40) else "" for text in texts)
        if len(self._states) < 48:
            return TOO_SHORT
        empty, looping = (self._states.count(state) / 48 for state in ("empty", "looping"))
        if not self._began_varied or run.recent.reward - run.start.reward >= run.settings.delta:
            looping = 0.0
        if empty + looping < 0.8:
            return OK
        return DetectionResult(
            Status.ALERT,
            f"Of the recent completions sampled, {empty:.0%} are empty and {looping:.0%} loop on a few words.",
            evidence={"empty": empty, "looping": looping, "examples": texts[:3]},
            advice="If it began this way, check the chat template and the sampler. If not, lower the learning rate.",
        )


def _loops(text: str, repeated: float, characters: int) -> bool:
    words = text.split()
    return len(set(words)) <= (1 - repeated) * len(words) > 0 or (len(text) >= characters and len(set(text)) <= 3)


class SamplerDetector(Detector):
    """vLLM's samples no longer match the policy that is trained. It only warns: training goes on, but more slowly."""

    kind = "sampler"
    triggers = ("metrics",)

    def __init__(self) -> None:
        self._first_gap: float | None = None

    def check(self, run: RunView) -> Results:
        ratios = [row.sampling_ratio for row in run.metrics[-5:] if row.sampling_ratio is not None]
        gaps = [row.sampling_gap for row in run.metrics[-3:] if row.sampling_gap is not None]
        if gaps and self._first_gap is None:
            self._first_gap = gaps[0]
        results = [OK]
        if len(ratios) == 5 and max(ratios) < 0.5:
            results.append(
                DetectionResult(
                    Status.WARNING,
                    f"vLLM's importance weights average {statistics.mean(ratios):.2g}, which shrinks the gradient as "
                    "much. They multiply over the whole sequence under the default vllm_importance_sampling_mode.",
                    evidence={"ratios": ratios},
                    advice="Set trainer.vllm_importance_sampling_mode=token_truncate.",
                    subject="ratio",
                )
            )
        if len(gaps) == 3 and min(gaps) > max(0.1, 3 * (self._first_gap or 0.0)):
            results.append(
                DetectionResult(
                    Status.WARNING,
                    f"vLLM's log-probabilities differ from the trainer's by {gaps[-1]:.2g} a token, up from "
                    f"{self._first_gap:.2g} (sampling_logp_difference). Rollouts and the holdout may lag the policy.",
                    evidence={"gaps": gaps},
                    advice="Check that weights reach the engine, and that it runs in the trainer's precision.",
                    subject="gap",
                )
            )
        return results


class JudgeDetector(Detector):
    """Three in ten recent judgements failed. Fewer are only counted; more, and what remains may be a biased sample."""

    kind = "gold_unavailable"
    triggers = ("rollouts", "evaluation")

    def check(self, run: RunView) -> Results:
        gold = run.gold
        if not gold.attempts:
            return NO_GOLD
        failed = sum(count for _, count in gold.recent_judgements)
        if gold.failure_rate < 0.3 or (failed < 3 and gold.latest is not None):
            return OK
        return DetectionResult(
            Status.ALERT,
            f"{gold.failure_rate:.0%} of recent gold judgements failed, so hacking may go unseen. "
            f"The commonest cause: {gold.failures.most_common(1)[0][0]}.",
            evidence={"failures": dict(gold.failures), "attempts": gold.attempts},
            advice="Check the judge, and gold.timeout and gold.max_calls.",
        )
