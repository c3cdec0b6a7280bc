"""Makes a gRPC call's messages from a step and a row."""

from testbed.spec.requests import Step
from testbed.workload.messages import Exchange, MessageTemplate
from testbed.workload.placeholders import Values
from testbed.workload.protobuf.methods import Method, compiled, method_in
from testbed.workload.protobuf.values import to_wire


def first_messages(call: Exchange, method: Method) -> list[bytes]:
    """Those before any speech. Raises ValueError if any part of the call does not fit the method."""
    values = call.message if isinstance(call.message, list) else [call.message]
    if (call.speech or len(values) != 1) and not method.takes_a_stream:
        raise ValueError(f"{call.target[1:]} takes one message, so neither `audio` nor a list")
    if call.step.stream is not None and not (method.gives_a_stream or call.speech):
        raise ValueError(f"{call.target[1:]} gives one message, so leave out `stream`")
    if call.speech:
        for message in (call.speech.sample, call.speech.end):
            to_wire({} if message is None else message, method.request)
        values = [value for value in values if value is not None]
    return [to_wire({} if value is None else value, method.request) for value in values]


class CallCheck(MessageTemplate):
    """Also holds each row to the `proto`, if there is one."""

    def __init__(self, step: Step) -> None:
        super().__init__(step)
        self._method = None
        if step.proto is not None:
            descriptors, files = compiled(step.proto)
            self._method = method_in(descriptors, step.url)
            self.placeholders.paths |= set(files)

    def render(self, values: Values) -> Exchange:
        call = super().render(values)
        if (
            self._method and not self.placeholders.names & values.saved.keys()
        ):  # Their types are not yet known.
            first_messages(call, self._method)
        return call
