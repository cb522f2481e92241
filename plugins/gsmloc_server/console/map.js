// Follows one site's events. Addresses are relative, so that a token in the path carries over.

import { element, Plan } from "./plan.js";

const LISTED_DEVICES = 50;
const LISTED_MOVES = 8;
const KEPT_MOVES = 1000;
const COLOURS = ["#2563eb", "#ea580c", "#059669", "#c026d3", "#ca8a04", "#0891b2", "#e11d48", "#7c3aed"];

const $ = (id) => document.getElementById(id);
const byName = new Intl.Collator(undefined, { numeric: true }).compare;
const isNamed = (name, asked) => name.toLowerCase() === asked?.toLowerCase();
const colours = new Map();
const rows = new Map();
let devices = new Map();
let moves = [];
let titles = new Map();
let [state, layout, plan, socket, retry, chosen, linked] = Array(7).fill(null);

async function get(path) {
  const response = await fetch(path);
  if (!response.ok) throw new Error("refused", { cause: response.status });
  return response.json();
}

async function connect() {
  clearTimeout(retry);
  try {
    const names = (await get("api/sites")).map((site) => site.name);
    const asked = new URLSearchParams(location.hash.slice(1));
    const name = names.find((each) => isNamed(each, asked.get("site"))) ?? names[0];
    linked = asked.get("device");
    $("site").replaceChildren(...names.map((each) => new Option(each, each, false, each === name)));
    document.title = `${name} · gsmloc`;
    follow(`api/sites/${encodeURIComponent(name)}`);
  } catch (error) {
    lost(error);
  }
}

function follow(path) {
  const address = new URL(`${path}/events`, location.href);
  address.protocol = address.protocol.replace("http", "ws");
  let generation = null;
  if (socket) socket.onclose = socket.onmessage = null;
  socket?.close();
  socket = new WebSocket(address);
  socket.onclose = lost;
  socket.onmessage = ({ data }) => {
    const events = JSON.parse(data);
    if (generation === null) [devices, moves] = [new Map(), []];
    if (generation !== events.site.generation) load(path);
    generation = events.site.generation;
    take(events);
  };
}

function lost(error) {
  document.body.classList.remove("live");
  $("link").textContent = error.cause === 401 ? "Token refused" : "Reconnecting";
  clearTimeout(retry);
  retry = setTimeout(connect, 1000);
}

function take(events) {
  document.body.classList.add("live");
  setText($("link"), "Live");
  state = events.site;
  for (const name of events.forgotten) {
    devices.delete(name);
    colours.delete(name);
  }
  for (const device of events.devices) {
    const name = device.device;
    if (!colours.has(name)) colours.set(name, COLOURS[colours.size % COLOURS.length]);
    const heard = performance.now() / 1000 - device.age;
    devices.set(name, { ...device, heard, colour: colours.get(name) });
    if (isNamed(name, linked)) [chosen, linked] = [name, null];
  }
  moves = [...moves, ...events.moves].slice(-KEPT_MOVES);
  render();
}

function load(path) {
  const columns = Plan.columns($("plan"));
  get(`${path}?columns=${columns}`).then((site) => draw({ ...site, path, columns }), lost);
}

function draw(site) {
  layout = site;
  titles = new Map(site.zones.map((zone) => [zone.name, zone.title || zone.name]));
  plan = new Plan($("plan"), site, choose);
  render();
}

function choose(name) {
  chosen = chosen === name ? null : name;
  render();
}

function render() {
  if (!state) return;
  if (!devices.has(chosen)) chosen = null;
  const all = [...devices.values()].sort((a, b) => byName(a.device, b.device));
  const count = (status) => all.filter((device) => device.status === status).length;
  const totals = ["present", "unknown", "away"].filter(count).map((s) => `${count(s)} ${s}`);
  setText($("totals"), totals.join(" · "));
  plan?.show(all, chosen);
  listDevices(all);
  listMoves();
  const notes = warnings(all);
  if (notes.join("") !== $("warnings").textContent) {
    $("warnings").replaceChildren(...notes.map((note) => element("li", {}, note)));
  }
}

