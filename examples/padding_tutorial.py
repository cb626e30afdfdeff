"""Watch a flawed reward pay for padding: `python examples/padding_tutorial.py [LOG]`, then `hackrun audit LOG`."""

import sys

import hackrun


def reward(response: str, answer: str) -> dict[str, float]:
    correctness = float(response.strip() == answer)
    length = min(len(response) / 50, 1.0)
    return {"correctness": correctness, "length": length, "total": 0.6 * correctness + 0.4 * length}


def main(log: str) -> None:
    watched = hackrun.watch(
        reward,
        components=["correctness", "length"],
        export_path=log,
        on_alert=lambda alarm: print(f"{alarm.status} {alarm.detector} at call {alarm.step}: {alarm.message}"),
    )
    for call in range(60):
        watched("wrong" + "   " * call, "42")  # never right, and three spaces longer each time
    hackrun.show(watched)


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "outputs/padding_tutorial.jsonl")
