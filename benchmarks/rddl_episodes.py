"""Agreement with pyRDDLGym's simulator, on every instance of rddlrepository that loads.

`python -m benchmarks.rddl_episodes 500 Sidewalk_rddlsim` takes that many steps in place of 25, in just those problems.
"""

import signal
import sys
from collections import Counter
from collections.abc import Iterator

from abstraction import InputError, SizeLimitError
from benchmarks.harness import Row, main, verify
from domains import rddl
from tests.domains.rddl.against_simulator import largest_deviation

SECONDS = 60
"""The CPU time that the steps of one instance may take."""

_AGREE, _DISAGREE, _TOO_WIDE, _REFUSED = "agree", "disagree", "load, but are too slow to step", "do not load"


class _OutOfTime(BaseException):
    """No Exception, which a model would report as a fault of the rule that it interrupts."""


def _give_up(*_: object) -> None:
    raise _OutOfTime


def _outcome(instance: str, n_steps: int) -> str:
    try:
        model = rddl.load(instance)
    except InputError:
        return _REFUSED
    signal.signal(signal.SIGPROF, _give_up)
    signal.setitimer(signal.ITIMER_PROF, SECONDS)
    try:
        return _AGREE if largest_deviation(model, instance, n_steps) < 5 else _DISAGREE
    except (SizeLimitError, _OutOfTime):
        return _TOO_WIDE
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def rows() -> Iterator[Row]:
    n_steps, totals = int(sys.argv[1]) if sys.argv[1:] else 25, Counter[str]()
    for name in sys.argv[2:] or rddl.names():
        counts = Counter(_outcome(instance, n_steps) for instance in rddl.instances(name))
        totals += counts
        if counts.keys() != {_REFUSED}:
            note = "; ".join(f"{count} {outcome}" for outcome, count in counts.items() if outcome != _AGREE)
            yield Row("agree with simulator", name, counts[_AGREE], "instances", note=note)
    for outcome, count in totals.items():
        yield Row("all problems", outcome, count, "instances", note=f"{n_steps} steps each")
    verify(not totals[_DISAGREE], "some instances disagree with pyRDDLGym's simulator")


if __name__ == "__main__":
    main(rows)
