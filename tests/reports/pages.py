import csv

HOSTILE = "</script><script>window.hacked=1</script><img src=x onerror=window.hacked=1><!-- {{ 7*7 }} {% if %} ${x} "


def table(report, name):
    with (report / "tables" / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def metrics_log(path, steps, **columns):
    """A CSV of averages. Each column is a function of the step."""
    rows = ([step, *(column(step) for column in columns.values())] for step in range(steps))
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([["step", *columns], *rows])
    return path
