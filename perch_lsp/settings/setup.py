"""What was taken from a file that sets Perch up, and what was not."""

from attrs import Factory, define, frozen


@frozen
class Skipped:
    what: str
    why: str
    is_serious: bool = False  # it was meant to forbid something, so every chat says so
    is_quiet: bool = False  # only /setup lists it


@define
class FileReport:
    name: str  # as it is shown
    taken: list[str] = Factory(list)
    skipped: list[Skipped] = Factory(list)

    def skip(
        self, what: str, why: str, *, is_serious: bool = False, is_quiet: bool = False
    ) -> None:
        self.skipped.append(Skipped(what, why, is_serious, is_quiet))
