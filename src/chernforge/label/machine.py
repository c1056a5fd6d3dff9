"""What a diagonalization may use of the machine."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chernforge.cuda import require_device
from chernforge.errors import InputError
from chernforge.files import Files
from chernforge.manybody.levels import Levels
from chernforge.manybody.sizes import least_bytes
from chernforge.manybody.space import Space
from chernforge.manybody.spectrum import complete_sectors
from chernforge.manybody.workspace import Budget, share_out


@dataclass(frozen=True)
class Machine:
    threads: int
    memory: int | None = None
    """In bytes; by default most of what there is."""
    device: str = "cpu"
    checkpoint: Path | str | None = None
    """A folder in which long runs save their state, and from which they resume."""

    def check(self, space: Space, levels: int) -> None:
        """Refuse, before any work, what cannot serve `levels` levels of a sector of `space`."""
        require_device(self.device)
        if self.threads < 1:
            raise InputError(f"threads must be 1 or more, got {self.threads}")
        if self.memory is not None and (needed := least_bytes(space, levels)) > self.memory:
            raise InputError(
                f"a sector needs {needed / 1e9:.3g} GB, and memory is {self.memory / 1e9:.3g} GB"
            )
        if self.checkpoint is not None and Path(self.checkpoint).expanduser().is_file():
            raise InputError(f"checkpoints need a folder, and {self.checkpoint} is a file")

    def budget(self, space: Space, levels: int, sectors: int = 1, held: int = 0) -> Budget:
        return share_out(space, levels, sectors, self.threads, self.memory, held=held, **self._options)

    def complete(self, sectors: Sequence[Levels], count: int) -> None:
        """The `count` lowest levels of each of `sectors`."""
        complete_sectors(sectors, count, self.threads, self.memory, **self._options)

    @property
    def _options(self) -> dict[str, Any]:
        folder = None if self.checkpoint is None else Files(Path(self.checkpoint).expanduser())
        return {"device": self.device, "checkpoint": folder}
