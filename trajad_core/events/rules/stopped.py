"""A ship stops where traffic passes through."""

from trajad_core.events.kinds import Event
from trajad_core.events.scene import Scene


def find(scene: Scene) -> list[Event]:
    return []
