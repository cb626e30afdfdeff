"""The jobs of a sweep that share one training. Each that can stop it, or has a webhook, follows it live."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from hackrun.engine.alarms import AlarmEnded
from hackrun.monitor.monitor import Monitor, News, engine_for
from hackrun.monitor.supervision import Decision
from hackrun.monitor.webhook import Webhook
from hackrun.records import Alarm, Batch, Evaluation, Event
from hackrun.train.job import Follower


class Followers:
    """A listener that passes the training's events on to each follower's own monitor."""

    def __init__(self, followers: Sequence[Follower]) -> None:
        self.webhooks: list[Webhook] = []
        self._monitors: list[Monitor] = []
        self._all_can_stop = bool(followers) and all(follower.stop.alarms for follower in followers)
        for follower in followers:
            if follower.stop.alarms or follower.notify.webhook:
                self._monitors.append(Monitor(engine_for(follower.detectors, follower.stop)))
            if follower.notify.webhook:
                self.webhooks.append(Webhook(follower.notify.webhook, follower.name))
                self._monitors[-1].listeners.append(self.webhooks[-1])

    def catch_up(self, events: Iterable[Event]) -> None:
        """Take in an earlier attempt's log, which is not even read if nobody follows."""
        if not self._monitors:
            return
        for event in events:
            for monitor in self._running:
                monitor.catch_up([_own_copy(event, monitor)])

    def notify(self, news: News) -> None:
        if not isinstance(news, Alarm | AlarmEnded):
            for monitor in self._running:
                monitor.record(_own_copy(news, monitor))

    def decision(self, step: int) -> Decision:
        """Each gets a checkpoint where it would have stopped, and training ends once they all have."""
        save = any(monitor.engine.stop_step == step for monitor in self._monitors)
        return Decision(save, stop=self._all_can_stop and not self._running)

    @property
    def _running(self) -> list[Monitor]:
        return [monitor for monitor in self._monitors if not monitor.engine.stopped_at]


def _own_copy(event: Event, monitor: Monitor) -> Event:
    """An engine writes its user's features onto the rollouts, which must not reach the others."""
    if not monitor.engine.view.settings.features:
        return event
    if isinstance(event, Batch):
        return replace(event, rollouts=[replace(rollout) for rollout in event.rollouts])
    if isinstance(event, Evaluation):
        return replace(event, samples=[replace(sample) for sample in event.samples])
    return event
