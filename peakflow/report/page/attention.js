// The check's findings, worst first.

const CAUSE = "cause: ";

function drawAttention(section) {
  const { groups, failures, searched, series } = data.attention;
  const isPartial = searched < series;
  const trouble = groups.filter((group) => group.is_trouble);
  const rest = groups.filter((group) => !group.is_trouble);
  const unseen = data.cards.filter((card) => ["unmeasured", "unknown"].includes(card.state));
  const isSure = !isPartial && !unseen.length && !failures.some((failure) => failure.is_ours);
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
  for (const [state, cards] of grouped(unseen, (card) => card.state)) {
    section.append(note(state === "unmeasured" ? `${count(cards.length, "card was", "cards were")} not measured for 14 days, or ever.`
      : `${count(cards.length, "device has", "devices have")} no earlier runs, peers or known limit for a slowdown to show against.`));
  }
  // Another tool's figure that cannot be right, such as the rate of a copy that moved nothing, is no fault of a card.
  for (const [isOurs, alike] of grouped(failures, (failure) => failure.is_ours)) {
    const points = alike.reduce((sum, failure) => sum + failure.points, 0);
    const title = isOurs ? `${count(points, "point fails", "points fail")} with no earlier value to set against`
      : `${count(points, "imported reading is", "imported readings are")} left out, for want of a usable value`;
    section.append(el("details", { open: isOurs && !trouble.length }, el("summary", { className: isOurs ? "bad" : "" }, title), failuresTable(alike)));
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
  const amount = (value, unit) => el("td", { className: "number" }, value !== null && [value, el("small", {}, unit)]);
  return pagedTable(head, groups, (group) => {
    const cause = group.details.find((text) => text.startsWith(CAUSE));
    const href = cardLink(group.device_id, group.series);
    return el("tr", {},
      el("td", {}, el("span", { className: `badge ${group.is_trouble ? "bad" : ""}` }, group.kind),
        el("small", { title: "Its id for peakflow ack" }, group.is_trouble ? group.id : group.state)),
      el("td", {}, el("a", { href: group.machine ? machineLink(group.machine) : href }, el("b", {}, group.where))),
      el("td", {}, el("a", { href }, group.what), el("small", {}, group.point)),
      el("td", { className: "whole" }, group.since),
      amount(group.baseline, group.unit),
      amount(group.value, group.unit),
      el("td", { className: `number ${group.change_pct < 0 ? "bad" : "good"}` },
        group.change_pct !== null && percent(group.change_pct)),
      el("td", { className: "why" }, cause?.slice(CAUSE.length),
        group.details.filter((text) => text !== cause).map((text) => el("small", {}, text))));
  }, 10);
}
