"""Which volumes a service has."""

from typing import Any

from testbed.spec.services import Volume
from testbed.wire.trials import System


def volumes_of(api: Any, system: System, name: str) -> list[Volume]:
    """The service's own and those that its image declares. One with no name is named after the service."""
    volumes = system.services[name].volumes
    if name in system.images:
        declared = (api.inspect_image(system.images[name].id)["Config"] or {}).get("Volumes") or {}
        taken = {volume.target.rstrip("/") for volume in volumes}
        volumes = volumes + [
            Volume(target=p) for p in declared if p[:1] == "/" and p.rstrip("/") not in taken
        ]
    owner = system.copies.get(name, name)
    return [v.model_copy(update={"source": v.source or f"{owner}.{n}"}) for n, v in enumerate(volumes)]
