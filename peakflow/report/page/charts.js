// Bandwidth against size, the roofline, and GEMM round trips.

function drawBandwidth(section) {
  const [{ kinds, models }, own] = [data.curves, inScope(data.curves.own)];
  if (!own.length) return "Nothing was measured at two sizes or more. The sweep “nightly” does that.";
  const kindName = (c) => words(kinds[c].benchmark, kinds[c].label);
  const devices = deviceMenu(own.map((line) => line.e), draw);
  // The curves with the most sizes come first.
  const ranked = own.toSorted((a, b) => b.size.length - a.size.length || byText(kindName(b.c), kindName(a.c)));
  const offered = unique(ranked.map((line) => line.c));
  const kind = menu("Curve", drawKind, "curve").offer(offered.map((c) => [c, kindName(c)]));
  const [left, right] = [el("div"), el("div")];
  section.append(controls(devices, kind), data.is_evidence ? left : el("div", { className: "pair" }, left, right),
    note(words("The marks are those of the chosen curve.",
      !data.is_evidence && "Several cards of a model are drawn as their median, shaded from slowest to fastest.")));
  draw();

  function curve(line, name, style) {
    const order = line.size.map((_, i) => i).sort((a, b) => line.size[a] - line.size[b]);
    const [x, y, least, most] = ["size", "rate", "least", "most"].map((key) => order.map((i) => line[key]?.[i]));
    return [
      ...(line.cards > 1 ? [band(x, least, most, style.color)] : []),
      {
        x, y, name: plain(name), mode: "lines+markers", line: { width: 2, ...style }, marker: { size: 5 },
        ...hover(x.map((size, i) => tooltip(name, `${bytes(size)}: ${exact(y[i])} GB/s`))),
      },
    ];
  }

  // Labels for any range: powers of two, or where there are too few of those, the measured sizes.
  function sizeTicks(measured, from, to) {
    const powers = Array.from({ length: 41 }, (_, power) => power).filter((power) => 2 ** power >= from && 2 ** power <= to);
    const step = Math.ceil(powers.length / (innerWidth < 600 ? 4 : 7));
    const sizes = powers.length < 2 ? unique([...measured, Math.ceil(from), Math.floor(to)]) : powers.filter((power) => power % step === 0).map((power) => 2 ** power);
    return { tickvals: sizes, ticktext: sizes.map(bytes) };
  }

  function show(target, title, traces, annotations = []) {
    const [measured, rates] = ["x", "y"].map((key) => unique(traces.flatMap((trace) => trace[key])));
    const isLinear = Math.max(...rates) / Math.min(...rates) < 20;
    plot(target, traces, {
      title, showlegend: true, legend: LEGEND_BELOW, height: 350,
      xaxis: axis("", { type: "log", ...sizeTicks(measured, Math.min(...measured), Math.max(...measured)) }),
      yaxis: isLinear ? axis("GB/s", { type: "linear", rangemode: "tozero" }) : axis("GB/s, log scale", { type: "log", tickformat: ",~r", ...(Math.max(...rates) / Math.min(...rates) > 1000 && { dtick: 1 }) }),
      annotations: annotations.map(([size, rate, text]) => ({
        x: Math.log10(size), y: isLinear ? rate : Math.log10(rate), text,
        // Below and to the right of a rising curve there is room.
        ...(size === Math.min(...measured) ? { ax: 36, ay: isLinear ? 30 : 0, xanchor: "left" } : { ax: 30, ay: isLinear ? 40 : 80 }),
        arrowcolor: GREY, arrowhead: 0, arrowwidth: 1,
      })),
    });
    target.removeAllListeners("plotly_relayout");
    target.on("plotly_relayout", (changes) => {
      if ("xaxis.tickvals" in changes) return;
      const { tickvals, ticktext } = sizeTicks(measured, ...target.layout.xaxis.range.map((power) => 10 ** power));
      Plotly.relayout(target, { "xaxis.tickvals": tickvals, "xaxis.ticktext": ticktext });
    });
  }

  function linkMarks({ size, rate, latency_us: latency, half_bytes: half }) {
    const least = Math.min(...size);
    const halfSize = half < 1024 ? `${half} B` : half < 2 ** 20 ? `${figure(half / 1024)} KiB` : `${figure(half / 2 ** 20)} MiB`;
    return [
      latency && [least, rate[size.indexOf(least)], `latency ${figure(latency)} µs`],
      half && [half, Math.max(...rate) / 2, `half the peak at ${halfSize}`],
    ].filter(Boolean);
  }

  // If the two menus have no curve in common, the one that the user did not touch changes.
  function drawKind() {
    if (!chosenLines().length) devices.choose(own.find((line) => line.c === kind.value).e);
    draw();
  }

  function chosenLines() {
    return own.filter((line) => line.e === devices.value && kinds[line.c].benchmark === kinds[kind.value].benchmark);
  }

  function draw() {
    if (!chosenLines().length) kind.choose(ranked.find((line) => line.e === devices.value).c);
    const [e, c] = [devices.value, kind.value];
    const mine = chosenLines().sort((a, b) => offered.indexOf(a.c) - offered.indexOf(b.c));
    show(left, [kinds[c].benchmark, fullName(e)],
      mine.flatMap((line, i) => curve(line, kinds[line.c].label || kinds[c].benchmark, { color: colour(i) })),
      mine.filter((line) => line.c === c).flatMap(linkMarks));
    if (data.is_evidence) return; // It has no other model.
    const lines = models.filter((line) => line.c === c);
    const modelName = ({ e: first, cards }) =>
      (cards > 1 ? `${data.entries[first].model} · ${data.entries[first].backend} (${cards} cards)` : entryName(first));
    const amongMany = mine.filter((line) => line.c === c && lines.some((other) => other.model === line.model && other.cards > 1));
    show(right, [kindName(c), "on each model"], [
      ...lines.flatMap((line, i) => curve(line, modelName(line), { color: colour(i) })),
      ...amongMany.flatMap((line) => curve(line, entryName(e), { color: GREY, dash: "dot" })),
    ]);
  }
}

