// Polls the server's cached reading, and draws it.

import { byId, count, element, percent, sum, whole } from "./dom.js";
import { drawHistory } from "./history.js";
import { drawJobs } from "./jobs.js";
import { drawMap } from "./map.js";

const view = { job: null, rack: null, tab: "Pending", search: "" };
let reading = null;
let version = null;

function choose(changes) {
  Object.assign(view, changes);
  if (!reading) return;
  const focused = document.activeElement?.dataset.key;
  drawMap(reading, view, choose);
  drawJobs(reading, view, choose);
  if (focused) document.querySelector(`[data-key="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
}

function drawFigures() {
  const { states, causes } = reading;
  const figures = [
    ["Occupancy", percent(reading.occupancy), count(reading.runningJobs, "running job")],
    ["Free nodes", whole(states.free), `${whole(states.down)} down`],
    ["Fragmentation", percent(reading.fragmentation), "of free nodes, for these jobs"],
    ["Whole racks", whole(reading.wholeRacks), `free, of ${whole(reading.racks.length)}`],
    ["Pending jobs", whole(sum(Object.values(causes))), `${whole(causes.fragmentation ?? 0)} for fragmentation`],
    ["Split jobs", whole(reading.splitJobs), "cut by a rack boundary"],
  ];
  byId("figures").replaceChildren(...figures.map(([name, figure, note]) =>
    element("div", {}, element("dt", {}, name), element("dd", {}, figure), element("dd", { className: "quiet" }, note))));
}

function segmentRow({ size, usable, stranded }) {
  const bar = element("i");
  bar.style.width = usable ? percent(1 - stranded) : "0";
  const figure = (text) => element("td", { className: "figure" }, text);
  const track = element("td", {}, element("span", { className: "bar" }, bar));
  return element("tr", {}, figure(size), figure(whole(usable)), track, figure(percent(stranded)));
}

function draw() {
  const nodes = count(sum(Object.values(reading.states)), "node");
  const items = (lines) => lines.map((line) => element("li", {}, line));
  document.title = `${reading.cluster} · rackwise`;
  byId("cluster").textContent = reading.cluster;
  byId("about").textContent =
    `${nodes} in ${count(reading.racks.length, "rack")} · ${reading.scheduler || "no scheduler: taken as idle"}`;
  byId("notes").replaceChildren(...items(reading.notes));
  byId("segments").tBodies[0].replaceChildren(...reading.segments.map(segmentRow));
  byId("largest").textContent = `With no segment, the largest job that fits has ${count(reading.largestJob, "node")}.`;
  byId("openings").replaceChildren(...items(reading.openings.length ? reading.openings : ["No rack is in use."]));
  drawFigures();
  drawHistory(reading.history);
  choose({});
  document.querySelector("main").hidden = false;
}

function ago(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

function mark(problem, age = null) {
  document.body.classList.toggle("stale", Boolean(problem));
  const text = problem && `${reading ? "STALE" : "NO DATA"}: ${problem}`;
  if (byId("stale").textContent !== text) byId("stale").textContent = text;
  byId("stale").hidden = !problem;
  byId("age").textContent = age === null ? "" : `as of ${ago(age)} ago`;
}

async function get(path) {
  const response = await fetch(path, { signal: AbortSignal.timeout(20000) });
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return response.json();
}

async function poll() {
  let state;
  try {
    state = await get("live/state");
    if (state.age !== null && state.version !== version) reading = await get("live/reading");
  } catch {
    mark("the rackwise server does not answer. Trying again.");
    setTimeout(poll, 2000);
    return;
  }
  setTimeout(poll, Math.min(Math.max(state.interval * 500, 500), 5000));
  const problem = state.error || (reading ? "nothing newer has been read." : "the first reading is under way.");
  mark(state.stale ? problem : "", state.age);
  if (reading && state.age !== null && state.version !== version) draw();
  version = state.version;
}

byId("search").oninput = (event) => choose({ search: event.target.value });
document.onkeydown = (event) => event.key === "Escape" && choose({ job: null, rack: null });
poll();
