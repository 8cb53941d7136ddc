// The check's findings, worst first.

function drawAttention(section) {
  const { groups, searched, series } = data.attention;
  const isPartial = searched < series;
  const trouble = groups.filter((group) => group.is_trouble);
  const rest = groups.filter((group) => !group.is_trouble);
  const calm = isPartial ? "Nothing found in what was checked." : "Nothing needs attention.";
  const verdict = trouble.length ? `${count(trouble.length, "finding needs", "findings need")} attention.` : calm;
  section.append(el("p", { className: `verdict ${trouble.length ? "bad" : isPartial ? "" : "good"}` }, verdict));
  if (isPartial) {
    section.append(el("p", { className: "warning" },
      `This lake is large, so only ${whole.format(searched)} of its ${count(series, "series", "series")} were checked against `,
      "their own past: the charted ones, those that fail, and those furthest behind their peers. The rest were judged by ",
      "their latest result, which misses a small change, or one that all cards of a model share. ",
      el("code", {}, "peakflow report --full-check"), " checks them all."));
  }
  if (trouble.length) section.append(findingsTable(trouble));
  else if (!data.heat_map.some((row) => row.peer_readings.some(Boolean))) {
    section.append(note("No model has enough cards here to show an outlier, and a change takes several runs to show."));
  }
  if (rest.length) {
    const title = `${count(rest.length, "other finding")}: ${unique(rest.map((group) => group.state)).join(", ")}`;
    section.append(el("details", {}, el("summary", {}, title), findingsTable(rest)));
  }
}

function findingsTable(groups) {
  const head = ["Kind", "Where", "What", "Since", "Baseline", "Value", "Difference", "Cause and evidence"]
    .map((title, column) => el("th", { className: column >= 4 && column <= 6 ? "number" : "" }, title));
  const charted = new Map(data.history.lines.map((line) => [line.series, line]));
  const amount = (value, unit) => el("td", { className: "number" }, value !== null && words(figure(value), unit));
  return pagedTable(head, groups, (group) => {
    const line = charted.get(group.series);
    const what = line ? el("a", { href: "#history", onclick: () => showHistory(line) }, group.what) : group.what;
    return el("tr", {},
      el("td", {}, el("span", { className: `badge ${group.is_trouble ? "bad" : ""}` }, group.kind),
        el("small", { title: "Its id for peakflow ack" }, group.is_trouble ? group.id : group.state)),
      el("td", {}, el("b", {}, group.where)),
      el("td", {}, what, group.example && el("small", {}, `Figures: ${group.example}`)),
      el("td", { className: "whole" }, group.since),
      amount(group.baseline, group.unit),
      amount(group.value, group.unit),
      el("td", { className: `number ${group.change_pct < 0 ? "bad" : "good"}` },
        group.change_pct !== null && percent(group.change_pct)),
      el("td", {}, group.cause, el("small", {}, group.evidence), group.why && el("small", {}, `Accepted: ${group.why}`)));
  }, 10);
}
