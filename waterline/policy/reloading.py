"""The policy of a long-running part, which follows its file. A bad edit is reported, and the last good policy stays.

The file is read rather than watched: that also sees a ConfigMap's symlink swap and an editor's rename.
"""

import asyncio
import logging
from collections.abc import Callable
from pathlib import Path

from prometheus_client import Gauge

from waterline.policy.document import Policy
from waterline.policy.loading import parse_policy, read_policy_file
from waterline.policy.problems import PolicyError, Problem
from waterline.policy.syntax import holds_nothing

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_FAILED = Gauge("waterline_policy_reload_failed", "1 while the policy file is wrong, and an earlier policy is in use.")


class LivePolicy:
    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._judged = self._seen = self._read()
        self.current = self._parse(self._judged) if path else Policy()
        self._listeners: list[Callable[[Policy], None]] = []

    def on_change(self, listener: Callable[[Policy], None]) -> None:
        self._listeners.append(listener)

    async def follow(self) -> None:
        # A pipe, such as a shell's <(...), can be read only once.
        if self._path is not None and self._path.is_file():
            while True:
                await asyncio.sleep(_POLL_SECONDS)
                self.poll()

    def poll(self) -> None:
        """A content counts once it has been read twice in a row, so that a file is not taken while it is written."""
        before, self._seen = self._seen, self._read()
        if self._seen != before or self._seen == self._judged:
            return
        self._judged = self._seen
        try:
            policy = self._parse(self._seen, may_be_empty=False)
        except PolicyError as error:
            _FAILED.set(1)
            log.error("the policy is wrong; the last good one stays", extra={"error": str(error)})
            return
        _FAILED.set(0)
        log.info("policy reloaded", extra={"path": str(self._path)})
        if policy != self.current:
            self.current = policy
            for listener in self._listeners:
                listener(policy)

    def _read(self) -> bytes | Problem:
        try:
            return read_policy_file(self._path) if self._path else b""
        except PolicyError as error:
            return error.problems[0]

    def _parse(self, content: bytes | Problem, *, may_be_empty: bool = True) -> Policy:
        if isinstance(content, bytes) and not may_be_empty and holds_nothing(content):
            content = Problem(None, "", "is empty, as a failed write leaves it", "for the defaults, write {}")
        if isinstance(content, Problem):
            raise PolicyError(str(self._path), [content])
        return parse_policy(content, str(self._path))
