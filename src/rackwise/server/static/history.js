// Fragmentation and occupancy over the readings that the server keeps.

import { byId, clock, percent } from "./dom.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [36, 354, 28, 150];
const SERIES = [
  { name: "fragmentation", column: 1, left: LEFT },
  { name: "occupancy", column: 2, left: LEFT + 170 },
];

function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return made;
}

export function drawHistory(history) {
  const [first, last] = [history[0], history.at(-1)];
  const x = (time) => RIGHT - ((RIGHT - LEFT) * (last[0] - time)) / (last[0] - first[0] || 1);
  const y = (share) => BOTTOM - (BOTTOM - TOP) * share;
  const steps = history.slice(1).map((sample, at) => sample[0] - history[at][0]);
  const usual = [...steps].sort((a, b) => a - b)[steps.length >> 1];
  // The line breaks where the cluster could not be read.
  const path = (column) => history.map((sample, at) =>
    `${at && steps[at - 1] <= 3 * usual ? "L" : "M"}${x(sample[0])},${y(sample[column])}`).join("");
  const hours = (last[0] - first[0]) / 3600;

  const chart = byId("history");
  chart.setAttribute("aria-label", `Fragmentation went from ${percent(first[1])} to ${percent(last[1])}`);
  chart.replaceChildren(
    ...[0, 0.5, 1].flatMap((share) => [
      shape("line", { class: "grid", x1: LEFT, x2: RIGHT, y1: y(share), y2: y(share) }),
      shape("text", { x: LEFT - 5, y: y(share) + 4, "text-anchor": "end" }, percent(share)),
    ]),
    ...SERIES.flatMap(({ name, column, left }) => [
      shape("path", { class: name, d: path(column) }),
      shape("circle", { class: name, cx: RIGHT, cy: y(last[column]), r: 2 }),
      shape("path", { class: name, d: `M${left},10h22` }),
      shape("text", { class: "key", x: left + 28, y: 14 }, `${name} ${percent(last[column])}`),
    ]),
    shape("text", { x: LEFT, y: BOTTOM + 16 }, hours > 20 ? `${Math.round(hours)} h earlier` : clock(first[0])),
    shape("text", { x: RIGHT, y: BOTTOM + 16, "text-anchor": "end" }, clock(last[0])),
  );
}
