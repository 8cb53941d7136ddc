// Unpacks the data, and draws the view that the address names.

// A section's function returns a text instead of drawing if it has nothing to show.
const SECTIONS = {
  attention: ["Needs attention", drawAttention], fleet: ["Fleet", drawFleet], tables: ["Latest values", drawTables],
  bandwidth: ["Bandwidth against size", drawBandwidth], roofline: ["Roofline", drawRoofline],
  gemm: ["GEMM round trips", drawRoundTrips], history: ["History", drawHistory], card: ["Card", drawCard],
  machine: ["Machine", drawMachine], findings: ["Findings", drawOwnFindings], standing: ["Against peers and limits", drawStanding],
  benchmarks: ["Benchmarks against peers", drawBenchmarks], counters: ["Error counters", drawCounters],
  about: ["About this evidence", drawAbout],
  omitted: ["What this page leaves out", drawOmitted], empty: ["No results yet", drawEmpty], lost: ["Not in this report", drawLost],
};
let lacking, drawing = 0;

function drawOmitted(section) {
  const { charted, possible, most_flagged: mostFlagged, most_points: mostPoints } = data.history;
  section.append(el("ul", { className: "note" }, [
    ...lacking,
    charted < possible && `To stay small, it has the history of ${whole.format(charted)} of the ${whole.format(possible)} latest `
      + `values: headline readings first, and up to ${mostFlagged} series that have findings. The tables have all latest values.`,
    `A history has its newest ${whole.format(mostPoints)} values at most, and begins anew when the method of measuring changes.`,
    "Widths other than the best, single samples, telemetry and the traces of soaks are not shown.",
    "Imported readings with a nominal size are not plotted against size, nor those with a guessed date against time.",
    "Retired machines and cards, and retracted runs, are left out. All the rest is in the lake, for “peakflow sql”.",
  ].filter(Boolean).map((text) => el("li", {}, text))));
}

function drawEmpty(section) {
  section.append(el("p", {}, el("code", {}, "peakflow run"), " measures this machine, and ",
    el("code", {}, "peakflow import"), " brings in the results of other tools."));
}

function drawLost(section) {
  section.append(el("p", {}, "This address names a machine or card that the report does not have. It may be retired."));
}

// Sets `scope`, and gives the sections.
function chooseView() {
  const [id, machine] = ["card", "machine"].map((key) => address().get(key));
  const isWhole = id === null && machine === null;
  scope = isWhole && !data.is_evidence ? null : data.cards.filter((card) => isWhole || card.id === id || (!id && card.machine === machine));
  const charts = ["bandwidth", "roofline", "gemm"];
  if (!data.entries.length) return ["empty"];
  if (scope?.length === 0) return ["lost"];
  const [shared, about] = [["findings", "history", "standing", "counters", "benchmarks"], data.is_evidence ? ["about"] : []];
  if (scope) return scope.length === 1 ? ["card", ...shared, ...(data.is_evidence ? ["bandwidth"] : charts), ...about] : ["machine", ...shared, ...about];
  // Logs of other tools, with no history to speak of, are read as a comparison.
  const isComparison = data.entries.every((entry) => entry.tool) && !data.attention.groups.some((group) => group.is_trouble);
  return [...(isComparison ? ["tables", "attention"] : ["attention", "fleet", "tables"]), ...charts, "history", "omitted"];
}

async function drawView() {
  const [turn, main, nav] = [++drawing, document.querySelector("main"), document.querySelector("nav")];
  delete document.body.dataset.ready;
  document.querySelectorAll(".js-plotly-plot").forEach((chart) => Plotly.purge(chart));
  [lacking, deviceMenus.length] = [[], 0];
  const ids = chooseView();
  // A browser names a PDF after the title.
  document.title = words(scope?.length && (ids[0] === "card" ? words(scope[0].place, scope[0].serial) : scope[0].machine), "peakflow report");
  main.replaceChildren();
  nav.replaceChildren(...(scope && !data.is_evidence ? [el("a", { href: "#" }, "← Fleet")] : []));
  scrollTo(0, 0);
  for (const id of ids) {
    const [title, draw] = SECTIONS[id];
    const className = ["roofline", "gemm"].includes(id) && inScope(data.roofline).length && inScope(data.round_trips.trips).length ? "half" : "";
    const section = main.appendChild(el("section", { id, className }, el("h2", {}, title)));
    try {
      const why = draw(section);
      if (typeof why === "string") {
        lacking.push(why);
        section.remove();
      } else if (id !== ids[0]) {
        const onclick = () => { remember("at", id); section.scrollIntoView(); };
        nav.append(el("button", { className: "link", onclick }, title));
      }
    } catch (error) {
      section.append(el("p", { className: "warning" }, `This section could not be drawn: ${error}`));
      reportError(error);
    }
    performance.mark(id);
    await new Promise((resume) => setTimeout(resume)); // The browser paints and takes clicks between sections.
    if (turn !== drawing) return;
  }
  if (history.state?.scrolled) scrollTo(0, history.state.scrolled);
  else document.getElementById(address().get("at"))?.scrollIntoView();
  document.body.dataset.ready = "true";
}

// Paper is white and narrow, and has no buttons.
function preparePrint(isPrinting) {
  document.documentElement.classList.toggle("printing", isPrinting);
  if (isPrinting) {
    document.querySelectorAll(".paged").forEach((table) => table.showAll());
    document.querySelectorAll("details").forEach((details) => (details.open = true));
  }
  redrawCharts();
}

async function main() {
  const text = atob(document.getElementById("data").textContent);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  data = await new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"))).json();

  const { machines, devices, rows, newest, made, version } = data.summary;
  document.getElementById("summary").textContent = [
    rows && `${count(devices ?? 0, "device")} in ${count(machines, "machine")}`, rows && count(rows, "result"),
    newest && `last measured ${newest} UTC`, `made ${made} UTC by peakflow ${version}`,
  ].filter(Boolean).join(" · ");
  if (data.cards.length > 1) drawSearch(document.getElementById("search"));
  // A view is drawn anew, too late for the browser to put Back at the place that was left.
  history.scrollRestoration = "manual";
  addEventListener("click", ({ target }) => target.closest("a") && history.replaceState({ scrolled: scrollY }, ""), true);
  addEventListener("popstate", drawView);
  addEventListener("beforeprint", () => preparePrint(true));
  addEventListener("afterprint", () => preparePrint(false));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redrawCharts);
  await drawView();
}

main();
