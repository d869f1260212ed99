"""What every server has: an address, and the routes /healthz, /readyz and /metrics."""

import contextlib
import logging
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.log import server_logger
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from waterline.errors import WaterlineError

Handler = Callable[[web.BaseRequest], Awaitable[web.Response]]

_SHUTDOWN_SECONDS = 5


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Address":
        host, _, port = text.rpartition(":")
        if not port.isdecimal() or int(port) > 65535:
            raise ValueError(f"{text!r} is not HOST:PORT, such as 127.0.0.1:8080")
        return cls(host.strip("[]") or "127.0.0.1", int(port))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


async def read_body(http: web.BaseRequest) -> bytes:
    """A body that is cut short or wrongly encoded gets 400, where aiohttp would give 500 and log a traceback."""
    try:
        return await http.read()
    except (ConnectionError, web.RequestPayloadError) as error:
        http.content.feed_eof()  # or aiohttp would try to read the rest
        refusal = web.HTTPBadRequest(text="the body is cut short or wrongly encoded\n")
        refusal.force_close()
        raise refusal from error


def _is_our_failure(record: logging.LogRecord) -> bool:
    """aiohttp logs a caller's broken HTTP, or a wrongly encoded body that nobody read, as an error of the server."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError | web.RequestPayloadError))


def probe_handlers(why_not_ready: Callable[[], str | None]) -> dict[str, Handler]:
    """By path."""

    async def healthz(_: web.BaseRequest) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(_: web.BaseRequest) -> web.Response:
        problem = why_not_ready()
        return web.Response(status=503 if problem else 200, text=f"{problem or 'ok'}\n")

    async def metrics(_: web.BaseRequest) -> web.Response:
        return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    return {"/healthz": healthz, "/readyz": readyz, "/metrics": metrics}


def add_probes(app: web.Application, why_not_ready: Callable[[], str | None]) -> web.Application:
    app.add_routes(web.get(path, handler) for path, handler in probe_handlers(why_not_ready).items())
    return app


@contextlib.asynccontextmanager
async def serving(
    app: web.Application | web.Server, address: Address, tls: ssl.SSLContext | None = None
) -> AsyncIterator[None]:
    """Serve for the length of the block; requests under way at its end are answered first."""
    server_logger.addFilter(_is_our_failure)
    runner = (
        web.ServerRunner(app, shutdown_timeout=_SHUTDOWN_SECONDS)
        if isinstance(app, web.Server)
        else web.AppRunner(app, access_log=None, shutdown_timeout=_SHUTDOWN_SECONDS)
    )
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, address.host, address.port, ssl_context=tls).start()
        except OSError as error:
            raise WaterlineError(f"cannot listen on {address}: {error.strerror}; choose another address") from error
        yield
    finally:
        await runner.cleanup()
