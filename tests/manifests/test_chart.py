"""What the chart renders. The end-to-end stories install it."""

import json
import re
import tomllib

import pytest
import yaml
from jsonschema import Draft7Validator

from manifests.render import CHART, FLAVOURS, FOLDER, plain_yaml
from tests.docs.pages import ROOT, blocks
from waterline.policy import load_policy, parse_policy

PEM = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
# Null removes the first four on purpose. The last is absent after `helm upgrade --reuse-values` from 0.1.0.
REMOVABLE = {"resources", "affinity", "podSecurityContext", "labels", "dryRunCreate"}
MUTATING, VALIDATING = "MutatingWebhookConfiguration/waterline", "ValidatingWebhookConfiguration/waterline"
GUARD = "ValidatingAdmissionPolicy/waterline-critical"


@pytest.fixture(scope="module")
def default(render):
    return render({})


def pod(objects, part):
    return objects[f"Deployment/waterline-{part}"]["spec"]["template"]["spec"]


def granted(objects, part):
    rules = [rule for kind in ("ClusterRole", "Role") for rule in objects[f"{kind}/waterline-{part}"]["rules"]]
    return {(verb, resource) for rule in rules for verb in rule["verbs"] for resource in rule["resources"]}


def policy(objects, tmp_path):
    (tmp_path / "policy.yaml").write_text(objects["ConfigMap/waterline-policy"]["data"]["policy.yaml"])
    return load_policy(tmp_path / "policy.yaml")


@pytest.mark.usefixtures("helm")
@pytest.mark.parametrize("name", FLAVOURS)
def test_the_plain_yaml_is_what_the_chart_renders(name):
    assert (FOLDER / name).read_text() == plain_yaml(FLAVOURS[name]), "run `make manifests`"


def test_the_chart_passes_lint_with_every_extra_on(helm):
    extras = ["monitoring.serviceMonitor", "monitoring.alerts", "monitoring.dashboard", "webhook.tls.certManager"]
    flags = [f"--set={extra}.enabled=true" for extra in extras]
    done = helm("lint", "--strict", "--kube-version=1.30.0", CHART, *flags)
    assert done.returncode == 0, done.stdout


def test_the_chart_names_this_version_and_the_image_gets_every_package():
    project = tomllib.loads((FOLDER.parent / "pyproject.toml").read_text())
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == project["project"]["version"]
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["only-include"]
    assert {f"!{package}" for package in packages} <= set((FOLDER.parent / ".dockerignore").read_text().split())


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"webhok": {}}, "webhok"),
        ({"descheduler": {"mode": "cronjob"}}, "CronJob"),
        ({"webhook": {"port": 443}}, "port"),
        ({"webhook": {"replicas": None}}, "replicas"),
        ({"webhook": {"livenessProbe": {"periodSeconds": "5s"}}}, "periodSeconds"),
        ({"image": {"repository": "team/waterline:1.2"}}, "repository"),
        ({"scheduler": {"extenderPort": 8080}}, "must differ"),
        ({"scheduler": {"extraVolumeMounts": [{"name": "token"}]}}, "mountPath"),
        ({"priorityClasses": {"criticalNamespaces": ["shop, bank"]}}, "criticalNamespaces"),
        ({"webhook": {"tls": {"existingSecret": "mine"}}}, "caBundle"),
        ({"webhook": {"tls": {"existingSecret": "mine", "certManager": {"enabled": True}}}}, "not both"),
    ],
)
def test_wrong_values_are_refused_by_name(template, values, named):
    done = template(values)
    assert done.returncode != 0
    assert named in done.stderr


def blanked(values):
    """The values with nothing written after each key whose default is empty or off."""
    return {key: (blanked(each) if isinstance(each, dict) else each) or None for key, each in values.items()}


def without_one_default(values):
    """Each key with a default, and the values as Helm passes them on if nothing is written after that key."""
    for key, value in values.items():
        if value and key not in REMOVABLE:
            yield key, {other: each for other, each in values.items() if other != key}
            if isinstance(value, dict):
                yield from ((inner, values | {key: rest}) for inner, rest in without_one_default(value))


