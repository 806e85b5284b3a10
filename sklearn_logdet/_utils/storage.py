"""Fitted state as plain data, so that a pickle names no private class or module."""

from typing import Any, ClassVar, Self

_TAG = "__sklearn_logdet__"
STORED_CLASSES: dict[str, type["Stored"]] = {}


class Stored:
    """A private class whose instances are part of fitted state.

    A pickle holds its `tag` and its `state`. Changing either needs a step in `.migrations`.
    """

    tag: ClassVar[str]

    def __init_subclass__(cls, tag: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if tag is not None:
            cls.tag, STORED_CLASSES[tag] = tag, cls

    def state(self) -> dict[str, Any]:
        """Return arrays, numbers, text, public objects and other `Stored` ones, by name."""
        return vars(self)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Invert `state`."""
        self = object.__new__(cls)
        vars(self).update(state)
        return self


class Former:
    """The state of a private class that is no more, until `.migrations` has put it elsewhere."""

    tag: str

    @classmethod
    def of(cls, tag: str, state: dict[str, Any]) -> "Former":
        """Return an object with this state as its attributes."""
        former = cls()
        vars(former).update(state, tag=tag)
        return former


def encoded(value: Any) -> Any:
    """Replace every `Stored` object, at any depth, by a dictionary."""
    if isinstance(value, Stored):
        return {_TAG: value.tag, **encoded(value.state())}
    return _mapped(encoded, value)


def decoded(value: Any) -> Any:
    """Invert `encoded`."""
    value = _mapped(decoded, value)
    is_stored = type(value) is dict and _TAG in value
    if not is_stored:
        return value
    tag = value.pop(_TAG)
    return STORED_CLASSES[tag].from_state(value) if tag in STORED_CLASSES else Former.of(tag, value)


def _mapped(function: Any, value: Any) -> Any:
    if type(value) is dict:
        return {key: function(item) for key, item in value.items()}
    return tuple(map(function, value)) if type(value) is tuple else value


def is_ours(estimator: object) -> bool:
    """Return whether an estimator is of one of our classes, and not of a user's subclass."""
    return type(estimator).__module__.partition(".")[0] == "sklearn_logdet"


def publish(namespace: dict[str, Any]) -> None:
    """Make a package's public classes say that they live there, which is what pickle writes."""
    for value in map(namespace.get, namespace["__all__"]):
        if isinstance(value, type):
            value.__module__ = namespace["__name__"]
