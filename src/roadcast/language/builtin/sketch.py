"""One agent of the script as it takes shape."""

from dataclasses import dataclass, field
from typing import Any

from roadcast.language.builtin.phrases import Party

Step = dict[str, Any]


@dataclass(eq=False)
class Sketch:
    party: Party
    id: str
    kind: str
    fields: dict[str, Any] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    side: str | None = None
    pace: str | None = None
    parked: bool = False
    compass: str | None = None
    relation: str | None = None
    """Ahead of the ego, or behind it."""

    def index(self, step: Step) -> int:
        """Of this very step, or -1."""
        return next((index for index, kept in enumerate(self.steps) if kept is step), -1)

    def has(self, *calls: str) -> bool:
        return self.last(*calls) is not None

    def last(self, *calls: str) -> Any:
        return next((step for step in reversed(self.steps) if step["call"] in calls), None)

    def only(self, *calls: str) -> bool:
        """Whether it has no other steps than these."""
        return all(step["call"] in calls for step in self.steps)

    @property
    def last_call(self) -> str | None:
        return self.steps[-1]["call"] if self.steps else None

    @property
    def place(self) -> str | None:
        return self.fields.get("place")

    @property
    def starts_at_rest(self) -> bool:
        return self.fields.get("speed") == 0

    @property
    def is_standing(self) -> bool:
        if not self.steps:
            return self.starts_at_rest
        return self.last_call in ("wait", "stop", "stop_at_line", "park", "reverse")