function drawRoofline(section) {
  const rows = inScope(data.roofline);
  if (!rows.length) {
    return "A roofline needs a compute peak, and a memory stream of 256 MiB or more, on one device.";
  }
  const devices = deviceMenu(rows.map((row) => row.e), draw);
  const chart = el("div");
  section.append(controls(devices), chart,
    note("Each roof is a measured peak; dashed ones count integer operations. The slope is the measured memory bandwidth."));
  draw();

  function draw() {
    const { bandwidth, roofs } = rows.find((row) => row.e === devices.value);
    const [from, to] = [roofs.at(-1).ridge / 8, roofs[0].ridge * 8];
    const slope = `memory: ${figure(bandwidth)} GB/s`;
    // Roofs that lie on top of each other share a colour, or the one drawn last would pass for all.
    let level = -1;
    const levels = roofs.map(({ peak }, i) => (i && peak > 0.95 * roofs[i - 1].peak ? level : ++level));
    plot(chart, [
      {
        x: [from, roofs[0].ridge], y: [from * bandwidth, roofs[0].peak], mode: "lines", name: slope,
        line: { color: GREY, width: 2 }, hoverinfo: "skip",
      },
      ...roofs.map(({ benchmark, peak, unit, ridge }, i) => ({
        x: [ridge, to], y: [peak, peak], mode: "lines+markers", name: plain(`${benchmark}: ${figure(peak)}`),
        line: { color: colour(levels[i]), width: 1.5, dash: unit === "GOP/s" ? "dash" : "solid" }, marker: { size: [6, 0], opacity: 1 },
        ...hover(tooltip(benchmark, `${figure(peak)} ${unit}`, `bound by memory below ${figure(ridge)} operations a byte`)),
      })),
    ], {
      title: ["Roofline", fullName(devices.value)], height: innerWidth < 600 ? 560 : 400,
      legend: { font: { size: 11 }, ...(innerWidth < 600 && LEGEND_BELOW) },
      xaxis: logAxis("Operations per byte", [from, to], { range: [from, to].map(Math.log10) }),
      yaxis: logAxis("GFLOP/s or GOP/s", [from * bandwidth, roofs[0].peak]),
    });
  }
}

function drawRoundTrips(section) {
  const [{ phases, products }, trips] = [data.round_trips, inScope(data.round_trips.trips)];
  if (!trips.length) return "No GEMM round trip was measured. The sweep “nightly” has them.";
  const devices = deviceMenu(trips.map((row) => row.e), draw);
  const product = menu("Product", draw, "product");
  const chart = el("div");
  section.append(controls(devices, product), chart,
    note("Each phase was timed alone, so they need not add up to the whole trip. A mode that overlaps them ends before its bar."));
  draw();

  function draw() {
    const mine = trips.filter((row) => row.e === devices.value);
    product.offer(mine.map(({ p }) => [p, products[p]]));
    const { modes } = mine.find(({ p }) => p === product.value);
    const y = modes.map((_, i) => i);
    const outcome = (mode) => (mode.total === null ? mode.status : `${figure(mode.total)} ms, ${times(mode.slowdown)}`);
    const fills = ["#b9c2ce", "#5b9bdc", "#f0a050", "#62b98c", "#8792a2"];
    const bars = phases.map((phase, i) => ({
      type: "bar", orientation: "h", name: phase, y, x: modes.map((mode) => mode.phases[i]), width: 0.6,
      marker: { color: fills[i] }, ...hover(modes.map((mode) => tooltip(mode.memory, `${phase}: ${figure(mode.phases[i])} ms`))),
    }));
    plot(chart, [
      ...bars.filter((bar) => bar.x.some((time) => time !== null)),
      {
        y, x: modes.map((mode) => mode.total), mode: "markers", name: "whole trip",
        marker: { symbol: "diamond", size: 11, color: GREY, line: { color: "#fff", width: 1 } },
        ...hover(modes.map((mode) => tooltip(mode.memory, `whole trip: ${outcome(mode)} the fastest mode's time`))),
      },
    ], {
      title: [`gemm.roundtrip ${products[product.value]}`, fullName(devices.value)],
      height: Math.max(340, 110 + 38 * modes.length), barmode: "stack", showlegend: true,
      legend: { ...LEGEND_BELOW, traceorder: "normal" }, margin: { b: 70 },
      xaxis: axis("Milliseconds", { rangemode: "tozero" }),
      yaxis: axis("", {
        tickvals: y, ticktext: modes.map((mode) => tooltip(mode.memory, outcome(mode))), showgrid: false,
        range: [modes.length - 0.5, -0.5], fixedrange: true, ticklabelstandoff: 6,
      }),
    });
  }
}
