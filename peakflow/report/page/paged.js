// Tables.

// A table that makes its rows a batch at a time, since a fleet has too many to lay out at once.
function pagedTable(head, items, toRow, batch) {
  const body = el("tbody");
  const more = el("button", { className: "more", onclick: () => show(10 * batch) });
  // On a narrow page a row is a block, and each cell has its heading beside it.
  const labels = head.map((cell) => [...(cell.querySelector("button") ?? cell).childNodes].map((part) => part.textContent).join(" "));
  function show(n) {
    const rows = items.slice(body.rows.length, body.rows.length + n).map(toRow);
    rows.forEach((row) => [...row.cells].forEach((cell, column) => (cell.dataset.label = labels[column])));
    body.append(...rows);
    more.hidden = body.rows.length === items.length;
    more.textContent = `Show more (${count(items.length - body.rows.length, "row is", "rows are")} left out)`;
  }
  show(batch);
  const table = el("table", { className: words(head.length > 4 && "wide", head.length > MOST_PRINTED_COLUMNS && "wider") }, el("thead", {}, el("tr", {}, head)), body);
  const showAll = () => show(Math.max(0, MOST_PRINTED_ROWS - body.rows.length));
  return el("div", { className: "paged", showAll }, el("div", { className: "scroll" }, table), more);
}

const number = (text, className = "") => el("td", { className: `number ${className}` }, text);

// A title that starts with > is that of a column of numbers.
function plainTable(titles, rows, batch = 80) {
  const head = titles.map((title) => el("th", { className: title.startsWith(">") ? "number" : "" }, title.replace(/^>/, "")));
  return pagedTable(head, rows, (cells) => el("tr", {}, cells.map((cell) => (cell?.tagName === "TD" ? cell : el("td", {}, cell)))), batch);
}
