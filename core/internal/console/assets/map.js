// The map. Each hub has a band, with its sending clients before it and the others
// after. The browser lays out the boxes; the lines are then drawn between them.
import { $, el, show, svg } from "./dom.js";
import { count, rank, size, tally, toneOf, worst } from "./words.js";

const narrow = matchMedia("(max-width: 720px)");

export function drawMap({ nodes, streams, unseen }) {
  const paths = [...streams.map((s) => s.path), ...unseen];
  const balance = new Map();
  for (const path of paths) {
    balance.set(path[0], (balance.get(path[0]) ?? 0) + 1);
    balance.set(path.at(-1), (balance.get(path.at(-1)) ?? 0) - 1);
  }
  // boxOf names the box that stands for each node: its own, or its crowd's.
  const boxOf = new Map();
  const mostCards = narrow.matches ? 3 : 5;
  const side = (members, key) => {
    for (const n of members) boxOf.set(n.name, members.length > mostCards ? key : n.name);
    return el("div", { class: "side" }, members.length > mostCards ? crowd(members, key, streams) : members.map((n) => card(n, streams)));
  };
  const widest = [1, 1];
  const bands = nodes.filter((n) => !n.hub).map((hub) => {
    const clients = nodes.filter((n) => n.hub === hub.name);
    const sides = [clients.filter((n) => balance.get(n.name) > 0), clients.filter((n) => !(balance.get(n.name) > 0))];
    sides.forEach((members, i) => (widest[i] = Math.max(widest[i], members.length > mostCards ? Math.min(members.length / 8 + 1, 3) : 1)));
    boxOf.set(hub.name, hub.name);
    return el("div", { class: "band" }, side(sides[0], `${hub.name} before`), card(hub, streams, nodes.length > 1), side(sides[1], `${hub.name} after`));
  });
  $("bands").classList.toggle("crowded", Math.max(...widest) > 1);
  $("bands").style.cssText = `--left: ${widest[0]}fr; --right: ${widest[1]}fr`;
  show($("bands"), bands);
  drawLinks(streams, unseen, boxOf);
}

// condition is what to say of a node. A stream's fault shows at the node that it is about.
function condition(node, streams) {
  if (node.state !== "running" && node.state !== "elsewhere") return { state: node.state, reason: node.reason };
  const own = streams.filter((s) => s.path.includes(node.name));
  const blamed = worst(own.filter((s) => s.at === node.name));
  if (blamed) return blamed;
  const well = own.filter((s) => toneOf(s.state) === "good" || toneOf(s.state) === "calm");
  if (well.length === 0 && own.length > 0) return { state: "waiting", reason: worst(own).reason };
  return { state: well.some((s) => s.state === "flowing") ? "flowing" : "idle", unknown: own.length === 0 && node.state === "elsewhere" };
}

function card(node, streams, isHub = false) {
  const { state, reason, unknown } = condition(node, streams);
  const away = node.state === "elsewhere";
  return el("button", {
    class: `node ${toneOf(state)}${isHub ? " hub" : ""}${away ? " away" : ""}`, "data-node": node.name, "data-box": node.name,
    title: [node.name, away && "runs in another process", reason].filter(Boolean).join("\n"),
  }, el("span", { class: "dot" }), el("b", {}, node.name), el("small", {}, [isHub && "hub", unknown ? "not seen" : state].filter(Boolean).join(" · ")));
}

function crowd(members, key, streams) {
  // The start that all the names share is said once, so that the tiles stay small.
  let shared = members[0].name.match(/^.*[-_]|^\D*/)[0];
  while (!members.every((n) => n.name.startsWith(shared) && n.name !== shared)) shared = shared.slice(0, -1).match(/^.*[-_]|^/)[0];
  const conditions = members.map((n) => condition(n, streams));
  const tiles = el("div", { class: "tiles" }, members.map((n, i) =>
    el("button", { class: `tile ${toneOf(conditions[i].state)}`, "data-node": n.name, title: [`${n.name}: ${conditions[i].state}`, conditions[i].reason].filter(Boolean).join("\n") },
      n.name.slice(shared.length))));
  tiles.style.setProperty("--tile", `${Math.min(Math.max(...members.map((n) => n.name.length - shared.length)), 12) * 7 + 14}px`);
  const states = tally(conditions).map(([state, n]) => `${n} ${state}`).join(", ");
  return el("div", { class: "crowd", "data-box": key }, el("p", {}, `${count(members.length, "node")}${shared && ` named ${shared}*`} · ${states}`), tiles);
}

