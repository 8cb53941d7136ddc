// The cards' error counters, in words that a vendor's support knows.

const YES = (value) => (value === "0" ? "no" : "yes");
// By name: its title, whether the check takes anything but 0 for a fault, and how to show it.
const COUNTERS = {
  ecc_uncorrected: ["Uncorrected ECC errors since the driver started", true],
  ecc_corrected: ["Corrected ECC errors since the driver started"],
  lifetime_ecc_uncorrected: ["Uncorrected ECC errors in the card's life"],
  lifetime_ecc_corrected: ["Corrected ECC errors in the card's life"],
  rows_remapped_uncorrected: ["Rows remapped after uncorrected errors"],
  rows_remapped_corrected: ["Rows remapped after corrected errors"],
  retired_pages: ["Retired pages"], bad_pages: ["Bad pages"],
  remap_pending: ["A remap waits for a reset", true, YES], remap_failed: ["A remap has failed", true, YES],
  sram_threshold_exceeded: ["SRAM errors are over the threshold", true, YES],
  recovery_action: ["Recovery that the driver asks for", true, (value) => ["none", "reset", "reboot", "drain", "drain and reset"][value] ?? value],
  pcie_replays: ["PCIe replays"], pcie_recoveries: ["PCIe recoveries"], nvlinks_up: ["NVLinks that are up"],
  nvlink_crc_errors: ["NVLink CRC errors"], nvlink_replays: ["NVLink replays"], nvlink_recoveries: ["NVLink recoveries"],
  power_cap_s: ["Seconds at the power cap"], thermal_s: ["Seconds throttled by heat"],
  hardware_thermal_s: ["Seconds braked by overheating"], power_brake_s: ["Seconds braked by the power supply"],
  memory_temperature_c: ["Memory temperature, °C"],
};

function drawCounters(section) {
  const read = unique(scope.flatMap((card) => Object.keys(card.counters)));
  // Silence could be taken for a clean record.
  if (!read.length) return void section.append(note("No run has recorded error counters here."));
  const rows = unique([...Object.keys(COUNTERS), ...read]).filter((name) => read.includes(name)).map((name) => {
    const [title, shouldBeZero, show = String] = Object.hasOwn(COUNTERS, name) ? COUNTERS[name] : [name];
    return [title, ...scope.map(({ counters: { [name]: value } }) =>
      (value === undefined ? number("–") : number(show(value), shouldBeZero && value !== "0" ? "flagged" : "")))];
  });
  section.append(plainTable(["Counter", ...cardColumns()], rows), note("As the card reported them in the newest run that read them."));
}
