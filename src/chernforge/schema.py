"""Strict tables of settings, read from TOML, with errors that name the place and the cause."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from chernforge.errors import InputError, unknown_name

LARGEST_TOML_BYTES = 50_000_000

_VALUE = r"[=,\[]\s*[+-]?"
_TOML_HINTS = [
    ("^```", "remove the code fence"),
    ("[\u2018\u2019\u201c\u201d]", "use straight quotes"),
    ("[\u00a0\u2013\u2212\u200b]", "retype the minus sign or space that was pasted from a document"),
    (r'"[^"]*\\', "write a path with / between folders"),
    (r"=\s*(True|False|TRUE|FALSE|\.true\.|\.false\.)", "write true or false in lower case"),
    (r"^\s*\w+\s*=\s*-?\d+,\d+\s*$", "write decimals with a point"),
    (rf"{_VALUE}(\.\d|\d+\.(?!\d))", "a number needs a digit on each side of its point"),
    (rf"{_VALUE}[\d.]+[dD][+-]?\d", "write the exponent with e, as in 1.0e-03"),
    (
        rf"{_VALUE}([\d.]+\s*([ijx*/^]|[+-]\s*\d)|(?!true|false)[a-zA-Z]\w*\s*([-+*/(,}}\]]|$))",
        'a name, an expression or a complex number goes in quotes, as in "0.2i" or "pi/2"',
    ),
]


class Table(BaseModel):
    """A table of a model or study file. Unknown keys and non-finite numbers are errors."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _has_no_stray_boolean(cls, given: Any) -> Any:
        """Pydantic would read `count = true` as 1."""
        for key, value in given.items() if isinstance(given, dict) else ():
            field = cls.model_fields.get(key) if isinstance(value, bool) else None
            if field and not _takes_boolean(field.annotation):
                raise InputError(f"{key} is not a switch, so it cannot be {str(value).lower()}")
        return given

    @classmethod
    def parse(cls, content: Mapping[str, Any]) -> Self:
        """Validate `content`, raising one `InputError` for the most telling fault."""
        try:
            return cls.model_validate(content)
        except ValidationError as error:
            raise InputError(_explain(cls, content, error.errors())) from None


class RowTable(Table):
    """A table that may also be written as a row of all its values, in the order of its fields."""

    @model_validator(mode="before")
    @classmethod
    def _from_row(cls, given: Any) -> Any:
        is_row = isinstance(given, list | tuple) and len(given) == len(cls.model_fields)
        return dict(zip(cls.model_fields, given, strict=True)) if is_row else given


def listed(given: Any) -> Any:
    """A validator that lets one name stand for a list of one."""
    return [given] if isinstance(given, str) else given


def slipped_under(key: str, header: str) -> str:
    return f"the top-level key {key!r} slipped under the [{header}] header; move it above it"


def read_toml(path: Path) -> dict[str, Any]:
    """The content of a TOML file. Call it inside `located(path)`."""
    try:
        if path.stat().st_size > LARGEST_TOML_BYTES:
            raise InputError(f"the file is larger than the limit of {LARGEST_TOML_BYTES // 10**6} MB")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError("the file is not UTF-8 text; save it as UTF-8") from None
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise InputError("the file is nested too deeply") from None
    except ValueError as error:
        raise InputError(f"not valid TOML: {error}{_toml_hint(text, str(error))}") from None


def _toml_hint(text: str, message: str) -> str:
    """The line at fault, and the likely cause if it is a common one."""
    if not (place := re.search(r"at line (\d+), column (\d+)", message)):
        return ""
    line, column = text.split("\n")[int(place[1]) - 1], int(place[2]) - 1
    hint = next((f"; {hint}" for pattern, hint in _TOML_HINTS if re.search(pattern, line)), "")
    return f" in {line[max(0, column - 60) : column + 40].strip()!r}{hint}"


def _takes_boolean(annotation: Any) -> bool:
    is_switch = annotation in (bool, Any, object) or isinstance(annotation, bool)
    return is_switch or (
        get_origin(annotation) is not dict and any(map(_takes_boolean, get_args(annotation)))
    )


def _explain(table: type[Table], content: Mapping[str, Any], faults: list[Any]) -> str:
    for fault in faults:
        if (slipped := _slipped_key(table, content, fault)) is not None:
            return slipped_under(slipped, fault["loc"][0])
    # A misspelt key also leaves the intended one missing; the misspelling is the cause.
    fault = min(faults, key=lambda fault: fault["type"] != "extra_forbidden")
    *parents, key = fault["loc"] or ("",)
    place: list[Any]
    if fault["type"] == "extra_forbidden":
        place, cause = parents, str(unknown_name("key", key, _keys_under(table, parents)))
    elif fault["type"] == "missing" and isinstance(key, str):
        place, cause = parents, f"the key {key!r} is missing"
    elif fault["type"] in ("model_type", "dict_type"):
        place, cause = fault["loc"], f"expected a table of keys and values, got {fault['input']!r:.80}"
    elif fault["type"] == "value_error":
        place, cause = fault["loc"], str(fault["ctx"]["error"])
    else:
        place, cause = (
            fault["loc"],
            f"{fault['msg'][0].lower()}{fault['msg'][1:]}, got {fault['input']!r:.80}",
        )
    return ": ".join(filter(None, [_describe_place(content, place), cause]))


def _slipped_key(table: type[Table], content: Mapping[str, Any], fault: Any) -> str | None:
    header, *below = fault["loc"] or ("",)
    keys = [part for part in below if isinstance(part, str)]
    if not keys or keys[0] not in table.model_fields or keys[0] in content:
        return None
    return None if keys[0] in _keys_under(table, [header]) else keys[0]


def _describe_place(content: Any, place: list[Any]) -> str:
    """The path as the user wrote it, without the names that pydantic gives to a union's members."""
    described = ""
    for part in place:
        if isinstance(content, Mapping) and part in content:
            described += f".{part}"
        elif isinstance(content, list | tuple) and isinstance(part, int) and part < len(content):
            described += f"[{part + 1}]"
        else:
            continue
        content = content[part]
    return described.lstrip(".")


def _keys_under(table: type[Table], place: list[Any]) -> list[str]:
    tables = [table]
    for part in place:
        fields = [known.model_fields[part] for known in tables if part in known.model_fields]
        if fields:
            tables = [inner for field in fields for inner in _tables_in(field.annotation)]
    return list(dict.fromkeys(key for known in tables for key in known.model_fields))


def _tables_in(annotation: Any) -> list[type[Table]]:
    if isinstance(annotation, type) and issubclass(annotation, Table):
        return [annotation]
    return [table for argument in get_args(annotation) for table in _tables_in(argument)]
