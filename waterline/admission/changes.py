"""What admission decided for a pod, and the JSON patch that carries it out. The patch only adds and sets."""

from functools import lru_cache

import msgspec

from waterline import names
from waterline.admission.pods import NewPod
from waterline.reasons import Reason

_ANNOTATIONS = "/metadata/annotations"


class Addition(msgspec.Struct, tag_field="op", tag="add", frozen=True, gc=False):
    """An operation of the patch."""

    path: str  # a JSON pointer
    value: object


class Change(msgspec.Struct, frozen=True, gc=False):
    what: str  # as the pod's annotation lists it
    why: Reason
    additions: tuple[Addition, ...]
    container: str = ""  # the pointer of the container whose request it sets, if it does


class LeftOut(msgspec.Struct, frozen=True, gc=False):
    what: str
    why: Reason


class Decision(msgspec.Struct, gc=False):
    changes: list[Change] = []
    left_out: list[LeftOut] = []

    def add(self, *outcomes: Change | LeftOut | None) -> None:
        for outcome in outcomes:
            if isinstance(outcome, Change):
                self.changes.append(outcome)
            elif outcome:
                self.left_out.append(outcome)


def annotation(name: str, value: str) -> Addition:
    return Addition(f"{_ANNOTATIONS}/{name.replace('/', '~1')}", value)


def request_change(what: str, why: Reason, container: str, resource: str, quantity: object) -> Change:
    return Change(what, why, (Addition(f"{container}/resources/requests/{resource}", quantity),), container)


_INJECTED = annotation(names.INJECTED, "").path
_NEW_ANNOTATIONS = Addition(_ANNOTATIONS, {})


def injected(pod: NewPod, changes: list[Change]) -> str:
    """Returns the annotation that lists the changes, after those of an earlier pass."""
    earlier = pod.metadata.annotations and pod.metadata.annotations.get(names.INJECTED)
    listed = dict.fromkeys(earlier.split(",")) if earlier else {}
    for change in changes:
        listed[change.what] = None
    return ",".join(listed)


def json_patch(pod: NewPod, changes: list[Change]) -> bytes | None:
    if not changes:
        return None
    operations = [_NEW_ANNOTATIONS] if pod.metadata.annotations is None else []
    untouched = pod.spec.located_containers()
    for change in changes:
        if change.container in untouched:
            resources = untouched.pop(change.container).resources
            if resources is None or resources.requests is None:
                operations += _new_requests(change.container, resources is None)
        operations += change.additions
    operations.append(Addition(_INJECTED, injected(pod, changes)))
    return msgspec.json.encode(operations)


@lru_cache(maxsize=256)
def _new_requests(container: str, with_resources: bool) -> tuple[Addition, ...]:
    requests = Addition(f"{container}/resources/requests", {})
    return (Addition(f"{container}/resources", {}), requests) if with_resources else (requests,)
