"""What the API server and kube-scheduler send: any body gets an answer or the documented error."""

import asyncio
import json
import sys
import time
from unittest.mock import patch

import pytest
from hypothesis import given

from scheduler.filter_calls import FilterCalls
from scheduler.protocol import Malformed, decode_call, filter_reply, prioritize_reply
from scheduler.verdicts.extender import Extender
from scheduler.verdicts.loads import Loads
from tests.fuzz.documents import POD, review
from tests.fuzz.mutations import examples, mutated
from tests.worlds import World
from waterline.admission.facts import Facts
from waterline.clock import Clock
from waterline.model.namespaces import Namespace
from waterline.policy import Policy
from webhook.review import NotAReview, decode_request
from webhook.reviewers import Reviewers

DEPLOYMENT = {"metadata": {"name": "web"}, "spec": {"template": {"metadata": POD["metadata"], "spec": POD["spec"]}}}


def reviewers():
    facts = Facts(Namespace("shop", {"waterline-injection": "enabled"}))
    return Reviewers.of(Policy(), "waterline-system", lambda _: facts, Clock(lambda: 0.0, lambda: 0.0))


def only_bad_input(*_, **__):
    """A reviewer logs any error and allows the object, which would hide a bug."""
    assert isinstance(sys.exception(), ValueError)


@examples(200)
@given(mutated(review("", "Pod", POD)) | mutated(review("apps", "Deployment", DEPLOYMENT)))
def test_a_body_is_no_review_or_is_allowed(body):
    try:
        request = decode_request(body)
    except NotAReview:
        return
    both = reviewers()
    for reviewer in (both.mutator, both.validator):
        with patch("logging.Logger.exception", only_bad_input):
            response = json.loads(reviewer.answer(request)[0])["response"]
        assert (response["uid"], response["allowed"]) == (request.uid, True)


@pytest.mark.parametrize(
    "nodes", [{"NodeNames": ["a", "b"]}, {"Nodes": {"items": [{"metadata": {"name": name}} for name in "ab"]}}]
)
def test_a_call_is_malformed_or_gets_a_verdict_and_a_score_for_its_own_nodes(nodes):
    now = World(a=20, b=50).situation()

    @examples(100)
    @given(mutated({"Pod": POD, **nodes}))
    def check(body):
        try:
            call = decode_call(body)
        except Malformed:
            return
        extender = Extender(time.monotonic)
        extender.use(Loads(now.cluster, now.readings, now.ledger, now.policy, now.now))
        verdict = asyncio.run(FilterCalls(extender).answer(call.pod, call.nodes))
        assert {*verdict.allowed, *verdict.refused} <= set(call.nodes)
        assert filter_reply(call, verdict.allowed, verdict.refused)
        scores = json.loads(prioritize_reply(call.nodes, extender.prioritize(call.pod, call.nodes)))
        assert [score["Host"] for score in scores] == call.nodes

    check()


def test_a_priority_beyond_64_bits_is_no_error_to_the_extender_or_the_webhook():
    pod = {**POD, "spec": {**POD["spec"], "priority": 2**64}}
    assert "spec.priority" in decode_call(json.dumps({"Pod": pod, "NodeNames": []}).encode()).pod.unreadable
    request = decode_request(json.dumps(review("", "Pod", pod)).encode())
    assert reviewers().mutator.answer(request)[1] == "patched"
