"""Joins forward, backward and optimizer steps into training iterations."""

from __future__ import annotations

from collections import Counter

from kernelpair.model.profile import PARTIAL, STALLED, Step


def number_iterations(steps: list[Step]) -> list[int | None]:
    """For each step, the number of the whole iteration that it is a part of."""
    parts = [step.phase for step in steps]
    numbers: list[int | None] = [None] * len(steps)
    if "backward" not in parts:
        return numbers
    updates = "optimizer" in parts
    rounds: list[list[int]] = [[]]
    for index, part in enumerate(parts):
        if part not in ("forward", "backward", "optimizer"):
            continue
        if part == "forward" and rounds[-1]:
            last = rounds[-1][-1]
            # With no optimizer in sight, only an annotation holds micro-batches together.
            annotation = steps[index].annotation
            apart = annotation is None or annotation != steps[last].annotation
            # What is left over from before the recording may not show its optimizer.
            ended = (apart and not updates) or steps[last].flaw == PARTIAL
            if parts[last] == "optimizer" or (parts[last] == "backward" and ended):
                rounds.append([])
        rounds[-1].append(index)

    contents = [Counter(parts[index] for index in own) for own in rounds]
    candidates = [
        number
        for number, own in enumerate(rounds)
        if parts[own[0]] == "forward"
        and contents[number]["backward"]
        and (contents[number]["optimizer"] or not updates)
        and all(steps[index].flaw in ("", STALLED) for index in own)
    ]
    # The recording may begin or end between two micro-batches.
    ends = 0, len(rounds) - 1
    fewest = min(
        (contents[x]["forward"] for x in candidates if x not in ends),
        default=max((contents[x]["forward"] for x in candidates), default=0),
    )
    for number, own in enumerate(rounds[x] for x in candidates if contents[x]["forward"] >= fewest):
        for index in own:
            numbers[index] = number
    return numbers
