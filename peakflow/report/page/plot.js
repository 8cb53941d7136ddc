// What all charts use.

const LEGEND_BELOW = { orientation: "h", yref: "container", y: 0, yanchor: "bottom" };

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

// Plotly neither wraps a title nor makes room for one. A character of it is about `width` pixels wide.
function wrapped(text, pixels, width) {
  const lines = [];
  for (const word of text.split(" ")) {
    if (lines.length && (lines.at(-1).length + 1 + word.length) * width <= pixels) lines[lines.length - 1] += ` ${word}`;
    else lines.push(word);
  }
  return lines.map(plain);
}

// The title is [what, of which device]. It is inside the chart, so that a saved picture and its file's name have both.
function plot(target, traces, { title: [what, where = ""], margin, height = 360, ...layout }) {
  target.classList.add("chart");
  target.redraw = () => {
    const style = getComputedStyle(document.body);
    const [ink, soft, paper] = ["--ink", "--soft", "--paper"].map((colour) => style.getPropertyValue(colour));
    const isPrinting = document.documentElement.classList.contains("printing");
    const pixels = isPrinting ? PAPER_WIDTH : target.clientWidth;
    const lines = [
      ...wrapped(what, pixels, 8.4).map((line) => `<b>${line}</b>`),
      ...wrapped(where, pixels, 7).map((line) => `<span style="font-size:12px;fill:${soft}">${line}</span>`),
    ];
    const top = 17 * lines.length;
    const look = {
      title: { text: lines.join("<br>"), x: 0, xanchor: "left", y: 1, yanchor: "top", pad: { t: 16, l: 3 }, font: { size: 13 } },
      height: height + top, margin: { l: 60, r: 10, b: 44, ...margin, t: top + 6 + (margin?.t ?? 8) },
      hovermode: "closest", paper_bgcolor: paper, plot_bgcolor: paper,
      font: { family: style.fontFamily, size: 12, color: ink }, ...(isPrinting ? { width: PAPER_WIDTH } : { autosize: true }),
      hoverlabel: { bgcolor: paper, bordercolor: GREY, font: { color: ink }, align: "left" },
    };
    target.style.height = `${look.height}px`;
    const toImageButtonOptions = { filename: words(what, where).replace(/[^\w.=-]+/g, "_"), scale: 2 };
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
