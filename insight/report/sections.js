// What each section shows. An amount is [millicores, bytes], or null if it was not measured.

const CPU = 0;
const SMALLEST_BLOCK_PERCENT = 0.6;
let resource = CPU;

const chosen = (amount) => (amount ? amount[resource] : null);
const share = (amount, size) => (amount ? (100 * chosen(amount)) / (chosen(size) || Infinity) : null);
const percent = (value) => (value === null ? "–" : `${Math.round(value)}%`);
const rounded = (value) => count(Number(value.toFixed(value < 100 ? 1 : 0)));
const has = (query, ...texts) => texts.some((text) => text.toLowerCase().includes(query));

function quantity(value) {
  if (value === null) return "–";
  if (resource === CPU) return value < 1000 ? `${value}m` : `${rounded(value / 1000)} CPU`;
  const power = Math.min(5, Math.floor(Math.log2(Math.max(value, 1)) / 10));
  return `${rounded(value / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power]}`;
}

function money(value, { currency }) {
  if (value === null) return "unpriced";
  const number = value.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });
  return /\p{L}$/u.test(currency ?? "") ? `${number} ${currency}` : `${currency ?? ""}${number}`;
}

const textColumn = (title, value, kind = "name") => ({ title, kind, value });
const numberColumn = (title, value, format) => ({ title, kind: "number", value, cell: (row) => format(value(row)) });

function costColumn(costs) {
  const cell = (row) => money(row.costPerMonth, costs) + (row.costPerMonth !== null && row.unpricedPods ? " + unpriced" : "");
  return { ...numberColumn("Cost a month", (row) => row.costPerMonth), cell };
}

const wasteColumn = (costs) =>
  numberColumn("Waste a month", (row) => row.wastePerMonth, (value) => (value === null ? "–" : money(value, costs)));

function block(className, side, percentage, title) {
  const made = Object.assign(element("i", className), { title });
  made.style[side] = `${Math.max(0, Math.min(percentage, 100))}%`;
  return made;
}

function bar(className, label, blocks) {
  return Object.assign(element("div", className, ...blocks), { role: "img", ariaLabel: label });
}

const podsOf = (node) => node.pods.map(([name, use, requested]) => ({ name, use, requested }));

function podBlocks(node) {
  const pods = podsOf(node).filter((pod) => share(pod.use, node.size) >= SMALLEST_BLOCK_PERCENT);
  pods.sort((a, b) => chosen(b.use) - chosen(a.use));
  const ofPods = pods.reduce((sum, pod) => sum + share(pod.use, node.size), 0);
  const ofNode = Math.min(share(node.use, node.size), 100);
  // Pods and nodes are read at different instants. The bar must end at the node's own reading.
  const scale = Math.min(1, ofNode / ofPods);
  const blocks = pods.map((pod) => {
    const [use, requested] = [chosen(pod.use), chosen(pod.requested)];
    const kind = use > requested ? "over" : use * 2 < requested ? "low" : "fair";
    const title = `${pod.name}: uses ${quantity(use)}, requests ${quantity(requested)}`;
    return block(kind, "width", scale * share(pod.use, node.size), title);
  });
  return [...blocks, block("rest", "width", ofNode - ofPods, "System, small and unmeasured pods")];
}

function nodeBar(node) {
  const [requested, line, hot] = [node.requested, node.line, node.hot].map((amount) => share(amount, node.size));
  return bar("node bar", `The line is at ${percent(line)}, and hot is above ${percent(hot)}`, [
    ...(node.use ? podBlocks(node) : []),
    block("requests", "width", requested, `Requested: ${percent(requested)}`),
    block("line", "left", line, `The line: ${percent(line)}`),
    block("hot", "left", hot, `Hot: above ${percent(hot)}`),
  ]);
}

function podListing(node) {
  const columns = [
    textColumn("Pod", (pod) => pod.name),
    numberColumn("Used", (pod) => chosen(pod.use), quantity),
    numberColumn("Requested", (pod) => chosen(pod.requested), quantity),
  ];
  return new Listing({ rows: podsOf(node), columns, sortBy: "Used", empty: "No pods." }).show("");
}

