import json

import pytest

from waterline import names
from waterline.admission.late_limits import lowered_to_limits
from waterline.admission.pods import decode_pod

BOTH = "schedulerName,requests.cpu:app,requests.memory:app"


@pytest.mark.parametrize("group", ["containers", "initContainers"])
@pytest.mark.parametrize(
    ("injected", "limits", "lowered"),
    [
        (BOTH, {"cpu": "50m", "memory": "64Mi"}, {"cpu": "50m", "memory": "64Mi"}),
        (BOTH, {"cpu": "0.1", "memory": "128M"}, {"memory": "128M"}),
        (BOTH, {"cpu": "2"}, {}),
        (BOTH, None, {}),
        ("requests.cpu:app,requests.memory:other", {"memory": "64Mi"}, {}),
        ("", {"cpu": "50m"}, {}),
    ],
)
def test_only_a_default_request_above_its_limit_is_lowered(group, injected, limits, lowered):
    app = {"name": "app", "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": limits}}
    pod = decode_pod(json.dumps({"metadata": {"annotations": {names.INJECTED: injected}}, "spec": {group: [app]}}))
    additions = {each.path: each.value for change in lowered_to_limits(pod) for each in change.additions}
    assert additions == {f"/spec/{group}/0/resources/requests/{name}": limit for name, limit in lowered.items()}
