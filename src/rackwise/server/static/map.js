// The rack map, and the details of what is chosen on it.

import { button, byId, count, element, sum, whole } from "./dom.js";

const STATES = { ".": "free", "#": "busy", "+": "shared", b: "blocked", r: "blocked", x: "down" };
const MOST_LABELLED = 72; // racks; above it they are drawn small, with no names
const TALLEST = 9; // nodes in a column

const freeIn = (rack) => rack.states.split(".").length - 1;

export function drawMap(reading, view, choose) {
  const job = chosenJob(reading, view);
  const groups = new Map();
  reading.racks.forEach((rack, index) => {
    if (!groups.has(rack.group)) groups.set(rack.group, []);
    groups.get(rack.group).push({ ...rack, index });
  });
  const map = byId("map");
  map.classList.toggle("dense", reading.racks.length > MOST_LABELLED);
  map.classList.toggle("focused", Object.keys(job?.seats ?? {}).length > 0);
  map.replaceChildren(...[...groups].map(([group, racks]) =>
    element("div", { className: "group" },
      groupTitle(group, racks),
      element("div", { className: "racks" }, ...racks.map((r) => drawRack(r, job, view, choose))))));
  if (!groups.size) map.append("The scheduler knows of no racks here.");
  const rack = reading.racks.findIndex((r) => r.name === view.rack);
  byId("detail").replaceChildren(
    ...(job ? jobDetail(job, reading) : rack >= 0 ? rackDetail(rack, reading, choose) : [hint()]));
}

function chosenJob(reading, view) {
  return [...reading.pending, ...reading.running].find((job) => job.id === view.job);
}

function groupTitle(group, racks) {
  const name = group === null ? "" : `Group ${group + 1}`;
  const free = element("span", {}, `${whole(sum(racks.map(freeIn)))} free`);
  return element("h3", { title: `${racks[0].name} to ${racks.at(-1).name}` }, name, free);
}

function drawRack(rack, job, view, choose) {
  const seats = new Set(job?.seats[rack.index]);
  const nodes = element("span", { className: "nodes" }, ...[...rack.states].map((state, at) =>
    element("i", { className: `node ${seats.has(at) ? "chosen" : STATES[state]}` })));
  const columns = Math.ceil(rack.states.length / TALLEST);
  nodes.style.gridTemplateRows = `repeat(${Math.ceil(rack.states.length / columns)}, auto)`;
  const free = freeIn(rack);
  const title = `${rack.name}: ${free} of ${count(rack.states.length, "node")} free`;
  const kind = free === rack.states.length ? "all" : free ? "some" : "none";
  return button(`rack ${rack.name}`, rack.name === view.rack, {
    className: `rack ${seats.size ? "touched" : ""}`,
    title,
    ariaLabel: title,
    onclick: () => choose({ rack: rack.name === view.rack ? null : rack.name, job: null }),
  }, nodes, element("b", { className: kind }, free), element("small", {}, shortName(rack.name)));
}

// Names differ at their ends, and a rack is narrow.
const shortName = (name) => (name.length > 7 ? `…${name.slice(-6)}` : name);

const hint = () => element("p", { className: "quiet" }, "Choose a job to see its racks, or a rack to see its jobs.");

function jobDetail(job, reading) {
  const racks = Object.entries(job.seats).map(([at, seats]) => `${reading.racks[at].name} (${seats.length})`);
  const segment = job.segment ? `, segment ${job.segment}` : "";
  const lines = [
    job.why,
    job.split && "A set of its nodes that should share NVLink is cut by a rack boundary.",
    racks.length && `${count(racks.length, "rack")}: ${racks.join(", ")}. ${job.where}.`,
  ];
  return [
    element("p", {}, element("strong", {}, `Job ${job.label} `), element("bdi", {}, job.name),
      ` · ${count(job.nodes, "node")}${segment}`),
    ...lines.filter(Boolean).map((line) => element("p", {}, line)),
  ];
}

function rackDetail(index, reading, choose) {
  const rack = reading.racks[index];
  const jobs = reading.running.filter((job) => index in job.seats).map((job) =>
    button(`on ${job.id}`, false, { className: "chip", onclick: () => choose({ job: job.id, rack: null }) },
      `job ${job.label} (${count(job.seats[index].length, "node")})`));
  return [
    element("p", {}, element("strong", {}, rack.name), ` · ${rack.hosts} · ${freeIn(rack)} free`),
    element("p", { className: "chips" }, ...jobs),
    ...rack.down.map((line) => element("p", {}, `Down: ${line}`)),
  ];
}
