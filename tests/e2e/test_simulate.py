"""A replay agrees with the real control plane, and can take the cluster's past from a real Prometheus."""

import csv
import json
import time
from collections import Counter

from sandbox.nodes.prometheus import remembering
from tests.e2e.past_usage import past_of_node, past_of_pod
from tests.e2e.scenes import app, heat, nodes_of, once, policy, shop
from waterline.units import format_time

# For each row of the trace, by workload: the CPU of a replica, and the number of replicas.
TRACE = [
    {"web": ("400m", 2), "cart": ("300m", 2)},
    {"web": ("900m", 2), "cart": ("300m", 2)},
    {"web": ("900m", 2), "cart": ("700m", 2)},
    {"web": ("900m", 2), "cart": ("700m", 3)},
]


def simulate(box, *flags, rules=None):
    done = box.waterline("simulate", "-o", "json", *flags, policy=rules)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), done.stderr


def test_a_replay_places_every_pod_where_the_real_parts_and_scheduler_do(box, tmp_path):
    shop(box, "a", "b", "c", "d", "e")
    box.place_all([(app("web", 2, "400m"), ["a", "e"]), (app("cart", 2, "300m"), ["b", "e"])])
    heat(box, a="2500m", b="2700m", c="200m", d="600m", e="1200m")
    rules = {**policy(), "admission": {"schedulerName": "waterline-scheduler"}}
    rows = [
        f"{format_time(1_800_000_000 + 300 * step)},shop,Deployment/{name},{cpu},64Mi,{replicas}"
        for step, row in enumerate(TRACE)
        for name, (cpu, replicas) in row.items()
    ]
    usage = tmp_path / "usage.csv"
    usage.write_text("\n".join(["time,namespace,workload,cpu,memory,replicas", *rows]))
    replayed, _ = simulate(box, "--usage", usage, rules=rules)

    box.start_waterline_scheduler(rules)
    box.install_webhook(rules)
    happened = []
    for step, row in enumerate(TRACE):
        before = {name: Counter(nodes_of(box, name)) for name in row}
        for name, (cpu, replicas) in row.items():
            box.load.set_use("shop", name, cpu=cpu)
            box.patch(f"/apis/apps/v1/namespaces/shop/deployments/{name}", {"spec": {"replicas": replicas}})
            box.wait(lambda name=name, count=replicas: sum(map(bool, nodes_of(box, name))) == count, "a node for each")
        box.wait_for_readings()
        evicted = [move["workload"] for move in once(box, rules=rules)["moves"]]
        for name in row:
            after, workload = Counter(nodes_of(box, name)), f"Deployment/{name}"
            if after != before[name]:
                change = {"from": min(before[name] - after, default=None), "to": min(after - before[name])}
                when = {"time": rows[2 * step].partition(",")[0], "namespace": "shop", "workload": workload}
                happened.append({**when, **change, "cause": "eviction" if workload in evicted else "scale"})
    assert [each["cause"] for each in happened] == ["eviction", "eviction", "scale"]
    assert replayed["placements"] == happened


def test_the_past_comes_from_prometheus_with_nothing_installed_and_can_be_saved(box, tmp_path):
    box.add_nodes(["hot", "idle", "other"])
    box.add_namespace("shop")
    box.place(app("web", 2, "400m"), ["hot", "other"])
    now = int(time.time())
    end = now // 300 * 300
    start, rollout, busy = end - 3 * 3600, end - 1800, range(end - 7200, end - 3600)
    samples = [
        each for node, cores in (("hot", 2.9), ("idle", 0), ("other", 2)) for each in past_of_node(node, now, cores)
    ]
    for gone, present in zip(("web-5f4b6c7d8-bcdfg", "web-5f4b6c7d8-hjklm"), box.pods("shop", "web"), strict=True):
        samples += past_of_pod(gone, start, rollout, lambda at: 1.0 if at - 1 in busy else 0.4)
        samples += past_of_pod(present["metadata"]["name"], rollout, now, lambda _: 0.4)
    saved, stored = tmp_path / "usage.csv", box.items("/api/v1/configmaps")
    with remembering(box, samples) as url:
        result, progress = simulate(box, "--since", "1d", "--prometheus", url, "--save", saved)
        assert box.items("/api/v1/configmaps") == stored
        rules = {"usage": {"source": "prometheus", "prometheus": {"url": url}}}
        again, _ = simulate(box, "--usage", saved, "--assume-all-labelled", rules=rules)

    rows = list(csv.DictReader(saved.read_text().splitlines()))
    assert {(row["workload"], row["replicas"]) for row in rows} == {("Deployment/web", "2")}
    assert [row["time"] for row in rows if row["cpu"] == "1000m"] == [format_time(at + 300) for at in busy[::300]]
    assert sorted({row["revision"] for row in rows}) == ["1", "2"]
    assert (result["doingNothing"]["hotNodeHours"], result["evictions"]) == (1, 1)
    assert result["hotNodeHours"] < 0.5
    assert any("Prometheus has nothing from before" in note for note in result["notes"])
    assert again["placements"] == result["placements"]
    assert progress.startswith("Reading the past from Prometheus: 0%\n")
