"""Which of a request's steps is its write, so that a 2xx to that step is the acknowledgement."""

import json

from testbed.spec.requests import PLACEHOLDER, Step

_READS = ("GET", "HEAD", "OPTIONS", "QUERY")


def writing_step(steps: list[Step]) -> int:
    """The last to send the id, or a value saved from a step that did, other than to read or to poll."""
    carried, carriers = {"id"}, []
    for index, step in enumerate(steps):
        # Headers are left out, since a load hands its own down to every step.
        sent = json.dumps(step.model_dump(mode="json", exclude={"headers"}))
        if carried & {name.strip() for name in PLACEHOLDER.findall(sent)}:
            carried |= step.save.keys()
            carriers.append(index)
    carriers = carriers or list(range(len(steps)))
    writers = [index for index in carriers if _changes_something(steps[index]) and not steps[index].poll]
    return writers[-1] if writers else carriers[0]


def _changes_something(step: Step) -> bool:
    if step.method is not None:
        return step.method not in _READS
    bodies = (step.json_body, step.form, step.files, step.body, step.audio)
    return step.protocol != "http" or any(body is not None for body in bodies)
