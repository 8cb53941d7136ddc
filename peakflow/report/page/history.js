// One series over time, before its peers, with changes and driver upgrades marked.

const MOST_FURTHER_CHARTS = 8;
const moment = (minute) => new Date(minute * 60000).toISOString().slice(0, 16).replace("T", " ");
const lineName = (line) => words(readingName(line.r), line.configuration);
const changesOf = (line) => data.attention.changes[line.series] ?? [];

function drawHistory(section) {
  const [{ most_points: mostPoints, charted, possible }, lines] = [data.history, inScope(data.history.lines)];
  if (!lines.length) return "No measurement has a known date, so there is no history.";
  const devices = deviceMenu(lines.map((line) => line.e), draw);
  const reading = menu("Reading", draw, "series");
  const [warning, chart, about] = [el("p", { className: "warning" }), el("div"), note("")];
  section.append(controls(devices, reading), warning, chart, about);
  const rank = (line) => (changesOf(line).length ? 0 : data.readings[line.r].headline ?? Infinity);
  const ownLines = () => lines.filter((line) => line.e === devices.value).sort((a, b) => rank(a) - rank(b) || a.r - b.r);
  // It opens on what the address asks for, or else on the worst finding that has a history.
  const bySeries = new Map(lines.map((line) => [line.series, line]));
  const [series, part] = ["series", "part"].map((key) => address().get(key));
  const ofPart = lines.filter((line) => (PARTS.includes(line.part) ? line.part : "other") === part)
    .sort((a, b) => (data.readings[a.r].headline ?? 99) - (data.readings[b.r].headline ?? 99));
  const troubled = unique(data.attention.by_card.filter((group) => group.is_trouble).map((group) => bySeries.get(group.series)).filter(Boolean));
  let shown = bySeries.get(series) ?? ofPart[0] ?? troubled[0];
  if (shown && !devices.isAsked) devices.choose(shown.e);
  draw();
  if (series ? !bySeries.has(series) : part && !ofPart.length) {
    warning.hidden = false;
    warning.append(...withCode("This page has no history of what you asked for, so it shows another reading."
      + (charted < possible ? " `peakflow report --device SERIAL` has room for all of a card's." : "")));
  }
  // Paper has no menus, so every finding of a card or machine gets its chart.
  const further = scope ? troubled.filter((line) => line !== shown).slice(0, MOST_FURTHER_CHARTS) : [];
  const targets = further.map(() => el("div"));
  section.append(el("div", { className: further.length > 1 ? "pair" : "" }, targets));
  further.forEach((line, i) => plotHistory(targets[i], line));

  // `event` is there if the user has chosen a reading. Another device keeps the reading if it has it.
  function draw(event) {
    const own = ownLines();
    if (!event) {
      reading.offer(own.map((line) => [line, lineName(line) + (changesOf(line).length ? " (has a finding)" : ""), line.series]));
      reading.choose(own.includes(shown) ? shown : own.find((line) => line.r === shown?.r));
      if (shown && address().has("device")) remember("series", reading.value.series, false);
    }
    shown = reading.value;
    warning.hidden = true;
    plotHistory(chart, shown);
    about.textContent = words(
      shown.points === 1 && "This was measured once so far; each run adds a value.",
      shown.points > mostPoints && `The newest ${whole.format(mostPoints)} of ${count(shown.points, "value")}.`,
      "Times are in UTC. Dashed lines mark findings, dotted ones a new driver.",
      peersOf(shown) && "The band runs from the 10th to the 90th percentile of the peers.",
      charted < possible && "Not every reading has its history here.");
  }
}

// A card is not shown as its own only peer.
function peersOf(line) {
  const group = data.history.peers.find((one) => one.series.includes(line.series));
  const isOutside = group?.outside.includes(line.series);
  if (!group || (group.cards === 1 && !isOutside)) return null;
  const name = isOutside ? count(group.cards, group.are_slow ? "peer" : "healthy peer") : `${count(group.cards, "like card")}, this one too`;
  return { ...group, name: `median of ${name}${group.are_slow ? ", all slow" : ""}` };
}

