"""Reads a container's files through the engine. The container need not have started."""

import tarfile
from typing import Any

from docker.utils import decode_json_header


def start_of_file(api: Any, container: str, path: str, most: int) -> bytes:
    """At most that many bytes, or none if it is no plain file."""
    # Not by the SDK, whose stream cannot be closed: the engine locks the container until it is.
    url = f"{api.base_url}/v{api.api_version}/containers/{container}/archive"
    plain = {"Accept-Encoding": "identity"}
    for _ in ("the path", "where it leads"):
        with api.get(url, params={"path": path}, headers=plain, stream=True, timeout=api.timeout) as reply:
            if not reply.ok:
                break
            with tarfile.open(fileobj=reply.raw, mode="r|") as archive:
                if (member := archive.next()) is None or not (member.isfile() or member.issym()):
                    break
                if member.isfile() and (file := archive.extractfile(member)):
                    return file.read(most)
            # The engine has followed the link to its end.
            path = decode_json_header(reply.headers["X-Docker-Container-Path-Stat"])["linkTarget"]
    return b""
