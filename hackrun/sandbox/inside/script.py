"""Runs one text as Python would run a script."""


def main(source: str, channel: int) -> None:
    exec(source, {"__name__": "__main__"})
