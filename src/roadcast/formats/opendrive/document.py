"""The XML of an OpenDRIVE file, and the numbers in it."""

from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

import numpy as np
from defusedxml import DefusedXmlException, ElementTree
from jaxtyping import Float

from roadcast.errors import InputError
from roadcast.formats.files import require_file

MAX_MEGABYTES = 64
MAX_TAGS, MAX_ATTRIBUTES = 1_000_000, 2_000_000
_LARGEST = 1e12


def load(path: Path) -> Element:
    require_file(path, MAX_MEGABYTES)
    content = path.read_bytes()
    if content.count(b"<") > MAX_TAGS or content.count(b"=") > MAX_ATTRIBUTES:
        raise InputError(f"{path}: has more than the limit of {MAX_TAGS:,} tags or {MAX_ATTRIBUTES:,} attributes")
    try:
        root = ElementTree.fromstring(content)
    except DefusedXmlException as error:
        raise InputError(f"{path}: declares XML entities, which are refused") from error
    except (ParseError, LookupError, ValueError) as error:
        raise InputError(f"{path}: not well-formed XML: {error}") from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    if root.tag != "OpenDRIVE":
        raise InputError(f"{path}: not OpenDRIVE; its root element is <{root.tag[:40]}>")
    return root


def number(element: Element, name: str, default: float | None = None, limit: float = _LARGEST) -> float:
    text = element.get(name)
    if text is None:
        if default is None:
            raise InputError(f"a <{element.tag}> has no {name}")
        return default
    try:
        value = float(text)
    except ValueError:
        raise InputError(f'<{element.tag} {name}="{text[:40]}"> is not a number') from None
    if not abs(value) <= limit:
        raise InputError(f'<{element.tag} {name}="{text[:40]}"> is not within {limit:g} of zero')
    return value


def in_order(records: Iterable[Element], key: str, origin: float = 0.0) -> list[tuple[float, Element]]:
    """Records with the station from which each holds. Of two at one station, the later in the file comes last."""
    return sorted(((origin + number(record, key, 0.0), record) for record in records), key=lambda pair: pair[0])


def cubics(records: list[tuple[float, Element]], stations: Float[np.ndarray, "n"]) -> Float[np.ndarray, "n"]:
    """The values of records `a + b ds + c ds² + d ds³`, and 0 before the first."""
    starts = np.array([stations[0], *(start for start, _ in records)])
    table = np.array([[0.0] * 4, *([number(record, name, 0.0) for name in "abcd"] for _, record in records)])
    inside = np.minimum(stations + 1e-4, stations[-1] - 1e-6)  # a record at the very end is the next section's
    which = np.searchsorted(starts[1:], inside)
    return np.polynomial.polynomial.polyval(stations - starts[which], table[which].T, tensor=False)
