// The check's findings, worst first.

const withCode = (text) => text.split(/`(peakflow [^`]*|nvidia-smi[^`]*|amd-smi[^`]*|lspci)`/).map((part, i) => (i % 2 ? el("code", {}, part) : part));
const some = (names) => names.slice(0, 6).join(", ") + (names.length > 6 ? ` and ${names.length - 6} more` : "");

// Why the lack of a finding may not mean health. Every view shows these.
function doubts() {
  const { searched, series, lost } = data.attention;
  return [
    lost > 0 && `${count(lost, "file")} of the lake could not be read, so results may be missing. \`peakflow check\` says more.`,
    searched < series && `This lake is large, so only ${whole.format(searched)} of its ${count(series, "series", "series")} were checked `
      + "against their own past: the charted ones, those that fail, and those that are behind their peers. That misses a small "
      + "change, or one that all cards of a model share, so a finding may reach further than it says. "
      + "`peakflow report --full-check` checks them all.",
  ].filter(Boolean).map((text) => el("p", { className: "warning" }, withCode(text)));
}

function drawAttention(section) {
  const { groups, failures } = data.attention;
  const trouble = groups.filter((group) => group.is_trouble);
  const rest = groups.filter((group) => !group.is_trouble);
  const unseen = data.cards.filter((card) => ["unmeasured", "unknown"].includes(card.state));
  const warnings = doubts();
  const isSure = !warnings.length && !unseen.length && !failures.some((failure) => failure.is_ours);
  const calm = isSure ? "Nothing needs attention." : "Nothing was found in what could be checked.";
  const summary = trouble.length ? `${count(trouble.length, "finding needs", "findings need")} attention.` : calm;
  section.append(el("p", { className: `summary ${trouble.length ? "bad" : isSure ? "good" : ""}` }, summary), ...warnings);
  if (trouble.length) section.append(findingsTable(trouble));
  for (const [state, cards] of grouped(unseen, (card) => card.state)) {
    const text = state === "unmeasured" ? `${count(cards.length, "card was", "cards were")} not measured for 14 days, or ever`
      : `${count(cards.length, "device has", "devices have")} no earlier runs, peers or known limit for a slowdown to show against`;
    const links = cards.flatMap((card, i) => [i ? ", " : ": ", el("a", { href: cardLink(card.id) }, card.place)]);
    section.append(el("p", { className: "note" }, text, cards.length <= 12 && links, "."));
  }
  section.append(...failureLists(failures, !trouble.length));
  if (rest.length) {
    const title = `${count(rest.length, "other finding")}: ${unique(rest.map((group) => group.state)).join(", ")}`;
    section.append(el("details", {}, el("summary", {}, title), findingsTable(rest)));
  }
}

// Another tool's figure that cannot be right, such as the rate of a copy that moved nothing, is no fault of a card.
function failureLists(failures, isOpen) {
  const points = (rows) => rows.reduce((sum, row) => sum + row.points, 0);
  return grouped(failures, (failure) => failure.is_ours).map(([isOurs, alike]) => {
    const title = isOurs ? `${count(points(alike), "point fails", "points fail")} with no earlier value to set against`
      : `${count(points(alike), "imported reading has", "imported readings have")} no usable value`;
    const rows = grouped(alike, ({ status, reason }) => `${status} ${reason}`).map(([, own]) => [
      own[0].status, points(own), some(unique(own.map((one) => cardOf(one.device_id)?.place))),
      some(unique(own.flatMap((one) => one.benchmarks))), own[0].reason,
    ]).sort((a, b) => b[1] - a[1]);
    return el("details", { open: isOurs && isOpen }, el("summary", { className: isOurs ? "bad" : "" }, title),
      plainTable(["Status", "Points", "Where", "What", "Reason"], rows, 10));
  });
}

// A list of several cards folds the evidence away, so that it can be read at a glance.
function findingsTable(groups) {
  const head = ["Where", "What", "Value", "Cause"].map((title, column) => el("th", { className: column === 2 ? "number" : "" }, title));
  const table = pagedTable(head, groups, (group) => {
    const labelled = (...labels) => group.details.filter((text) => labels.includes(text.split(": ", 1)[0]));
    const lines = (texts) => texts.map((text) => el("small", {}, withCode(text)));
    const [cause] = labelled("cause");
    const evidence = lines(labelled("evidence", "cards", "also on", ...(scope ? [] : ["card"])));
    const href = linkTo({ card: group.device_id, series: group.series, at: scope && group.series && "history" });
    const { baseline, value, unit, change_pct: change } = group;
    return el("tr", {},
      el("td", {}, el("a", { href: group.machine ? machineLink(group.machine) : cardLink(group.device_id, group.series) }, el("b", {}, group.where)),
        el("small", {}, el("span", { className: `badge ${group.is_trouble ? "bad" : ""}` }, group.is_trouble ? group.kind : group.state), " ",
          group.is_trouble && !data.is_evidence && el("span", { title: "Its id for peakflow ack" }, group.id))),
      el("td", {}, el("a", { href }, group.what),
        el("small", {}, group.point && `${group.point}, `, el("span", { className: "whole" }, `since ${group.since}`))),
      el("td", { className: "number" }, change !== null && el("b", { className: change < 0 ? "bad" : "good" }, percent(change)),
        baseline !== null && el("small", {}, value === null ? words("was", baseline, unit) : words(value, unit, "against", baseline))),
      el("td", { className: "why" }, cause && (cause === "cause: unknown" ? "the cause is unknown" : cause.replace("cause: ", "")),
        lines(labelled("next", "also", "acknowledged")),
        scope?.length === 1 ? evidence : el("details", {}, el("summary", {}, "evidence"), evidence)));
  }, 10);
  table.classList.add("findings");
  return table;
}
