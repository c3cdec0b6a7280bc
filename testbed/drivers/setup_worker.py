"""Sends the steps of `setup`."""

from collections import defaultdict
from time import monotonic
from typing import Any

import gevent

from testbed.drivers.network import Network
from testbed.drivers.pipes import Orders, Reports
from testbed.drivers.retrying import Result
from testbed.drivers.session import REDIRECTS, Session
from testbed.drivers.step_runner import Progress, StepRunner
from testbed.hiding.secrets import Secrets
from testbed.spec.quantities import format_duration
from testbed.spec.requests import SetupStep
from testbed.wire.load import DESCRIBED, RowSent, SendStep, StepFailed, StepSent
from testbed.workload.attachments import read_files
from testbed.workload.failures import Failure
from testbed.workload.placeholders import Base64, Values
from testbed.workload.prepare import setup_rows

_TIME_TO_LISTEN = 15
_BETWEEN_REFUSALS = 0.01


def _send(runner: StepRunner, values: Values, seconds: float, session: Session) -> Result:
    """Readiness knows no port of a service that only `setup` calls, so a refusal is waited out."""
    began = monotonic()
    while True:
        result = runner.run(values, began + seconds, Progress(session))
        is_refused = isinstance(result, Failure) and str(result) == "connection refused"
        if not is_refused or monotonic() - began > min(_TIME_TO_LISTEN, seconds - 0.2):
            return result
        gevent.sleep(_BETWEEN_REFUSALS)


def _problem(result: Result, step: SetupStep, saved: dict[str, Any]) -> str | None:
    if result is None:
        return f"it did not finish within {format_duration(step.deadline)} (its `deadline`)"
    if isinstance(result, Failure):
        return Secrets.of_setup(saved).hide_in_text(str(result))
    if result.status < 300 or (result.status in REDIRECTS and step.leaves_redirects):
        return None
    said = " ".join(Secrets.of_setup(saved).hide_in_text(result.body).split())[:200]
    return f"status {result.status}: {said}".removesuffix(": ")


def _play(
    order: SendStep, reports: Reports, namespaces: list[int], session: Session
) -> StepSent | StepFailed:
    step, saved = SetupStep.model_validate_json(order["step"]), order["saved"]
    rows, files = setup_rows(step, order["title"], saved)
    runner = StepRunner([step], step.retry, Network(order["site"], namespaces), reuse=False)
    contents = read_files(files)
    for number, row in enumerate(rows, start=1):
        values = Values(f"{order['id']}-{number}", row, saved, contents)
        if problem := _problem(_send(runner, values, step.deadline, session), step, saved):
            return StepFailed(type="step_failed", why=f"row {number}: {problem}" if step.dataset else problem)
        reports.write(RowSent(type="row_sent"))
    return StepSent(type="step_sent", saved={name: saved[name] for name in step.save})


def _describe(order: SendStep, namespaces: list[int]) -> StepSent | StepFailed:
    from testbed.drivers.grpc.driver import GrpcDriver  # It needs an extra.

    step = SetupStep.model_validate_json(order["step"])
    driver = GrpcDriver(Network(order["site"], namespaces), reuse=False)
    values = Values(order["id"], order["describe_for"], order["saved"], defaultdict(bytes))
    try:
        with gevent.Timeout(step.deadline, Failure(f"no answer within {format_duration(step.deadline)}")):
            descriptors = driver.describe(step, values)
    except (Failure, ValueError) as error:
        return StepFailed(type="step_failed", why=Secrets.of_setup(order["saved"]).hide_in_text(str(error)))
    return StepSent(type="step_sent", saved={DESCRIBED + step.url: Base64.of(descriptors)})


def work(orders: Orders, reports: Reports, namespaces: list[int]) -> None:
    sessions: defaultdict[int | None, Session] = defaultdict(Session)  # By site.
    while True:  # Until the rig closes the pipe.
        order = orders.read(SendStep)
        if "describe_for" in order:
            reports.write(_describe(order, namespaces))
        else:
            reports.write(_play(order, reports, namespaces, sessions[order["site"]["namespace"]]))
