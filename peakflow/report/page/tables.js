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

function valueCell(cell) {
  if (!cell) return el("td");
  if (cell.value === null) {
    const isUnsupported = cell.status === "unsupported";
    return el("td", { className: `number ${isUnsupported ? "" : "bad"}`, title: cell.reason ?? "" },
      isUnsupported ? "–" : cell.status, el("small"));
  }
  const title = [cell.noise !== null && `noise ±${cell.noise}%`, cell.width && `width ${cell.width}`].filter(Boolean).join(", ");
  return el("td", { className: "number", title }, el("span", { className: cell.ratio === 1 ? "top" : "" }, figure(cell.value)),
    el("small", {}, cell.ratio !== null && times(cell.ratio), cell.marks));
}

function drawTables(section) {
  if (!data.readings.length) return section.append(note("No device supports any of the points that were planned."));
  let sort = { column: -1, isReversed: false };
  const choice = menu("Readings", () => { sort = { column: -1, isReversed: false }; draw(); }).offer(tableChoices());
  const filter = el("input", { type: "search", placeholder: "machine, model, driver", size: 24, oninput: () => draw() });
  const [holder, legend] = [el("div"), note("")];
  section.append(controls(choice, el("label", {}, "Filter", filter)), holder, legend);
  draw();

  function header(column, isDescending, title, ...details) {
    const onclick = () => {
      sort = { column, isReversed: sort.column === column && !sort.isReversed };
      draw();
      holder.querySelector("[aria-sort] button").focus();
    };
    const ariaSort = sort.column !== column ? null : isDescending !== sort.isReversed ? "descending" : "ascending";
    return el("th", { className: column < 0 ? "" : "number", ariaSort },
      el("button", { onclick }, el("b", {}, title), details.map((text) => el("small", {}, text))));
  }

  function draw() {
    const readings = choice.value;
    const columns = readings.map(({ r }) => cellsOf(r));
    const wanted = filter.value.toLowerCase().split(/\s+/);
    const entries = unique(columns.flatMap((cells) => [...cells.keys()])).filter((e) => {
      const text = words(entryName(e), data.entries[e].driver, data.entries[e].device_id).toLowerCase();
      return wanted.every((word) => text.includes(word));
    });
    // Best first. What has no value stays last either way.
    const sign = sort.isReversed ? -1 : 1;
    const valueOf = (e) => columns[sort.column].get(e)?.value ?? null;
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
      return el("tr", {},
        el("td", { title: `${id}\ndriver ${driver ?? "unknown"}, last measured ${seen}` },
          el("button", { className: "link", onclick: () => chooseDevice(e) }, place),
          el("small", {}, words(model, backend && `· ${backend}`))),
        columns.map((cells) => valueCell(cells.get(e))));
    }, 16));
    holder.querySelector(".scroll").scrollLeft = scrolled;
    const used = readings.map(({ r }) => data.cells[r].marks.join("")).join("");
    const marks = Object.entries(MARKS).filter(([mark]) => used.includes(mark)).map(([mark, text]) => `${mark} ${text}`);
    legend.textContent = `Each value is the best width's, with its ratio to the best device. `
      + `${[...marks, "– unsupported"].join("; ")}. Click a heading to sort.`;
  }
}
