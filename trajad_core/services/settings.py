"""A model's settings from the options of `fit`. Free of heavy imports: a wrong option is refused at once."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from trajad_core.model.settings import Settings


def settings_from(
    detector: str | Sequence[str] | None, encoding: Mapping[str, Any], *, depth: int, random: int, seed: int
) -> Settings:
    names = [name.lower() for name in names_in(detector)]
    settings = replace(Settings.completed(names, encoding), seed=seed, random_count=random, ae_depth=depth)
    settings.check()
    return settings


def names_in(given: str | Sequence[str] | None) -> list[str]:
    """One name or several, each of which may list more between commas."""
    texts = [given] if isinstance(given, str) else given or ()
    return [name.strip() for text in texts for name in text.split(",")]