function peerTraces({ minute, levels, name }, unit, margin) {
  // One day alone would have no width.
  const [minutes, rows] = minute.length > 1 ? [minute, levels] : [[minute[0] - margin, minute[0] + margin], [levels[0], levels[0]]];
  const [low, middle, high] = [0, 1, 2].map((i) => rows.map((row) => row[i]));
  const days = minutes.map(moment);
  return [band(days, low, high, GREY), {
    x: days, y: middle, mode: "lines", name, line: { color: GREY, width: 1 },
    ...hover(middle.map((value, i) => tooltip(days[i].slice(0, 10), `peers' median: ${exact(value)} ${unit}`))),
  }];
}

function marksOf(line) {
  return [
    ...(line.drivers ?? []).map(({ minute, before, after, change_pct: change }) => ({
      minute, text: `driver ${after}`, color: colour(4), dash: "dot", yanchor: "bottom",
      more: tooltip(`driver ${before} → ${after}`, change !== null && `${percent(change)} across the upgrade`),
    })),
    ...changesOf(line).map(({ minute, name, change_pct: change, is_worse: isWorse, cause }) => ({
      minute, text: words(name, change !== null && percent(change)), color: isWorse ? colour(7) : colour(2),
      dash: "dash", yanchor: "top", more: tooltip(`cause: ${cause}`),
    })),
  ];
}

function plotHistory(target, line) {
  const { unit, higher_is_better: higherIsBetter } = data.readings[line.r];
  let sum = 0;
  const minutes = line.steps.map((step) => (sum += step));
  const [x, peers] = [minutes.map(moment), peersOf(line)];
  // The peers' newest day is always in view, which also shows for how long a card has been silent.
  const ends = [minutes[0], minutes.at(-1), ...(peers?.minute.slice(-1) ?? [])];
  const [first, last] = [Math.min(...ends), Math.max(...ends)];
  const margin = Math.max(60, (last - first) / 50);
  const traces = [...(peers ? peerTraces(peers, unit, margin) : []), {
    x, y: line.value, mode: "lines+markers", name: plain(data.entries[line.e].place),
    line: { color: colour(0), width: 1.3 }, marker: { size: x.length > 60 || innerWidth < 600 ? 4 : 7 },
    ...hover(line.value.map((value, i) => tooltip(`${x[i]} UTC`, `${exact(value)} ${unit}`))),
  }];
  const limit = changesOf(line).find((change) => change.limit)?.limit;
  if (limit) {
    traces.push({
      x: [first - margin, last + margin].map(moment), y: [limit, limit], mode: "lines", name: `the hardware's limit: ${figure(limit)}`,
      line: { color: colour(1), width: 1 }, hoverinfo: "skip",
    });
  }
  // Without a least span, a steady device's last digit would fill the chart.
  const levels = traces.flatMap((trace) => trace.y).filter((value) => value !== null);
  const [low, high] = [Math.min(...levels), Math.max(...levels)];
  const room = Math.max(0.15 * (high - low), 0.02 * high);
  const lost = x.filter((_, i) => line.value[i] === null);
  if (lost.length) {
    traces.push({
      x: lost, y: lost.map(() => 0.03), yaxis: "y2", mode: "markers", name: "failed, or no value",
      marker: { symbol: "x", size: 7, color: colour(7) }, ...hover(lost.map((when) => `${when} UTC: no value`)),
    });
  }
  const marks = marksOf(line).filter((mark) => mark.minute > minutes[0]);
  plot(target, traces, {
    title: [lineName(line), fullName(line.e)], height: 340, showlegend: true, legend: LEGEND_BELOW, margin: { t: 22, b: 50 },
    xaxis: axis("", { type: "date", range: [first - margin, last + margin].map(moment) }),
    yaxis: axis(`${unit ?? ""}, ${higherIsBetter ? "higher" : "lower"} is better`,
      levels.length ? { range: [Math.max(0, low - room), high + room] } : { visible: false }),
    yaxis2: { overlaying: "y", range: [0, 1], visible: false, fixedrange: true },
    shapes: marks.map(({ minute, color, dash }) => ({
      type: "line", x0: moment(minute), x1: moment(minute), yref: "paper", y0: 0, y1: 1, line: { color, dash, width: 1.5 },
    })),
    annotations: marks.map(({ minute, text, more, color, yanchor }) => ({
      x: moment(minute), yref: "paper", y: 1, yanchor, xanchor: minute < (first + last) / 2 ? "left" : "right",
      text: plain(text), hovertext: more, showarrow: false, font: { color },
    })),
  });
}
