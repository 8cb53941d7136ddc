// The views of one machine and of one card. `scope` has their cards.

const share = (ratio) => (ratio ? `${(100 * ratio).toFixed(0)}%` : "");
const lag = (ratio) => (ratio ? percent(100 * (ratio - 1)) : "");
const entriesOf = (card) => data.entries.flatMap((entry, e) => (entry.device_id === card.id ? [e] : []));
const driversOf = (card) => unique(entriesOf(card).map((e) => data.entries[e].driver).filter(Boolean)).join(", ");
const number = (text, className = "") => el("td", { className: `number ${className}` }, text);
const plainTable = (titles, rows) => pagedTable(titles.map((title) =>
  el("th", { className: title.startsWith(">") ? "number" : "" }, title.replace(">", ""))), rows, (cells) =>
  el("tr", {}, cells.map((cell) => (cell?.tagName === "TD" ? cell : el("td", {}, cell)))), 60);

function drawCard(section) {
  const [card] = scope;
  section.firstChild.replaceChildren(card.place, " ", stateBadge(card.state));
  const facts = {
    Model: card.device, Machine: el("a", { href: machineLink(card.machine) }, card.machine), Serial: card.serial,
    "Part number": card.part_number, VBIOS: card.vbios, [card.id.startsWith("GPU-") ? "UUID" : "Id"]: card.id,
    "PCI address": card.pci_address, Driver: driversOf(card), "Last measured": card.measured ? `${card.measured} UTC` : "unknown",
  };
  const rows = partsOf([card]).map((part) => {
    const [{ claim, of_peers: ofPeers }, level] = [card.parts[part], levelOf(card, part)];
    return [el("a", { href: partLink(card, part) }, part), [el("span", { className: `cell ${level}` }), " ", claim ?? LEVELS[level]], number(lag(ofPeers))];
  });
  section.append(el("div", { className: "pair" },
    el("dl", {}, Object.entries(facts).filter(([, value]) => value).flatMap(([name, value]) => [el("dt", {}, name), el("dd", {}, value)])),
    rows.length > 0 && plainTable(["Part", "Verdict", ">Median against peers"], rows)));
}

function drawMachine(section) {
  section.firstChild.replaceChildren(scope[0].machine, " ", stateBadge(Object.keys(STATES)[gravity(scope)]));
  const parts = partsOf(scope);
  const cell = (card, part) => levelOf(card, part) && el("a", { href: partLink(card, part), className: "whole", title: card.parts[part]?.claim ?? "" },
    el("span", { className: `cell ${levelOf(card, part)}` }), " ", lag(card.parts[part]?.of_peers));
  section.append(plainTable(["Card", "Verdict", ...parts, "Serial and UUID", "Driver", "Measured, UTC"], scope.map((card) => [
    [el("a", { href: cardLink(card.id) }, card.place), el("small", {}, words(card.device, card.pci_address))], stateBadge(card.state),
    ...parts.map((part) => cell(card, part)), [card.serial, el("small", {}, card.id)], driversOf(card), card.measured,
  ])), note("Each figure is the median of the part's readings against healthy peers."));
}

function drawOwnFindings(section) {
  const ids = new Set(scope.map((card) => card.id));
  const own = data.attention.by_card.filter((group) => ids.has(group.device_id));
  if (!own.length) return "";
  section.append(findingsTable(own));
}

function drawStanding(section) {
  const rows = scope[0].headlines.map(([point, backend, value, ofPeers, ofLimit]) =>
    [[point, el("small", {}, backend)], number(value), number(lag(ofPeers)), number(share(ofLimit))]);
  if (!rows.length) return "";
  section.append(plainTable(["Best reading of the newest run", ">Value", ">Against peers", ">Of the hardware's limit"], rows));
}

function drawBenchmarks(section) {
  const firsts = scope.map((card) => entriesOf(card)[0]);
  const flagged = new Set(data.attention.by_card.filter((group) => group.is_trouble)
    .flatMap((group) => group.benchmarks.map((benchmark) => `${group.device_id} ${benchmark}`)));
  const rows = data.heat_map.filter((row) => firsts.some((e) => row.card.includes(e))).map((row) => [row.benchmark, ...scope.map((card, c) => {
    const i = row.card.indexOf(firsts[c]);
    if (i < 0) return "";
    const text = row.failed[i] ? `${row.failed[i]} failed` : [percent(row.median[i]), el("small", {}, `worst ${percent(row.worst[i])}`)];
    return number(text, flagged.has(`${card.id} ${row.benchmark}`) ? "flagged" : "");
  })]);
  if (!rows.length) return "";
  section.append(plainTable(["Benchmark", ...scope.map((card) => `>${card.place.replace(`${card.machine} `, "")}`)], rows),
    note("The median and the worst of each benchmark's latest readings, against the median of three or more cards of the model. Red is part of a finding."));
}

function drawCounters(section) {
  const names = unique(scope.flatMap((card) => Object.keys(card.counters)));
  if (!names.length) return "";
  section.append(plainTable(["Counter", ...scope.map((card) => `>${card.place.replace(`${card.machine} `, "")}`)],
    names.map((name) => [name, ...scope.map((card) => number(card.counters[name] ?? "–"))])));
}
