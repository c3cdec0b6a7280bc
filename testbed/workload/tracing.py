"""Gives each request a W3C `traceparent`, by which its calls are known if the system passes it on."""

from hashlib import blake2b

from testbed.history.calls import trace_checksum
from testbed.plan import Condition
from testbed.spec.load import Load
from testbed.spec.requests import Step

HEADER = "traceparent"
SAVED_AS = "_traceparent"


def is_worth_tracing(load: Load, condition: Condition) -> bool:
    """Not across a link, where the header would add to the bytes and the waits that are measured."""
    if not (condition.may_make_calls and (condition.faults or condition.standbys)):
        return False
    steps, senders = load.as_steps(), condition.sites_named(load.site)
    asked = (condition.services[name] for step in steps for name in condition.services_at(step.url))
    is_near = all(service.site in senders and not service.external for service in asked)
    return is_near and not any(name.lower() == HEADER for step in steps for name in step.headers)


def with_header(step: Step) -> Step:
    return step.model_copy(update={"headers": step.headers | {HEADER: f"{{{{ {SAVED_AS} }}}}"}})


def traceparent(request_id: str) -> tuple[str, int]:
    """The header's value, and the checksum that the history knows it by."""
    digits = blake2b(request_id.encode(), digest_size=24).hexdigest()
    return f"00-{digits[:32]}-{digits[32:]}-01", trace_checksum(digits[:32].encode())
