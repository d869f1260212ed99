"""Opens a snapshot, and shows it in every way that the commands do."""

import io
import json
from contextlib import redirect_stdout

from insight.explain.lookup import Question, explain
from insight.output import top
from insight.output.consolidation import consolidation_json
from insight.output.plans import print_view_plan, view_plan_json
from insight.output.terminal import Terminal
from insight.report.data import report_data
from insight.report.page import render
from insight.views import snapshots
from insight.views.figures import node_figures, workload_figures
from waterline.errors import WaterlineError


def explanations(view):
    cluster, ledger = view.situation.cluster, view.situation.ledger
    pods = {pod.owner: pod for pod in cluster.pods.values()}.values()
    for question in (
        *(Question("node", name) for name in cluster.nodes),
        *(Question("pod", pod.name, pod.namespace) for pod in pods),
        *(Question("pod", move.pod, move.namespace) for move in (*ledger.moves, *ledger.recent)),
        *(Question("workload", each.name, each.namespace) for each in cluster.controllers.values()),
    ):
        try:
            yield explain(question, view).as_json()
        except WaterlineError as error:
            yield str(error)


def shown(view):
    """What top, plan, explain and report make of the view."""
    nodes, workloads = top.fullest_first(node_figures(view.situation)), workload_figures(view.situation)
    with redirect_stdout(io.StringIO()) as printed:
        top.print_nodes(Terminal(), nodes)
        top.print_workloads(Terminal(), workloads)
        print_view_plan(Terminal(), view)
    rows = [*map(top.node_json, nodes), *map(top.workload_json, workloads)]
    as_json = json.dumps([rows, view_plan_json(view), consolidation_json(view), *explanations(view)], allow_nan=False)
    return printed.getvalue(), as_json, render(report_data(view))


def opened(content):
    return snapshots.decode(content, "snapshot.json", None, lambda policy: policy)