function drawLinks(streams, unseen, boxOf) {
  const links = new Map();
  for (const { path, stream } of [...streams.map((s) => ({ path: s.path, stream: s })), ...unseen.map((path) => ({ path }))]) {
    for (let i = 1; i < path.length; i++) {
      const [from, to] = [boxOf.get(path[i - 1]), boxOf.get(path[i])];
      const key = [from, to].sort().join("\n");
      if (!links.has(key)) links.set(key, { from, to, streams: [] });
      const link = links.get(key);
      link.both ||= link.from !== from;
      if (stream) link.streams.push({ ...stream, near: (stream.at === path[0] && i === 1) || stream.at === path[i] });
    }
  }
  const frame = $("links").getBoundingClientRect();
  const boxes = new Map([...$("bands").querySelectorAll("[data-box]")].map((box) => [box.dataset.box, box]));
  const drawn = [...links.values()].filter((link) => boxes.has(link.from) && boxes.has(link.to));
  // Where lines run together, the worst is on top.
  drawn.sort((a, b) => rank(stateOf(b) || "retired") - rank(stateOf(a) || "retired"));
  show($("links"), drawn.map((link) => line(link, boxes.get(link.from), boxes.get(link.to), frame)));
}

// A link is red where the fault is. Elsewhere on the stream's way it shows what else it carries, or that it waits.
const stateOf = ({ streams }) => (worst(streams.filter((s) => s.near)) ?? worst(streams.filter((s) => !s.at)))?.state ?? (streams.length > 0 && "waiting");

function line(link, from, to, frame) {
  const [state, both, rate] = [stateOf(link), link.both, link.streams.reduce((sum, s) => sum + s.bytes_per_second, 0)];
  const [a, b] = [from, to].map((box) => {
    const r = box.getBoundingClientRect();
    return { x: r.x - frame.x + r.width / 2, y: r.y - frame.y + r.height / 2, w: r.width / 2 + 3, h: r.height / 2 + 3 };
  });
  const bands = [...$("bands").children];
  const apart = Math.abs(bands.indexOf(from.closest(".band")) - bands.indexOf(to.closest(".band")));
  // Each end leaves its box in a direction. Hubs with something between them are joined by a way round it.
  let out, into, round;
  if (apart > 1 || (apart === 1 && narrow.matches)) [out, into, round] = [[1, 0], [1, 0], narrow.matches ? frame.width + 2 : a.x + a.w + 18];
  else if (apart === 1 || narrow.matches) [out, into] = b.y > a.y ? [[0, 1], [0, -1]] : [[0, -1], [0, 1]];
  else [out, into] = b.x > a.x ? [[1, 0], [-1, 0]] : [[-1, 0], [1, 0]];
  const edge = (box, [dx, dy]) => [box.x + dx * box.w, box.y + dy * box.h];
  const step = ([x, y], [dx, dy], by) => [x + dx * by, y + dy * by];
  const [start, end] = [edge(a, out), edge(b, into)];
  const reach = Math.abs(out[0] ? end[0] - start[0] : end[1] - start[1]) / 2;
  const [last, turn] = [step(end, into, 6), Math.sign(end[1] - start[1]) * 10];
  const way = round
    ? `H${round - 10}q10,0 10,${turn}V${end[1] - turn}q0,${turn} -10,${turn}L${last}`
    : `C${step(start, out, reach)} ${step(end, into, reach)} ${last}`;
  const tip = (at, [dx, dy]) => {
    const base = step(at, [dx, dy], 7);
    return svg("path", { class: "tip", d: `M${at}L${step(base, [dy, dx], 4)}L${step(base, [dy, dx], -4)}Z` });
  };
  return svg("g", { class: state ? toneOf(state) : "unseen" },
    svg("path", { class: "line", d: `M${step(start, out, both ? 6 : 0)}${way}` }),
    tip(end, into), both && tip(start, out),
    rate > 0 && Math.abs(end[0] - start[0]) > 110 && svg("text", { x: (start[0] + end[0]) / 2, y: (start[1] + end[1]) / 2 + 4 }, `${size(rate)}/s`));
}
