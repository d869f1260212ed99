"""Pods close to their memory limit, for the stories of resizing."""

from sandbox import objects

ANSWER = "sandbox.waterline.io/resize"


def tight(name, node="roomy", *, limit=400, request="100Mi", answer="", **container):
    """It uses 95% of its limit, and may grow to 600Mi."""
    marks = {"waterline.io/resize-memory-to": "600Mi", ANSWER: answer}
    pod = objects.pod("shop", name, use={"memory": f"{limit * 0.95}Mi"}, annotations=marks, nodeName=node)
    resources = {"requests": {"cpu": "50m", "memory": request}, "limits": {"cpu": "50m", "memory": f"{limit}Mi"}}
    pod["spec"]["containers"][0].update(resources=resources, **container)
    return pod
