"""Pods, quotas and a move for admission to decide on."""

from waterline.admission.quotas import Quota
from waterline.ledger.entries import Move
from waterline.model.selectors import Requirement
from waterline.reasons import Reason

PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
MOVE = Move(
    "m1", "shop", "Deployment/web", "w", "c", "web-1", "p", "a", "b", Reason("hot"), 0, feasible_hosts=("b", "c")
)


def pod(metadata=None, **spec):
    return {"metadata": metadata or {}, "spec": {"containers": [{"name": "app"}], **spec}}


def owned(kind, name, **labels):
    return {"ownerReferences": [{"kind": kind, "name": name, "uid": "c", "controller": True}], "labels": labels}


def quota(*scopes, hard=None, used=None):
    return Quota("shop", "q", hard or {"pods": "100"}, used or {}, tuple(Requirement(*scope) for scope in scopes))
