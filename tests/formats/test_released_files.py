"""More files that release 0.1.0 wrote. They are never regenerated. The Secret's keys were made for this test alone."""

import base64
import json

from certs import secret
from certs.reading import belongs_together, can_sign
from tests.formats.samples import HERE, sample
from waterline.policy import load_policy
from waterline.units import Amount
from waterline.usage import history
from waterline.usage.aggregates import Aggregate
from waterline.usage.checkpoints import unpack

NOW = 1_800_000_000.0  # when they were written
GI = 2**30


def cut_to(found, expected):
    """`found` without the keys that later releases have added."""
    if isinstance(expected, dict):
        return {key: cut_to(found[key], value) for key, value in expected.items()}
    if isinstance(expected, list):
        return [cut_to(*pair) for pair in zip(found, expected, strict=True)]
    return found


def test_a_policy_of_version_1_means_what_it_meant():
    """The JSON is what `waterline check -o json` made of the YAML."""
    meant = sample("policy")
    assert cut_to(load_policy(HERE / "policy-1.yaml").as_written(), meant) == meant


def test_a_node_history_of_format_1_opens_whole():
    restored = history.History()
    for config_map in sample("node-history"):
        list(restored.restore(unpack(config_map, history.VERSION), NOW))
    highest, median = Aggregate("max", 7200), Aggregate("p50", 7200)
    list(restored.refresh({highest, median}, NOW))
    assert restored.figures[highest] == {"node-a": (3600, 8 * GI), "node-b": (400, 4 * GI)}
    assert restored.figures[median] == {"node-a": (1000, 8 * GI), "node-b": (400, 4 * GI)}
    assert restored.seconds_above("node-a", Amount(3000, 16 * GI), ending_after=NOW - 60, longest_gap=60) == 285


def test_a_certificate_secret_of_format_1_opens_whole_in_the_middle_of_a_rotation():
    written = sample("certificate-secret")
    data = {key: base64.b64decode(value) for key, value in written["data"].items()}
    stored = secret.read(written)
    ring = stored.ring
    assert (stored.hands_off, ring.bundle, ring.serving.certificate) == ("", data["ca.crt"], data["tls.crt"])
    assert (can_sign(ring.authority), can_sign(ring.successor), belongs_together(ring.serving)) == (True, True, True)
    rotation = json.loads(data["rotation.json"])
    rewritten = json.loads(base64.b64decode(secret.written(ring, None)["data"]["rotation.json"]))
    assert cut_to(rewritten, rotation) == rotation
