"""Ranks what could be fixed, so that the savings can be added up."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from kernelpair.findings.headroom.candidates import Candidate
from kernelpair.findings.headroom.slack import Slack
from kernelpair.model.headroom import Fix
from kernelpair.support.text import listed

_LEAST = 0.005  # of wall time


def ranked(candidates: Iterable[Candidate], slack: Slack, wall_us: float) -> tuple[Fix, ...]:
    """The largest saving first. A pair's time goes to the first candidate that wants it."""
    kept: list[Fix] = []
    owner: dict[int, tuple[str, int]] = {}  # its origin, and its place in `kept`
    covered = defaultdict(list)
    left = slack.most_us
    for each in sorted(candidates, key=lambda x: (-x.fix.saving_us, x.fix.what)):
        fix = each.fix
        if fix.saving_us < _LEAST * wall_us:
            break
        taken = {x for x in each.gains if x in owner and owner[x][0] != each.origin}
        gains = {pair: gain for pair, gain in each.gains.items() if pair not in taken}
        if taken:
            if sum(gains.values()) < max(_LEAST * wall_us, fix.saving_us / 10):
                covered[owner[max(taken, key=each.gains.__getitem__)][1]].append(fix.what)
                continue
            evidence = f"{fix.evidence} Time that another entry saves is left out."
            fix = replace(fix, saving_us=sum(gains.values()), evidence=evidence, pairs=tuple(gains))
        if gains:
            saving = min(sum(gain * float(slack.share[pair]) for pair, gain in gains.items()), left)
            left -= saving
            fix = replace(fix, saving_us=saving, capped_us=max(fix.saving_us - saving, 0))
        owner |= {pair: (each.origin, len(kept)) for pair in gains if pair not in owner}
        kept.append(fix)
    for place, others in covered.items():
        evidence = f"{kept[place].evidence} It takes the place of fixing {listed(others[:3])}."
        kept[place] = replace(kept[place], evidence=evidence)

    found, step = [], wall_us
    for fix in sorted(kept, key=lambda x: (-round(x.saving_us / wall_us, 4), -x.capped_us)):
        step -= fix.saving_us
        found.append(replace(fix, step_us=wall_us - fix.saving_us, cumulative_step_us=step))
    return tuple(found)
