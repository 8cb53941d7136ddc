// Every card, part by part, in the colours of what the check believes.

const PARTS = ["cores", "tensor", "memory", "link", "fabric", "host", "other"];
const LEVELS = {
  fine: "no finding", slow: "slow", broken: "fails, or a hardware fault", doubtful: "unconfirmed", accepted: "acknowledged",
  unknown: "nothing to compare", stale: "silent, or not measured for 14 days",
};
const STATES = {
  trouble: ["needs attention", "bad"], silent: ["has stopped reporting", "bad"], unmeasured: ["not measured lately", "warn"],
  failing: ["has points that have never worked", "warn"],
  doubtful: ["has an unconfirmed finding", "warn"], accepted: ["has an acknowledged finding", "warn"],
  unknown: ["nothing to compare with", ""], healthy: ["healthy", "good"],
};
const MOST_TILES = 200;

const gravity = (cards) => Math.min(...cards.map((card) => Object.keys(STATES).indexOf(card.state)));
const partsOf = (cards) => PARTS.filter((part) => cards.some((card) => card.parts[part]));
const stateBadge = (state) => el("span", { className: `badge ${STATES[state][1]}` }, STATES[state][0]);

// What was fine when a card was last heard of says nothing of it now.
function levelOf(card, part) {
  const level = card.parts[part]?.level;
  return ["silent", "unmeasured"].includes(card.state) && !["slow", "broken"].includes(level) ? "stale" : level;
}

const partLink = (card, part, at) => linkTo({ card: card.id, series: card.parts[part]?.series, part, at });

function mapLegend(cards) {
  const used = new Set(cards.flatMap((card) => PARTS.map((part) => levelOf(card, part))));
  return Object.entries(LEVELS).filter(([level]) => used.has(level))
    .map(([level, text]) => el("span", {}, el("span", { className: `cell ${level}` }), text));
}

function tile(machine, cards) {
  const parts = partsOf(cards);
  const cell = (card, part) => {
    const level = levelOf(card, part);
    const title = `${card.place}, ${part}: ${card.parts[part]?.claim ?? LEVELS[level]}`;
    return level ? el("a", { className: `cell ${level}`, href: partLink(card, part), title, ariaLabel: title }) : el("span");
  };
  const rows = (parts.length ? parts : ["cores"]).flatMap((part) => [el("small", {}, part), ...cards.map((card) => cell(card, part))]);
  const grid = el("div", { className: "cells" }, rows);
  grid.style.gridTemplateColumns = `50px repeat(${cards.length}, minmax(4px, 13px))`;
  return el("div", { className: "tile" },
    el("a", { href: machineLink(machine), className: Object.values(STATES)[gravity(cards)][1] === "bad" ? "bad" : "" }, el("b", {}, machine)), grid);
}

function drawFleet(section) {
  const isBlank = (card) => ["unknown", "failing"].includes(card.state) && Object.values(card.parts).every(({ level }) => level === "unknown");
  if (data.cards.every(isBlank)) return "The map of the fleet needs something to judge cards by.";
  const machines = grouped(data.cards, (card) => card.machine).sort(([a], [b]) => byText(a, b));
  const order = menu("Order", draw, "order").offer([[true, "trouble first"], [false, "by name"]]);
  const tiles = el("div", { className: "tiles" });
  section.append(el("div", { className: "controls legend" }, machines.length > 8 && order.element, mapLegend(data.cards)), tiles,
    note("Each column is a card. A cell leads to that card, and a name to its machine and its benchmarks."));
  draw();

  function draw(_, most = MOST_TILES) {
    const sorted = order.value ? machines.toSorted(([, a], [, b]) => gravity(a) - gravity(b)) : machines;
    tiles.replaceChildren(...sorted.slice(0, most).map(([machine, cards]) => tile(machine, cards)));
    if (sorted.length > most) {
      tiles.append(el("button", { className: "more", onclick: () => draw(null, Infinity) }, `Show ${sorted.length - most} more machines`));
    }
  }
}