def test_a_key_left_blank_keeps_an_empty_default_and_is_otherwise_refused(render):
    extras = [f"--set=monitoring.{extra}.enabled=true" for extra in ("serviceMonitor", "alerts", "dashboard")]
    defaults = yaml.safe_load((CHART / "values.yaml").read_text())
    assert render(blanked(defaults), *extras) == render({}, *extras)
    validator = Draft7Validator(json.loads((CHART / "values.schema.json").read_text()))
    for key, values in without_one_default(defaults):
        assert [error.message for error in validator.iter_errors(values)] == [f"{key!r} is a required property"]


def test_a_cluster_can_start_with_no_webhook_running(default):
    for configuration in (MUTATING, VALIDATING):
        [hook] = default[configuration]["webhooks"]
        assert (hook["failurePolicy"], hook["timeoutSeconds"]) == ("Ignore", 2)
        assert "caBundle" not in hook["clientConfig"]
        left_out = {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["kube-system", "ops"]}
        assert left_out in hook["namespaceSelector"]["matchExpressions"]


def test_only_the_webhook_that_steers_declares_a_side_effect(default):
    declared = [default[configuration]["webhooks"][0]["sideEffects"] for configuration in (MUTATING, VALIDATING)]
    assert declared == ["NoneOnDryRun", "None"]


def test_nothing_is_tied_to_the_usual_namespace(default):
    assert "waterline-system" not in json.dumps(default)


def test_standard_ranks_with_classless_pods_and_every_class_outlives_an_uninstall(default):
    classes = [default[f"PriorityClass/waterline-{name}"] for name in ("batch", "standard", "critical")]
    batch, standard, critical = classes
    assert batch["value"] < standard["value"] == 0 < critical["value"]
    assert batch["preemptionPolicy"] == "Never"
    assert {each["metadata"]["annotations"]["helm.sh/resource-policy"] for each in classes} == {"keep"}


def test_the_policy_is_merged_over_the_charts_own_and_restarts_nothing(default, render, tmp_path):
    changed = render(
        """
        priorityClasses: {criticalNamespaces: [bank]}
        policy:
          optIn: {label: koordinator-injection, value: "true"}
          admission: {validation: off, defaultRequests: {cpu: null, memory: 134217729}}
        """
    )
    admission = policy(changed, tmp_path).admission
    assert (admission.priority_class_name, list(admission.critical.namespaces)) == ("waterline-standard", ["bank"])
    assert (admission.default_requests.cpu_millis, admission.default_requests.memory_bytes) == (None, 134217729)
    opted_in = changed[MUTATING]["webhooks"][0]["namespaceSelector"]["matchExpressions"][0]
    assert (opted_in["key"], opted_in["values"]) == ("koordinator-injection", ["true"])
    assert VALIDATING not in changed
    assert changed["Deployment/waterline-webhook"] == default["Deployment/waterline-webhook"]


@pytest.mark.parametrize(
    "values", [{"policy": {"admission": {"priorityClassName": None}}}, {"priorityClasses": {"create": False}}]
)
def test_injecting_a_class_can_be_turned_off(render, tmp_path, values):
    assert policy(render(values), tmp_path).admission.priority_class_name is None


@pytest.mark.parametrize(
    "values",
    [
        {"priorityClasses": {"criticalNamespaces": ["bank", "pay-*"]}},
        {"policy": {"admission": {"critical": {"namespaces": "bank, pay-*"}}}},
    ],
)
def test_the_guard_lets_only_the_named_namespaces_use_the_critical_class(render, values):
    pattern = render(values)[GUARD]["spec"]["validations"][0]["expression"].split("'")[1]
    namespaces = ["ops", "bank", "pay-eu", "banker", "repay-eu", "shop"]
    assert [each for each in namespaces if re.search(pattern, each)] == ["ops", "bank", "pay-eu"]


