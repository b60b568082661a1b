// The first page: four figures, the map, two plots and the table of streams.
import { auditText, driftText, nearsLimit, sourceText } from "./details.js";
import { $, el, onButton, show } from "./dom.js";
import { drawMap } from "./map.js";
import { drawPlot } from "./plot.js";
import { age, count, moment, number, pill, rank, secondsBetween, size, toneOf } from "./words.js";

const firstStreams = 15;
let latest, showAll = false;

export function drawOverview(report, { history }) {
  latest = report;
  const sum = (of) => report.streams.reduce((total, s) => total + of(s), 0);
  const lag = Math.max(0, ...report.streams.map((s) => s.lag_seconds));
  const rows = sum((s) => s.rows_per_second);
  const knowsBacklog = report.streams.some((s) => s.backlog);
  const figure = (name, value, tone = "") => el("div", { class: `card figure ${tone}` }, el("span", {}, name), el("b", {}, value));
  show($("figures"),
    figure(rows > 0 ? `Throughput · ${number(rows)} rows/s` : "Throughput", `${size(sum((s) => s.bytes_per_second))}/s`),
    figure(knowsBacklog ? "Backlog" : "Backlog · known at the senders", knowsBacklog ? size(sum((s) => s.backlog?.bytes ?? 0)) : "–"),
    figure("Longest lag", report.streams.some((s) => s.seen_by !== "relay") ? age(lag) : "–"),
    figure("Set aside", number(report.aside), report.aside > 0 ? "wait" : ""));
  drawMap(report);
  drawPlot($("plot-rate"), history, "rate", (n) => `${size(n)}/s`);
  drawPlot($("plot-backlog"), history, "backlog", size);
  drawStreams();
}

function drawStreams() {
  const words = $("filter").value.toLowerCase().split(/\s+/);
  // In a short list the rows keep their places while all is well.
  const urgency = (s) => Math.min(rank(s.state), rank(latest.streams.length > firstStreams ? "retired" : "flowing"));
  const streams = latest.streams
    .filter((s) => words.every((word) => [s.pipeline, s.state, ...s.path].join(" ").toLowerCase().includes(word)))
    .sort((a, b) => urgency(a) - urgency(b));
  if (streams.length === 0) return show($("streams"), el("p", { class: "empty" }, "No stream matches."));
  const heads = ["Pipeline", "Route", "State", "Backlog", "Lag", "Rate", "Last receipt", "Set aside"];
  show($("streams"),
    el("table", {},
      el("thead", {}, el("tr", {}, heads.map((head, i) => el("th", { class: i > 2 && "number" }, head)))),
      streams.slice(0, showAll ? undefined : firstStreams).map((s) => streamRows(s, heads))),
    streams.length > firstStreams && el("p", { class: "more" }, el("button", {}, showAll ? "Show fewer" : `Show all ${number(streams.length)}`)));
}

function streamRows(s, heads) {
  const figures = [
    s.backlog ? s.backlog.packets > 0 && size(s.backlog.bytes) : el("span", { class: "faint", title: "Only the sender knows" }, "?"),
    s.lag_seconds > 0 && age(s.lag_seconds),
    s.bytes_per_second > 0 && `${size(s.bytes_per_second)}/s`,
    s.last_receipt && `${age(secondsBetween(s.last_receipt, latest.time))} ago`,
    s.aside > 0 ? el("a", { href: "#aside" }, number(s.aside)) : s.aside_reported && `${number(s.aside_reported)} so far at ${s.to}`,
  ];
  const under = (tone, ...content) => el("tr", { class: `why ${tone}` }, el("td", { colspan: heads.length }, content));
  const since = s.since ? `Since ${moment(s.since)}${s.state === "held" && s.from !== s.to ? `, at ${s.at}` : ""}: ` : "";
  return el("tbody", { "data-state": s.state },
    el("tr", {},
      el("td", { title: s.task }, s.pipeline),
      el("td", {}, s.path.map((node, i) => [i > 0 && el("span", { class: "faint" }, " → "), i > 0 && i < s.path.length - 1 ? el("span", { class: "faint" }, node) : node])),
      el("td", {}, pill(toneOf(s.state), s.state)),
      figures.map((value, i) => el("td", { class: value ? "number" : "number none faint", "data-label": heads[i + 3] }, value || "–"))),
    s.reason && under(toneOf(s.state), since + s.reason),
    s.source && sourceText(s.source) && under(nearsLimit(s.source) ? "bad" : "calm", sourceText(s.source)),
    s.audit?.drift.map((drift) => under("bad", driftText(drift))),
    s.audit?.failure && under("bad", `Since ${moment(s.audit.failure.since)}, the audit cannot finish: ${s.audit.failure.reason}`),
    s.audit && under("calm", auditText(s.audit, latest.time)),
    s.copy ? under("calm", copy(s.copy)) : s.transfer && under("calm", transfer(s.transfer)));
}

// copy shows the latest tables of one, under how the whole stands.
function copy({ tables, earlier_tables: earlier = 0, later_tables: later, later_rows: laterRows, seconds_left: left }) {
  const shownTables = 12;
  const begun = earlier + tables.length;
  const summary = [`Copying table ${number(begun)} of ${number(begun + later)}`, laterRows > 0 && `then about ${count(laterRows, "row")} more`, left && `about ${age(left)} left`];
  return el("div", { class: "copy" }, el("div", {}, summary.filter(Boolean).join(" · ")), tables.slice(-shownTables).map(tableCopy));
}

function tableCopy({ name, rows, total_rows: total, done, seconds_left: left }) {
  let text = `${count(rows, "row")} so far`;
  if (done) text = `${count(rows, "row")}, done`;
  else if (total) text = `${number(rows)} of about ${count(total, "row")}${left ? ` · ${age(left)} left` : ""}`;
  return el("div", { class: "transfer" }, el("progress", done ? { max: 1, value: 1 } : { max: total || 1, value: total ? rows : 0 }), `${name} · ${text}`);
}

function transfer({ name, size: whole, done = 0, rows = 0 }) {
  return el("div", { class: "transfer" },
    whole && el("progress", { max: whole, value: done }),
    `${name} · ${whole ? `${size(done)} of ${size(whole)}` : `${count(rows, "row")} so far`}`);
}

$("filter").addEventListener("input", drawStreams);
onButton($("streams"), () => {
  showAll = !showAll;
  drawStreams();
});
onButton($("bands"), ({ node }) => {
  $("filter").value = $("filter").value === node ? "" : node;
  drawStreams();
  $("streams").scrollIntoView({ block: "nearest", behavior: "smooth" });
});
