"""Adds an autoscaler to a workload, and reads the warnings of what was withdrawn for it."""

AUTOSCALERS = "/apis/autoscaling/v2/namespaces/shop/horizontalpodautoscalers"


def autoscale(box, name, *resources):
    target = {"type": "Utilization", "averageUtilization": 80}
    spec = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name},
        "maxReplicas": 4,
        "metrics": [{"type": "Resource", "resource": {"name": each, "target": target}} for each in resources],
    }
    box.post(AUTOSCALERS, {"metadata": {"name": name}, "spec": spec})


def warnings(box):
    events = box.items("/api/v1/namespaces/shop/events")
    return {(each["involvedObject"]["name"], each["reason"]) for each in events if "Withdrawn" in each["reason"]}
