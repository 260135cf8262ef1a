"""What the analyst chooses before training. Free of heavy imports: --help reads it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from trajad_core.detectors.catalogue import DETECTORS, title
from trajad_core.errors import TrajadError
from trajad_core.features.choices import PAPER_BEST, Encoding

DEFAULT_DETECTORS = ("habits",)
MOST_RANDOM = 1000
MOST_DEPTH = 4


@dataclass(frozen=True)
class Settings:
    detectors: tuple[str, ...] = DEFAULT_DETECTORS  # several are also combined into an ensemble
    encoding: Encoding = field(default_factory=Encoding)
    seed: int = 0
    random_count: int = 60
    ae_depth: int = 1

    @classmethod
    def completed(cls, detectors: Sequence[str], encoding: Mapping[str, Any]) -> Self:
        """Settings from a few choices (None: not chosen), the rest filled in with the paper's best."""
        given: dict[str, Any] = {
            key: v.lower() if isinstance(v, str) else v for key, v in encoding.items() if v is not None
        }
        best = next((best for best in PAPER_BEST if best.dims == given.get("dims")), PAPER_BEST[0])
        # Choosing diagnostic points only makes sense for a detector that uses them.
        return cls(tuple(detectors) or (("ae",) if given else DEFAULT_DETECTORS), replace(best, **given))

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        return replace(
            cls(**stored), detectors=tuple(stored["detectors"]), encoding=Encoding(**stored["encoding"])
        )

    def reads(self, view: str) -> bool:
        return any(DETECTORS[name].reads == view for name in self.detectors)

    @property
    def needs_speeds(self) -> bool:
        return self.encoding.dims == 4 and (self.reads("points") or self.reads("vectors"))

    @property
    def unused_encoding(self) -> str | None:
        """A remark if diagnostic points were chosen that no chosen detector reads."""
        if self.reads("vectors") or replace(self.encoding, dims=2) == Encoding():
            return None
        return "The chosen detectors do not use diagnostic points. Add the auto-encoder to use this setting."

    @property
    def title(self) -> str:
        names = " + ".join(map(title, self.detectors))
        if self.reads("vectors"):
            return f"{names} ({self.encoding.title})"
        return f"{names} ({self.encoding.dims}D)" if self.reads("points") else names

    def check(self, timed: bool = True) -> None:
        """Explain an invalid choice before any work starts."""
        if not self.detectors:
            raise TrajadError("Choose at least one detector.")
        for name in self.detectors:
            if name not in DETECTORS:
                raise TrajadError(f'There is no detector "{name}". Choose from: {", ".join(DETECTORS)}.')
        # The grid's limit to 2D matters only to a detector that uses diagnostic points.
        (self.encoding if self.reads("vectors") else Encoding("rand", dims=self.encoding.dims)).check()
        if self.needs_speeds and not timed:
            raise TrajadError("4D needs speeds, and this data has no times. Use 2D.")
        if not 1 <= self.random_count <= MOST_RANDOM:
            raise TrajadError(f"The number of random trajectories must be between 1 and {MOST_RANDOM}.")
        if not 1 <= self.ae_depth <= MOST_DEPTH:
            raise TrajadError(f"The auto-encoder's depth must be between 1 and {MOST_DEPTH}.")
        if not 0 <= self.seed < 2**31:
            raise TrajadError(f"The seed must be between 0 and {2**31 - 1}.")
