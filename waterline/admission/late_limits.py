"""Lowers a default request that a later webhook has put a smaller limit on, which would get the pod refused.

The API server calls Waterline's webhook again once another has changed the pod. Without Waterline, that limit would
have become the request, so the pod ends up as it would have.
"""

from collections.abc import Iterator

from waterline import names
from waterline.admission.amounts import amount_of
from waterline.admission.changes import Change, request_change
from waterline.admission.pods import NewPod
from waterline.admission.requests import request_name
from waterline.reasons import Code
from waterline.units import RESOURCES


def lowered_to_limits(pod: NewPod) -> Iterator[Change]:
    earlier = (pod.metadata.annotations or {}).get(names.INJECTED)
    if not earlier:
        return
    given = earlier.split(",")
    for path, container in pod.spec.located_containers().items():
        stated = container.resources
        if stated is None or not stated.limits:
            continue
        for resource in RESOURCES:
            what, limit = request_name(resource, container.name), stated.limits.get(resource)
            if limit is None or what not in given:
                continue
            if amount_of(resource, stated.requests) > amount_of(resource, stated.limits):
                why = Code.REQUEST_DEFAULTED(resource=resource, quantity=limit)
                yield request_change(what, why, path, resource, limit)
