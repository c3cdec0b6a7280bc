"""A real first request for a gateway whose configuration is in LiteLLM's form, with a `model_list`."""

from pathlib import Path
from typing import Any, NamedTuple

import yaml

from testbed.starter.providers import PROVIDERS
from testbed.starter.settings import Service, configuration_of, variables_of

_KEY = "LITELLM_MASTER_KEY"
_FROM_A_VARIABLE = "os.environ/"


class Gateway(NamedTuple):
    model: str
    provider: str  # Of that model.
    has_fallback: bool
    key_variable: str | None  # Where its own key comes from, if it asks for one.
    has_key_in_file: bool


def gateway_of(service: Service, folder: Path) -> Gateway | None:
    for text in configuration_of(service, folder).values():
        try:
            if "model_list" in text:
                return _gateway(yaml.safe_load(text), service)
        except (yaml.YAMLError, RecursionError, LookupError, TypeError, AttributeError):
            continue  # It is in some other form.
    return None


def _gateway(settings: dict[str, Any], service: Service) -> Gateway:
    sections = (settings.get(key) or {} for key in ("router_settings", "litellm_settings"))
    with_fallback = [name for part in sections for rule in part.get("fallbacks") or () for name in rule]
    models = [model for model in settings["model_list"] if "*" not in model["model_name"]]
    first = next((model for model in models if model["model_name"] in with_fallback), models[0])
    prefix = first["litellm_params"]["model"].partition("/")[0]
    usual = "anthropic" if prefix.startswith("claude") else "openai"
    key = str((settings.get("general_settings") or {}).get("master_key") or "")
    variable = key.removeprefix(_FROM_A_VARIABLE) if key.startswith(_FROM_A_VARIABLE) else None
    return Gateway(
        model=first["model_name"],
        provider=prefix if prefix in (*PROVIDERS, "azure", "ollama") else usual,
        has_fallback=bool(with_fallback),
        key_variable=variable or (_KEY if not key and _KEY in variables_of(service) else None),
        has_key_in_file=bool(key) and variable is None,
    )
