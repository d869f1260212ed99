"""Why Waterline did something, or did nothing.

A reason is a code and its details. It is worded here alone, so logs, Events, metrics and commands agree.
"""

from enum import StrEnum

from waterline.model.meta import Record

# Details quote objects, whose text can be of any length, and reasons are stored.
_LONGEST_DETAIL = 1000
_SUMS = (
    "by the last {window}, moving it spares {source} {saved} minutes of heat a day and adds {added} on {destination}"
)


class Code(StrEnum):
    """The name, in lower case with dashes, is the public code; `wording` is the sentence."""

    wording: str

    def __new__(cls, code: str, wording: str = "") -> "Code":
        member = str.__new__(cls, code)
        member._value_ = code
        member.wording = wording
        return member

    def __call__(self, **details: object) -> "Reason":
        return Reason(self.value, {name: str(value)[:_LONGEST_DETAIL] for name, value in details.items()})

    # Nodes
    HOT = "hot", "{node} uses {percent}% of its {resource}, above the hot threshold of {threshold}%"
    NO_READING = "no-reading", "{node} has no recent, believable reading of its usage"
    NOT_SUSTAINED = "not-sustained", "it has been hot for {seen} of the {sustain} that `sustain` asks for"
    WARMING_UP = "warming-up", "it is hot only with the extra CPU that new pods use while they warm up: {pods}"
    NOT_HOT = "not-hot", "{node} is no longer hot"
    READING_OUTDATED = "reading-outdated", "a pod has left it since its last reading"
    NOTHING_MOVABLE = "nothing-movable", "none of its pods may be moved; it is used by {users}"
    NO_DESTINATION = "no-destination", "the pods that may be moved have nowhere to go"
    TOO_LITTLE = "too-little", "moving every pod that can move is not enough; it is used by {users}"
    ONLY_OBSERVED = "only-observed", "moves would cool it, in namespaces that only observe"
    HEAT_MAY_PASS = (
        "heat-may-pass",
        "by the last {window}, no further move saves {price} minutes of heat a day, the price of an eviction. "
        "Pods are moved if the heat lasts {patience} (`lookBack`)",
    )
    UNTIL_COOLED = "until-cooled", "pods were moved at once, which shows from the next readings on"
    TOO_BRIEF = "too-brief", "it was not hot for long enough (`sustain`, `judgeBy`)"

    # Relocation
    UNTOLERATED_TAINT = "untolerated-taint", "{node} has the taint {taint}, which the pod does not tolerate"
    NODE_CONDITION = "node-condition", "{node} reports the condition {condition}"
    NODE_AFFINITY_BROKEN = "node-affinity-broken", "{node} no longer matches the pod's node selector or affinity"
    ANTI_AFFINITY_BROKEN = (
        "anti-affinity-broken",
        "it shares {key}={value} with {pod}, against a required anti-affinity",
    )
    SPREAD_BROKEN = "spread-broken", "its topology spread over {key} has a skew of {skew}, and allows {allowed}"
    DUPLICATE = "duplicate", "{node} has {count} replicas of {workload}, and its even share is {share}"
    TOO_MANY_RESTARTS = "too-many-restarts", "it has restarted {count} times (`relocation.maxRestarts`)"
    TOO_OLD = "too-old", "it is older than {age} (`relocation.maxPodAge`)"
    MOVED_ONCE = "moved-once", "it replaces a pod that was moved for its restarts, so another node would not help"
    ONLY_PREEMPTED = "only-preempted", "it is preemptible, and is evicted for heat alone"
    AWAITS_CONSOLIDATION = "awaits-consolidation", "consolidation is emptying {node}"
    NOWHERE_BETTER = "nowhere-better", "no other node would mend that"
    MENDED = "mended", "the reason for the move is gone"
    NOT_MENDED = "not-mended", "the replacement went astray, and {why}"

    # What a move is worth
    PAYS = "pays", f"{_SUMS}, and an eviction must save {{price}}"
    WOULD_NOT_PAY = "would-not-pay", f"{_SUMS}, but an eviction must save {{price}} (`lookBack`)"
    HEAT_LASTS = "heat-lasts", f"the heat has not passed in {{patience}}; {_SUMS}"
    SAVES_TOO_LITTLE = (
        "saves-too-little",
        "by the last {window}, moving it spares its node {saved} minutes of heat a day, "
        "but an eviction must save {price} (`lookBack`)",
    )

    REQUEST_LEARNED = "request-learned", "it has no {resource} request, and {quantity} is recommended for {workload}"

    # Amplification
    AMPLIFIED = "amplified", "the policy divides CPU requests by {ratio}, and the originals are recorded"
    REQUEST_AMPLIFIED = "request-amplified", "it requests {quantity} of CPU in place of {original}"
    GUARANTEED_KEPT = "guaranteed-kept", "the pod is Guaranteed, which a lower request would end"
    CRITICAL_KEPT = "critical-kept", "the line does not hold for a pod of class {priority_class}"
    UNGUARDED = "unguarded", "it would not be placed by real usage, as {why}"

    # Preemptible batch
    PREEMPTIBLE = "preemptible", "profile {profile} runs it in idle room, and evicts it when its node turns hot"
    TOKEN_REQUEST = "token-request", "it requests {token} of CPU, and is expected to use {original}"
    NOT_PREEMPTIBLE = "not-preemptible", "it keeps its requests, as {why}"
    REFUSES_EVICTION = "refuses-eviction", "it or its namespace opts out of evictions with {annotation}"
    NO_LONGER_GUARANTEED = "no-longer-guaranteed", "minimal CPU requests make its pods Burstable instead of Guaranteed"
    EVICTIONS_COUNT = (
        "evictions-count",
        "its pods are preemptible, and evictions use up backoffLimit; Ignore DisruptionTarget in podFailurePolicy",
    )
    PREEMPTED = "preempted", "{pod} gave its room back, and its Job's next pod waits for idle room"
    IN_IDLE_ROOM = "in-idle-room", "it runs in idle room, and requests {saved} less CPU than its author asked for"
    AWAITS_IDLE_ROOM = "awaits-idle-room", "it is preemptible, and waits for {cpu} of idle CPU on a measured node"
    IDLE_ROOM_UNKNOWN = "idle-room-unknown", "node(s) had no reading to show idle room for a preemptible pod"

    # Pods that stay
    RESERVED_NAMESPACE = "reserved-namespace", "Waterline never touches namespace {namespace}"
    NOT_OPTED_IN = "not-opted-in", "namespace {namespace} is not labelled {label}"
    NAMESPACE_MODE = "namespace-mode", "namespace {namespace} is annotated {annotation}"
    INJECT_ONLY = "inject-only", "the policy's optIn.injectOnly is set, so no pod is moved"
    STATIC_POD = "static-pod", "it is a static pod, which belongs to its node"
    DAEMON_POD = "daemon-pod", "it belongs to a DaemonSet, which would put it back"
    NO_OWNER = "no-owner", "no controller would replace it"
    TERMINATING = "terminating", "{what} is being deleted"
    HIGH_PRIORITY = "high-priority", "its priority, {priority}, is above {highest}"
    SYSTEM_CRITICAL = "system-critical", "its priority class, {priority_class}, is critical to the cluster"
    OPTED_OUT = "opted-out", "{what} is annotated {annotation}"
    JOB = "job", "it belongs to a Job, whose work would start again"
    JOB_WOULD_FAIL = "job-would-fail", "an eviction counts as a failure, and one more could fail {workload}"
    RUNS_TO_COMPLETION = (
        "runs-to-completion",
        "its restartPolicy is {policy}, so its work would start again or fail (`protect.runToCompletion`)",
    )
    POD_GROUP = "pod-group", "it belongs to a group of pods that start and restart together: {mark} (`protect.groups`)"
    VOLUME_CLAIM = (
        "volume-claim",
        "it mounts PersistentVolumeClaim {claim}; `protect.claims` or `protect.movableStorageClasses` lets it move",
    )
    PROTECTED_LABELS = "protected-labels", "its labels match {selector} (`protect.labelSelectors`)"
    PROTECTED_KIND = "protected-kind", "it belongs to {owner} (`protect.ownerKinds`)"
    UNREADABLE = "unreadable", "{what} cannot be read in full: {advice}"
    OWNER_UNREADABLE = "owner-unreadable", "{owner} may carry an opt-out, and cannot be read: {advice}"
    REPLICA_CRASHED = "replica-crashed", "{pod} crashed at {at}, and does not count as available until {until}"
    LAST_STEADY = "last-steady", "no other replica of {workload} has stayed Ready for {age} (`minPodAge`)"
    UNKNOWN_OWNER = "unknown-owner", "it is not known how many replicas {owner} should have"
    PINNED = "pinned", "its template names node {node}, so its replacement would go there"
    OTHER_SCHEDULER = "other-scheduler", "the rules of its scheduler, {scheduler}, are not known"
    SINGLE_REPLICA = "single-replica", "it is the only replica of {workload}"
    CANNOT_SURGE = "cannot-surge", "a second pod of {workload} cannot be started first: {why}"
    LOCAL_DATA = "local-data", "its {kind} volume {volume} may hold data that would be lost"
    YOUNG = "young", "it is younger than {age} (`minPodAge`)"
    TEMPLATE_CHANGED = (
        "template-changed",
        "its template's container {container} was edited after the pod was made, so a move would deploy that edit. "
        "Delete the pod to apply it",
    )
    ROLLING = "rolling", "{workload} is rolling out"
    SHORT = "short", "{workload} has {ready} Ready replicas of {present}, and wants {desired}"
    BACKED_OFF = "backed-off", "{workload} is left alone until {until}, since a move failed: {why}"
    MOVED_ENOUGH = "moved-enough", "{workload} has had {moves} moves within an hour, one for each replica"
    EVICTION_IN_DOUBT = "eviction-in-doubt", "an eviction of {pod} may still arrive, so only that replica may move"
    BUDGET = "budget", "PodDisruptionBudget {budget} allows no disruption"
    SEVERAL_BUDGETS = (
        "several-budgets",
        "more than one PodDisruptionBudget selects it ({budgets}), so it cannot be evicted",
    )
    NOT_MEASURED = "not-measured", "there is no recent reading of its usage"
    CANNOT_JUDGE = "cannot-judge", "where it fits cannot be judged: it has {what}"
    TOO_BIG = "too-big", "its {resource} usage alone would put any node over the line"
    NO_ROOM = "no-room", "no other node takes it: {refusals}"
    WOULD_STRAY = "would-stray", "the scheduler would prefer {rival}, which must not take it, to {node}"
    UNSTEERED = (
        "unsteered",
        "it could land on {node}, whose platform, spot status or health rules it out; install the webhook to steer it",
    )
    WOULD_BARELY_HELP = "would-barely-help", "moving it would barely help"
    NOT_NEEDED = "not-needed", "other moves are enough, or a better choice"

    # Pods whose replacement would not run
    REPLACEMENT_REFUSED = "replacement-refused", "the API server would refuse its replacement: {message}"
    LIMIT_WOULD_FALL = (
        "limit-would-fall",
        "{what} would get a {resource} limit of {limit} in its replacement, and {need}: raise it in the template",
    )

    # Nodes that refuse a pod
    OVER_THE_LINE = "over-the-line", "node(s) {resource} usage exceed threshold"
    LEFT_TO_OTHER_SCHEDULER = "left-to-other-scheduler", "node(s) were left to the Pending pods of another scheduler"
    AGGREGATE_OVER_THE_LINE = "aggregate-over-the-line", "node(s) {resource} aggregated usage exceed threshold"
    NODE_UNMEASURED = "node-unmeasured", "node(s) had no recent reading"
    NODE_NOT_READY = "node-not-ready", "node(s) were not ready"
    NODE_PROBLEM = "node-problem", "node(s) reported a problem with condition {condition}"
    OTHER_PLATFORM = "other-platform", "node(s) differed from its present node, whose {label} is {value}"
    NODE_IS_SPOT = "node-is-spot", "node(s) were spot or preemptible, which its present node is not"
    NODE_RECENTLY_HOT = "node-recently-hot", "node(s) were hot within the last {window}"
    NODE_LEAVING = "node-leaving", "node(s) were about to be removed"
    NODE_CORDONED = "node-cordoned", "node(s) were cordoned"
    NODE_TAINTED = "node-tainted", "node(s) had untolerated taint {taint}"
    NODE_NOT_SELECTED = "node-not-selected", "node(s) did not match its node selector or affinity"
    INSUFFICIENT = "insufficient", "node(s) had too little unrequested {resource}"
    PORT_TAKEN = "port-taken", "node(s) had host port {port} in use"
    CLAIM_IN_USE = "claim-in-use", "node(s) could not mount claim {claim}, which another pod uses"
    VOLUME_ELSEWHERE = "volume-elsewhere", "node(s) were out of reach of volume {volume}"
    VOLUME_ZONE = "volume-zone", "node(s) were outside the zone of volume {volume}"
    ATTACH_LIMIT = "attach-limit", "node(s) could attach no more volumes of {driver}"
    SPREAD = "spread", "node(s) did not match its topology spread over {key}"
    POD_AFFINITY = "pod-affinity", "node(s) did not match its pod affinity"
    POD_ANTI_AFFINITY = "pod-anti-affinity", "node(s) did not match its pod anti-affinity"
    REPELLED = "repelled", "node(s) did not match the anti-affinity of other pods"
    OLD_POD_LINGERS = "old-pod-lingers", "node(s) would take it only after the old pod is gone, and others at once"

    # Consolidation
    EMPTYING = "emptying", "{node} is to be emptied, as the cluster can do without it"
    NODE_EMPTIED = "node-emptied", "it has been emptied, and is marked for an autoscaler or a person to remove"
    AWAITS_DRAIN = "awaits-drain", "it has been emptied but for Waterline's own {pods}, so drain it before removal"
    COULD_BE_EMPTIED = "could-be-emptied", "it could be emptied; pods to move: {moves}"
    WOULD_MAKE_WAY = "would-make-way", "it would move to {destination}, to empty {source}"
    NODE_KEPT = "node-kept", "it is not emptied: {why}"
    POD_HOLDS_NODE = "pod-holds-node", "{pod} cannot leave: {why}"
    NO_ROOM_AT_PEAK = "no-room-at-peak", "no other node takes it and stays under the line at its peak"
    NODE_RECEIVES = "node-receives", "it takes pods from the nodes that are emptied"
    NODE_OUT_OF_SERVICE = "node-out-of-service", "it is cordoned, unhealthy, leaving, lately hot or without a reading"
    KEEP_NODES = "keep-nodes", "`keepNodes` asks for {count} in service"
    CONTROL_PLANE_NODE = "control-plane-node", "it belongs to the control plane"
    NODE_NOT_CONSOLIDATED = "node-not-consolidated", "`consolidation.nodeSelector` does not select it"
    NODE_TURNED_HOT = "node-turned-hot", "{node} is hot"
    POD_IS_PENDING = "pod-is-pending", "{pod} is Pending"
    LEFT_UNFINISHED = "left-unfinished", "an earlier run did not finish emptying it"
    CONSOLIDATION_OFF = "consolidation-off", "consolidation is switched off"
    NO_LONGER_EMPTYING = "given-back", "{node} is no longer being emptied"
    NODE_OCCUPIED = "node-occupied", "it is marked empty, but {pod} is on it"
    AWAITS_TERMINATION = "awaits-termination", "it is being emptied, and {pod} has yet to finish terminating"
    STUCK_TERMINATING = "stuck-terminating", "it is still terminating, long after its grace period"
    PENDING_POD_FITS = "pending-pod-fits", "{pod} is Pending, and would take its place there"
    TOO_MANY_MOVES = "too-many-moves", "emptying {node} takes {moves} moves, and the limit `perHour` leaves {left}"
    NOTHING_OPTED_IN = "nothing-opted-in", "no namespace has opted in to having its pods moved"
    MOVES_UNDER_WAY = "moves-under-way", "the move of {pod} has yet to end"
    NODE_UNTAINTED = "node-untainted", "{node} was untainted: {why}"
    COOLDOWN = "cooldown", "consolidation is in cooldown until {until} (`consolidation.rest`), since {why}"
    CONSOLIDATION_HELD = "consolidation-held", "no further node is emptied for now: {why}"
    NONE_TO_EMPTY = "none-to-empty", "no node can be emptied; {node}, the least used, stays: {why}"

    # Moves that wait
    MOVING = "moving", "another replica of {workload} is being moved"
    STATUS_LAGS = "status-lags", "the status of {what} has yet to catch up"
    JUST_CANCELLED = "just-cancelled", "its last move was cancelled a moment ago: {why}"
    AT_LIMIT = "at-limit", "the limit `{limit}` of {count} is reached"
    LEDGER_FULL = "ledger-full", "the ledger has no room to record another move"
    HOURLY_LIMIT = "hourly-limit", "the limit `perHour` of {count} is reached"
    DESTINATION_LOST = "destination-lost", "{node} no longer takes the pod: {why}"
    ROOM_PROMISED = "room-promised", "the room that it needs depends on other moves"
    FEW_FEASIBLE_NODES = "few-roomy-nodes", "only {count} nodes have room, and the scheduler would likely sample none"
    PAUSED = "paused", "moves are paused since {since}{note}: `waterline resume` ends that"
    BREAKER_OPEN = "breaker-open", "moves are stopped until {until}: {why}"
    TOO_MANY_FAILURES = "too-many-failures", "{count} moves failed in a row, the last because {why}"
    OUTSIDE_WINDOW = "outside-window", "it is outside the policy's time windows"
    WEBHOOK_DOWN = "webhook-down", "the webhook is installed but no replica is live, so replacements could come back"
    WEBHOOK_UNREACHABLE = (
        "webhook-unreachable",
        "the webhook is live, but the API server did not reach it for a dry run in namespace {namespace}, "
        "so replacements could come back: check its MutatingWebhookConfiguration, and the path to its port",
    )
    WEBHOOK_SILENT = "webhook-silent", "a webhook replica did not acknowledge the move"
    STALE_CACHE = "stale-cache", "the watch of {path} is not up to date"
    LEDGER_UNREADABLE = "ledger-unreadable", "the ledger cannot be read"
    HISTORY_UNREADABLE = "history-unreadable", "nodes are judged by their history, but {problem}"
    OTHER_ACTOR = "other-actor", "another descheduler, {holder}, holds the Lease"
    STOPPED = "stopped", "the descheduler was told to stop"
    OUT_OF_TIME = "out-of-time", "--max-duration has passed; the next run carries on"

    # How a move ended
    MOVED = "moved", "{pod} has stayed Ready on {node}"
    CAME_BACK = "came-back", "the replacement came back to {node}"
    LANDED_OVER_THE_LINE = "landed-over-the-line", "the replacement landed on {node}, which is not under the line"
    LANDED_UNSUITABLY = (
        "landed-unsuitably",
        "the replacement went astray to {node}, whose platform, spot status or health rules it out",
    )
    NO_REPLACEMENT = "no-replacement", "no replacement was created within {timeout}"
    STAYED_PENDING = "stayed-pending", "the replacement {pod} found no node within {timeout}: {message}"
    NEVER_READY = "never-ready", "{workload} was not back to its full Ready count within {timeout}"
    REPLACEMENT_CRASHED = "replacement-crashed", "the replacement {pod} crashed after it had turned Ready"
    REPLACEMENT_UNSTEADY = "replacement-unsteady", "the replacement {pod} did not stay Ready for {age} (`minPodAge`)"
    HEAT_FOLLOWED = "heat-followed", "the load went to another replica, {pod}, and made {node} hot"
    NOT_REPLACED = "not-replaced", "{workload} has no other Ready pod to stand in for it"
    NOT_WAITING = "not-waiting", "it no longer waits for a scheduler"
    POD_GONE = "pod-gone", "the pod went away before it was evicted"
    WORKLOAD_GONE = "workload-gone", "{workload} was deleted or scaled down"
    EVICTION_REFUSED = "eviction-refused", "the API server refused the eviction: {message}"
    EVICTION_UNCLEAR = "eviction-unclear", "the eviction got no clear answer: {message}"

    # Admission
    SET_BY_POLICY = "set-by-policy", "the pod chose none, and the policy names {value}"
    REQUEST_DEFAULTED = "request-defaulted", "the container requests no {resource}, and the default is {quantity}"
    STEERED = "steered", "the pod replaces {pod}, which is moving to {node}"
    ADMITTED_OUT_OF_SCOPE = "admitted-out-of-scope", "the namespace has not opted in, or is reserved"
    ADMISSION_CACHE_STALE = "admission-cache-stale", "the webhook's copy of {path} may be out of date"
    PART_OF_NODE = "part-of-node", "DaemonSet and mirror pods are left as they are"
    ANNOTATIONS_FULL = "annotations-full", "the pod's annotations leave no room to record a change"
    AUTHOR_CHOSE = "author-chose", "the pod's author chose {value}"
    NODE_CHOSEN = "node-chosen", "the pod names its node, {node}, so no scheduler will find it room"
    SCHEDULER_DOWN = "scheduler-down", "{scheduler} seems to be down: nobody holds the Lease {lease}"
    CLASS_MISSING = "class-missing", "there is no PriorityClass {priority_class}: create it, or change the policy"
    CLASS_BELOW_DEFAULT = "class-below-default", "{priority_class} is lower than the cluster's default class, {default}"
    CLASS_UNLIKE_DEFAULT = (
        "class-unlike-default",
        "{priority_class} would let it preempt pods that the cluster's default class, {default}, does not",
    )
    SCHEDULER_MAY_LACK = "scheduler-may-lack", "the pod uses {feature}, which {scheduler} may not be set up for"
    INIT_REQUEST_CAPPED = (
        "init-request-capped",
        "the init container requests no {resource}, and {quantity} is the most that does not raise the pod's total",
    )
    POD_LEVEL_RESOURCES = "pod-level-resources", "the pod states its resources as a whole, in spec.resources"
    OUTSIDE_LIMIT_RANGE = "outside-limit-range", "it could break the {bound} for {resource} in LimitRange {limit_range}"
    TOO_LARGE_FOR_NODE = "too-large-for-node", "the pod could then request more {resource} than its node can give"
    ENTERS_QUOTA = "enters-quota", "it would bring the pod under ResourceQuota {quota}, which could refuse it"
    QUOTA_NEARLY_USED = "quota-nearly-used", "it would take ResourceQuota {quota} past {percent}% of its {resource}"
    AUTOSCALED_BY_REQUEST = "autoscaled-by-request", "autoscaler {autoscaler} divides {resource} usage by the request"
    INJECTION_DECLINED = "injection-declined", 'the pod is marked waterline.io/inject: "false"'
    CLASS_WITHHELD = "class-withheld", "{priority_class} is only for the namespaces in admission.critical.namespaces"

    # Resizing in place
    LIMIT_RISES = "limit-rises", "container {container} uses {use} of its {limit} limit, which rises to {new_limit}"
    LIMIT_STAYS = "limit-stays", "container {container} uses {use} of its {limit} limit, which is not raised: {why}"
    RESIZE_AT_BOUND = "resize-at-bound", "waterline.io/resize-memory-to allows no more than {bound}"
    RESIZE_RESTARTS = "resize-restarts", "its resizePolicy would restart it"
    RESIZE_OVER_THE_LINE = "resize-over-the-line", "{increase} more would put {node} over the line"
    RESIZE_DOES_NOT_FIT = "resize-does-not-fit", "{node} has less than {increase} of unrequested memory"
    RESIZE_UNDER_WAY = "resize-under-way", "the kubelet has yet to finish the last resize"
    RESIZE_DEFERRED = "resize-deferred", "the kubelet has deferred the last resize until its node has room"
    RESIZE_INFEASIBLE = "resize-infeasible", "the kubelet found the last resize infeasible; recreate the pod"
    RESIZE_COOLING_DOWN = "resize-cooling-down", "it was just raised, and is left alone until {until}"
    RESIZE_REFUSED = "resize-refused", "the API server refused, and is not asked again until {until}: {message}"

    # Recommended requests
    TOO_LITTLE_HISTORY = "too-little-history", "too little history: it takes {hours}h and {readings} readings"
    RAISED_AFTER_OOM = "raised-after-oom", "memory is raised after an OOM kill"
    SCALED_ON_REQUEST = "scaled-on-request", "HPA {autoscaler} scales on {resource}, so that request is not patched"
    TARGET_PATCHED = (
        "target-patched",
        "the {resource} target of HPA {autoscaler} goes from {old}% to {new}%: apply {order}",
    )
    TARGET_NOT_PATCHED = "target-not-patched", "the target of HPA {autoscaler} is not patched, since {why}"
    ABOVE_LIMIT = "above-limit", "the {resource} request stops at its limit: raise the limit"
    NOT_PATCHED = "not-patched", "not patched, since {why}"
    LOSES_GUARANTEED = "loses-guaranteed", "the patch makes its pods Burstable, unless the limits follow"
    OOM_KILLED = "oom-killed", "it was OOM-killed {how}"
    NODE_BOUND = "node-bound", "the {resource} request stops at what a node can give this pod: it needs larger nodes"
    LIMIT_RANGE_BOUND = "limit-range-bound", "the {resource} request is {quantity}, to pass the namespace's LimitRanges"
    PARTLY_PATCHED = "partly-patched", "its {resource} request is not patched, since {why}"
    REQUESTS_RECOMMENDED = (
        "requests-recommended",
        "container {container} requests {present}, and its history suggests {wanted}; see `waterline recommend`",
    )

    # Validation
    REQUESTS_MISSING = "requests-missing", "{containers}: no {requests} request; set resources.requests"
    REQUESTS_MISSING_UNLESS = (
        "requests-missing-unless",
        "{containers}: no {requests} request, unless a LimitRange gives one; set resources.requests",
    )
    REQUESTS_WILL_DEFAULT = (
        "requests-will-default",
        "{containers}: Waterline will request {requests}; set resources.requests to choose your own",
    )
    REQUESTS_WILL_DEFAULT_UNLESS = (
        "requests-will-default-unless",
        "{containers}: Waterline will request {requests}, unless a LimitRange does; set resources.requests",
    )
    SCHEDULER_UNSERVED = (
        "scheduler-unserved",
        "nobody seems to serve scheduler {scheduler}; fix schedulerName, or list it in admission.schedulers",
    )
    SCHEDULER_AWAY = (
        "scheduler-away",
        "scheduler {scheduler} seems to be down (Lease {lease}); remove schedulerName, or pods will wait for it",
    )
    CLASS_RESERVED = (
        "class-reserved",
        "namespace {namespace} may not use {priority_class} (admission.critical); change priorityClassName",
    )
    LIMIT_FAR_ABOVE = (
        "limit-far-above",
        "{who}: {resource} limit {limit} is over {ratio} times the {request} request; bring them closer",
    )
    UNKNOWN_ANNOTATION = "unknown-annotation", "annotation {name} is unknown; {advice}"
    MISPLACED_ANNOTATION = "misplaced-annotation", "annotation {name} has no effect on a {place}; put it on {home}"
    WRONG_VALUE = "wrong-value", '{mark} {name} is "{value}"; write {expected}'


class Reason(Record):
    code: str
    details: dict[str, str] = {}

    def as_json(self) -> dict[str, str]:
        return {"code": self.code, "message": str(self)}

    def __str__(self) -> str:
        try:
            return Code(self.code).wording.format_map(self.details)
        except (ValueError, KeyError):  # stored by another release
            return " ".join([self.code, *(f"{name}={value}" for name, value in self.details.items())])
