// The table of pending and running jobs.

import { button, byId, element, sum, whole } from "./dom.js";

const CAUSES = ["fragmentation", "capacity", "planned", "nodes_down", "never", "other"];
const MOST_ROWS = 200;

const spelt = (cause) => cause.replace("_", " ");

function tabs(reading) {
  const causes = CAUSES.map((cause) => ({
    name: spelt(cause),
    total: reading.causes[cause] ?? 0,
    jobs: reading.pending.filter((job) => job.cause === cause),
    minor: true,
  }));
  const split = reading.running.filter((job) => job.split);
  return [
    { name: "Pending", total: sum(Object.values(reading.causes)), jobs: reading.pending },
    ...causes,
    { name: "Running", total: reading.runningJobs, jobs: reading.running, running: true },
    { name: "split", total: reading.splitJobs, jobs: split, running: true, minor: true },
  ];
}

export function drawJobs(reading, view, choose) {
  const all = tabs(reading);
  const tab = all.find(({ name }) => name === view.tab);
  byId("tabs").replaceChildren(...all.filter((t) => t.total || !t.minor || t === tab).map((t) =>
    button(`tab ${t.name}`, t === tab, {
      className: t.minor ? "chip" : "chip major",
      onclick: () => choose({ tab: t.name }),
    }, `${t.name} ${whole(t.total)}`)));

  const wanted = view.search.toLowerCase();
  const found = tab.jobs.filter((job) => `${job.label} ${job.name} ${job.user}`.toLowerCase().includes(wanted));
  const shown = found.slice(0, MOST_ROWS);
  const last = tab.running ? ["Ends within", "Racks", "Placement"] : ["Starts in", "Cause", "Why"];
  const table = byId("jobs");
  table.tHead.replaceChildren(row("th", ["Job", "Name", "User", "Nodes", "Segment", ...last]));
  table.tBodies[0].replaceChildren(...shown.map((job) => jobRow(job, view, choose)));
  byId("more").textContent = !shown.length ? "No such jobs."
    : shown.length < tab.total ? `Showing ${whole(shown.length)} of ${whole(tab.total)}.` : "";
}

function row(tag, cells) {
  const classes = ["", "name", "name", "figure", "figure", "figure", "word", "sentence"];
  return element("tr", {}, ...cells.map((cell, at) => element(tag, { className: classes[at] }, cell)));
}

function jobRow(job, view, choose) {
  const chosen = job.id === view.job;
  const last = job.cause
    ? [element("span", { className: `cause ${job.cause}` }, spelt(job.cause)), job.why]
    : [Object.keys(job.seats).length, job.split ? "split across racks" : "NVLink whole"];
  const id = button(`job ${job.id}`, chosen, { className: "link" }, job.label);
  const made = row("td", [id, job.name, job.user, whole(job.nodes), job.segment ?? "-", job.when || "-", ...last]);
  made.classList.toggle("picked", chosen);
  made.onclick = () => {
    choose({ job: chosen ? null : job.id, rack: null });
    if (!chosen) byId("map").scrollIntoView({ block: "nearest" });
  };
  return made;
}
