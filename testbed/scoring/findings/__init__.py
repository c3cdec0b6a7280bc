"""What a condition showed about the system, in plain words. No finding changes a verdict."""

from testbed.plan import REFERENCE
from testbed.scoring.findings import abandoned_work, memory, names, retries, symptoms
from testbed.scoring.findings.carrier import carrier_findings
from testbed.scoring.findings.certificates import pinned_certificates
from testbed.scoring.findings.requests import request_findings
from testbed.scoring.findings.services import service_findings
from testbed.scoring.findings.streams import stream_findings
from testbed.scoring.findings.writes import write_findings
from testbed.scoring.recording import Recording
from testbed.scoring.remark import Remark
from testbed.scoring.result import ConditionResult
from testbed.scoring.windows import by_name

# These need a condition that was played to its end.
_OF_EACH_FAULT = (
    symptoms.missing_timeout,
    symptoms.empty_replies,
    retries.retry_findings,
    memory.memory_growth,
    abandoned_work.backlog_after_burst,
)
_OF_THE_WHOLE = (
    symptoms.injected_pages,
    symptoms.stuck_on_fallback,
    symptoms.unmarked_fallback,
    symptoms.wrong_fallbacks,
    abandoned_work.calls_for_users_who_left,
    write_findings,
)


def findings(recording: Recording, result: ConditionResult) -> list[Remark]:
    condition = recording.condition
    found = [*service_findings(recording), *memory.thrashing(recording.sites)]
    found += [*names.undeclared_hosts(recording.names), *names.stalled_lookups(recording)]
    found += pinned_certificates(recording.names)
    found += carrier_findings(recording)
    if result.status == "start_failed":
        is_reference = condition.name == REFERENCE
        how = "even with no limits, shaping or faults" if is_reference else "within the profile's limits"
        text = f"the system could not start {how}: {result.detail or 'no reason was recorded'}"
        found.insert(0, Remark(kind="start_failed", text=text))
    found += [Remark(kind=kind, text=text) for kind, text in request_findings(recording.requests, result)]
    found += stream_findings(recording)
    if result.status == "complete":
        for name, faults in by_name(condition.faults).items():
            found += [remark for find in _OF_EACH_FAULT for remark in find(recording, name, faults)]
        found += [remark for find in _OF_THE_WHOLE for remark in find(recording)]
    return [remark.model_copy(update={"condition": condition.name}) for remark in found]
