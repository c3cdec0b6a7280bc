"""The template for each kind of URL, by which a step is checked before anything starts."""

from testbed.extras import require
from testbed.spec.requests import Step
from testbed.spec.urls import transport_of
from testbed.workload.messages import MessageTemplate
from testbed.workload.templates import HttpTemplate
from testbed.workload.topics import TopicTemplate

Template = HttpTemplate | MessageTemplate


def template_for(step: Step) -> Template:
    """An InputError if its driver's library is missing."""
    if step.sends_audio:
        require("soundfile", "sending `audio`")
    match transport_of(step.url):
        case "http":
            return HttpTemplate(step)
        case "websocket":
            require("websocket", "a WebSocket URL")
            return MessageTemplate(step)
        case "mqtt":
            require("paho.mqtt", "an MQTT URL")
            return TopicTemplate(step)
        case "grpc":
            for module in ("grpc", "grpc_tools", "grpc_reflection"):
                require(module, "a gRPC URL")
            from testbed.workload.protobuf.calls import CallCheck

            return CallCheck(step)
