// One series over time, before its peers, with changes and driver upgrades marked.

let showHistory = () => {};

const moment = (minute) => new Date(minute * 60000).toISOString().slice(0, 16).replace("T", " ");

function drawHistory(section) {
  const { lines, peers, most_points: mostPoints } = data.history;
  if (!lines.length) return section.append(note("No measurement has a known date."));
  for (const line of lines) {
    let minute = 0;
    line.minute = line.steps.map((step) => (minute += step));
  }
  const devices = deviceMenu(lines.map((line) => line.e), draw);
  const reading = menu("Reading", draw);
  const [chart, about] = [el("div"), note("")];
  section.append(controls(devices, reading), chart, about);
  const lineName = (line) => words(readingName(line.r), line.configuration);
  const changesOf = (line) => data.attention.changes[line.series] ?? [];
  const rank = (line) => (changesOf(line).length ? 0 : data.readings[line.r].headline ?? Infinity);
  const ownLines = () => lines.filter((line) => line.e === devices.value).sort((a, b) => rank(a) - rank(b) || a.r - b.r);
  let shown;

  showHistory = (line) => {
    shown = line;
    chooseDevice(line.e);
  };
  // It opens on the worst finding that has a history.
  const first = data.attention.groups.filter((group) => group.is_trouble)
    .map((group) => lines.find((line) => line.series === group.series)).find(Boolean);
  if (first) showHistory(first);
  else draw();

  // `event` is there if the user has chosen a reading. Another device keeps the reading if it has it.
  function draw(event) {
    const own = ownLines();
    if (!event) {
      reading.offer(own.map((line) => [line, lineName(line) + (changesOf(line).length ? " (changed)" : "")]));
      reading.choose(own.includes(shown) ? shown : own.find((line) => line.r === shown?.r));
    }
    const line = (shown = reading.value);
    const { unit, higher_is_better: higherIsBetter } = data.readings[line.r];
    const x = line.minute.map(moment);
    const traces = [];
    const group = peers.find((one) => one.r === line.r && one.series.includes(line.series));
    if (group) {
      const [low, middle, high] = [0, 1, 2].map((i) => group.levels.map((levels) => levels[i]));
      const days = group.minute.map(moment);
      traces.push(band(days, low, high, "#5b6675"), {
        x: days, y: middle, mode: "lines", name: "peers: median, and 10th to 90th percentile", line: { color: "#8792a2", width: 1 },
        ...hover(middle.map((value, i) => tooltip(days[i].slice(0, 10), `peers' median: ${figure(value)} ${unit}`))),
      });
    }
    traces.push({
      x, y: line.value, mode: "lines+markers", name: plain(entryName(line.e)),
      line: { color: colour(0), width: 1.3 }, marker: { size: x.length > 60 ? 3 : 7 },
      ...hover(line.value.map((value, i) => tooltip(`${x[i]} UTC`, `${figure(value)} ${unit}`))),
    });
    const lost = x.filter((_, i) => line.value[i] === null);
    if (lost.length) {
      traces.push({
        x: lost, y: lost.map(() => 0.03), yaxis: "y2", mode: "markers", name: "failed, or no value",
        marker: { symbol: "x", size: 7, color: "#b3261e" }, ...hover(lost.map((when) => `${when} UTC: no value`)),
      });
    }

    const marks = [
      ...(line.drivers ?? []).map(({ minute, before, after, change_pct: change }) => ({
        minute, text: `driver ${after}`, color: "#6b53c9", dash: "dot", side: "right",
        more: tooltip(`driver ${before} → ${after}`, change !== null && `${percent(change)} across the upgrade`),
      })),
      ...changesOf(line).map(({ minute, change_pct: change, is_drift: isDrift, cause }) => ({
        minute, text: `${isDrift ? "drift" : "change"} ${percent(change)}`, color: change < 0 ? "#b3261e" : "#1c7544",
        dash: "dash", side: "left", more: tooltip(`cause: ${cause}`),
      })),
    ].filter((mark) => mark.minute >= line.minute[0]);
    // Without a least span, a steady device's last digit would fill the chart.
    const levels = traces.filter((trace) => !trace.yaxis).flatMap((trace) => trace.y).filter((value) => value !== null);
    const [low, high] = [Math.min(...levels), Math.max(...levels)];
    const room = Math.max(0.12 * (high - low), 0.02 * high);
    const margin = Math.max(60, (line.minute.at(-1) - line.minute[0]) / 50);
    plot(chart, traces, {
      height: x.length > 3 ? 380 : 300, showlegend: true, legend: LEGEND_BELOW,
      xaxis: axis("", { type: "date", range: [line.minute[0] - margin, line.minute.at(-1) + margin].map(moment) }),
      yaxis: axis(`${unit ?? ""}, ${higherIsBetter ? "higher" : "lower"} is better`,
        levels.length ? { range: [Math.max(0, low - room), high + room] } : { visible: false }),
      yaxis2: { overlaying: "y", range: [0, 1], visible: false, fixedrange: true },
      shapes: marks.map(({ minute, color, dash }) => ({
        type: "line", x0: moment(minute), x1: moment(minute), yref: "paper", y0: 0, y1: 1, line: { color, dash, width: 1.5 },
      })),
      annotations: marks.map(({ minute, text, more, color, side }) => ({
        x: moment(minute), yref: "paper", y: 1, yanchor: side === "left" ? "top" : "bottom", xanchor: "right",
        text: plain(text), hovertext: more, showarrow: false, font: { color }, bgcolor: "#ffffffd0",
      })),
    });
    about.textContent = words(
      line.points === 1 && "This was measured once so far; each run adds a value.",
      line.points > mostPoints && `The newest ${whole.format(mostPoints)} of ${count(line.points, "value")}.`,
      "Times are in UTC. Dashed lines mark the changes that the check found, dotted ones a new driver.",
      data.history.charted < data.history.possible && "Not every reading has its history here: see below.");
  }
}
