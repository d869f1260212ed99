"""The demo's story, one function for each step.

A step acts through helm, kubectl or a `waterline` command, reads the result back from the cluster, and checks it
before it says so. One that does not come out as told raises SandboxError.
"""

import json
import shlex
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from sandbox import Sandbox, SandboxError, chart, objects
from sandbox.demo import scene
from sandbox.demo.burst import run_burst
from sandbox.demo.logs import PARTS
from sandbox.demo.moves import Commentary, has_settled, is_ready
from sandbox.demo.nodes import NodeCpu, read_nodes
from sandbox.demo.scene import NAMESPACE
from sandbox.demo.screen import Screen
from sandbox.host.programs import program
from sandbox.objects import Object
from waterline.names import DEFAULT_SCHEDULER, OPT_IN_LABEL, OPT_IN_VALUE
from waterline.policy import load_policy

_OPT_IN = f"{OPT_IN_LABEL}={OPT_IN_VALUE}"
_OPT_OUT = f"{OPT_IN_LABEL}-"
_UNTOUCHED = {"scheduler": DEFAULT_SCHEDULER, "priority class": "none", "requests": "none"}


class Story:
    """What the steps share."""

    def __init__(self, box: Sandbox, screen: Screen) -> None:
        self.box = box
        self.screen = screen
        self.policy_file = box.workspace.write("policy.yaml", yaml.safe_dump(scene.POLICY, sort_keys=False))
        policy = load_policy(self.policy_file)
        self.line = policy.scheduling.thresholds.cpu
        self.hot = policy.descheduling.thresholds.cpu
        self.before: list[NodeCpu] = []

    def hot_among(self, nodes: Sequence[NodeCpu]) -> list[NodeCpu]:
        return [node for node in nodes if node.used_percent > self.hot]


def tell(story: Story) -> None:
    for step in (meet_the_cluster, install, opt_in, run_hot, burst, plan, move, compare, opt_out):
        step(story)


def meet_the_cluster(story: Story) -> None:
    box = story.box
    story.screen.step("A cluster starts")
    scene.add_nodes(box)
    box.add_namespace(NAMESPACE)
    story.screen.say(
        f"Kubernetes {box.get('/version')['gitVersion']} runs on this machine: a real API server, controller manager "
        f"and scheduler. Its {len(box.items('/api/v1/nodes'))} nodes and their load are simulated."
    )


def install(story: Story) -> None:
    story.screen.step("Waterline is installed")
    _helm(story, "install", dry_run=True)
    story.box.await_waterline()
    pods = Counter(pod["spec"]["containers"][0]["name"] for pod in story.box.pods(chart.NAMESPACE))
    story.screen.say(
        f"Its pods run as local processes: {', '.join(f'{count} {part}' for part, count in pods.items())}. "
        f"The descheduler only watches for now. {scene.SCHEDULER} is the stock one, with an extender."
    )


def opt_in(story: Story) -> None:
    story.screen.step("A namespace opts in")
    before = _settings(_try_pod(story.box, "before-label"))
    _expect(before == _UNTOUCHED, f"a pod was changed before its namespace was labelled: {before}")
    _label(story, _OPT_IN)
    after = _settings(_try_pod(story.box, "after-label"))
    as_told = (after["scheduler"], after["priority class"]) == (scene.SCHEDULER, scene.PRIORITY_CLASS)
    _expect(as_told and after["requests"] != "none", f"a pod in the labelled namespace got only {after}")
    story.screen.say("The same bare pod, created before and after. Both were scheduled and ran.")
    story.screen.rows([("", "before", "after"), *((name, before[name], after[name]) for name in before)])


def run_hot(story: Story) -> None:
    story.screen.step("Some nodes run hot, although their requests look fine")
    scene.open_shop(story.box)
    replicas = Counter(pod["metadata"]["labels"]["app"] for pod in story.box.pods(NAMESPACE))
    story.screen.say(f"The shop's pods start: {', '.join(f'{count} {app}' for app, count in replicas.items())}.")
    story.before = read_nodes(story.box)
    story.screen.use_and_requests(story.before, story.line, story.hot)
    hot = story.hot_among(story.before)
    emptiest = sorted(story.before, key=lambda node: node.requested_percent)[: len(hot)]
    _expect(bool(hot) and set(hot) == set(emptiest), "the nodes with the least requested are not the hot ones")
    story.screen.say(f"{len(hot)} nodes are hot. Kubernetes sees only requests, so they look the emptiest.")


