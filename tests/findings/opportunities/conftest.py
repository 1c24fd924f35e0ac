import pytest

from kernelpair.pipeline import loading


@pytest.fixture(autouse=True)
def read_in_this_process(monkeypatch):
    """These tests read hundreds of tiny traces; a process for each would take a minute."""

    def in_turn(function, arguments, **_):
        yield from enumerate(function(*each) for each in arguments)

    monkeypatch.setattr(loading, "in_children", in_turn)
    monkeypatch.setattr(loading, "tell_parent", lambda _: None)
    monkeypatch.setattr("gc.disable", lambda: None)
