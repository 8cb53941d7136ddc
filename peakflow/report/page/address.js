// The address says what is shown, so that a link, a reload and Back all lead to the same view.

const address = () => new URLSearchParams(location.hash.slice(1));
const linkTo = (parameters) => `#${new URLSearchParams(Object.entries(parameters).filter(([, value]) => value))}`;
const cardLink = (id, series) => linkTo({ card: id, series });
const machineLink = (machine) => linkTo({ machine });

// For choices that are drawn already. Each makes a step for Back, unless it only follows from another.
function remember(key, value, isStep = true) {
  const parameters = address();
  parameters.set(key, value);
  history[isStep ? "pushState" : "replaceState"](null, "", `#${parameters}`);
}

function drawSearch(box) {
  const found = el("ul", { className: "found", hidden: true });
  const machines = unique(data.cards.map((card) => card.machine));
  const oninput = () => {
    // nvidia-smi writes a PCI domain with eight digits.
    const wanted = input.value.trim().toLowerCase().replace(/^0000(?=[0-9a-f]{4}:)/, "");
    const has = (...names) => wanted && names.some((name) => name?.toLowerCase().includes(wanted));
    const links = [
      ...machines.filter((machine) => has(machine)).map((machine) => [machineLink(machine), machine]),
      ...data.cards.filter((card) => has(card.serial, card.id, card.pci_address, `${card.machine}/${card.pci_address}`, card.place))
        .map((card) => [cardLink(card.id), card.place, words(card.serial, card.pci_address)]),
    ].sort(([, a], [, b]) => (b.toLowerCase() === wanted) - (a.toLowerCase() === wanted));
    found.replaceChildren(...links.slice(0, 12).map(([href, name, more]) => el("li", {}, el("a", { href }, name, " ", el("small", {}, more)))));
    if (!links.length || links.length > 12) found.append(el("li", { className: "note" }, links.length ? `and ${links.length - 12} more` : "Nothing fits."));
    found.hidden = !wanted;
  };
  const onkeydown = ({ key }) => key === "Enter" && found.querySelector("a")?.click();
  const placeholder = "Machine, serial, UUID or PCI address";
  const input = el("input", { type: "search", placeholder, ariaLabel: placeholder, oninput, onkeydown });
  found.onclick = () => setTimeout(() => { input.value = ""; oninput(); });
  box.append(input, found);
}
