// What all sections use. Names from the data reach the page only as text nodes, and a chart only through plain().

let data;
let scope = null; // the cards of the view, unless it is of the whole fleet

const COLOURS = ["#2f7bd6", "#e0730b", "#1c8c57", "#b5338a", "#8068dd", "#0f96ab", "#a0764a", "#d9473c", "#7d8a1c", "#7c8796"];
const GREY = "#7c8796"; // Like the colours, it shows on both themes.
const [PAPER_WIDTH, MOST_PRINTED_ROWS, MOST_PRINTED_COLUMNS] = [640, 1000, 9];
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

let cardsById;
const cardOf = (id) => (cardsById ??= new Map(data.cards.map((card) => [card.id, card]))).get(id);
const entryName = (e) => [data.entries[e].place, data.entries[e].model, data.entries[e].backend].filter(Boolean).join(" · ");
const fullName = (e) => words(entryName(e), cardOf(data.entries[e].device_id)?.serial && `· serial ${cardOf(data.entries[e].device_id).serial}`);
const readingName = (r) => words(data.readings[r].benchmark, data.readings[r].label);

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

const isInScope = ({ device_id: id }) => scope.some((card) => card.id === id);
const inScope = (rows) => (scope ? rows.filter(({ e }) => isInScope(data.entries[e])) : rows);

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
