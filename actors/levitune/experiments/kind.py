"""What the supervisor needs from a kind of experiment, and what it offers in return."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, Protocol, TypeVar

from pydantic import BaseModel, JsonValue

from levitune.base.values import Arrays
from levitune.bayes.contract import Observation, Science, Setting
from levitune.experiments.settings import RunSettings
from levitune.protocol.messages import Reply, Request, State
from levitune.records.preview import Preview

S = TypeVar("S", bound=RunSettings)


@dataclass(frozen=True)
class ActorSpec:
    """One process to launch."""

    role: str
    actor: str | tuple[str, ...]
    """Its class, as ``module:Class``, which only that process imports. Or else the command line of
    a program that speaks the wire protocol."""
    config: BaseModel | Mapping[str, Any] = field(default_factory=dict)
    calls: tuple[str, ...] = ()
    """The roles that it may call directly."""


@dataclass(frozen=True)
class Simulated:
    truth: dict[str, Any]
    """The ``[simulation]`` settings, for the simulated instrument alone."""
    real_time: bool = False


@dataclass(frozen=True)
class Prepared(Generic[S]):
    settings: S
    """Narrowed to what the instruments can do. The run, a resume and an analysis all use these."""
    instruments: Mapping[str, JsonValue] = field(default_factory=dict)


@dataclass(frozen=True)
class Derived:
    table: Arrays
    preview: Preview | None = None


class Bench(Protocol):
    """The running actors, as an experiment sees them."""

    seed: int
    completed: int
    """Experiments so far."""
    attempt: int
    """From 1, counting failed acquisitions too."""
    elapsed_s: float
    """Rig time at the end of the last experiment."""
    previous: Setting
    """What the last experiment achieved; empty before the first."""
    folder: Path
    """This attempt's place in the run directory."""

    async def call(
        self, role: str, request: Request[Reply], timeout_s: float | None = None
    ) -> Reply: ...

    def state(self, role: str) -> State:
        """What that actor last published."""
        ...

    def stage(self, name: str) -> None:
        """Say what is going on, for the status."""
        ...

    def mark(self, name: str) -> None:
        """Note this moment in the cycle's timings."""
        ...


class Kind(ABC, Generic[S]):
    """A kind of experiment. Its module stays light, since every process of a run imports it."""

    Settings: ClassVar[type[RunSettings]] = RunSettings
    simulation_model: ClassVar[str | None] = None
    """The model that validates ``[simulation]``, as ``module:Class``."""
    changeable: ClassVar[tuple[str, ...]] = ()
    """Dotted keys that a resumed run may be given anew, since the data do not depend on them."""
    raw_files: ClassVar[tuple[str, ...]] = ()
    """What `attach` must have written for an attempt to count."""

    def __init__(self, settings: S) -> None:
        self.settings = settings

    @abstractmethod
    def science(self) -> Science[Any]: ...

    @abstractmethod
    def actors(self, seed: int, simulation: Simulated | None) -> list[ActorSpec]:
        """The actors that acquire: on real instruments if `simulation` is None."""

    async def prepare(self, bench: Bench) -> Prepared[S]:
        """Ask the instruments what they are and what they can do, before the first design."""
        return Prepared(self.settings)

    @abstractmethod
    async def acquire(self, bench: Bench, setting: Setting) -> Observation:
        """Do one experiment, from whatever state the instruments are in.

        After `Unusable` or `RunError` the actors are made safe and the experiment is retaken.
        """

    async def attach(self, bench: Bench) -> None:
        """Put the last acquisition's raw data in `bench.folder`. Inference runs meanwhile."""
        return

    def derive(self, folder: Path, setting: Setting, previous: Setting) -> Derived | None:
        """Work out again, from the `raw_files` in an attempt's folder, what was derived from them.

        `setting` is what the attempt achieved, and `previous` what the experiment before it did.
        """
        return None

    def bytes_per_experiment(self) -> int:
        """The disk space that `attach` needs."""
        return 0

    def user_model(self) -> str | None:
        """The user's code that `science` imports, which a worker must be told to allow."""
        return None

    def fingerprint(self) -> str:
        """A digest of the user's model. A worker whose digest differs is refused."""
        return ""
