import pytest

from descheduler.replacement.revisions import why_outdated
from tests.descheduler.eligibility.verdicts import scene, verdict


@pytest.mark.parametrize(("revisions", "code"), [(("a", "a"), None), (("a", "b"), "rolling")])
def test_a_custom_workload_whose_pods_are_of_two_revisions_is_in_mid_rollout(revisions, code):
    world, _ = scene(kind="CloneSet")
    world.edit(world.cluster.controllers["web"], api_version="apps.kruise.io/v1alpha1")
    for pod, revision in zip(list(world.cluster.pods_of["web"]), revisions, strict=True):
        world.edit(pod, labels={**pod.labels, "controller-revision-hash": revision})
    assert verdict(world, world.cluster.pods[pod.uid]) == code


APP = {"name": "app", "image": "shop/app:1", "args": ["serve"], "env": [{"name": "MODE", "value": "a"}]}


@pytest.mark.parametrize(
    ("running", "outdated"),
    [
        ({}, False),
        ({"image": "informer.example/shop/app:1@sha256:abc"}, False),
        ({"env": [*APP["env"], {"name": "ADDED", "value": "by a webhook"}]}, False),
        ({"image": "shop/app:1.1"}, True),
        ({"args": None}, True),
        ({"env": [{"name": "MODE", "value": "b"}]}, True),
        ({"name": "renamed"}, True),
    ],
)
def test_an_edit_of_the_template_is_told_from_what_webhooks_do(running, outdated):
    pod = {"containers": [{"name": "proxy", "image": "proxy"}, {**APP, **running}]}
    assert bool(why_outdated(pod, {"containers": [APP]})) is outdated
