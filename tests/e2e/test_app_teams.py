"""Someone who may read one namespace gets what can be known from it, and is told what cannot."""

import json

import pytest

from sandbox.nodes.prometheus import monitoring
from tests.e2e.members import Member
from tests.e2e.scenes import OPTED_IN, app, heat, hot_shop, once, policy

RBAC = "rbac.authorization.k8s.io"


def add_role(box, name, group, resource):
    rules = [{"apiGroups": [group], "resources": [resource], "verbs": ["get", "list"]}]
    box.post(f"/apis/{RBAC}/v1/namespaces/shop/roles", {"metadata": {"name": name}, "rules": rules})
    return f"--role={name}"


@pytest.fixture(scope="module")
def cluster(control_plane):
    """One replica of web has been moved off `hot`."""
    box = control_plane
    box.reset()
    hot_shop(box)
    box.add_namespace("blog")
    box.add_namespace("quiet", labels=OPTED_IN)
    box.place_all([(app("solo", 1, "10m"), ["other"]), (app("posts", 2, "10m", namespace="blog"), ["other"] * 2)])
    heat(box)
    box.install_webhook()
    box.moved = once(box)["moves"][0]["pod"]
    box.wait_for_readings()
    return box


@pytest.fixture(scope="module")
def viewer(cluster):
    return Member(cluster, "viewer", "--clusterrole=view", add_role(cluster, "metrics", "metrics.k8s.io", "pods"))


@pytest.fixture(scope="module")
def pods_only(cluster):
    return Member(cluster, "pods-only", add_role(cluster, "pods", "", "pods"))


def test_top_shows_use_to_whoever_may_read_it_and_requests_to_the_others(viewer, pods_only):
    seen = viewer.json("top", "workloads")
    web = next(each for each in seen["workloads"] if each["workload"] == "Deployment/web")
    assert (web["optedIn"], web["measuredPods"], web["used"]["cpuMillis"] > 700) == (True, 2, True)
    assert seen["unseen"] == ["cluster", "policy", "ledger"]

    web = pods_only.json("top", "workloads")["workloads"][0]
    assert (web["optedIn"], web["measuredPods"], web["used"], web["requested"]["cpuMillis"]) == (None, None, None, 100)
    text = pods_only.text("top", "workloads")
    assert "no reading" not in text
    assert 'cannot list resource "pods" in API group "metrics.k8s.io"' in text


def test_explain_names_the_protections_that_it_sees_and_tells_moves_from_events(cluster, viewer):
    web = viewer.json("explain", "deploy/web", rules=policy())
    assert "each replica may or may not be moved" in web["answer"]["text"]
    assert [line["text"].split()[1] for line in web["events"]] == ["Moved:", "Moving:"]
    solo = viewer.json("explain", "deploy/solo")["answer"]
    assert "under the default policy" in solo["text"]
    assert viewer.json("explain", "deploy/solo", rules=policy())["answer"]["reason"]["code"] == "single-replica"
    assert "from hot to idle succeeded" in viewer.json("explain", "pod", cluster.moved)["answer"]["text"]
    node = viewer.json("explain", "node", "idle")
    assert ("is not known" in node["answer"]["text"], len(node["pods"]), len(node["events"])) == (True, 1, 2)


def test_explain_takes_nothing_for_absent_that_it_may_not_read(cluster, pods_only):
    web = pods_only.json("explain", "deploy/web", rules=policy())
    assert (web["answer"]["reason"], len(web["pods"][0]["names"])) == (None, 2)
    assert {"namespace", "workloads", "budgets", "usage", "events"} <= set(web["unseen"])
    assert "its usage is not known" in pods_only.text("explain", "pod", web["pods"][0]["names"][0])
    assert "is not known" in pods_only.run("explain", "deploy/idle", "-n", "shop").stderr

    blogger = Member(cluster, "blogger", "--clusterrole=view", namespace="blog")
    assert blogger.json("explain", "deploy/posts")["answer"]["reason"] is None, "the policy may name another label"
    assert blogger.json("explain", "deploy/posts", rules=policy())["answer"]["reason"]["code"] == "not-opted-in"


