"""Carries out the controller's orders, one at a time, and answers each."""

import queue
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, BinaryIO, assert_never

from pydantic import BaseModel

from testbed.errors import RigError
from testbed.rig.checks import check_host
from testbed.rig.control import Control, Interrupted
from testbed.rig.foundation import Foundation
from testbed.rig.leftovers import remove_what_the_dead_left
from testbed.rig.load.workers import Workers
from testbed.rig.preparing import fill_volumes
from testbed.rig.trial import RunningTrial, failure_of
from testbed.wire import orders
from testbed.wire.orders import Answer, AnyOrder, Done, Written
from testbed.wire.trials import Trial

_LOOK_AT_HELD_TRIAL = 0.2
_SHORT_ORDER = 64  # Bytes. A longer one is read only in its turn.


class Server:
    def __init__(self, tag: str, output: BinaryIO, workers: Workers | None = None) -> None:
        self._tag, self._output = tag, output
        self._foundation = Foundation(tag, workers)
        self._waiting: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._control = Control(output)
        self._trial: RunningTrial | None = None
        self._unclaimed = Written()  # By a held trial that ended by itself.
        self._is_interrupted = False

    def take_orders(self, lines: Iterable[bytes]) -> None:
        for line in lines:
            if line.endswith(b"\n"):
                if len(line) < _SHORT_ORDER and isinstance(
                    orders.ORDERS.validate_json(line), orders.EndEarly
                ):
                    self._control.stop(Interrupted())
                self._waiting.put(line)
        self.interrupt()

    def interrupt(self) -> None:
        """Stops what is going on. Orders that have come are still answered, so a `reset` is not lost."""
        self._is_interrupted = True
        self._control.stop(Interrupted())
        self._waiting.put(None)

    def serve(self) -> None:
        while True:
            try:
                line = self._waiting.get(timeout=_LOOK_AT_HELD_TRIAL)
            except queue.Empty:
                if self._trial is not None and self._trial.has_failed_awaiting_orders:
                    self._unclaimed = self._reset(0)
                continue
            if line is None:
                return
            self._answer(orders.ORDERS.validate_json(line))

    def close(self) -> None:
        try:
            self._reset(0)
        finally:
            self._foundation.close()

    def _answer(self, order: AnyOrder) -> None:
        try:
            answer = Answer[Any](answers=order.id, value=self._obey(order))
        except Exception as error:
            answer = Answer[Any](answers=order.id, failure=failure_of(error))
        with suppress(OSError):  # The controller has gone, and stdin ends too.
            self._output.write(answer.model_dump_json().encode() + b"\n")
            self._output.flush()

    def _obey(self, order: AnyOrder) -> BaseModel:
        match order:
            case orders.Up():
                self._foundation.lay(self._begin_work(), order.system)
            case orders.Play():
                self._begin_trial(order.trial).play()
            case orders.Hold():
                return orders.Ready(saved=self._begin_trial(order.trial).hold())
            case orders.Reset():
                return self._reset(order.keep_bytes)
            case orders.EndEarly():
                pass
            case orders.Apply():
                self._running().on_demand.apply(order.fault, order.traces)
            case orders.Lift():
                return orders.Lifted(touched=self._running().on_demand.lift(order.fault_id))
            case orders.Open():
                return orders.Opened(port=self._running().on_demand.open(order))
            case orders.Prepare():
                fill_volumes(self._begin_work(), self._foundation, order.system, order.steps)
            case orders.Emulate():
                self._foundation.emulate(order.arches)
            case orders.Clean():
                return orders.Removed(things=remove_what_the_dead_left())
            case orders.Doctor():
                return orders.Checked(checks=check_host(f"{self._tag}_check"))
            case _:
                assert_never(order)
        return Done()

    def _begin_work(self) -> Control:
        """A new clock, and a stop signal of its own."""
        if self._trial is not None:
            raise RigError("the trial before has not been reset")
        self._control = Control(self._output)
        if self._is_interrupted:
            self._control.stop(Interrupted())
        return self._control

    def _begin_trial(self, trial: Trial) -> RunningTrial:
        self._trial = RunningTrial(self._begin_work(), self._foundation, trial)
        return self._trial

    def _running(self) -> RunningTrial:
        if self._trial is None:
            raise RigError("the system is no longer up")
        return self._trial

    def _reset(self, keep_bytes: int) -> Written:
        trial, self._trial = self._trial, None
        unclaimed, self._unclaimed = self._unclaimed, Written()
        return unclaimed if trial is None else trial.end(keep_bytes)
