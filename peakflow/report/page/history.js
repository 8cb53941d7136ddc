// One series over time, before its peers, with changes and driver upgrades marked.

const moment = (minute) => new Date(minute * 60000).toISOString().slice(0, 16).replace("T", " ");

function drawHistory(section) {
  const [{ peers, most_points: mostPoints }, lines] = [data.history, inScope(data.history.lines)];
  if (!lines.length) return "No measurement has a known date, so there is no history.";
  for (const line of lines) {
    let minute = 0;
    line.minute = line.steps.map((step) => (minute += step));
  }
  const devices = deviceMenu(lines.map((line) => line.e), draw);
  const reading = menu("Reading", draw, "series");
  const [chart, about] = [el("div"), note("")];
  section.append(controls(devices, reading), chart, about);
  const lineName = (line) => words(readingName(line.r), line.configuration);
  const changesOf = (line) => data.attention.changes[line.series] ?? [];
  const rank = (line) => (changesOf(line).length ? 0 : data.readings[line.r].headline ?? Infinity);
  const ownLines = () => lines.filter((line) => line.e === devices.value).sort((a, b) => rank(a) - rank(b) || a.r - b.r);
  // It opens on what the address asks for, or else on the worst finding that has a history.
  const withSeries = (series) => lines.find((line) => line.series === series);
  const ofPart = lines.filter((line) => line.part === address().get("part"))
    .sort((a, b) => (data.readings[a.r].headline ?? 99) - (data.readings[b.r].headline ?? 99));
  const worst = data.attention.by_card.filter((group) => group.is_trouble).map((group) => withSeries(group.series)).find(Boolean);
  let shown = withSeries(address().get("series")) ?? ofPart[0] ?? worst;
  if (shown && !devices.isAsked) devices.choose(shown.e);
  const isLacking = address().has("series") && !withSeries(address().get("series"));
  draw();

  // `event` is there if the user has chosen a reading. Another device keeps the reading if it has it.
  function draw(event) {
    const own = ownLines();
    if (!event) {
      reading.offer(own.map((line) => [line, lineName(line) + (changesOf(line).length ? " (changed)" : ""), line.series]));
      reading.choose(own.includes(shown) ? shown : own.find((line) => line.r === shown?.r));
    }
    const line = (shown = reading.value);
    const { unit, higher_is_better: higherIsBetter } = data.readings[line.r];
    const x = line.minute.map(moment);
    const traces = [];
    const group = peers.find((one) => one.series.includes(line.series));
    if (group) {
      const [low, middle, high] = [0, 1, 2].map((i) => group.levels.map((levels) => levels[i]));
      const days = group.minute.map(moment);
      traces.push(band(days, low, high, GREY), {
        x: days, y: middle, mode: "lines", name: "peers: median, and 10th to 90th percentile", line: { color: GREY, width: 1 },
        ...hover(middle.map((value, i) => tooltip(days[i].slice(0, 10), `peers' median: ${exact(value)} ${unit}`))),
      });
    }
    traces.push({
      x, y: line.value, mode: "lines+markers", name: plain(entryName(line.e)),
      line: { color: colour(0), width: 1.3 }, marker: { size: x.length > 60 ? 3 : 7 },
      ...hover(line.value.map((value, i) => tooltip(`${x[i]} UTC`, `${exact(value)} ${unit}`))),
    });
    const lost = x.filter((_, i) => line.value[i] === null);
    if (lost.length) {
      traces.push({
        x: lost, y: lost.map(() => 0.03), yaxis: "y2", mode: "markers", name: "failed, or no value",
        marker: { symbol: "x", size: 7, color: colour(7) }, ...hover(lost.map((when) => `${when} UTC: no value`)),
      });
    }

    const marks = [
      ...(line.drivers ?? []).map(({ minute, before, after, change_pct: change }) => ({
        minute, text: `driver ${after}`, color: colour(4), dash: "dot", side: "right",
        more: tooltip(`driver ${before} → ${after}`, change !== null && `${percent(change)} across the upgrade`),
      })),
      ...changesOf(line).map(({ minute, change_pct: change, is_drift: isDrift, cause }) => ({
        minute, text: `${isDrift ? "drift" : "change"} ${percent(change)}`, color: change < 0 ? colour(7) : colour(2),
        dash: "dash", side: "left", more: tooltip(`cause: ${cause}`),
      })),
    ].filter((mark) => mark.minute >= line.minute[0]);
    // Without a least span, a steady device's last digit would fill the chart.
    const levels = traces.filter((trace) => !trace.yaxis).flatMap((trace) => trace.y).filter((value) => value !== null);
    const [low, high] = [Math.min(...levels), Math.max(...levels)];
    const room = Math.max(0.12 * (high - low), 0.02 * high);
    const margin = Math.max(60, (line.minute.at(-1) - line.minute[0]) / 50);
    plot(chart, traces, {
      title: heading(`${lineName(line)} on ${entryName(line.e)}`), margin: { l: 60, r: 10, t: 48, b: 44 },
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
        text: plain(text), hovertext: more, showarrow: false, font: { color },
      })),
    });
    about.textContent = words(
      isLacking && "The page has no history of the reading that was asked for.",
      line.points === 1 && "This was measured once so far; each run adds a value.",
      line.points > mostPoints && `The newest ${whole.format(mostPoints)} of ${count(line.points, "value")}.`,
      "Times are in UTC. Dashed lines mark the changes that the check found, dotted ones a new driver.",
      data.history.charted < data.history.possible && "Not every reading has its history here.");
  }
}
