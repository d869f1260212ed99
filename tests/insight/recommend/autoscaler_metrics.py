"""An autoscaler's utilization targets, as the API writes them."""


def metric(resource, percent, container=""):
    source = {"name": resource, "target": {"type": "Utilization", "averageUtilization": percent}}
    if container:
        return {"type": "ContainerResource", "containerResource": {**source, "container": container}}
    return {"type": "Resource", "resource": source}
