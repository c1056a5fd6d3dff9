"""The sections of the report.

A section is a module NAME.py of this package, listed in report/page.py, that defines

    section(results: store.results.Results) -> report.parts.Section | None

It draws from the store alone: `results.summary`, `results.read`, `results.files(stage)`, `results.model`.
A section named like a stage is imported only if the study has that stage; any other is always asked, and
returns None when it has nothing to show. Each plot is a public function whose first argument is a
Matplotlib axis. `report.parts.figure` calls it in the report's style, and `report.style` has the classes'
colours and names.
"""
