"""The Compose keys that a run has no counterpart for, by how far leaving them out would falsify it."""

from typing import Any

from testbed.scenario.compose.findings import Findings
from testbed.scenario.compose.spec import Spec, find, is_on
from testbed.spec.base import Location

HARMLESS = (
    *("annotations", "attach", "credential_spec", "develop", "domainname", "isolation", "label_file"),
    *("labels", "logging", "mem_reservation", "mem_swappiness", "memswap_limit", "pre_stop", "profiles"),
    *("pull_policy", "pull_refresh_after", "stop_grace_period", "stop_signal"),
)
HARMLESS_IN_BUILD = (
    *("cache_from", "cache_to", "isolation", "labels", "no_cache", "no_cache_filter", "platforms"),
    *("provenance", "pull", "sbom", "shm_size", "tags", "ulimits", "x-default-context"),
)

_GPU = "a run has no GPU, and without one the service would be far slower than it really is"
_DEVICES = "a run passes none of the host's devices to a service"
_HOST = "a service could then step outside its site's links and limits"
_BUILD = "build the image with `docker compose build`, and give its name as `image`"
_REFUSED: dict[Location, str] = {
    ("privileged",): _HOST,
    ("use_api_socket",): "the containers that it starts would be outside the run",
    ("gpus",): _GPU,
    ("deploy", "resources", "reservations", "devices"): _GPU,
    ("devices",): _DEVICES,
    ("device_cgroup_rules",): _DEVICES,
    ("pre_start",): "hooks are not run; use `prepare` or `setup`",
    ("post_start",): "hooks are not run; use `prepare` or `setup`",
    ("models",): "Docker Model Runner is outside the run; reach it as an `external` service",
    ("provider",): "a provider's service is outside the run; reach it as an `external` service",
    **{("build", key): _BUILD for key in ("additional_contexts", "dockerfile_inline", "entitlements")},
    **{("build", key): _BUILD for key in ("privileged", "secrets", "ssh")},
}
# These are refused unless they have one of the values that change nothing.
_MODES = {
    "network_mode": (
        ("bridge", "default"),
        "each service has an address of its own, behind its site's links",
    ),
    "pid": ((), "each service has processes of its own"),
    "runtime": (("runc",), "services run under the engine's default runtime, with no GPU"),
}

_CPU = "Ignored: {}. A site's services share its cores; set them under `sites`."
_BUDGET = "Ignored: {}. A site's services share one budget; set it under `sites`."
_NETWORK = "Ignored: {}. A run gives out its own addresses, and resolves only its own services."
_OWN = "Ignored: {}. Each service has namespaces of its own; `shm_size` gives it more shared memory."
_NOTED: dict[Location, str] = {
    **{(key,): _CPU for key in ("cpus", "cpuset", "cpu_count", "cpu_percent", "cpu_period", "cpu_quota")},
    **{(key,): _CPU for key in ("cpu_rt_period", "cpu_rt_runtime", "cpu_shares")},
    ("deploy", "resources", "limits", "cpus"): _CPU,
    **{(key,): _BUDGET for key in ("blkio_config", "cgroup_parent", "oom_kill_disable", "oom_score_adj")},
    ("storage_opt",): _BUDGET,
    **{(key,): _NETWORK for key in ("dns", "dns_opt", "dns_search", "external_links", "mac_address")},
    **{(key,): _OWN for key in ("cgroup", "ipc", "userns_mode", "uts")},
    **{("build", key): "Ignored while building: {}." for key in ("extra_hosts", "network")},
    ("platform",): "Ignored: {}. The profile chooses the architecture.",
}
NOT_HONOURED = tuple(dict.fromkeys([*_MODES, *(str(at[0]) for at in _REFUSED | _NOTED if len(at) == 1)]))


def _take(data: dict[str, Any], location: Location) -> Any:
    holder = find(data, *location[:-1])
    return holder.pop(location[-1], None) if isinstance(holder, dict) else None


def sift(spec: Spec, findings: Findings) -> None:
    """Takes out the keys that are not honoured, and names those that matter."""
    for key in HARMLESS:
        spec.data.pop(key, None)
    for location, reason in _REFUSED.items():
        if is_on(_take(spec.data, location)):
            findings.refuse(spec, location, reason, drop=() if location == ("provider",) else location)
    for key, (harmless, reason) in _MODES.items():
        if (mode := spec.data.pop(key, None)) and mode not in harmless:
            findings.refuse(spec, (key,), reason)
    for location, sentence in _NOTED.items():
        if is_on(_take(spec.data, location)):
            findings.note(sentence, ".".join(map(str, (spec.name, *location))))