def test_an_older_cluster_gets_no_guards_and_so_no_permission_to_patch_nodes(default, render):
    older = render({}, "--kube-version=1.29.4-eks-1")
    assert not [name for name in older if name.startswith("ValidatingAdmissionPolicy")]
    assert granted(default, "scheduler") - granted(older, "scheduler") == {("patch", "nodes")}
    assert ("patch", "nodes") in granted(default, "descheduler") - granted(older, "descheduler")
    consolidating = render({"policy": {"consolidation": {"enabled": False}}}, "--kube-version=1.29.4")
    assert ("patch", "nodes") in granted(consolidating, "descheduler")


def test_each_part_may_do_only_what_its_settings_need(default, render):
    assert not [each for each in granted(default, "webhook") if each[1].startswith("pods")]
    assert not granted(default, "descheduler") & {("patch", "pods"), ("delete", "pods"), ("get", "secrets")}
    for values in ({"descheduler": {"surge": True}}, {"policy": {"descheduling": {"singleReplicas": "Surge"}}}):
        assert ("patch", "pods") in granted(render(values), "descheduler")
    assert ("patch", "pods/resize") not in granted(default, "descheduler")
    assert ("patch", "pods/resize") in granted(render({"policy": {"resizing": {"enabled": True}}}), "descheduler")
    dry = render({"descheduler": {"dryRun": True, "surge": True}})
    assert {verb for verb, _ in granted(dry, "descheduler")} == {"get", "list", "watch"}


@pytest.mark.parametrize("tls", [{"certManager": {"enabled": True}}, {"existingSecret": "mine", "caBundle": PEM}])
def test_with_given_certificates_the_webhook_reads_files_and_may_touch_no_secret(render, tls):
    objects = render({"webhook": {"tls": tls}})
    assert any(flag.startswith("--tls-cert") for flag in pod(objects, "webhook")["containers"][0]["args"])
    assert not [each for each in granted(objects, "webhook") if re.search("secrets|webhookconf", each[1])]
    configuration = objects[MUTATING]
    assert "annotations" in configuration["metadata"] or "caBundle" in configuration["webhooks"][0]["clientConfig"]


def test_the_cronjob_forbids_overlap_and_its_deadline_leaves_a_run_time_to_end(render):
    spec = render({"descheduler": {"mode": "CronJob"}})["CronJob/waterline-descheduler"]["spec"]
    job = spec["jobTemplate"]["spec"]
    assert (spec["concurrencyPolicy"], job["activeDeadlineSeconds"]) == ("Forbid", 1020)
    assert "--max-duration=900s" in job["template"]["spec"]["containers"][0]["args"]


def test_the_registry_the_port_and_the_host_network_can_be_chosen(render):
    objects = render(
        {
            "image": {"registry": "registry.example/team/"},
            "webhook": {"port": 10260, "hostNetwork": True},
            "descheduler": {"enabled": False},
            "podSecurityContext": {"runAsUser": None},
        }
    )
    spec = pod(objects, "webhook")
    assert spec["containers"][0]["image"].startswith("registry.example/team/waterline:")
    assert spec["hostNetwork"]
    assert "runAsUser" not in spec["securityContext"]
    assert objects[MUTATING]["webhooks"][0]["clientConfig"]["service"]["port"] == 10260
    assert not [name for name in objects if "descheduler" in name]


@pytest.mark.parametrize(
    ("version", "given", "tag"),
    [
        ("v1.31.4-eks-2d5f260", "", "v1.31.4"),
        ("1.32.1-gke.1200", "", "v1.32.1"),
        ("1.31", "", "v1.31.0"),
        ("v1.31", "", "v1.31.0"),
        ("1.31+", "", "v1.31.0"),
        ("v1.33.2+k3s1", "", "v1.33.2"),
        ("v1.33.2+k3s1", "v1.33.0", "v1.33.0"),
    ],
)
def test_kube_scheduler_has_the_clusters_version_unless_one_is_given(render, version, given, tag):
    objects = render({"scheduler": {"kubeScheduler": {"image": {"tag": given}}}}, f"--kube-version={version}")
    assert pod(objects, "scheduler")["containers"][0]["image"].endswith(f"/kube-scheduler:{tag}")