function nodeListing({ nodes, costs }) {
  const state = (node) => element("span", node.state === "hot" ? "alarm" : "quiet", node.state);
  const columns = [
    textColumn("Node", (node) => node.name),
    { ...textColumn("State", (node) => node.state, "word"), cell: state },
    { title: "Pods by usage", kind: "chart", cell: nodeBar },
    numberColumn("Used", (node) => share(node.use, node.size), percent),
    numberColumn("Requested", (node) => share(node.requested, node.size), percent),
    numberColumn("Size", (node) => chosen(node.size), quantity),
    numberColumn("Pods", (node) => node.pods.length, count),
    ...(costs ? [costColumn(costs)] : []),
  ];
  const matches = (node, query) =>
    node.state === query || has(query, node.name) || node.pods.some(([name]) => has(query, name));
  return new Listing({ rows: nodes, columns, sortBy: "Used", empty: "No nodes.", detail: podListing, matches });
}

// To the scale of its own page: one giant elsewhere would leave every bar here a sliver.
function workloadBar(workload, page) {
  if (!workload.use) return element("span", "quiet", "no reading");
  const largest = Math.max(1, ...page.flatMap((each) => [chosen(each.use), chosen(each.requested)]));
  const amounts = [workload.use, workload.waste, workload.requested];
  const [use, waste, requested] = amounts.map((amount) => (100 * chosen(amount)) / largest);
  return bar("bar", "Requested against used", [
    block("fair", "width", Math.min(use, requested), "Used"),
    block("unused", "width", waste, "Requested, not used"),
    block("over", "width", use - requested, "Used above the request"),
  ]);
}

function workloadListing({ workloads, costs }) {
  const measured = (workload) => `${count(workload.measured)} of ${count(workload.pods)}`;
  const columns = [
    textColumn("Workload", (workload) => workload.name),
    { title: "Requested against used", kind: "chart", cell: workloadBar },
    numberColumn("Used", (workload) => chosen(workload.use), quantity),
    numberColumn("Requested", (workload) => chosen(workload.requested), quantity),
    numberColumn("Waste", (workload) => chosen(workload.waste), quantity),
    { ...numberColumn("Pods measured", (workload) => workload.pods), cell: measured },
    ...(costs ? [costColumn(costs), wasteColumn(costs)] : []),
  ];
  const matches = (workload, query) => has(query, workload.name);
  return new Listing({ rows: workloads, columns, sortBy: "Waste", empty: "No workloads.", matches });
}

function changeColumn(title, before, after) {
  const value = (row, key) => (row[key] ?? { cpu: 0, memory: 0 })[resource === CPU ? "cpu" : "memory"];
  const cell = (row) => (row[before] ? `${percent(value(row, before))} → ${percent(value(row, after))}` : "");
  return { title, kind: "word", value: (row) => value(row, before), cell };
}

function moveListing({ plan }) {
  const rows = plan.moves.map((move, index) => ({ ...move, step: index + 1, pod: `${move.namespace}/${move.pod}` }));
  const columns = [
    numberColumn("#", (move) => move.step, count),
    textColumn("Pod", (move) => move.pod),
    numberColumn("Uses", (move) => chosen([move.cpuMillis, move.memoryBytes]), quantity),
    textColumn("From", (move) => move.from),
    changeColumn("Its usage", "fromBefore", "fromAfter"),
    textColumn("To", (move) => move.to ?? "preempted"),
    changeColumn("Its usage", "toBefore", "toAfter"),
  ];
  const matches = (move, query) => has(query, move.pod, move.from, move.to ?? "");
  return new Listing({ rows, columns, sortBy: "#", descending: false, empty: "No moves are planned.", matches });
}

function reasonListing(node) {
  const columns = [textColumn("Pod", (each) => each.pod), textColumn("Why it stays", (each) => each.message)];
  return new Listing({ rows: node.staying, columns, sortBy: "Pod", descending: false, empty: "No pods." }).show("");
}

function stayingListing({ plan }) {
  const why = (node) => `${node.reason.message}, and stays hot: ${node.staysHot.message}.`;
  const columns = [
    textColumn("Node", (node) => node.name),
    changeColumn("Its usage", "before", "after"),
    textColumn("Why", why),
  ];
  const matches = (node, query) =>
    has(query, node.name, why(node)) || node.staying.some((each) => has(query, each.pod, each.message));
  const rows = plan.hotNodes.filter((node) => node.staysHot);
  return new Listing({ rows, columns, sortBy: "Its usage", empty: "No node stays hot.", detail: reasonListing, matches });
}

