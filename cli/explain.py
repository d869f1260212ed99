"""`waterline explain`: why a pod, node or workload fares as it does, and what the webhook would do to a manifest."""

import os
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cli import options
from insight.output.terminal import Terminal, print_json
from waterline.documents.limits import MANIFEST
from waterline.errors import InputError

if TYPE_CHECKING:
    from insight.views.view import View

_NO_CLUSTER = (
    "No cluster was read, as there is no kubeconfig. Only the file's namespaces, priority classes, quotas, "
    "LimitRanges and autoscalers count, and no scheduler's Lease is held."
)


def explain(
    cluster: options.ClusterFlags,
    what: Annotated[
        list[str] | None, typer.Argument(metavar="KIND NAME", help="pod, node or workload, and its name.")
    ] = None,
    files: Annotated[
        list[Path] | None,
        typer.Option("--filename", "-f", metavar="FILE", help="A manifest; - for standard input. Repeatable."),
    ] = None,
    namespace: Annotated[
        str | None,
        typer.Option("--namespace", "-n", metavar="NAME", help="The object's; with -f, of those that name none."),
    ] = None,
    assume_all_labelled: Annotated[
        bool, typer.Option("--assume-all-labelled", help="Answer as if every namespace had opted in.")
    ] = False,
    snapshot: options.FromSnapshot = None,
    output: options.Output = options.Format.TABLE,
) -> None:
    """Say why a pod was moved, is not moved or is Pending, and what the webhook would do. Changes nothing.

    \b
    waterline explain pod shop/web-0
    waterline explain node worker-3
    waterline explain deploy/web -n shop
    waterline explain workload web --from snapshot.json
    helm template ./chart | waterline explain -f - -n shop
    """
    from cli.viewing import load_view
    from insight.explain import lookup, one_namespace
    from insight.explain.documents import read_objects
    from insight.explain.manifests import Manifest
    from insight.views.assumptions import as_if_labelled
    from insight.views.events import EXPIRY_NOTE
    from insight.views.one_namespace import NamespaceView
    from waterline.kube.credentials import context_namespace

    if bool(what) == bool(files):
        raise InputError("give either an object, as in `waterline explain pod NAME`, or a manifest with -f FILE")
    if files:
        read = [options.read_file(file, MANIFEST) for file in dict.fromkeys(files)]
        objects = [each for name, content in read for each in read_objects(content, name)]
        source = ", ".join(name for name, _ in read)
        if snapshot or cluster.kubeconfig or cluster.context or _has_credentials():
            if not (namespace or snapshot):
                namespace = context_namespace(cluster.target)
            view = load_view(cluster, snapshot, admission=True, namespace=namespace)
        else:
            view = _without_cluster(cluster.policy_file, cluster.state_namespace)
        manifest = Manifest(objects, source, namespace or "default", view)
        found = manifest.explanations()
        if isinstance(view, NamespaceView):
            found = [one_namespace.qualified(each, view) for each in found]
        notes = [*([] if found else [f"There is no pod or workload in {source}."]), *manifest.notes(), *view.notes]
        as_json: dict[str, object] = {"objects": [each.as_json() for each in found]}
    else:
        question = lookup.Question.parse(what or [], namespace)
        view = load_view(cluster, snapshot, admission=question.kind != "node", namespace=question.namespace)
        view = as_if_labelled(view, [], everywhere=assume_all_labelled)
        found, notes = [lookup.explain(question, view)], list(view.notes)
        if isinstance(view, NamespaceView):
            notes.append(EXPIRY_NOTE)
        as_json = found[0].as_json()
    if output is options.Format.JSON:
        print_json({**as_json, "notes": notes, "unseen": view.unseen})
        return
    console = Terminal()
    for each in found:
        each.print(console)
    for note in notes:
        console.print(f"Note: {note}", style="dim")


def _has_credentials() -> bool:
    named = os.environ.get("KUBECONFIG") or "KUBERNETES_SERVICE_HOST" in os.environ
    return bool(named) or (Path.home() / ".kube" / "config").exists()


def _without_cluster(policy_file: Path | None, state_namespace: str) -> "View":
    from descheduler.state.situation import Situation
    from insight.views.view import View
    from waterline.ledger.entries import EMPTY
    from waterline.model.cluster import Cluster
    from waterline.model.namespaces import Scope
    from waterline.policy import load_policy
    from waterline.usage.readings import Readings

    policy = load_policy(policy_file)
    situation = Situation(Cluster(), Readings({}, {}), EMPTY, policy, Scope.of(policy, state_namespace), time.time())
    return View(situation, "no cluster", notes=(_NO_CLUSTER,))
