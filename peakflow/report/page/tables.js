// Entries side by side, sortable by any reading.

const MOST_COLUMNS = 100;

function tableChoices() {
  const all = data.readings.map((reading, r) => ({ ...reading, r }));
  const headlines = all.filter((one) => one.headline).sort((a, b) => a.headline - b.headline);
  const choices = headlines.length ? [[headlines, "Headlines"]] : [];
  const familyOf = ({ benchmark }) => (benchmark.includes(".") ? `${benchmark.split(".")[0]}.*` : "Others");
  for (const family of grouped(all, familyOf)) {
    const staysWhole = family[0] === "Others" || family[1].length <= 16;
    for (const [name, readings] of staysWhole ? [family] : grouped(family[1], (one) => one.benchmark)) {
      for (let start = 0; start < readings.length; start += MOST_COLUMNS) {
        const some = readings.slice(start, start + MOST_COLUMNS);
        choices.push([some, some.length < readings.length ? `From ${readingName(some[0].r)}` : name]);
      }
    }
  }
  return choices;
}

function cellsOf(r) {
  const { e, value, ratio, noise, width, marks, absent } = data.cells[r];
  const cells = new Map(e.map((entry, i) =>
    [entry, { value: value[i], ratio: ratio[i], noise: noise[i], width: width[i], marks: marks[i] }]));
  for (const [entry, status, reason] of absent ?? []) Object.assign(cells.get(Number(entry)), { status, reason });
  return cells;
}

function valueCell(cell, isImported) {
  if (!cell) return el("td");
  if (cell.value === null) {
    const isUnsupported = cell.status === "unsupported";
    return el("td", { className: `number ${isUnsupported || isImported ? "note" : "bad"}`, title: cell.reason ?? "" },
      isUnsupported || isImported ? "–" : cell.status, el("small"));
  }
  const title = [cell.noise !== null && `noise ±${cell.noise}%`, cell.width && `width ${cell.width}`].filter(Boolean).join(", ");
  const has = (mark) => cell.marks.includes(mark);
  const td = el("td", { className: "number", title }, el("span", { className: has("=") ? "top" : "" }, figure(cell.value)),
    el("small", { className: has("^") ? "unlike" : "" }, cell.ratio !== null && times(cell.ratio), Object.keys(MARKS).filter(has)));
  td.style.setProperty("--share", `${Math.min(100, 100 * (cell.ratio ?? 0))}%`);
  return td;
}

function drawTables(section) {
  if (!data.readings.length) return "No device supports any of the points that were planned.";
  // A comparison opens with the best first.
  const usual = data.entries.every((entry) => entry.tool) ? "0" : "-1";
  const parse = (text) => ({ column: parseInt(text, 10), isReversed: text.endsWith("r") });
  let sort = parse(address().get("sort") ?? usual);
  const choice = menu("Readings", () => { remember("sort", usual, false); sort = parse(usual); draw(); }, "readings").offer(tableChoices());
  const oninput = () => { remember("filter", filter.value, false); draw(); };
  const filter = el("input", { type: "search", placeholder: "machine, model, driver", size: 24, value: address().get("filter") ?? "", oninput });
  const [holder, legend] = [el("div"), note("")];
  // A phone shows no headings to click.
  const order = el("select", { ariaLabel: "Sort by", onchange: () => sortBy({ column: order.selectedIndex - 1, isReversed: false }) });
  section.append(controls(choice, el("label", { className: "narrow" }, "Sort by", order), el("label", {}, "Filter", filter)), holder, legend);
  draw();

  function sortBy(wanted) {
    sort = wanted;
    remember("sort", `${sort.column}${sort.isReversed ? "r" : ""}`, false);
    draw();
  }

  function header(column, isDescending, title, ...details) {
    const onclick = () => {
      sortBy({ column, isReversed: sort.column === column && !sort.isReversed });
      holder.querySelector("[aria-sort] button").focus();
    };
    const ariaSort = sort.column !== column ? null : isDescending !== sort.isReversed ? "descending" : "ascending";
    return el("th", { className: column < 0 ? "" : "number", ariaSort },
      el("button", { onclick }, el("b", {}, title.split(/(?<=\.)/).flatMap((part) => [el("wbr"), part])), details.map((text) => el("small", {}, text))));
  }

  function draw() {
    const readings = choice.value;
    const columns = readings.map(({ r }) => cellsOf(r));
    order.replaceChildren(...["Device", ...readings.map(({ r }) => readingName(r))].map((name, i) => new Option(name, i, false, i === sort.column + 1)));
    const wanted = filter.value.toLowerCase().split(/\s+/);
    const entries = unique(columns.flatMap((cells) => [...cells.keys()])).filter((e) => {
      const text = words(entryName(e), data.entries[e].driver, data.entries[e].device_id, cardOf(data.entries[e].device_id)?.pci_address).toLowerCase();
      return wanted.every((word) => text.includes(word));
    });
    // Best first. What has no value stays last either way.
    const sign = sort.isReversed ? -1 : 1;
    const valueOf = (e) => columns[sort.column]?.get(e)?.value ?? null;
    entries.sort((a, b) => {
      if (sort.column < 0) return sign * (a - b);
      const [x, y] = [valueOf(a), valueOf(b)];
      if (x === null || y === null) return (x === null) - (y === null) || a - b;
      return sign * (readings[sort.column].higher_is_better ? y - x : x - y) || a - b;
    });
    const head = [
      header(-1, false, "Device"),
      ...readings.map((one, column) => header(column, Boolean(one.higher_is_better), one.benchmark, one.label, one.unit)),
    ];
    const scrolled = holder.querySelector(".scroll")?.scrollLeft ?? 0;
    holder.replaceChildren(pagedTable(head, entries, (e) => {
      const { place, model, backend, driver, seen, device_id: id } = data.entries[e];
      const state = cardOf(id)?.state; // The last values of a silent card look healthy.
      return el("tr", {},
        el("td", {}, el("a", { href: cardLink(id) }, place), " ", el("span", { className: "note" }, words(model, backend && `· ${backend}`)),
          el("small", {}, [driver && `driver ${driver}`, seen].filter(Boolean).join(" · "), " ",
            ["trouble", "silent", "unmeasured"].includes(state) && el("b", { className: `whole ${STATES[state][1]}` }, STATES[state][0]))),
        columns.map((cells) => valueCell(cells.get(e), data.entries[e].tool)));
    }, usual === "0" ? 40 : 16));
    holder.querySelector(".scroll").scrollLeft = scrolled;
    const used = readings.map(({ r }) => data.cells[r].marks.join("")).join("");
    const marks = Object.entries(MARKS).filter(([mark]) => used.includes(mark)).map(([mark, text]) => `${mark} ${text}`);
    legend.textContent = (filter.value.trim() ? `Only the rows that fit “${filter.value.trim()}” are shown. ` : "")
      + "Each value is the best width's, with its ratio to the best device. "
      + (entries.some((e) => data.entries[e].is_guess) ? "Where a log names no machine, the name is a guess, mostly from its path. " : "")
      + (used.includes("^") ? "A ratio in italics is to a value of another tool or method version. " : "")
      + `${[...marks, "– unsupported or unusable"].join("; ")}.`;
  }
}
