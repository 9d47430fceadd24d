"""A run's work folder: all that training needs, so that it can be copied to another machine and back."""

import hashlib
import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

from bmcad.errors import BmcadError
from bmcad.training.brains import Brain
from bmcad.training.cases import Case
from bmcad.training.recipes import Recipe

RUN = "run.json"


@dataclass(frozen=True)
class Run:
    recipe: Recipe
    seed: int
    train: dict[str, float]
    """Each scan's name, and how often it is drawn."""
    validation: dict[str, float]
    test: list[str]


class Cache:
    def __init__(self, folder: Path) -> None:
        self.folder, self.start = folder, folder / "start.pt"

    def claim(self, run: Run) -> None:
        """Make the folder this run's, unless it is another's."""
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        path, text = self.folder / RUN, json.dumps(asdict(run), indent=2)
        if path.exists() and path.read_text() != text:
            raise BmcadError(f"{self.folder.parent} holds a run with other data or settings; choose another --out")
        path.write_text(text)

    def run(self) -> Run:
        if not self.start.exists():
            raise BmcadError(f"{self.folder} is not a packed run; make one with `bmcad train --pack-only`")
        stored = json.loads((self.folder / RUN).read_bytes())
        return Run(**stored | {"recipe": Recipe(**stored["recipe"])})

    def case(self, name: str) -> Path:
        return self.folder / f"{hashlib.sha256(name.encode()).hexdigest()[:16]}.xz"

    def brains(self, names: Sequence[str]) -> list[Brain]:
        with ThreadPoolExecutor() as threads:
            return list(threads.map(lambda name: Brain(Case.load(self.case(name))), names))

    def checkpoint(self, network: str) -> Path:
        return self.folder / f"checkpoint-{network or 'network'}.pt"

    def trained(self, network: str) -> Path:
        return self.folder / f"trained-{network or 'network'}.pt"