def test_observing_hides_no_protection_from_a_team(cluster, viewer):
    cluster.kubectl("annotate", "namespace", "shop", "waterline.io/mode=observe")
    try:
        solo, web = (viewer.json("explain", name, rules=policy())["answer"] for name in ("deploy/solo", "deploy/web"))
    finally:
        cluster.kubectl("annotate", "namespace", "shop", "waterline.io/mode-")
    assert solo["reason"]["code"] == "single-replica"
    assert "is only observed" in web["text"]


def test_a_manifest_is_not_told_that_an_unseen_scheduler_class_or_label_is_missing(viewer, tmp_path):
    file = tmp_path / "apps.json"
    items = [app("new", 2, "10m"), app("far", 2, "10m", namespace="quiet")]
    file.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    scheduler = {"schedulerName": "waterline-scheduler", "schedulerLease": "waterline-system/waterline-scheduler"}
    rules = {"admission": {**scheduler, "priorityClassName": "waterline-standard"}}
    own, other = viewer.json("explain", "-f", file, rules=rules)["objects"]
    said = sorted(line["text"].partition(":")[0] for line in own["webhook"])
    assert said == ["may set priorityClassName", "may set schedulerName"]
    assert own["answer"]["text"].endswith("gets no changes, and 2 more may apply")
    assert "is not known" in other["answer"]["text"]


def test_moves_come_from_the_ledger_for_an_admin_and_from_events_for_a_team(cluster, viewer, pods_only):
    def recent(namespace):
        return json.loads(cluster.waterline("moves", "-n", namespace, "-o", "json").stdout)["recent"]

    assert ([move["pod"] for move in recent("shop")], recent("blog")) == ([cluster.moved], [])
    seen = viewer.json("moves")
    assert [(each["reason"], each["object"]) for each in seen["events"]] == [
        ("Moved", "Deployment/web"),
        ("Moving", "Deployment/web"),
    ]
    assert (seen["underWay"], seen["recent"], seen["unseen"]) == (None, None, ["ledger"])
    assert f"Move of {cluster.moved} from hot to idle succeeded" in viewer.text("moves")
    assert "neither the ledger nor the Events" in pods_only.run("moves", "-n", "shop").stderr


def test_recommend_says_that_it_lacks_the_history_and_takes_it_from_prometheus(cluster, viewer, pods_only):
    seen = viewer.json("recommend")
    assert "history" in seen["unseen"]
    assert [(each["recommended"], each["evidence"], each["remarks"]) for each in seen["containers"]] == [
        (None, None, [])
    ] * 2
    assert viewer.run("recommend", "-n", "shop", "-o", "patch").returncode == 1

    with monitoring(cluster, {}) as prometheus:
        usage = {"source": "prometheus", "prometheus": {"url": prometheus.url, "rateWindow": "4s"}}
        rules = {"usage": usage, "recommendations": {"minHours": 1, "minReadings": 1}}
        cluster.wait(lambda: viewer.json("recommend", rules=rules)["containers"][1]["patch"], "scrapes")
        assert "patch Deployment/web" in viewer.run("recommend", "-n", "shop", "-o", "patch", rules=rules).stdout
        blind = pods_only.json("recommend", rules=rules)
    assert "usage" not in blind["unseen"]
    assert [(bool(each["recommended"]), each["patch"]) for each in blind["containers"]] == [(True, {})] * 2


@pytest.mark.parametrize("command", ["top workloads", "explain deploy/web", "recommend", "moves"])
def test_without_a_namespace_the_error_suggests_one(viewer, command):
    done = viewer.run(*command.split())
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "give -n NAMESPACE" in done.stderr


def test_another_teams_namespace_or_a_malformed_name_is_one_line(viewer):
    assert "ask for the `view` role there" in viewer.run("top", "workloads", "-n", "blog").stderr
    assert viewer.run("moves", "-n", "Shop/x").returncode == 2
