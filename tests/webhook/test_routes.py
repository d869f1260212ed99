import asyncio
import base64

import pytest
from aiohttp import ClientSession

from waterline.admission.facts import Facts
from waterline.clock import Clock
from waterline.model.namespaces import Namespace
from waterline.policy import Policy
from waterline.serving import Address, serving
from webhook.draining import Drain
from webhook.reviewers import Reviewers
from webhook.routes import MAX_BODY_BYTES, server

POD = {"metadata": {}, "spec": {"containers": [{"name": "app"}]}}


@pytest.fixture
def drain():
    return Drain()


@pytest.fixture
async def client(drain, unused_tcp_port):
    facts = Facts(Namespace("shop", {"waterline-injection": "enabled"}))
    reviewers = Reviewers.of(Policy(), "waterline-system", lambda _: facts, Clock(lambda: 0.0, lambda: 0.0))
    address = Address("127.0.0.1", unused_tcp_port)
    async with serving(server(reviewers, drain), address), ClientSession(f"http://{address}") as client:
        yield client


async def response_to(client, pod, **request):
    request = {"uid": "u", "kind": {"kind": "Pod"}, "operation": "CREATE", "object": pod, **request}
    reply = await client.post("/mutate?timeout=10s", json={"kind": "AdmissionReview", "request": request})
    return (await reply.json())["response"]


@pytest.mark.parametrize(
    "body",
    [b"", b"\xff", b"[]", b"{}", b'{"kind":"Pod","request":{"uid":"u"}}', b'{"x":' + b"[" * 100_000],
    ids=lambda body: repr(body[:20]),
)
@pytest.mark.parametrize("route", ["/mutate", "/validate"])
async def test_a_body_that_is_no_review_gets_400(client, route, body):
    reply = await client.post(route, data=body)
    assert reply.status == 400
    assert "not an AdmissionReview" in await reply.text()


@pytest.mark.parametrize("other", [{"operation": "UPDATE"}, {"subResource": "binding"}, {"kind": {"kind": "Service"}}])
async def test_only_the_creation_of_a_pod_is_handled(client, other):
    assert await response_to(client, POD, **other) == {"uid": "u", "allowed": True}


async def test_an_internal_error_admits_the_pod_unchanged_with_a_warning_and_is_counted(client):
    response = await response_to(client, {"metadata": {}, "spec": {"containers": 7}})
    assert response["allowed"]
    assert "patch" not in response
    assert "unchanged" in response["warnings"][0]
    metrics = await (await client.get("/metrics")).text()
    assert 'waterline_admission_reviews_total{result="error",route="mutate"} 1.0' in metrics


@pytest.mark.filterwarnings("ignore:Sending a large body")
async def test_a_review_of_eight_mebibytes_is_answered(client):
    large = {**POD, "status": {"message": "x" * 8 * 2**20}}
    assert (await response_to(client, large))["patchType"] == "JSONPatch"


async def test_an_object_that_is_nested_very_deeply_is_admitted(client):
    deep = b'{"kind":"AdmissionReview","request":{"uid":"u","object":' + b'{"a":' * 50_000 + b"1" + b"}" * 50_002
    reply = await client.post("/mutate", data=deep)
    assert (await reply.json())["response"]["allowed"]


@pytest.mark.parametrize("body", [b"{}", b'{"kind":"AdmissionReview","request":{"uid":"u"}}'])
async def test_a_stopping_replica_closes_a_connection_with_its_next_answer(client, drain, body):
    assert "Connection" not in (await client.post("/mutate", data=body)).headers
    await drain.finish()
    assert (await client.post("/mutate", data=body)).headers["Connection"] == "close"


async def test_a_stopping_replica_is_not_ready_and_closes_a_probes_connection_too(client, drain):
    assert (await client.get("/readyz")).status == 200
    await drain.finish()
    reply = await client.get("/readyz")
    assert (reply.status, reply.headers["Connection"]) == (503, "close")


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [("HEAD", "/healthz", 200), ("GET", "/mutate", 405), ("POST", "/metrics", 405), ("POST", "/", 404)],
)
async def test_each_route_takes_only_its_own_methods(client, method, path, status):
    assert (await client.request(method, path)).status == status


async def test_reviews_that_arrive_together_each_get_their_own_answer(client):
    pods = {f"app-{at}": {"metadata": {}, "spec": {"containers": [{"name": f"app-{at}"}]}} for at in range(16)}
    responses = await asyncio.gather(*(response_to(client, pod, uid=name) for name, pod in pods.items()))
    for name, response in zip(pods, responses, strict=True):
        assert response["uid"] == name
        assert f"requests.cpu:{name}," in base64.b64decode(response["patch"]).decode()


async def test_a_body_over_the_limit_is_refused_before_it_is_sent(client, unused_tcp_port):
    reader, writer = await asyncio.open_connection("127.0.0.1", unused_tcp_port)
    writer.write(f"POST /mutate HTTP/1.1\r\nHost: x\r\nContent-Length: {MAX_BODY_BYTES + 1}\r\n\r\n".encode())
    assert b" 413 " in await reader.readline()
    writer.close()


async def test_a_body_of_unstated_length_is_cut_off_at_the_limit(client):
    async def chunks():
        for _ in range(MAX_BODY_BYTES // 2**20 + 1):
            yield b" " * 2**20

    assert (await client.post("/mutate", data=chunks())).status == 413


async def malformed(client):
    metrics = await (await client.get("/metrics")).text()
    return float(metrics.partition('_reviews_total{result="malformed",route="mutate"} ')[2].split()[0])


async def test_a_wrongly_encoded_body_gets_400_and_is_counted_but_not_logged(client, caplog):
    before = await malformed(client)
    reply = await client.post("/mutate", data=b'{"kind": "not gzip"}', headers={"Content-Encoding": "gzip"})
    assert (reply.status, await malformed(client)) == (400, before + 1)
    assert not caplog.records


async def test_a_caller_that_leaves_in_mid_body_is_counted_but_not_logged(client, unused_tcp_port, caplog):
    before = await malformed(client)
    reader, writer = await asyncio.open_connection("127.0.0.1", unused_tcp_port)
    writer.write(b"POST /mutate HTTP/1.1\r\nHost: x\r\nContent-Length: 100\r\nExpect: 100-continue\r\n\r\n{")
    assert b" 100 " in await reader.readline()
    writer.close()
    async with asyncio.timeout(30):
        while await malformed(client) == before:
            pass
    assert not caplog.records


@pytest.mark.parametrize("rest", [b"Transfer-Encoding: chunked\r\n\r\nzz\r\n", b"no header\r\n\r\n"])
async def test_broken_http_gets_400_and_is_not_logged(client, unused_tcp_port, caplog, rest):
    reader, writer = await asyncio.open_connection("127.0.0.1", unused_tcp_port)
    writer.write(b"POST /mutate HTTP/1.1\r\nHost: x\r\n" + rest)
    assert b" 400 " in await reader.readline()
    writer.close()
    assert not caplog.records


async def test_a_wrongly_encoded_body_that_is_not_read_is_not_logged(client, unused_tcp_port, caplog):
    reader, writer = await asyncio.open_connection("127.0.0.1", unused_tcp_port)
    writer.write(b"GET /healthz HTTP/1.1\r\nHost: x\r\nContent-Encoding: gzip\r\nContent-Length: 8\r\n\r\nnot gzip")
    assert b" 200 " in await reader.read()
    writer.close()
    assert not caplog.records
