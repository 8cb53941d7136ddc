// The views of one machine and of one card. `scope` has their cards.

const share = (ratio) => (ratio ? `${(100 * ratio).toFixed(0)}%` : "");
const lag = (ratio) => (ratio ? percent(100 * (ratio - 1)) : "");
const entriesOf = (card) => data.entries.flatMap((entry, e) => (entry.device_id === card.id ? [e] : []));
const driversOf = (card) => unique(entriesOf(card).map((e) => data.entries[e].driver).filter(Boolean)).join(", ");
const cardColumns = () => scope.map((card) => `>${card.place.replace(`${card.machine} `, "").replace("card ", "card\u00a0")}`);
const factList = (facts) =>
  el("dl", {}, Object.entries(facts).filter(([, value]) => value).flatMap(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]));
const ownFindings = () => data.attention.by_card.filter(isInScope);

function drawCard(section) {
  const [card] = scope;
  section.firstChild.replaceChildren(card.place, " ", stateBadge(card.state));
  const facts = {
    Model: card.device, Serial: card.serial, "Part number": card.part_number, VBIOS: card.vbios,
    [card.id.startsWith("GPU-") ? "UUID" : "Id"]: card.id, "PCI address": card.pci_address, Driver: driversOf(card),
    Settings: [card.power_limit_w && `power limit ${whole.format(card.power_limit_w)} W`, { true: "ECC on", false: "ECC off" }[card.ecc]].filter(Boolean).join(", "),
    Machine: data.cards.some((other) => other !== card && other.machine === card.machine) ? el("a", { href: machineLink(card.machine) }, card.machine) : card.machine,
    "Host CPU": card.host_cpu, Kernel: card.host_kernel, "Last measured": card.measured ? `${card.measured} UTC` : "unknown",
  };
  const rows = partsOf([card]).map((part) => {
    const [{ claim, of_peers: ofPeers }, level] = [card.parts[part], levelOf(card, part)];
    return [el("a", { href: partLink(card, part, "history") }, part), [el("span", { className: `cell ${level}` }), " ", claim ?? LEVELS[level]], number(lag(ofPeers))];
  });
  section.append(...doubts(), el("div", { className: "pair" }, factList(facts), rows.length > 0 && plainTable(["Part", "Verdict", ">Against peers"], rows)));
}

function drawMachine(section) {
  section.firstChild.replaceChildren(scope[0].machine, " ", stateBadge(Object.keys(STATES)[gravity(scope)]));
  const parts = partsOf(scope);
  const cell = (card, part) => levelOf(card, part) && el("a", { href: partLink(card, part), className: "whole", title: card.parts[part]?.claim ?? "" },
    el("span", { className: `cell ${levelOf(card, part)}` }), " ", lag(card.parts[part]?.of_peers));
  const all = (fact) => unique(scope.map(fact).filter(Boolean)).join(", ");
  const facts = { Model: all((card) => card.device), Driver: all(driversOf), "Host CPU": all((card) => card.host_cpu), Kernel: all((card) => card.host_kernel) };
  const isMixed = unique(scope.map((card) => card.device)).length > 1;
  section.append(...doubts(), factList(facts), plainTable(["Card", "Verdict", ...parts, "Serial and UUID"], scope.map((card) => [
    [el("a", { href: cardLink(card.id) }, card.place), el("small", {}, words(isMixed && card.device, card.pci_address))],
    [stateBadge(card.state), el("small", {}, card.measured && `measured ${card.measured} UTC`)],
    ...parts.map((part) => cell(card, part)), [card.serial, el("small", {}, card.id)],
  ])), el("div", { className: "controls legend" }, mapLegend(scope), "Each figure is the median of the part's readings against healthy peers."));
}

function drawOwnFindings(section) {
  const [own, failures] = [ownFindings(), data.attention.failures.filter(isInScope)];
  if (!own.length && !failures.length) return "";
  section.append(...(own.length ? [findingsTable(own)] : []), ...failureLists(failures, true));
}

function drawStanding(section) {
  const benchmarks = unique(scope.flatMap((card) => card.headlines.map(([benchmark]) => benchmark)));
  if (!benchmarks.length) return "";
  if (scope.length === 1) {
    const rows = scope[0].headlines.map(([, point, backend, value, unit, ofPeers, ofLimit]) =>
      [[point, " ", el("small", {}, backend)], number([value, " ", el("small", {}, unit)]), number(lag(ofPeers)), number(share(ofLimit))]);
    return void section.append(plainTable(["Best reading of the newest run", ">Value", ">Against peers", ">Share of the limit"], rows));
  }
  const rows = benchmarks.map((benchmark) => {
    const own = scope.map((card) => card.headlines.find(([name]) => name === benchmark));
    return [[benchmark, el("small", {}, own.find(Boolean)[4])], ...own.map((headline) => {
      const [, , , value, , ofPeers, ofLimit] = headline ?? [];
      return number([value, el("small", {}, [lag(ofPeers), share(ofLimit)].filter(Boolean).join(" · "))]);
    })];
  });
  section.append(plainTable(["Benchmark", ...cardColumns()], rows),
    note("The best reading of the newest run. Below it are its difference from peers, and its share of the hardware's limit."));
}

function drawBenchmarks(section) {
  const firsts = scope.map((card) => entriesOf(card)[0]);
  const order = ({ part }) => (PARTS.includes(part) ? PARTS.indexOf(part) : PARTS.length);
  const own = data.benchmarks.filter((row) => firsts.some((e) => row.card.includes(e))).sort((a, b) => order(a) - order(b));
  const rows = own.map((row) => [[PARTS.includes(row.part) && el("span", { className: "part" }, row.part), row.benchmark], ...firsts.map((e) => {
    const i = row.card.indexOf(e);
    if (i < 0) return "";
    if (row.failed[i]) return data.entries[e].tool ? number(`${row.failed[i]} unusable`, "note") : number(`${row.failed[i]} failed`, "flagged");
    return number([percent(row.median[i]), el("small", {}, `worst ${percent(row.worst[i])}`)], row.flagged[i] ? "flagged" : "");
  })]);
  if (!rows.length) return "";
  section.append(plainTable(["Part and benchmark", ...cardColumns()], rows), note("The median and the worst of each benchmark's "
    + "latest readings, against the median of healthy peers. Red belongs to a finding. Other differences may be noise, which is largest on the host."));
}

// For a reader who has never heard of peakflow.
function drawAbout(section) {
  section.append(el("ul", { className: "note" }, [
    data.entries.some((entry) => !entry.tool) && "peakflow measures with short benchmarks, and checks their results before it records a value.",
    data.entries.some((entry) => entry.tool) && "A name in brackets is that of another tool, whose results were imported.",
    "Peers are cards of the same model that ran the same benchmark in the same way. This file has only their number and their range.",
    "A finding is a loss that holds or comes back and is beyond the noise, a wrong answer, or a hardware error. It is set against "
      + "the card's own past, its peers, or the hardware's theoretical limit, which no card quite reaches.",
    "Times are in UTC, a GB is a billion bytes, and a multiply-add counts as two operations.",
  ].filter(Boolean).map((text) => el("li", {}, text))));
}
