"""Past samples of pods and nodes, to load into Prometheus."""


def past_of_pod(pod, start, end, cores):
    """cAdvisor's samples, one a minute. `cores` gives the use at a time."""
    labels, used = f'{{namespace="shop",pod="{pod}",container="app",image="app"}}', 0.0
    for at in range(start, end + 1, 60):
        used += 60 * cores(at)
        yield at, f"container_cpu_usage_seconds_total{labels}", used
        yield at, f"container_memory_working_set_bytes{labels}", 2**26


def past_of_node(node, now, cores):
    for seconds in range(0, 181, 15):
        at, labels = now - 180 + seconds, f'instance="{node}"'
        for cpu in range(4):
            for mode, share in (("idle", 1 - cores / 4), ("user", cores / 4)):
                yield at, f'node_cpu_seconds_total{{{labels},cpu="{cpu}",mode="{mode}"}}', seconds * share
        yield at, f"node_memory_MemTotal_bytes{{{labels}}}", 2**34
        yield at, f"node_memory_MemAvailable_bytes{{{labels}}}", 2**34 - 2**30
