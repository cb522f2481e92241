// Draws a site's floors, and the devices on them. Names only ever become text nodes.

const CELL = { width: 10, height: 6, gap: 2.5 };
const NARROW = 500;

export function element(tag, attributes = {}, ...children) {
  const drawn = ["svg", "g", "polygon", "line", "circle", "text", "title"].includes(tag);
  const node = drawn
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export class Plan {
  #places = new Map();
  #markers = new Map();
  #choose;

  static columns(container) {
    return container.clientWidth < NARROW ? 3 : 6;
  }

  constructor(container, { zones, edges }, choose) {
    this.#choose = choose;
    container.replaceChildren();
    const outlined = zones.filter((zone) => zone.outline.length);
    const floors = [...new Set(outlined.map((zone) => zone.floor))].sort((a, b) => b - a);
    const rest = zones.filter((zone) => !zone.outline.length);
    for (const floor of floors) {
      const here = outlined.filter((zone) => zone.floor === floor);
      this.#draw(container, `Floor ${floor}`, here, [], bounds(outlined), floors.length);
    }
    if (rest.length) {
      this.#draw(container, floors.length ? "Other zones" : "Zones", rest.map(boxed), edges, null, 0);
    }
    if (!zones.length) container.append(element("p", { class: "floor note" }, "No zones yet."));
  }

  // Floors share `site`'s scale and left edge, so that stairs line up.
  #draw(container, title, zones, edges, site, floors) {
    const svg = element("svg", { role: "img", "aria-label": title });
    const card = element("div", { class: "floor" }, element("h2", {}, title), svg);
    container.append(card);
    const own = bounds(zones);
    const { left, width } = site ?? own;
    const largest = site ? (0.78 * Math.max(innerHeight, 600)) / Math.min(floors, 2) / own.height : 16;
    const scale = Math.min(card.firstChild.clientWidth / width, largest);
    svg.setAttribute("width", width * scale);
    svg.setAttribute("height", own.height * scale);
    const pixels = ([x, y]) => [(x - left) * scale, (own.top - y) * scale];

    const [lines, shapes, markers] = [element("g"), element("g"), element("g")];
    svg.append(lines, shapes, markers);
    const here = new Map();
    for (const zone of zones) {
      const points = zone.outline.map(pixels);
      const box = inside(points);
      const size = Math.max(9, Math.min(container.clientWidth < NARROW ? 10 : 14, box.width / 5));
      const name = zone.title || zone.name;
      const label = element(
        "text",
        { x: box.x, y: box.y - box.height / 2 + size * 0.95, "font-size": size },
        shortened(name, box.width / (size * 0.56)),
      );
      // Devices go in what the label leaves.
      const room = { ...box, y: box.y + size * 0.8, height: Math.max(15, box.height - size * 1.4) };
      const crowd = element("text", { class: "crowd", x: room.x, y: room.y });
      const polygon = element("polygon", { points: points.join(" ") }, element("title", {}, name));
      const shape = element("g", { class: "zone" }, polygon, label, crowd);
      shapes.append(shape);
      here.set(zone.name, box);
      this.#places.set(zone.name, { shape, crowd, room, markers });
    }
    for (const [a, b] of edges.map((edge) => edge.map((name) => here.get(name)))) {
      if (a && b) lines.append(element("line", { class: "edge", x1: a.x, y1: a.y, x2: b.x, y2: b.y }));
    }
  }

  show(devices, chosen) {
    const byZone = new Map([...this.#places.keys()].map((zone) => [zone, []]));
    for (const device of devices) byZone.get(device.zone)?.push(device);
    const drawn = new Set();
    for (const [zone, present] of byZone) {
      const { shape, crowd, room, markers } = this.#places.get(zone);
      const seats = seating(room, present.length);
      shape.classList.toggle("busy", present.length > 0);
      shape.classList.toggle("chosen", present.some((device) => device.device === chosen));
      crowd.textContent = seats ? "" : present.length;
      seats?.forEach((seat, index) => {
        this.#mark(present[index], seat, markers, chosen);
        drawn.add(present[index].device);
      });
    }
    for (const [name, marker] of this.#markers) {
      if (drawn.has(name)) continue;
      marker.remove();
      this.#markers.delete(name);
    }
  }

  #mark({ device, confidence, colour }, { x, y, radius, letters }, layer, chosen) {
    if (!this.#markers.has(device)) {
      const parts = [
        element("circle", { class: "dot" }),
        element("circle", { class: "sure", pathLength: 1 }),
        element("text"),
        element("title", {}, device),
      ];
      const marker = element("g", { class: "marker" }, ...parts);
      marker.style.setProperty("--colour", colour);
      marker.addEventListener("click", () => this.#choose(device));
      this.#markers.set(device, marker);
    }
    const marker = this.#markers.get(device);
    const [dot, ring, label] = marker.children;
    dot.setAttribute("r", radius * 0.62);
    ring.setAttribute("r", radius);
    ring.setAttribute("stroke-dasharray", `${confidence} 1`);
    label.setAttribute("y", radius + 10);
    label.textContent = letters ? shortened(device, letters) : "";
    marker.style.transform = `translate(${x}px, ${y}px)`;
    marker.classList.toggle("dimmed", chosen !== null && chosen !== device);
    if (marker.parentNode !== layer) layer.append(marker);
  }
}

// Where `count` markers go: with names if they fit, else smaller; null if only a number fits.
function seating(room, count) {
  for (const [width, height, radius, letters] of [[76, 44, 11, 10], [52, 40, 9, 7], [22, 22, 8], [15, 15, 5]]) {
    const columns = Math.min(count, Math.floor(room.width / width));
    const rows = Math.ceil(count / columns);
    if (count && !(rows * height <= room.height)) continue;
    return Array.from({ length: count }, (_, index) => ({
      x: room.x + ((index % columns) - (columns - 1) / 2) * width,
      y: room.y + (Math.floor(index / columns) - (rows - 1) / 2) * height - (letters ? 7 : 0),
      radius,
      letters,
    }));
  }
  return null;
}

function shortened(text, letters) {
  const all = [...text];
  return all.length <= letters ? text : `${all.slice(0, Math.max(1, letters - 1)).join("")}…`;
}

function bounds(zones) {
  const points = zones.flatMap((zone) => zone.outline);
  const extreme = (pick, axis) => points.reduce((best, p) => pick(best, p[axis]), points[0][axis]);
  const [left, top] = [extreme(Math.min, 0), extreme(Math.max, 1)];
  const [width, height] = [extreme(Math.max, 0) - left, top - extreme(Math.min, 1)];
  return { left, top, width: width || 1, height: height || 1 };
}

// The largest of a few boxes inside a polygon. The middle of an L-shaped room may lie outside it.
function inside(points) {
  const spans = (at, axis) => {
    const cuts = points.flatMap((a, index) => {
      const b = points[(index + 1) % points.length];
      if (a[axis] > at === b[axis] > at) return [];
      return a[1 - axis] + ((at - a[axis]) / (b[axis] - a[axis])) * (b[1 - axis] - a[1 - axis]);
    });
    cuts.sort((a, b) => a - b);
    return cuts.flatMap((cut, index) => (index % 2 ? [[cuts[index - 1], cut]] : []));
  };
  const { top, height } = bounds([{ outline: points }]);
  let best = { x: points[0][0], y: points[0][1], width: 0, height: 0 };
  for (const y of [0.5, 0.3, 0.7, 0.1, 0.9].map((share) => top - share * height)) {
    for (const [left, right] of spans(y, 1)) {
      const columns = [0.2, 0.5, 0.8].map(
        (share) => spans(left + share * (right - left), 0).find(([a, b]) => a <= y && y <= b) ?? [y, y],
      );
      const [low, high] = [Math.max(...columns.map((c) => c[0])), Math.min(...columns.map((c) => c[1]))];
      const box = { x: (left + right) / 2, y: (low + high) / 2, width: right - left, height: high - low };
      if (box.width * box.height > best.width * best.height + 1) best = box;
    }
  }
  return best;
}

// A zone without an outline is a box in the cell that the server chose for it.
function boxed(zone) {
  const [column, row] = zone.cell;
  const [x, y] = [column * (CELL.width + CELL.gap), -row * (CELL.height + CELL.gap)];
  const [right, top] = [x + CELL.width, y + CELL.height];
  return { ...zone, outline: [[x, y], [right, y], [right, top], [x, top]] };
}
