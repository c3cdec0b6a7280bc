"""Asks a server for the descriptors of a service."""

from collections.abc import Mapping
from typing import Any

import grpc
from google.protobuf import descriptor_pb2
from google.protobuf.message import DecodeError
from grpc_reflection.v1alpha import reflection_pb2

from testbed.drivers.grpc.channel import Channel
from testbed.spec.suggest import unknown

_VERSIONS = ("v1", "v1alpha")  # Their messages are the same, and a server may have either.


def reflect(channel: Channel, service: str, headers: Mapping[str, str]) -> bytes:
    """A FileDescriptorSet. Raises ValueError if the server will not say, or grpcio's error."""
    for version in _VERSIONS:
        try:
            return _descriptors(channel, version, service, headers)
        except grpc.RpcError as error:
            if error.code() is not grpc.StatusCode.UNIMPLEMENTED:
                raise
        except DecodeError as error:
            raise ValueError("the server's reflection cannot be read; give a `proto`") from error
    raise ValueError("the server has no reflection; give its `.proto` file as `proto`")


def _descriptors(channel: Channel, version: str, service: str, headers: Mapping[str, str]) -> bytes:
    def ask(**question: str) -> Any:
        request = reflection_pb2.ServerReflectionRequest(**question).SerializeToString()
        call = channel.call(
            f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo", request, headers
        )
        try:
            return reflection_pb2.ServerReflectionResponse.FromString(next(call, b""))
        finally:
            call.cancel()

    def files_for(**question: str) -> dict[str, Any]:
        found = ask(**question).file_descriptor_response.file_descriptor_proto
        return {file.name: file for file in map(descriptor_pb2.FileDescriptorProto.FromString, found)}

    if not (files := files_for(file_containing_symbol=service)):
        known = [each.name for each in ask(list_services="").list_services_response.service]
        raise ValueError(unknown("service", service, known))
    while missing := {name for file in files.values() for name in file.dependency} - files.keys():
        files |= files_for(file_by_filename=(name := missing.pop()))
        if name not in files:
            raise ValueError(f"the server's reflection lacks {name}; give a `proto`")
    return bytes(descriptor_pb2.FileDescriptorSet(file=files.values()).SerializeToString())
