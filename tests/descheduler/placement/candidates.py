"""The pods of a situation that may move, as placement takes them."""

from descheduler.eligibility.protections import movable
from descheduler.placement.candidate import Candidate
from waterline.reasons import Reason


def candidates(situation):
    verdicts = (movable(pod, situation) for pod in situation.cluster.pods.values())
    return [Candidate.of(each) for each in verdicts if not isinstance(each, Reason)]
