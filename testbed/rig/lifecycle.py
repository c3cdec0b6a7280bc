"""One job, from an empty host and back to one. Every path out goes through the teardown."""

import traceback
from contextlib import ExitStack, closing
from typing import cast

from testbed.errors import RigError, StartError
from testbed.history.events import EndEvent
from testbed.rig.control import Control, Interrupted
from testbed.rig.engine import ENGINE_ERRORS, explain
from testbed.rig.live import Live
from testbed.rig.play import play
from testbed.rig.preparing import Preparation
from testbed.rig.stage import Stage
from testbed.wire.job import Job

JOBS = ("play", "hold", "prepare")


def carry_out(action: str, control: Control, job: Job, tag: str) -> None:
    made = ExitStack()
    ending = {"status": "complete"}
    try:
        control.emit({"type": "phase", "t": control.now(), "phase": "starting"})
        if action == "prepare":
            made.enter_context(closing(Preparation(control, job, tag))).hold()
        else:
            stage = made.enter_context(closing(Stage(control, job, tag)))
            stage.build()
            play(stage) if action == "play" else Live(stage).hold()
    except Exception as error:
        ending = _ending(error)
    try:
        control.emit({"type": "phase", "t": control.now(), "phase": "stopping"})
        made.close()
    except Exception as error:
        if ending["status"] != "broken":
            ending = {"status": "broken", "detail": f"while cleaning up: {_ending(error).get('detail')}"}
    control.emit(cast(EndEvent, {"type": "end", "t": control.now()} | ending))


def _ending(error: Exception) -> dict[str, str]:
    if isinstance(error, Interrupted):
        return {"status": "interrupted"}
    if isinstance(error, StartError):
        return {"status": "start_failed", "detail": str(error)}
    if isinstance(error, ENGINE_ERRORS):
        return {"status": "broken", "detail": explain(error)}
    if isinstance(error, RigError | OSError):
        return {"status": "broken", "detail": str(error)}
    place = traceback.extract_tb(error.__traceback__)[-1]
    return {"status": "broken", "detail": f"{error!r}, at {place.filename}:{place.lineno}"}
