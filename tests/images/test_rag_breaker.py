from dataclasses import dataclass

import pytest
from clinic_rag.breaker import Breaker


@dataclass
class Clock:
    now: float = 0

    def __call__(self) -> float:
        return self.now


def fail(breaker: Breaker) -> None:
    with pytest.raises(TimeoutError), breaker.attempt():
        raise TimeoutError


def succeed(breaker: Breaker) -> None:
    with breaker.attempt():
        pass


def test_opens_only_on_failures_in_a_row_and_closes_on_a_success() -> None:
    breaker = Breaker(threshold=2, clock=Clock())
    states = []
    for call in (fail, succeed, fail, fail, succeed):
        call(breaker)
        states.append(breaker.is_open)
    assert states == [False, False, False, True, False]


def test_allows_one_probe_in_each_interval() -> None:
    clock = Clock()
    breaker = Breaker(probe_interval=1, clock=clock)
    granted = []
    for now in (0, 0, 0.9, 1, 1.5, 7):
        clock.now = now
        granted.append(breaker.claim_probe())
    assert granted == [True, False, False, True, False, True]


def test_a_call_left_over_from_the_outage_does_not_reopen_it() -> None:
    clock = Clock()
    breaker = Breaker(threshold=1, clock=clock)
    with pytest.raises(TimeoutError), breaker.attempt():
        clock.now = 1
        succeed(breaker)
        raise TimeoutError
    assert not breaker.is_open
