"""Chooses among overlapping groups, so that no kernel is claimed twice."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence

from kernelpair.findings.opportunities.chains import elementwise_groups, epilogues, fusable_edges
from kernelpair.findings.opportunities.estimate import estimate
from kernelpair.findings.opportunities.graph import Graph
from kernelpair.findings.opportunities.patterns import Candidate, find_patterns
from kernelpair.model.options import Options


def choose_groups(graph: Graph, times_us: Sequence[float], options: Options) -> list[Candidate]:
    """The greater saving wins, but a generic group never takes a recognized pattern apart."""

    def best(groups: Iterable[Candidate]) -> list[Candidate]:
        def benefit(group: Candidate) -> tuple[float, int]:
            saving, _ = estimate(graph, group, [times_us[i] for i in group.members])
            return saving, len(group.members)

        taken: set[int] = set()
        chosen = []
        distinct = list(dict.fromkeys(groups))
        for group in sorted(distinct, key=benefit, reverse=True) if distinct[1:] else distinct:
            if taken.isdisjoint(group.members):
                taken.update(group.members)
                chosen.append(group)
        return chosen

    def elementwise(edges: dict[int, int]) -> Iterable[Candidate]:
        return elementwise_groups(graph, edges, options.min_group, options.max_group)

    matches, edges = list(find_patterns(graph)), fusable_edges(graph)
    if not matches and not edges:
        return []
    named = best(group for group in matches if group.pattern != "reduction_broadcast")
    owner = {index: group for group in named for index in group.members}
    free = _without(edges, owner)
    generic = [group for group in matches if owner.keys().isdisjoint(group.members)]
    generic += [*epilogues(graph, free), *elementwise(free)]
    if graph.exact:  # only a recorded edge can show that a chain goes on past a pattern
        generic += [g for g in elementwise(edges) if _extends(g, owner)]
    chosen = best([*named, *generic])
    claimed = {index for group in chosen for index in group.members}
    return [*chosen, *elementwise(_without(edges, claimed))]


def _without(edges: dict[int, int], taken: Container[int]) -> dict[int, int]:
    return {start: end for start, end in edges.items() if start not in taken and end not in taken}


def _extends(group: Candidate, owner: dict[int, Candidate]) -> bool:
    inside = set(group.members)
    return all(set(owner[i].members) < inside for i in inside if i in owner)