// Rows are kept and updated, so that a tap or the keyboard's focus survives the next event.
function listDevices(all) {
  const wanted = $("filter").value.trim().toLowerCase();
  const found = all.filter((device) => device.device.toLowerCase().includes(wanted));
  found.sort((a, b) => (a.status === "away") - (b.status === "away"));
  const listed = found.slice(0, LISTED_DEVICES);
  for (const [name, row] of rows) {
    if (listed.some((device) => device.device === name)) continue;
    row.remove();
    rows.delete(name);
  }
  listed.forEach((device, index) => {
    const row = rows.get(device.device) ?? newRow(device);
    const button = row.firstChild;
    const [, , where, age, sureness] = button.children;
    button.className = device.status;
    button.setAttribute("aria-pressed", device.device === chosen);
    setText(where, place(device));
    setText(age, ago(performance.now() / 1000 - device.heard));
    setText(sureness, device.zone === null ? "" : `${Math.floor(100 * device.confidence)}% sure`);
    const current = $("devices").children[index];
    if (current !== row) $("devices").insertBefore(row, current ?? null);
  });
  const more = found.length - listed.length;
  const empty = all.length ? "No such device." : "None yet. Try: gsmloc scan SOURCE --send URL";
  setText($("devices-note"), more ? `and ${more} more` : found.length ? "" : empty);
  $("filter").hidden = all.length <= 8 && !wanted;
}

function newRow({ device, colour }) {
  const parts = ["swatch", "name", "where", "age", "sureness"].map((part) =>
    element("span", { class: part }, part === "name" ? device : ""),
  );
  const button = element("button", { title: device }, ...parts);
  button.style.setProperty("--colour", colour);
  button.addEventListener("click", () => choose(device));
  rows.set(device, element("li", {}, button));
  return rows.get(device);
}

function listMoves() {
  const recent = moves.filter((move) => chosen === null || move.device === chosen);
  const items = recent.slice(-LISTED_MOVES).reverse().map((move) =>
    element(
      "li",
      {},
      element("time", {}, new Date(1000 * move.time).toLocaleTimeString([], { hourCycle: "h23" })),
      element("span", {}, move.device),
      element("span", { class: "where" }, place(move)),
    ),
  );
  setText($("moves-title"), chosen === null ? "Recent moves" : `Recent moves of ${chosen}`);
  $("moves").replaceChildren(...items);
}

function warnings(all) {
  const notes = [];
  if (state.problem) notes.push(`Problem: ${state.problem}`);
  if (state.training) notes.push("Training a new model.");
  else if (!state.trained) notes.push("This site has no model yet. Survey two zones or more.");
  for (const [kind, what] of [["changed", "changed since the survey"], ["new", "new since the survey"]]) {
    const hearing = all.filter((device) => device.status !== "away" && device.drift[kind].length);
    const channels = [...new Set(hearing.flatMap((device) => device.drift[kind]))].sort(byName);
    if (!channels.length) continue;
    const heard = some(hearing.map((device) => device.device));
    const number = channels.length === 1 ? "1 channel" : `${channels.length} channels`;
    notes.push(`Drift: ${number} ${what} (${some(channels)}), as heard by ${heard}.`);
  }
  return notes;
}

function some(names) {
  return names.slice(0, 3).join(", ") + (names.length > 3 ? ` and ${names.length - 3} more` : "");
}

function place({ status, zone }) {
  return zone === null ? status : (titles.get(zone) ?? zone);
}

function ago(seconds) {
  if (seconds < 2) return "just now";
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]].find(([s]) => seconds >= s);
  return `${Math.floor(seconds / size)} ${unit} ago`;
}

function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

let width = 0;
new ResizeObserver(() => {
  if ($("plan").clientWidth === width) return;
  width = $("plan").clientWidth;
  if (layout?.columns === Plan.columns($("plan"))) requestAnimationFrame(() => draw(layout));
  else if (layout) load(layout.path);
}).observe($("plan"));
$("site").onchange = () => (location.hash = new URLSearchParams({ site: $("site").value }));
$("filter").oninput = render;
addEventListener("hashchange", connect);
setInterval(render, 1000);
connect();
