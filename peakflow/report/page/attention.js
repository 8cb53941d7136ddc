// The check's findings, worst first.

const CAUSE = "cause: ";

function drawAttention(section) {
  const { groups, failures, searched, series } = data.attention;
  const isPartial = searched < series;
  const trouble = groups.filter((group) => group.is_trouble);
  const rest = groups.filter((group) => !group.is_trouble);
  const isSure = !isPartial && !failures.length;
  const calm = isSure ? "Nothing needs attention." : isPartial ? "Nothing found in what was checked." : "Nothing has got worse.";
  const summary = trouble.length ? `${count(trouble.length, "finding needs", "findings need")} attention.` : calm;
  section.append(el("p", { className: `summary ${trouble.length ? "bad" : isSure ? "good" : ""}` }, summary));
  if (isPartial) {
    section.append(el("p", { className: "warning" },
      `This lake is large, so only ${whole.format(searched)} of its ${count(series, "series", "series")} were checked against `,
      "their own past: the charted ones, those that fail, and those furthest behind their peers. The rest only served as ",
      "peers, which misses a small change, or one that all cards of a model share, so a finding may reach ",
      "further than it says. ",
      el("code", {}, "peakflow report --full-check"), " checks them all."));
  }
  if (trouble.length) section.append(findingsTable(trouble));
  else if (!data.heat_map.some((row) => row.peer_readings.some(Boolean)) && data.history.lines.every((line) => line.points < 5)) {
    section.append(note("That says little so far: a slowdown shows only against earlier runs, a second card of the model or a known limit."));
  }
  if (failures.length) {
    const points = failures.reduce((sum, failure) => sum + failure.points, 0);
    const title = `${count(points, "point fails", "points fail")} with no earlier value to set against`;
    section.append(el("details", { open: !trouble.length }, el("summary", { className: "bad" }, title), failuresTable(failures)));
  }
  if (rest.length) {
    const title = `${count(rest.length, "other finding")}: ${unique(rest.map((group) => group.state)).join(", ")}`;
    section.append(el("details", {}, el("summary", {}, title), findingsTable(rest)));
  }
}

function failuresTable(failures) {
  const some = (names) => names.slice(0, 6).join(", ") + (names.length > 6 ? ` and ${names.length - 6} more` : "");
  const head = ["Status", "Points", "Where", "What", "Reason"].map((title) => el("th", {}, title));
  return pagedTable(head, failures, ({ status, points, machines, benchmarks, reason }) =>
    el("tr", {}, [status, points, some(machines), some(benchmarks), reason].map((text) => el("td", {}, text))), 10);
}

function findingsTable(groups) {
  const head = ["Kind", "Where", "What", "Since", "Baseline", "Value", "Difference", "Cause and evidence"]
    .map((title, column) => el("th", { className: column >= 4 && column <= 6 ? "number" : "" }, title));
  const charted = new Map(data.history.lines.map((line) => [line.series, line]));
  const amount = (value, unit) => el("td", { className: "number" }, value !== null && [figure(value), el("small", {}, unit)]);
  return pagedTable(head, groups, (group) => {
    const cause = group.details.find((text) => text.startsWith(CAUSE));
    const line = charted.get(group.series);
    const what = line ? el("a", { href: "#history", onclick: () => showHistory(line) }, group.what) : group.what;
    return el("tr", {},
      el("td", {}, el("span", { className: `badge ${group.is_trouble ? "bad" : ""}` }, group.kind),
        el("small", { title: "Its id for peakflow ack" }, group.is_trouble ? group.id : group.state)),
      el("td", {}, el("b", {}, group.where)),
      el("td", {}, what, el("small", {}, group.point)),
      el("td", { className: "whole" }, group.since),
      amount(group.baseline, group.unit),
      amount(group.value, group.unit),
      el("td", { className: `number ${group.change_pct < 0 ? "bad" : "good"}` },
        group.change_pct !== null && percent(group.change_pct)),
      el("td", { className: "why" }, cause?.slice(CAUSE.length),
        group.details.filter((text) => text !== cause).map((text) => el("small", {}, text))));
  }, 10);
}
