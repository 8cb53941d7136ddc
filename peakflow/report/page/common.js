// What all sections use. Names from the data reach the page only as text nodes, and a chart only through plain().

let data;
let scope = null; // the cards of the view, unless it is of the whole fleet

const COLOURS = ["#2f7bd6", "#e0730b", "#1c8c57", "#b5338a", "#8068dd", "#0f96ab", "#a0764a", "#d9473c", "#7d8a1c", "#7c8796"];
const GREY = "#7c8796"; // Like the colours, it shows on both themes.
const [PAPER_WIDTH, MOST_PRINTED_ROWS] = [640, 1000];
const colour = (index) => COLOURS[index % COLOURS.length];

const MARKS = { "~": "within the noise of the best", "*": "older than 14 days", "!": "another configuration failed" };

function el(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

const note = (text) => el("p", { className: "note" }, text);
const unique = (items) => [...new Set(items)];
function grouped(items, key) {
  const groups = new Map();
  for (const item of items) (groups.get(key(item)) ?? groups.set(key(item), []).get(key(item))).push(item);
  return [...groups];
}
const words = (...parts) => parts.filter(Boolean).join(" ");
const count = (n, one, many = `${one}s`) => `${n.toLocaleString("en-US")} ${n === 1 ? one : many}`;
const byText = new Intl.Collator("en", { numeric: true }).compare;
const percent = (value) => `${value >= 0.05 ? "+" : value <= -0.05 ? "−" : ""}${Math.abs(value).toFixed(1)}%`;
const times = (ratio) => `${ratio < 0.01 ? ratio.toPrecision(1) : ratio.toFixed(2)}×`;

const threeDigits = new Intl.NumberFormat("en-US", { minimumSignificantDigits: 3, maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const exact = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 9 }).format; // A chart's values have six.
const figure = (value) => (Math.abs(value) >= 100 ? whole : threeDigits).format(value);

function bytes(size) {
  const power = [4, 3, 2, 1].find((p) => size % 1024 ** p === 0) ?? 0;
  return `${whole.format(size / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

const entryName = (e) => [data.entries[e].place, data.entries[e].model, data.entries[e].backend].filter(Boolean).join(" · ");
const readingName = (r) => words(data.readings[r].benchmark, data.readings[r].label);

// Plotly reads tags and entities in every label.
const plain = (text) => String(text).replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
const tooltip = (...lines) => lines.filter(Boolean).map(plain).join("<br>");
const hover = (hovertext) => ({ hovertext, hoverinfo: "text" });
const axis = (title, more) => ({
  title: { text: plain(title), standoff: 8 }, automargin: true, gridcolor: `${GREY}30`, linecolor: GREY,
  zeroline: false, exponentformat: "none", separatethousands: true, minorloglabels: "complete", ...more,
});
// Plotly's own choice crowds a wide range with ticks, and leaves a narrow one bare.
function logAxis(title, values, more) {
  const decades = Math.log10(Math.max(...values) / Math.min(...values));
  return axis(title, { type: "log", dtick: decades > 2 ? 1 : "D2", tickformat: ",~r", ...more });
}

const heading = (text) => ({ text: plain(text), x: 0, font: { size: innerWidth < 600 ? 10 : 13, weight: 600 } });

// `name` is that of a saved picture.
function plot(target, traces, layout, name = layout.title?.text) {
  target.redraw = () => {
    const style = getComputedStyle(document.body);
    const [ink, paper] = ["--ink", "--paper"].map((colour) => style.getPropertyValue(colour));
    const isPrinting = document.documentElement.classList.contains("printing");
    const look = {
      height: 360, margin: { l: 60, r: 10, t: 28, b: 44 }, hovermode: "closest", paper_bgcolor: paper, plot_bgcolor: paper,
      font: { family: style.fontFamily, size: 12, color: ink }, ...(isPrinting ? { width: PAPER_WIDTH } : { autosize: true }),
      hoverlabel: { bgcolor: paper, bordercolor: GREY, font: { color: ink }, align: "left" },
    };
    target.style.height = `${layout.height ?? look.height}px`;
    const toImageButtonOptions = { filename: (name ?? "peakflow").replace(/&#\d+;|[^\w.=-]+/g, "_") };
    const config = { responsive: !isPrinting, displaylogo: false, modeBarButtons: [["toImage", "resetScale2d"]], toImageButtonOptions };
    Plotly.react(target, traces, structuredClone({ ...look, ...layout }), config);
  };
  target.redraw();
}

const redrawCharts = () => document.querySelectorAll(".js-plotly-plot").forEach((chart) => chart.redraw());

// A filled range between two lines.
const band = (x, low, high, fill) => ({
  x: [...x, ...x.toReversed()], y: [...low, ...high.toReversed()], mode: "lines", fill: "toself",
  fillcolor: `${fill}26`, line: { width: 0 }, hoverinfo: "skip", showlegend: false,
});

// A labelled drop-down list of [value, text, name] triples. The address keeps the choice under `key`, by its name or text.
function menu(label, onchange, key) {
  const select = el("select", { ariaLabel: label });
  let [values, names] = [[], []];
  select.onchange = (event) => {
    remember(key, names[select.selectedIndex]);
    onchange(event);
  };
  return {
    element: el("label", {}, label, select),
    get value() { return values[select.selectedIndex]; },
    get isAsked() { return names.includes(address().get(key)); },
    choose(value) {
      if (values.includes(value)) select.selectedIndex = values.indexOf(value);
      return values.includes(value);
    },
    offer(options) {
      const before = this.value;
      [values, names] = [options.map(([value]) => value), options.map(([, text, name]) => name ?? text)];
      select.replaceChildren(...options.map(([, text]) => new Option(text)));
      this.choose(this.isAsked ? values[names.indexOf(address().get(key))] : before);
      return this;
    },
  };
}

const controls = (...menus) => el("div", { className: "controls" }, menus.map((one) => one.element ?? one));

// Choosing a device anywhere chooses it in each section that has data for it.
const deviceMenus = [];

const inScope = (rows) => (scope ? rows.filter(({ e }) => scope.some((card) => card.id === data.entries[e].device_id)) : rows);

function deviceMenu(entries, draw) {
  const devices = menu("Device", () => chooseDevice(devices.value), "device");
  deviceMenus.push({ devices, draw });
  const offered = unique(entries).sort((a, b) => a - b);
  devices.offer(offered.map((e) => [e, entryName(e), words(data.entries[e].device_id, data.entries[e].backend)]));
  if (!devices.isAsked) devices.choose(offered.reduce((most, e) => (data.entries[e].measured > data.entries[most].measured ? e : most)));
  return devices;
}

function chooseDevice(e) {
  for (const { devices, draw } of deviceMenus) if (devices.choose(e)) draw();
}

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
  const table = el("table", { className: head.length > 4 || head[0].querySelector("button") ? "wide" : "" }, el("thead", {}, el("tr", {}, head)), body);
  const showAll = () => show(Math.max(0, MOST_PRINTED_ROWS - body.rows.length));
  return el("div", { className: "paged", showAll }, el("div", { className: "scroll" }, table), more);
}
