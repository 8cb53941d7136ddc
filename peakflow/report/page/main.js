// Unpacks the data and draws the sections from the top down.

function drawOmitted(section) {
  const { charted, possible, most_flagged: mostFlagged, most_points: mostPoints } = data.history;
  section.append(el("ul", { className: "note" }, [
    charted < possible && `To stay small, it has the history of ${whole.format(charted)} of the ${whole.format(possible)} latest `
      + `values: headline readings first, and up to ${mostFlagged} series that have findings. The tables have all latest values.`,
    `A history has its newest ${whole.format(mostPoints)} values at most, and begins anew when the method of measuring changes.`,
    "Widths other than the best, single samples, telemetry and the traces of soaks are not shown.",
    "Imported readings with a nominal size are not plotted against size, nor those with a guessed date against time.",
    "Retracted runs count nowhere. All the rest is in the lake, for “peakflow sql”.",
  ].filter(Boolean).map((text) => el("li", {}, text))));
}

function drawEmpty(section) {
  section.firstChild.textContent = "No results yet";
  section.append(el("p", {}, el("code", {}, "peakflow run"), " measures this machine, and ",
    el("code", {}, "peakflow import"), " brings in the results of other tools."));
}

async function main() {
  const text = atob(document.getElementById("data").textContent);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  data = await new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"))).json();

  const { machines, devices, rows, newest, made, version } = data.summary;
  document.getElementById("summary").textContent = [
    rows && `${count(devices ?? 0, "device")} in ${count(machines, "machine")}`, rows && count(rows, "result"),
    newest && `newest ${newest} UTC`, `made ${made} UTC by peakflow ${version}`,
  ].filter(Boolean).join(" · ");

  const sections = !data.entries.length ? { attention: drawEmpty } : {
    attention: drawAttention, fleet: drawHeatMap, tables: drawTables, bandwidth: drawBandwidth, roofline: drawRoofline,
    gemm: drawRoundTrips, history: drawHistory, omitted: drawOmitted,
  };
  for (const [id, draw] of Object.entries(sections)) {
    const section = document.getElementById(id);
    section.hidden = false;
    if (data.entries.length) document.querySelector("nav").append(el("a", { href: `#${id}` }, section.firstChild.textContent));
    try {
      draw(section);
    } catch (error) {
      section.append(el("p", { className: "warning" }, `This section could not be drawn: ${error}`));
      reportError(error);
    }
    performance.mark(id);
    await new Promise((resume) => setTimeout(resume)); // The browser paints and takes clicks between sections.
  }
  document.body.dataset.ready = "true";
}

main();
