"""An eviction has a price: under the default policy, one is made when the workloads' past says that it pays."""

import time

import numpy as np
import pytest

from sandbox.nodes.prometheus import remembering
from tests.e2e.past_usage import past_of_node, past_of_pod
from tests.e2e.scenes import app, heat, nodes_of, once, outcomes, policy, shop
from waterline.lookback.profiles import slot_of
from waterline.lookback.recorder import VERSION, Recorder
from waterline.usage.checkpoints import pack, unpack

MAPS = "/api/v1/namespaces/waterline-system/configmaps"
WEB = "shop/Deployment/web"


def spiking_shop(box):
    """web uses 1,400m now, which takes `hot` to 85%."""
    shop(box)
    box.place(app("web", 2, "1400m"), ["hot", "other"])
    heat(box, hot="2000m", other="1500m")
    if not box.find("/api/v1/namespaces/waterline-system"):
        box.add_namespace("waterline-system")


def store(box, web_cores):
    recorder, now = Recorder(), time.time()
    rows = {WEB: web_cores, "hot": [2] * len(web_cores), "idle": [0] * len(web_cores)}
    recorder.add(slot_of(now) - len(web_cores), list(rows), np.array(list(rows.values()), float))
    for shard, content in recorder.shards(recorder.unsaved_hours, now):
        metadata = {"name": f"waterline-history-profiles-{shard}", "labels": {"waterline.io/state": "profiles"}}
        box.post(MAPS, {"metadata": metadata, **pack(content, VERSION)})


def stored(box):
    recorder = Recorder()
    for each in box.items(MAPS, {"labelSelector": "waterline.io/state=profiles"}):
        list(recorder.restore(unpack(each, VERSION), time.time()))
    held = recorder.profiles
    return {key: held.cores[row][~np.isnan(held.cores[row])].tolist() for key, row in held.rows.items()}


def test_a_spike_is_left_to_pass_and_the_run_adds_it_to_the_stored_profiles(box):
    spiking_shop(box)
    store(box, [0.25] * 280)
    [hot] = once(box)["hotNodes"]
    assert hot["staysHot"]["code"] == "heat-may-pass"
    assert nodes_of(box, "web") == ["hot", "other"]
    assert stored(box)[WEB][:281] == pytest.approx([0.25] * 280 + [1.4], abs=0.01)
    explained = " ".join(box.waterline("explain", "node", "hot", policy=policy()).stdout.split())
    assert "minutes of heat a day, but an eviction must save 40" in explained


def test_heat_that_comes_every_day_is_answered_at_once_and_the_ledger_keeps_the_sums(box):
    spiking_shop(box)
    store(box, [1.5] * 36 + [0.25] * 244)
    box.install_webhook()
    assert outcomes(once(box)) == [("succeeded", "moved")]
    assert nodes_of(box, "web") == ["idle", "other"]
    explained = " ".join(box.waterline("explain", "node", "hot", policy=policy()).stdout.split())
    assert "minutes of heat a day and adds 0 on idle, and an eviction must save 40" in explained


def test_with_prometheus_a_first_run_looks_back_already(box):
    spiking_shop(box)
    now = int(time.time())
    uses = (("hot", 3.4), ("idle", 0), ("other", 2.9))
    samples = [each for node, cores in uses for each in past_of_node(node, now, cores)]
    for pod in box.pods("shop", "web"):
        samples += past_of_pod(pod["metadata"]["name"], now - 3 * 3600, now, lambda at: 1.4 if at > now - 180 else 0.25)
    with remembering(box, samples) as url:
        usage = {"source": "prometheus", "prometheus": {"url": url}}
        [hot] = once(box, rules={**policy(), "usage": usage})["hotNodes"]
    assert hot["staysHot"]["code"] == "heat-may-pass"
    assert stored(box)[WEB][1:30] == pytest.approx([0.25] * 29, abs=0.01)
