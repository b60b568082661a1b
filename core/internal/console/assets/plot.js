// A plot of one figure over the last minutes.
import { show, svg } from "./dom.js";

const margin = { left: 58, top: 7, bottom: 18 };
const spans = [1, 2, 5, 10, 15];

// ceiling is the next round number that halves well.
function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 2, 4, 6, 8, 10].find((step) => step * unit >= value);
}

export function drawPlot(box, history, field, label) {
  const [width, floor] = [box.clientWidth, box.clientHeight - margin.bottom];
  const now = history.at(-1)?.time ?? 0;
  const minutes = spans.find((span) => now - (history[0]?.time ?? 0) <= span * 60_000) ?? spans.at(-1);
  const points = history.filter((p) => now - p.time <= minutes * 60_000);
  const top = ceiling(Math.max(1000, ...points.map((p) => p[field])));
  const x = (time) => (width - ((now - time) / (minutes * 60_000)) * (width - margin.left)).toFixed(1);
  const y = (value) => floor - (value / top) * (floor - margin.top);
  const trend = points.map((p) => `${x(p.time)},${y(p[field]).toFixed(1)}`).join("L");
  show(box, svg("svg", { role: "img", "aria-label": `Now ${label(points.at(-1)?.[field] ?? 0)}` },
    [0, top / 2, top].map((value) => [
      svg("line", { class: "rule", x1: margin.left, x2: width, y1: y(value), y2: y(value) }),
      svg("text", { x: margin.left - 7, y: y(value) + 4, "text-anchor": "end" }, value ? label(value).replace(".0", "") : "0"),
    ]),
    svg("text", { x: margin.left, y: floor + 16 }, `${minutes} min ago`),
    svg("text", { x: width, y: floor + 16, "text-anchor": "end" }, "now"),
    points.length > 1 && [
      svg("path", { class: "area", d: `M${x(points[0].time)},${floor}L${trend}L${width},${floor}Z` }),
      svg("path", { class: "trend", d: `M${trend}` }),
    ]));
}
