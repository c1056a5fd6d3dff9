"""A study with everything resolved."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chernforge.models.model import Model
from chernforge.sampling.plan import Plan
from chernforge.schema import Table

if TYPE_CHECKING:
    from chernforge.label.manybody import ManyBodySettings
    from chernforge.label.topology import TopologySettings
    from chernforge.study.condition import Condition


@dataclass(frozen=True, eq=False, kw_only=True)
class Study:
    title: str
    model: Model
    """The reference point, with `set` applied."""
    plan: Plan
    topology: "TopologySettings | None"
    manybody: "ManyBodySettings | None"
    where: "Condition | None" = None
    """The condition of [manybody], parsed."""
    stages: Mapping[str, Any] = field(default_factory=dict)
    """The `Settings` of each stage, by name."""

    def tables(self) -> dict[str, Any]:
        """The study as plain values. Files that mean the same give the same, whatever their wording."""
        tables = {"topology": self.topology, "manybody": self.manybody, **self.stages}
        content: dict[str, Any] = {name: _plain(table) for name, table in tables.items() if table is not None}
        if self.where is not None:
            content["manybody"]["where"] = self.where.text
        return {"sample": [block.model_dump(mode="json") for block in self.plan.blocks], **content}


def _plain(table: Table) -> dict[str, Any]:
    # Without defaults, a key that a later version adds leaves stored studies as they are.
    content = table.model_dump(mode="json", exclude_defaults=True)
    for key, value in table:
        if isinstance(value, Path):
            with value.open("rb") as file:
                content[key] = {"sha256": hashlib.file_digest(file, "sha256").hexdigest()}
    return content