def test_the_scheduler_holds_the_lease_that_the_policy_names_and_asks_where_the_extender_listens(render, tmp_path):
    objects = render({"scheduler": {"extenderPort": 9999}})
    config = yaml.safe_load(objects["ConfigMap/waterline-scheduler"]["data"]["scheduler.yaml"])
    admission = policy(objects, tmp_path).admission
    assert admission.scheduler_name == config["profiles"][0]["schedulerName"]
    assert admission.scheduler_lease == "{resourceNamespace}/{resourceName}".format(**config["leaderElection"])
    assert config["extenders"][0]["urlPrefix"] == "http://127.0.0.1:9999"
    assert "--listen=127.0.0.1:9999" in pod(objects, "scheduler")["containers"][1]["args"]


@pytest.mark.parametrize("name", ["other", None])
def test_a_policy_that_names_another_scheduler_or_none_gets_no_lease(render, tmp_path, name):
    admission = policy(render({"policy": {"admission": {"schedulerName": name}}}), tmp_path).admission
    assert (admission.scheduler_name, admission.scheduler_lease) == (name, None)


def test_one_switch_removes_the_scheduler_and_its_name(render):
    objects = render({"scheduler": {"enabled": False}})
    assert not [name for name in objects if re.search("-scheduler|-wake", name)]
    assert "scheduler" not in objects["ConfigMap/waterline-policy"]["data"]["policy.yaml"]


@pytest.mark.parametrize("part", ["descheduler", "scheduler"])
def test_the_parts_that_read_usage_can_mount_credentials(render, part):
    volume, mount = {"name": "token", "secret": {"secretName": "mimir"}}, {"name": "token", "mountPath": "/etc/mimir"}
    spec = pod(render({part: {"extraVolumes": [volume], "extraVolumeMounts": [mount]}}), part)
    assert volume in spec["volumes"]
    assert mount in spec["containers"][-1]["volumeMounts"]


def test_the_production_values_give_a_valid_policy(render):
    objects = render((FOLDER / "values-production.yaml").read_text())
    parsed = parse_policy(objects["ConfigMap/waterline-policy"]["data"]["policy.yaml"], "policy.yaml")
    assert parsed.scheduling.judge_by.statistic == "p99"
    assert (parsed.scheduling.thresholds.cpu, parsed.scheduling.thresholds.memory) == (55, 85)
    assert (parsed.usage.request_factors.cpu, parsed.usage.request_factors.memory) == (85, 70)


def test_the_guide_shows_the_production_values_and_they_grant_what_it_relies_on(render):
    tried, shown = blocks(ROOT / "docs/guide.md", "yaml")
    values = yaml.safe_load(shown)
    assert values == yaml.safe_load((ROOT / "examples/values.yaml").read_text())
    assert all(keys.items() <= values["policy"][section].items() for section, keys in yaml.safe_load(tried).items())
    objects = render(shown)
    assert pod(objects, "webhook")["containers"][0]["image"] == "registry.example/waterline:build-1"
    assert {"PriorityClass/waterline-placeholder", "ValidatingAdmissionPolicy/waterline-surge"} <= objects.keys()


def test_creating_pods_is_granted_after_its_guard_and_never_without_it(default, render):
    kinds = [name.partition("/")[0] for name in default if name.endswith("/waterline-dry-run")]
    assert kinds == [
        "ClusterRole",
        "ValidatingAdmissionPolicy",
        "ValidatingAdmissionPolicyBinding",
        "ClusterRoleBinding",
    ]
    assert ("create", "pods") not in granted(default, "descheduler")
    off = [{"descheduler": each} for each in ({"dryRunCreate": False}, {"dryRun": True}, {"enabled": False})]
    for objects in (render({}, "--kube-version=1.29.0"), *map(render, off)):
        assert not [name for name in objects if name.endswith("/waterline-dry-run")]


def test_a_probes_timing_is_changed_for_one_container_and_the_rest_stays(render, default):
    changed = render({"scheduler": {"livenessProbe": {"periodSeconds": 7}, "startupProbe": None}})
    (scheduler, extender), after = (pod(objects, "scheduler")["containers"] for objects in (default, changed))
    assert after == [scheduler, {**extender, "livenessProbe": {**extender["livenessProbe"], "periodSeconds": 7}}]
