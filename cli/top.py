"""`waterline top`."""

from typing import Annotated

import typer

from cli import options
from insight.output.terminal import Terminal, print_json, print_notes
from waterline.errors import InputError

_ROWS = 50


def top(
    cluster: options.ClusterFlags,
    what: Annotated[str, typer.Argument(metavar="nodes|workloads")] = "nodes",
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", metavar="NAME", help="Only its workloads.")
    ] = None,
    limit: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="0 for all.", show_default=f"{_ROWS}; with -o json, all")
    ] = None,
    output: options.Output = options.Format.TABLE,
    snapshot: options.FromSnapshot = None,
) -> None:
    """Show real usage against requests: the fullest nodes, or the most wasteful workloads.

    \b
    Examples:
      waterline top
      waterline top workloads -n shop
      waterline top --from snapshot.json -o json
    """
    from cli.viewing import load_view
    from insight.costs.bill import bill_for
    from insight.costs.output import bill_json, bill_lines
    from insight.output.top import fullest_first, node_json, print_nodes, print_workloads, workload_json
    from insight.views.assumptions import require_namespace
    from insight.views.figures import node_figures, workload_figures

    of_nodes = what in ("nodes", "node", "no")
    if not of_nodes and what not in ("workloads", "workload"):
        raise InputError(f"top shows nodes or workloads, not {what}")
    if of_nodes and namespace:
        raise InputError("nodes are in no namespace: did you mean `top workloads`?")
    view = load_view(cluster, snapshot, namespace=namespace)
    if namespace:
        require_namespace(view.situation.cluster, namespace)
    most = (_ROWS if output is options.Format.TABLE else None) if limit is None else limit or None
    nodes = fullest_first(node_figures(view.situation)) if of_nodes else []
    every = [] if of_nodes else workload_figures(view.situation, view.unseen)
    workloads = [each for each in every if namespace in (None, each.namespace)]
    bill = None if of_nodes else bill_for(view)
    if output is options.Format.JSON:
        rows = [*map(node_json, nodes[:most]), *(workload_json(each, bill) for each in workloads[:most])]
        costs = {"costs": bill_json(bill, namespace)} if bill else {}
        return print_json(
            {"nodes" if of_nodes else "workloads": rows, **costs, "notes": view.notes, "unseen": view.unseen}
        )
    console = Terminal()
    if of_nodes:
        print_nodes(console, nodes[:most])
    else:
        print_workloads(console, workloads[:most], bill)
    for line in bill_lines(bill, namespace) if bill else ():
        console.print(line)
    hidden = len(nodes or workloads) - most if most else 0
    return print_notes(
        console, [*([f"{hidden} more are left out: --limit 0 shows all."] if hidden > 0 else []), *view.notes]
    )
