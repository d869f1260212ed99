"""What the stories of `recommend` share."""

from tests.e2e.scenes import policy, succeed

GREEDY = {"cpu": "1", "memory": "1Gi"}
RULES = {**policy(), "recommendations": {"collect": True, "minHours": 1, "minReadings": 2}}


def recommend(box, *flags, rules=RULES):
    return succeed(box, "recommend", *flags, rules=rules)


def autoscaler(name):
    spec = {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}}
    return {"metadata": {"name": name}, "spec": {**spec, "minReplicas": 2, "maxReplicas": 2}}  # on CPU by default
