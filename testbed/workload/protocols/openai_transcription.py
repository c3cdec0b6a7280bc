"""OpenAI's audio transcriptions: the clip as multipart, and JSON back."""

from testbed.spec.requests import Step
from testbed.workload.protocols.defaults import completed_url


def as_http(step: Step) -> Step:
    return step.model_copy(
        update={
            "url": completed_url(step.url, "/v1", "/audio/transcriptions"),
            "form": {"model": step.model or "whisper-1"} | (step.form or {}),
            "files": {"file": "{{ input }}"} | (step.files or {}),
        }
    )
