// What all sections use. Names from the data reach the page only as text nodes, and a chart only through plain().

let data;

const COLOURS = ["#1f63b5", "#e0730b", "#1c8c57", "#b5338a", "#6b53c9", "#0f96ab", "#8a6238", "#c9372c", "#7d8a1c", "#5b6675"];
const colour = (index) => COLOURS[index % COLOURS.length];

const MARKS = {
  "~": "within the noise of the best", "*": "older than 14 days", "^": "by another tool or method version than the best",
  "!": "another configuration failed", "?": "the date is a guess", "@": "the date cannot be right",
};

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
const percent = (value) => `${value > 0 ? "+" : value < 0 ? "−" : ""}${Math.abs(value).toFixed(1)}%`;
const times = (ratio) => `${ratio < 0.095 ? ratio.toPrecision(1) : ratio.toFixed(2)}×`;

const threeDigits = new Intl.NumberFormat("en-US", { minimumSignificantDigits: 3, maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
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
  title: { text: plain(title), standoff: 8 }, automargin: true, gridcolor: "#edf0f3", linecolor: "#c5ccd6",
  zeroline: false, exponentformat: "none", separatethousands: true, minorloglabels: "complete", ...more,
});
// Plotly's own choice crowds a wide range with ticks, and leaves a narrow one bare.
function logAxis(title, values, more) {
  const decades = Math.log10(Math.max(...values) / Math.min(...values));
  return axis(title, { type: "log", dtick: decades > 2 ? 1 : "D2", tickformat: ",~r", ...more });
}

const heading = (text) => ({ text: plain(text), x: 0, xref: "paper", font: { size: 13, weight: 600 } });

function plot(target, traces, layout) {
  const look = {
    height: 360, margin: { l: 60, r: 10, t: 28, b: 44 }, hovermode: "closest",
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#1b2430" },
    hoverlabel: { bgcolor: "#fff", bordercolor: "#c5ccd6", font: { color: "#1b2430" }, align: "left" },
  };
  target.style.height = `${layout.height ?? look.height}px`;
  const config = { responsive: true, displaylogo: false, modeBarButtons: [["toImage", "resetScale2d"]] };
  return Plotly.react(target, traces, { ...look, ...layout }, config);
}

// A filled range between two lines.
const band = (x, low, high, fill) => ({
  x: [...x, ...x.toReversed()], y: [...low, ...high.toReversed()], mode: "lines", fill: "toself",
  fillcolor: `${fill}26`, line: { width: 0 }, hoverinfo: "skip", showlegend: false,
});

// A labelled drop-down list of [value, text] pairs. New options keep the choice if they still hold it.
function menu(label, onchange) {
  const select = el("select", { onchange, ariaLabel: label });
  let values = [];
  return {
    element: el("label", {}, label, select),
    get value() { return values[select.selectedIndex]; },
    choose(value) {
      if (values.includes(value)) select.selectedIndex = values.indexOf(value);
      return values.includes(value);
    },
    offer(options) {
      const before = this.value;
      values = options.map(([value]) => value);
      select.replaceChildren(...options.map(([, text]) => new Option(text)));
      this.choose(before);
      return this;
    },
  };
}

const controls = (...menus) => el("div", { className: "controls" }, menus.map((one) => one.element ?? one));

// Choosing a device anywhere chooses it in each section that has data for it.
const deviceMenus = [];

function deviceMenu(entries, draw) {
  const devices = menu("Device", () => chooseDevice(devices.value));
  deviceMenus.push({ devices, draw });
  const offered = unique(entries).sort((a, b) => a - b);
  devices.offer(offered.map((e) => [e, entryName(e)]));
  devices.choose(offered.reduce((most, e) => (data.entries[e].measured > data.entries[most].measured ? e : most)));
  return devices;
}

function chooseDevice(e) {
  for (const { devices, draw } of deviceMenus) if (devices.choose(e)) draw();
}

// A table that makes its rows a batch at a time, since a fleet has too many to lay out at once.
function pagedTable(head, items, toRow, batch) {
  const body = el("tbody");
  const more = el("button", { className: "more", onclick: () => show(10 * batch) });
  function show(n) {
    body.append(...items.slice(body.rows.length, body.rows.length + n).map(toRow));
    more.hidden = body.rows.length === items.length;
    more.textContent = `Show more (${whole.format(items.length - body.rows.length)} left)`;
  }
  show(batch);
  return el("div", {}, el("div", { className: "scroll" }, el("table", {}, el("thead", {}, el("tr", {}, head)), body)), more);
}
