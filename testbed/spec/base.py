"""What every part of the schema shares: strict keys, located errors and paths."""

import os
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    StringConstraints,
    ValidationInfo,
    model_validator,
)

from testbed.spec.harder import Harder, declared_by
from testbed.spec.suggest import unknown

Location = tuple[str | int, ...]


class Problem(ValueError):
    """A mistake at a place in the scenario, relative to the model that raises it."""

    def __init__(self, message: str, *location: str | int) -> None:
        super().__init__(message)
        self.location: Location = location


def is_resolved(info: ValidationInfo) -> bool:
    """False while reading what a user typed; true for plans, whose quantities are plain numbers."""
    return not (info.context or {}).get("typed", False)


class Model(BaseModel):
    """Frozen, and refuses unknown keys. Keys starting `x-` are the user's own, as in Compose."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", validate_by_name=True, serialize_by_alias=True, allow_inf_nan=False
    )

    @classmethod
    def from_typed(cls, data: object, folder: Path) -> Self:
        """Reads what a user typed: quantities need units, and paths are relative to `folder`."""
        return cls.model_validate(data, context={"typed": True, "folder": folder})

    @classmethod
    def field_name(cls, key: str) -> str | None:
        """The field that a typed key fills."""
        return next((name for name, field in cls.model_fields.items() if key == (field.alias or name)), None)

    def harder(self, key: str) -> Harder | None:
        """Which way a typed key is harder. A model overrides this where that depends on its other keys."""
        name = self.field_name(key)
        return None if name is None else declared_by(type(self).model_fields[name])

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any, info: ValidationInfo) -> Any:
        if not isinstance(data, dict) or is_resolved(info):
            return data
        defaults = {field.alias or name: field.default for name, field in cls.model_fields.items()}
        data = {key: value for key, value in data.items() if not str(key).startswith("x-")}
        for key in data:
            if key not in defaults:
                raise Problem(unknown("key", key, defaults), key)
        # A section whose lines are all commented out is null in YAML.
        sections = [key for key in data if isinstance(defaults[key], dict | list | Model)]
        return {key: value for key, value in data.items() if value is not None or key not in sections}


def as_text(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else value


def as_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def joined(folder: Path, path: str) -> Path:
    """As in a shell, `~data` is an ordinary name unless there is such a user.

    Files get written on Windows, so a backslash parts folders, unless something here has one in its name.
    """
    as_typed = folder / os.path.expanduser(path)
    if "\\" not in path or os.path.lexists(as_typed):
        return as_typed
    return folder / os.path.expanduser(path.replace("\\", "/"))


def resolved(path: str, folder: Path = Path()) -> str:
    return os.path.realpath(joined(folder, path))


def absolute(path: str, info: ValidationInfo) -> str:
    if is_resolved(info):
        return path
    assert info.context is not None
    folder: Path = info.context["folder"]
    return resolved(path, folder)


def _existing(path: str, info: ValidationInfo) -> str:
    found = absolute(path, info)
    if not is_resolved(info) and not Path(found).exists():
        raise ValueError(f"{found} does not exist (paths are relative to the scenario file)")
    return found


Text = Annotated[str, BeforeValidator(as_text, json_schema_input_type=str | float | bool)]
ExistingPath = Annotated[str, AfterValidator(_existing)]
# Names become host names, file names and cgroup names.
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$")]