def burst(story: Story) -> None:
    box, screen = story.box, story.screen
    screen.step("A burst of pods arrives, without Waterline and with it")
    box.add_namespace(scene.SALE_NAMESPACE)
    plain = run_burst(box)
    screen.say(f"{len(plain.landed_on)} pods start at once, and are deleted again. Then the same, with the label:")
    _label(story, _OPT_IN, scene.SALE_NAMESPACE)
    aware = run_burst(box)
    schedulers = (plain.schedulers, aware.schedulers)
    _expect(schedulers == ({DEFAULT_SCHEDULER}, {scene.SCHEDULER}), f"the bursts were placed by {schedulers}")
    titles = (f"CPU used: {DEFAULT_SCHEDULER}", f"CPU used: {scene.SCHEDULER}")
    screen.side_by_side(titles, plain.nodes, aware.nodes, story.line, story.hot)
    hot = {node.name for node in story.hot_among(story.before)}
    plain_on_hot, aware_on_hot = (sum(node in hot for node in each.landed_on) for each in (plain, aware))
    fullest = max(node.used_percent for node in aware.nodes if node.name in aware.landed_on)
    _expect(plain_on_hot > 0, "the default scheduler avoided the hot nodes")
    _expect(fullest <= story.line, f"a node that the extender chose is at {fullest:.0f}%")
    screen.say(
        f"The default scheduler put {plain_on_hot} of them on hot nodes. With the extender it was {aware_on_hot}, "
        f"and the fullest node that took any is at {fullest:.0f}%."
    )


def plan(story: Story) -> None:
    story.screen.step("Waterline plans the moves")
    story.screen.command("waterline", "deschedule", "--once", "--dry-run")
    moves = _dry_run(story)["moves"]
    hot = {node.name for node in story.hot_among(story.before)}
    _expect({each["from"] for each in moves} == hot, f"the plan's {len(moves)} moves are not off {_list(hot)}")
    story.screen.rows([(each["pod"], f"{each['from']} -> {each['to']}") for each in moves])
    story.screen.say("Each pod has a destination before any is evicted.")


def move(story: Story) -> None:
    box, screen = story.box, story.screen
    screen.step("It moves pods, workload by workload")
    with box.observe() as seen:
        _helm(story, "upgrade", dry_run=False)
        commentary = Commentary(box, seen, screen)

        def cooled() -> bool:
            commentary.catch_up()
            return bool(seen.evicted) and not story.hot_among(read_nodes(box)) and has_settled(box)

        box.wait(cooled, "the descheduler to cool the nodes", 90)
    commentary.catch_up()
    deleted, landed = ([pod for pod in pods if pod.namespace == NAMESPACE] for pods in (seen.deleted, seen.landed))
    _expect(deleted == seen.evicted, "a pod was deleted without an eviction")
    whole = len(landed) == len(seen.evicted) and all(map(is_ready, box.pods(NAMESPACE)))
    _expect(whole, "not every evicted pod has a Ready replacement")
    most_down = max(down for (namespace, _), down in seen.most_down.items() if namespace == NAMESPACE)
    _expect(most_down == 1, f"{most_down} replicas of one workload were down at once")
    screen.say(
        f"{len(seen.evicted)} pods of {len({pod.app for pod in seen.evicted})} workloads moved. "
        f"A watch on the API server never saw more than {most_down} replica of a workload down."
    )


def compare(story: Story) -> None:
    story.screen.step("Before and after")
    story.box.wait_for_readings()
    after = read_nodes(story.box)
    story.screen.side_by_side(("CPU used before", "CPU used after"), story.before, after, story.line, story.hot)
    _expect(not (hot := story.hot_among(after)), f"still hot: {_list({node.name for node in hot})}")
    took_pods = [new for old, new in zip(story.before, after, strict=True) if new.used_percent > old.used_percent + 1]
    _expect(all(node.used_percent <= story.line for node in took_pods), "a node that took pods crossed the line")
    story.screen.say("No node is hot, and the nodes that took pods are under the line.")


def opt_out(story: Story) -> None:
    box, screen = story.box, story.screen
    screen.step("The label is removed, and Waterline lets go")
    _label(story, _OPT_OUT)
    settings = _settings(_try_pod(box, "label-removed"))
    _expect(settings == _UNTOUCHED, f"a pod was changed after the label was removed: {settings}")
    screen.say("A new pod is left as it was written:")
    screen.rows(list(settings.items()))

    with box.observe() as seen:
        scene.raise_traffic(box)
        hot = story.hot_among(read_nodes(box))
        _expect(bool(hot), "more traffic made no node hot")
        heat = (f"{node.name} is hot again, at {node.used_percent:.0f}%." for node in hot)
        screen.say(" ".join(["Traffic grows.", *heat]))
        screen.command("waterline", "deschedule", "--once", "--dry-run")
        report = _dry_run(story)
    _expect(not seen.deleted, f"{len(seen.deleted)} pods were removed from a namespace without the label")
    staying = [pod for node in report["hotNodes"] for pod in node["staying"]]
    reasons = {pod["code"] for pod in staying if pod["pod"].startswith(f"{NAMESPACE}/")}
    _expect(reasons == {"not-opted-in"}, f"the hot node's pods stayed for other reasons: {_list(reasons)}")
    screen.say(f"{len(seen.evicted)} pods were evicted: their namespace has not opted in.")


