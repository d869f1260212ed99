"""Answers the mark on the descheduler's dry runs, by which it tells that the API server reaches the webhook."""

import msgspec

from waterline import names
from waterline.admission.changes import annotation
from waterline.admission.pods import Metadata
from waterline.model.meta import Wire
from webhook.review import Request


class _Object(Wire):
    metadata: Metadata = msgspec.field(default_factory=Metadata)


_decode = msgspec.json.Decoder(_Object).decode


def with_answer(patch: bytes | None, request: Request) -> bytes | None:
    """The patch for a dry run, with the answer added if the object asks for one."""
    if (_decode(request.object).metadata.annotations or {}).get(names.PROBE) != "":
        return patch
    operations = msgspec.json.decode(patch) if patch else []
    return msgspec.json.encode([*operations, annotation(names.PROBE, names.PROBE_ANSWERED)])