// The words and the fill of each state. All but the first are kinds of blocker too.
const STATES = {
  movable: ["could move", "fair"],
  passing: ["for the moment", "low"],
  lasting: ["until you act", "over"],
  permanent: ["for good", "rest"],
};
const loadShare = (tally) => chosen([tally.cpuPercent, tally.memoryPercent]);
const workloadCount = (number) => `${count(number)} workload${number === 1 ? "" : "s"}`;
const fewOf = (names, most) =>
  names.slice(0, most).join(", ") + (names.length > most ? ` and ${count(names.length - most)} more` : "");

function stateChart(movability) {
  const parts = Object.entries(STATES).map(([state, [words, fill]]) => {
    const tally = movability[state];
    const [name, load] = [state === "movable" ? words : `blocked ${words}`, loadShare(tally)];
    return { fill, load, text: `${name}: ${percent(load)}, ${workloadCount(tally.workloads)}` };
  });
  const blocks = parts.map((part) => block(part.fill, "width", part.load, part.text));
  return [
    bar("bar", "The load by whether it could move", blocks),
    element("ul", "legend", ...parts.map((part) => element("li", "", element("i", part.fill), part.text))),
  ];
}

function remedyListing(blocker) {
  const columns = [
    numberColumn("Workloads", (remedy) => remedy.workloads.length, count),
    textColumn("Largest", (remedy) => fewOf(remedy.workloads, 5)),
    textColumn("Remedy", (remedy) => remedy.text),
  ];
  return new Listing({ rows: blocker.remedies, columns, sortBy: "Workloads" }).show("");
}

function blockerListing({ movability }) {
  const remedy = ({ remedies: [first, ...others] }) =>
    others.length ? `For ${fewOf(first.workloads, 1)}: ${first.text}. Others differ.` : first.text;
  const alone = (each) => (each.kind === "lasting" ? loadShare(each.alone) : null);
  const columns = [
    textColumn("Blocker", (each) => each.code, "word"),
    textColumn("Blocks", (each) => STATES[each.kind][0], "word"),
    numberColumn("Workloads", (each) => each.workloads, count),
    numberColumn("Load", loadShare, percent),
    numberColumn("Freed by this alone", alone, percent),
    textColumn("Remedy", remedy),
  ];
  const matches = (each, query) =>
    has(query, each.code) || each.remedies.some(({ text, workloads }) => has(query, text, workloads.join("\n")));
  const rows = movability.blockers;
  return new Listing({ rows, columns, sortBy: "Load", empty: "Nothing is blocked.", detail: remedyListing, matches });
}

function ownBlockerListing(workload) {
  const columns = [
    textColumn("Blocks", (each) => STATES[each.kind][0], "word"),
    textColumn("Why", (each) => each.message),
    textColumn("Remedy", (each) => each.remedy),
  ];
  return new Listing({ rows: workload.blockers, columns, sortBy: "Blocks" }).show("");
}

function blockedListing({ movability }) {
  const name = (each) => `${each.namespace}/${each.workload}`;
  const codes = (each) => [...new Set(each.blockers.map(({ code }) => code))].join(", ");
  const columns = [
    textColumn("Workload", name),
    textColumn("Blocked", (each) => (each.state === "movable" ? "some pods only" : STATES[each.state][0]), "word"),
    numberColumn("Used", (each) => chosen([each.cpuMillis, each.memoryBytes]), quantity),
    textColumn("All its blockers", codes),
  ];
  const matches = (each, query) => has(query, name(each), codes(each));
  const rows = movability.workloads.filter((each) => each.blockers.length);
  const empty = "No workload is blocked.";
  return new Listing({ rows, columns, sortBy: "Used", empty, detail: ownBlockerListing, matches });
}

function savingListing({ plan }) {
  const subject = (each) => (each.namespace ? `${each.namespace}/${each.pod ?? each.workload}` : (each.node ?? "cluster"));
  const columns = [
    textColumn("Feature", (each) => each.feature),
    textColumn("Object", subject),
    textColumn("What", (each) => each.message),
  ];
  const matches = (each, query) => has(query, each.feature, subject(each), each.message);
  const empty = "None of these features has anything to show.";
  return new Listing({ rows: plan.savings, columns, sortBy: "Feature", descending: false, empty, matches });
}

// By the id of a <section> in page.html. A new section is an entry here, one there, and its rows in data.py.
const SECTIONS = {
  nodes: nodeListing,
  workloads: workloadListing,
  moves: moveListing,
  staying: stayingListing,
  blockers: blockerListing,
  blocked: blockedListing,
  savings: savingListing,
};
