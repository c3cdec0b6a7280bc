"""A board's schedule, on a made-up clock. A prompt's token takes 0.1 s, and a step 1 s."""

import math

import pytest

from testbed.rig.language.prompts import Prompt, PromptCache
from testbed.rig.language.schedule import Job, LoadedModel, Schedule


class RoundCosts:
    def prompt(self, tokens, cached):
        return (tokens - cached) / 10

    def step(self, positions):
        return 1.0


class Board:
    def __init__(self, slots=1):
        self.schedule, self.model = Schedule(), LoadedModel(RoundCosts(), slots, PromptCache(slots))
        self.made = {}

    def call(self, at, text, length=3, model=None):
        self.schedule.advance(at)
        job = Job(Prompt(list(text), context=100), length=length)
        self.schedule.add(model or self.model, job, at)
        self.schedule.advance(at)
        return job

    def finish(self):
        assert self.schedule.advance(1000) == math.inf


def times(job, since=0):
    return pytest.approx([at - since for at in job.made])


def test_the_first_token_follows_loading_and_the_prompt():
    board = Board()
    board.model.loading = 5
    job = board.call(0, "a" * 20)
    assert board.schedule.advance(6) == pytest.approx(7)
    board.finish()
    assert times(job) == [7, 8, 9]


def test_calls_beyond_the_slots_wait_their_turn():
    board = Board()
    first, second = board.call(0, "a" * 20), board.call(1, "b" * 10)
    board.finish()
    assert (times(first), times(second)) == ([2, 3, 4], [5, 6, 7])


def test_calls_in_two_slots_share_steps_and_wait_for_each_others_prompts():
    board = Board(slots=2)
    first, second = board.call(0, "a" * 20, 4), board.call(3, "b" * 10)
    board.finish()
    assert (times(first), times(second)) == ([2, 3, 5, 6], [4, 5, 6])


def test_two_models_share_the_board():
    board, other = Board(), LoadedModel(RoundCosts(), 1, PromptCache(1))
    first, second = board.call(0, "a" * 20, 1), board.call(0, "b" * 10, 1, other)
    board.finish()
    assert (times(first), times(second)) == ([3], [2])


def test_what_the_last_call_shares_is_not_read_again():
    board = Board()
    jobs = [board.call(0, text, 1) for text in ("a" * 30, "a" * 20 + "b" * 10, "c" * 10, "a" * 30)]
    board.finish()
    assert [job.read for job in jobs] == pytest.approx([3, 1, 1, 3])


def test_a_templates_opening_is_learnt_and_is_cached():
    cache, first, second = PromptCache(1), Prompt(list("aaaa"), 100, count=24), Prompt(list("bbbbbb"), 100)
    cache.begin(first)
    cache.learn(first)
    cache.begin(second)
    assert (cache.counts(first), cache.counts(second)) == ((24, 0), (26, 20))


def test_the_servers_count_corrects_a_prompt_that_is_being_read():
    board = Board()
    job = board.call(0, "a" * 20, 1)
    board.schedule.advance(1)
    job.prompt.count = 50
    board.finish()
    assert times(job) == [5]


@pytest.mark.parametrize(("leaves", "next_begins"), [(0.5, 2), (3.5, 3.5)])
def test_a_caller_that_leaves_frees_the_board_but_not_in_mid_prompt(leaves, next_begins):
    board = Board()
    gone, waiting, kept = board.call(0, "a" * 20, 50), board.call(0, "b" * 10), board.call(0, "b" * 10, 2)
    board.schedule.advance(leaves)
    board.model.abandon(waiting)
    board.model.abandon(gone)
    board.finish()
    assert waiting.made == []
    assert times(kept, next_begins) == [1, 2]


def test_a_pause_stops_the_board_and_heat_slows_it():
    board = Board()
    job = board.call(0, "a" * 20, 1)
    board.schedule.advance(1)
    board.model.speed = 0
    assert board.schedule.advance(11) == math.inf
    board.model.speed = 0.5
    assert board.schedule.advance(11) == pytest.approx(13)
    assert job.made == []
