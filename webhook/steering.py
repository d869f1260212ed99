"""Which new pod is taken for a move's replacement.

A move steers one pod, so that an autoscaler's burst does not pile onto its destination. If the ledger still wants a
replacement a little later, that pod may have been refused further down the chain, and the move steers another.
"""

from waterline.admission.pods import NewPod
from waterline.ledger.entries import Ledger, Move
from waterline.ledger.replacements import may_replace

AGAIN_AFTER_SECONDS = 2.0


class Steering:
    """One replica's state. Times are on a monotonic clock."""

    def __init__(self) -> None:
        self._by_controller: dict[str, list[Move]] = {}
        self._used_at: dict[str, float] = {}

    def follow(self, ledger: Ledger) -> None:
        self._by_controller = {}
        for move in ledger.moves:
            if move.steers:
                self._by_controller.setdefault(move.controller_uid, []).append(move)
        self._used_at = {move.id: self._used_at[move.id] for move in ledger.moves if move.id in self._used_at}

    def move_for(self, pod: NewPod, namespace: str, now: float) -> Move | None:
        owner = pod.controller
        for move in self._by_controller.get(owner.uid, ()) if owner else ():
            used_at = self._used_at.get(move.id)
            rested = used_at is None or now - used_at >= AGAIN_AFTER_SECONDS
            if rested and may_replace(move, namespace, pod.metadata.name):
                return move
        return None

    def use(self, move: Move, now: float) -> None:
        self._used_at[move.id] = now
