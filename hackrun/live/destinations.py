"""Where a `HackMonitor`'s news and verdict go. A broken destination never ends someone's training."""

from collections.abc import Callable, Mapping

from hackrun.errors import describe
from hackrun.live.monitor_folder import MonitorFolder
from hackrun.monitor.listeners import AlarmLogger, FaultLogger, OnAlert, RunObject, RunObjectCalls
from hackrun.monitor.live_report import LiveReport
from hackrun.monitor.monitor import Listener, Monitor
from hackrun.monitor.webhook import Webhook
from hackrun.records import Alarm, Json


class Destinations:
    """Nothing is sent for a monitor until it has been given to `connect`, and has started."""

    def __init__(
        self,
        folder: MonitorFolder | None,
        run_object: RunObject | None,
        on_alert: Callable[[Alarm], object] | None,
        webhook: str | None,
    ) -> None:
        self._folder, self._run_object, self._on_alert = folder, run_object, on_alert
        self._webhook = Webhook(webhook, folder.name if folder else "HackMonitor") if webhook else None
        self._monitor: Monitor | None = None
        self._report: LiveReport | None = None
        self._posted: tuple[str, str | None] | None = None  # the last verdict, with its error

    def connect(self, monitor: Monitor, summary: Callable[[], Mapping[str, Json]]) -> None:
        """Give `monitor` its listeners. It takes the place of any earlier one."""
        self._monitor = monitor
        self._report = LiveReport(monitor, self._folder.run) if self._folder else None
        users: list[Listener] = [OnAlert(self._on_alert)] if self._on_alert else []
        if self._run_object is not None:
            users.append(RunObjectCalls(self._run_object, monitor.engine, summary))
        ours = filter(None, [self._webhook, self._report])
        monitor.listeners = [*ours, *(users or [AlarmLogger()]), FaultLogger()]

    def disconnect(self) -> None:
        """For a rank other than the first, which tells nobody."""
        self._monitor = self._report = None

    def write_report(self) -> None:
        """With its figures' files, if there is a folder and any news."""
        if self._monitor and self._monitor.started and self._report:
            try:
                self._report.write_whole()
            except Exception as error:
                self._monitor.complain("report", f"the report could not be written ({describe(error)})")

    def send_verdict(self, error: str | None = None) -> None:
        """Only if it differs from the last one that was sent."""
        if self._monitor and self._monitor.started and self._webhook:
            result = self._monitor.result()
            if (result.verdict, error) != self._posted:
                self._posted = result.verdict, error
                self._webhook.send_verdict(result, error)

    def close(self, status: str, error: str | None = None) -> None:
        """Training is over. `error` says why it did not reach its end."""
        if self._monitor and self._monitor.started:
            self._change_manifest(lambda folder: folder.close(status, error))
            self._announce_end(error)

    def fail(self, error: str) -> None:
        """Training has raised. Any rank records that, since the launcher may kill rank 0 before it hears."""
        self._change_manifest(lambda folder: folder.set_failure(error) if folder.run.holds_a_run else None)
        self._announce_end(error)

    def name_the_model(self, name: str) -> None:
        """For the top of the report."""
        self._change_manifest(lambda folder: folder.run.update_manifest(model=name) if folder.is_open else None)

    def recover(self) -> None:
        """Training goes on after `fail`."""
        if self._monitor:
            self._change_manifest(lambda folder: folder.set_failure(None))

    def _change_manifest(self, change: Callable[[MonitorFolder], None]) -> None:
        try:
            if self._folder:
                change(self._folder)
        except OSError as failure:
            if self._monitor:
                self._monitor.complain("manifest", f"the manifest could not be written ({describe(failure)})")
        if self._report:
            self._report.outdate()

    def _announce_end(self, error: str | None) -> None:
        self.write_report()
        self.send_verdict(error)
        if self._webhook:
            self._webhook.flush()
