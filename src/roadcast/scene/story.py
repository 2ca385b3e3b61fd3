"""How a scripted scene came about, and what happens in it when."""

from typing import Any, Self

from pydantic import Field

from roadcast.geometry.camera import Record
from roadcast.scene.items import Items


class Event(Record):
    """One step of the script, as it was carried out."""

    agent: str
    call: str
    start: float
    end: float
    target: str | None = None


class Story(Record):
    script: dict[str, Any]
    events: Items[Event]
    road: str
    """Where the map came from."""
    draws: int = 1
    """How many samples were drawn until one passed the checks."""
    sentence: str | None = None
    reader: str | None = None
    unused: Items[str] = Field(default_factory=list)
    """The parts of the sentence that had no effect."""
    licence: str | None = None
    """That of the model that drew the road."""

    def events_of(self, agent: str, calls: list[str]) -> list[Event]:
        """An agent's events in the order of its steps, which need not be the order of their starts."""
        own = [event for event in self.events if event.agent == agent]
        return [own.pop([event.call for event in own].index(call)) for call in calls]

    def starting_at(self, start: float) -> Self:
        events = [
            event.model_copy(update={"start": event.start - start, "end": event.end - start}) for event in self.events
        ]
        return self.model_copy(update={"events": events})
