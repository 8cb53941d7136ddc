// Every card against its peers, or against the best device where it has none.

const MOST_BENCHMARKS = 100;
const AGAINST_PEERS = {
  zmin: -20, zmax: 20, spell: percent, colorbar: { ticksuffix: "%" },
  colorscale: [[0, "#b3261e"], [0.3, "#f0a070"], [0.425, "#eef1f4"], [0.575, "#eef1f4"], [0.7, "#8fbbe6"], [1, "#1f63b5"]],
};
const PEERS_ARE = "Peers are three or more cards of one model, measured in the same way. Negative is worse; within 3% is grey.";
const HEAT_MODES = {
  worst: {
    ...AGAINST_PEERS, title: "its peers: worst reading",
    about: `Each cell is the benchmark's worst reading against the peers' median. ${PEERS_ARE}`,
    detail: (row, i) => `worst of ${row.peer_readings[i]}: ${readingName(row.r[i])}, ${data.entries[row.e[i]].backend}`,
  },
  median: {
    ...AGAINST_PEERS, title: "its peers: median reading",
    about: `Each cell is the median of the benchmark's readings against the peers' median. ${PEERS_ARE}`,
    detail: (row, i) => `median of ${count(row.peer_readings[i], "reading")}`,
  },
  best: {
    zmin: 0, zmax: 1, spell: times, colorbar: { ticksuffix: "×" }, title: "the best device",
    colorscale: [[0, "#f4f7fa"], [0.6, "#c3daf2"], [1, "#7fb2e6"]],
    about: "Each cell is the median ratio to the best device, over the readings that two or more have.",
    detail: (row, i) => `median of ${count(row.best_readings[i], "reading")}`,
  },
};

function drawHeatMap(section) {
  const has = (row, key) => row[key].some((value) => value !== null);
  const modes = Object.keys(HEAT_MODES).filter((key) => data.heat_map.some((row) => has(row, key)));
  if (!modes.length) return section.append(note("A heat map needs two devices that have a reading in common."));
  const against = menu("Each card against", draw).offer(modes.map((key) => [key, HEAT_MODES[key].title]));
  const order = menu("Order", draw).offer([["name", "by machine"], ["worst", "worst first"]]);
  const [chart, about] = [el("div"), note("")];
  section.append(controls(against, order), chart, about);
  draw();
  chart.on("plotly_click", ({ points: [point] }) => chooseDevice(point.customdata));

  function draw() {
    const [key, mode] = [against.value, HEAT_MODES[against.value]];
    const levelsOf = (row) => row[key].map((value, i) => (row.failed[i] ? -1e9 : value ?? 1e9));
    const all = data.heat_map.filter((row) => has(row, key) || row.failed.some(Boolean));
    const worst = new Map(all.map((row) => [row, Math.min(...levelsOf(row))]));
    const kept = new Set(all.toSorted((a, b) => worst.get(a) - worst.get(b)).slice(0, MOST_BENCHMARKS));
    const rows = all.filter((row) => kept.has(row));
    const lowest = new Map();
    for (const row of rows) {
      levelsOf(row).forEach((level, i) => lowest.set(row.card[i], Math.min(level, lowest.get(row.card[i]) ?? 1e9)));
    }
    const cards = [...lowest.keys()].sort((a, b) => (order.value === "worst" && lowest.get(a) - lowest.get(b)) || a - b);
    const cardName = (card) => words(data.entries[card].place, "·", data.entries[card].model, data.entries[card].tool);
    const cells = rows.map((row) => {
      const index = new Map(row.card.map((card, i) => [card, i]));
      return cards.map((card) => {
        const i = index.get(card);
        const [value, failed] = [row[key][i] ?? null, row.failed[i]];
        const mark = key === "best" && row.other_method[i] ? "^" : "";
        const label = value === null ? "" : mode.spell(value) + mark;
        const text = tooltip(cardName(card), row.benchmark, label && `${label}, ${mode.detail(row, i)}`, MARKS[mark],
          failed && `${count(failed, "reading")} failed`);
        return { value: failed ? null : value, failed: failed ? 1 : null, label: failed ? "" : label, text, e: row.e[i] ?? card };
      });
    });

    // A few cards read best as rows. A fleet fits only as columns, and very many benchmarks only as rows.
    const isFew = cards.length <= 12 && rows.length <= 50;
    const grid = isFew ? cards.map((_, c) => cells.map((row) => row[c])) : cells;
    const each = (pick) => grid.map((row) => row.map(pick));
    const ticks = (labels) => ({
      tickvals: labels.flatMap((label, i) => (label ? [i] : [])), ticktext: labels.filter(Boolean).map(plain),
      automargin: true, showgrid: false, zeroline: false, ticks: "", ticklabelstandoff: 4, tickfont: { size: 11 },
    });
    // In a fleet, a label stands at the first card of a machine, as far as there is room.
    const machines = cards.map((card) => data.entries[card].machine);
    let labelled = -Infinity;
    const cardTicks = ticks(cards.map((card, i) => {
      if (cards.length <= 50) return isFew ? cardName(card) : data.entries[card].place;
      if (machines[i] === machines[i - 1] || i - labelled < cards.length / 60) return "";
      labelled = i;
      return machines[i];
    }));
    const benchmarkTicks = ticks(rows.map((row) => row.benchmark));
    const shared = {
      type: "heatmap", ...hover(each((cell) => cell.text)), customdata: each((cell) => cell.e), hoverongaps: false,
      xgap: cards.length <= 120 ? 1 : 0, ygap: 1,
    };
    const labels = { text: each((cell) => cell.label.replace("×", "")), texttemplate: "%{text}" };
    plot(chart, [
      {
        ...shared, ...(isFew && labels), z: each((cell) => cell.value), zmin: mode.zmin, zmax: mode.zmax,
        colorscale: mode.colorscale, colorbar: { thickness: 10, outlinewidth: 0, ...mode.colorbar }, showscale: !isFew,
      },
      { ...shared, z: each((cell) => cell.failed), colorscale: [[0, "#1b2430"], [1, "#1b2430"]], showscale: false },
    ].filter((trace) => trace.z.some((row) => row.some((value) => value !== null))), {
      height: 100 + grid.length * (isFew ? 34 : 15), margin: { l: 10, r: 10, t: 4, b: 10 },
      xaxis: { ...(isFew ? benchmarkTicks : cardTicks), tickangle: -45 },
      yaxis: { ...(isFew ? cardTicks : benchmarkTicks), autorange: "reversed", fixedrange: true },
    });
    about.textContent = words(!modes.includes("worst") && "No card has peers here: that takes three of one model.",
      rows.length < all.length && `These are the worst ${rows.length} of ${count(all.length, "benchmark")}.`,
      mode.about, key === "best" && rows.some((row) => row.other_method.some(Boolean)) && `^ ${MARKS["^"]}.`,
      "Black has a failure; white has nothing to compare.", !isFew && "Drag to zoom. Click a cell to chart its card below.");
  }
}
