"""`waterline recommend`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from cli import options
from insight.output.terminal import Terminal, print_file, print_json, print_lines, showing_progress
from waterline.errors import InputError, WaterlineError


class Form(StrEnum):
    TABLE = "table"
    JSON = "json"
    PATCH = "patch"
    KUSTOMIZE = "kustomize"


def recommend(
    cluster: options.ClusterFlags,
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", metavar="NAME", help="Default: every namespace.")
    ] = None,
    output: Annotated[
        Form | None,
        typer.Option(
            "--output", "-o", help="A table, JSON, kubectl commands, or patches for Git.", show_default="table"
        ),
    ] = None,
    output_dir: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write the patches for Git there, a file for each object.")
    ] = None,
) -> None:
    """Show what each container should request, from days of its usage. It changes nothing.

    \b
    Examples:
      waterline recommend
      waterline recommend --policy prometheus.yaml -o json
      waterline recommend -n shop -o patch > requests.sh
      waterline recommend -n shop -o kustomize > requests.yaml
      waterline recommend --output-dir requests
    """

    from insight.recommend.comparison import Recommendation
    from insight.recommend.folder import write_folder
    from insight.recommend.manifests import manifests, stream_lines
    from insight.recommend.output import print_recommendations, print_remarks, recommendations_json
    from insight.recommend.patches import patch_commands
    from insight.recommend.reading import read_recommendations
    from insight.views.one_namespace import read_permitted_view
    from insight.views.unseen import Unseen
    from insight.views.view import View
    from waterline.kube.client import Api

    output = output or (Form.KUSTOMIZE if output_dir else Form.TABLE)
    if output_dir and output is not Form.KUSTOMIZE:
        raise InputError(f"--output-dir writes patches for Git: leave out -o {output}")
    options.check_namespace(namespace)
    policy = cluster.given_policy()

    async def read(api: Api) -> tuple[View, list[Recommendation]]:
        with showing_progress("Connecting") as progress:
            view = await read_permitted_view(
                api, policy, cluster.state_namespace, namespace, admission=True, progress=progress
            )
            progress("Reading the history of containers")
            return await read_recommendations(api, view, namespace)

    view, found = cluster.run(read)
    if output is Form.JSON:
        return print_json(recommendations_json(view, found, namespace))
    if output is Form.TABLE:
        return print_recommendations(Terminal(), view, found, namespace)
    print_remarks(Terminal(stderr=True), view, found)
    if Unseen.HISTORY in view.unseen:
        raise WaterlineError("there is no patch without the history of containers: see the note above")
    if not view.admission:
        raise WaterlineError("a patch could upset an autoscaler that is not known: get the permission named above")
    if output_dir:
        written = write_folder(output_dir, manifests(found))
        return print_lines(*[f"Wrote {path}" for path in written] or ["There is nothing to patch."])
    if output is Form.KUSTOMIZE:
        return print_file(stream_lines(found))
    if any(each.targets for each in found):
        print_lines("Run these with `sh -e`, so that no target rises after a rollout that failed.", stderr=True)
    # The commands must reach the cluster that was read.
    target = [f"--{flag}={value}" for flag, value in vars(cluster.target).items() if value]
    return print_lines(*patch_commands(found, ["kubectl", *target]))
