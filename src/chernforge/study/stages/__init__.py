"""Optional stages, which run once every sample is labelled.

A stage is a module NAME.py of this package. It is found by its file name and imported only when a study has
the table [NAME]. It defines:

`Settings`
    A `schema.Table` for the table's keys. A field of type `Path` is made relative to the study file, and
    the file's content, not its name, identifies it.
`check(study: Study) -> None`
    Raises `InputError` if the stage cannot run on this study. It is quick, and comes before the folder is
    touched. The settings are `study.stages[NAME]`. A study with a stage and no [[sample]] has no samples:
    `study.plan.count` is 0.
`run(context: Context) -> dict`
    Does the work, and returns keys to merge into summary.json. The result is kept, so `run` is called again
    only after an interruption or with other settings.

The stored labels never depend on a stage. Its figures are drawn by report/sections/NAME.py, from the summary
and from what it left in `context.files`.
"""

import pkgutil
from importlib import import_module
from types import ModuleType


def stage_names() -> tuple[str, ...]:
    return tuple(module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_"))


def stage(name: str) -> ModuleType:
    return import_module(f"{__name__}.{name}")