def hand_over(story: Story, logs: Path) -> None:
    """Say how to reach the cluster, have it cooled, heat a node and read the logs in the folder `logs`."""
    story.screen.heading("Your turn")
    story.screen.say("A node is still hot, and the label will have it cooled. Paste this into another terminal:")
    programs = (program("kubectl"), program("helm"), Path(sys.executable))
    folders = dict.fromkeys(shlex.quote(str(path.parent)) for path in programs)
    story.screen.to_paste(
        [
            f"export KUBECONFIG={shlex.quote(str(story.box.kubeconfig))}",
            f'export PATH={":".join(folders)}:"$PATH"',
            f"POLICY={shlex.quote(str(story.policy_file))}",
            f"LOGS={shlex.quote(str(logs))}",
            f"helm list -n {chart.NAMESPACE}",
            "kubectl top nodes",
            'waterline deschedule --once --dry-run --policy "$POLICY"',
            f"kubectl label namespace {NAMESPACE} {_OPT_IN}",
            f"kubectl get pods -n {NAMESPACE} -o wide --watch",
        ]
    )
    story.screen.say("PATH gains the sandbox's kubectl and helm, and this waterline. POLICY is the demo's policy file.")
    story.screen.say(
        "To heat a node, run a pod on it that is annotated with the cores that it uses. Delete it to stop:"
    )
    on_node = shlex.quote(json.dumps({"spec": {"nodeName": scene.NODE_TO_HEAT}}))
    story.screen.to_paste(
        [
            f"kubectl run heater --image=heater --annotations=sandbox.waterline.io/cpu=2 --overrides={on_node}",
            "kubectl delete pod heater",
        ]
    )
    story.screen.say(
        "kubectl logs does not work on simulated nodes. Each component's log is a file; add -f to follow it:"
    )
    story.screen.to_paste([f'tail "$LOGS/{part}.log"' for part in PARTS])


def _expect(holds: bool, otherwise: str) -> None:
    if not holds:
        raise SandboxError(f"the demo did not come out as told: {otherwise}")


def _list(names: set[str]) -> str:
    return ", ".join(sorted(names)) or "none"


def _helm(story: Story, verb: str, *, dry_run: bool) -> None:
    setting = f"descheduler.dryRun={json.dumps(dry_run)}"
    story.screen.command("helm", verb, chart.RELEASE, "manifests/chart", "...", "--set", setting)
    values = story.box.workspace.write("values.json", json.dumps({"policy": scene.POLICY}))
    place = ("--namespace", chart.NAMESPACE, "--create-namespace")
    story.box.helm(verb, chart.RELEASE, chart.CHART, *place, "--values", values, "--set", setting)


def _label(story: Story, change: str, namespace: str = NAMESPACE) -> None:
    words = ("label", "namespace", namespace, change)
    story.screen.command("kubectl", *words)
    story.box.kubectl(*words)

    # The API server and the webhook each learn of a label through a watch, and the scheduler is named once it leads.
    def in_effect() -> bool:
        probe = story.box.create(objects.pod(namespace, "probe"), dry_run=True)
        return bool(probe["spec"]["schedulerName"] == scene.SCHEDULER) == (change == _OPT_IN)

    story.box.wait(in_effect, f"the label {change} to take effect", 20)


def _try_pod(box: Sandbox, name: str) -> Object:
    """A bare pod as it was once it ran. It is gone again on return."""
    pod = objects.pod(NAMESPACE, name, annotations={"sandbox.waterline.io/start-delay": "0s"})
    path = box.path_of(pod)
    box.create(pod)
    ran: Object = box.wait(lambda: found if is_ready(found := box.get(path)) else None, f"pod {name} to run", 30)
    box.delete(path)
    box.wait(lambda: not box.find(path), f"pod {name} to go")
    return ran


def _settings(pod: Object) -> dict[str, str]:
    spec = pod["spec"]
    requests = spec["containers"][0]["resources"].get("requests", {})
    return {
        "scheduler": spec["schedulerName"],
        "priority class": spec.get("priorityClassName", "none"),
        "requests": ", ".join(f"{resource} {amount}" for resource, amount in requests.items()) or "none",
    }


def _dry_run(story: Story) -> Any:
    done = story.box.waterline("deschedule", "--once", "--dry-run", "-o", "json", "--policy", story.policy_file)
    _expect(done.returncode == 0, f"the descheduler exited with status {done.returncode}:\n{done.stderr.strip()}")
    return json.loads(done.stdout)
