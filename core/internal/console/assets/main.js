// The frame: which page shows, the poll that feeds it, and the verdict above it.
import { call, hasToken, NeedsToken, setToken } from "./api.js";
import { drawAside } from "./aside.js";
import { $, el, show } from "./dom.js";
import { drawOverview } from "./overview.js";
import { drawPipelines } from "./pipelines.js";
import { drawTrace } from "./trace.js";
import { clock, count, number, some, tally } from "./words.js";

const pages = { overview: drawOverview, pipelines: drawPipelines, trace: drawTrace, aside: drawAside };
const keptPoints = 900;
const mostProblems = 3;

let report, timer, locked = false, asking = false, history = [];

// The address is #PAGE, or #trace=QUERY.
function route() {
  const [, name, argument = ""] = location.hash.match(/^#?([^=]*)(?:=(.*))?$/s);
  return { name: Object.hasOwn(pages, name) ? name : "overview", argument };
}

function draw() {
  const { name, argument } = route();
  $("login").hidden = !locked;
  for (const page of Object.keys(pages)) $(`page-${page}`).hidden = locked || !report || page !== name;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  if (locked || !report) return;
  $("aside-count").hidden = report.aside === 0;
  $("aside-count").textContent = number(report.aside);
  $("whose").textContent = `Running ${some(report.nodes.filter((n) => n.state !== "elsewhere").map((n) => n.name), "node")}`;
  $("whose").title = `xflow ${report.version}`;
  pages[name](report, { history, argument });
}

function verdict(tone, headline, detail, list = []) {
  document.title = tone === "good" ? "xflow" : `${headline} · xflow`;
  show($("verdict"), el("div", { class: `verdict ${tone}` },
    el("strong", {}, headline), detail, list.length > 0 && el("ul", {}, list.map((text) => el("li", {}, text)))));
}

function doubted({ pipeline, table, file, reason, heal, unhealed }) {
  const healing = unhealed ? ` (not healed at ${unhealed.join("; at ")})` : heal ? " (xflow heals it by itself)" : "";
  return `${[pipeline, table || file].filter(Boolean).join(", ")}: ${reason}${healing}`;
}

function judge({ problems, streams, aside, doubts }) {
  const states = tally(streams).map(([state, n]) => `${n} ${state}`).join(", ");
  if (problems.length > 0) {
    const rest = problems.length - mostProblems;
    verdict("bad", count(problems.length, "problem"), states, [...problems.slice(0, mostProblems), ...(rest > 0 ? [`and ${rest} more, under Streams`] : [])]);
  } else if (streams.some((s) => s.state === "paused")) verdict("wait", "Paused", states);
  else if (streams.some((s) => s.state === "waiting")) verdict("wait", "Waiting", states);
  else if (doubts.length > 0) verdict("wait", count(doubts.length, "doubt"), `See xflow doubts. ${states}`, doubts.slice(0, mostProblems).map(doubted));
  else if (aside > 0) verdict("wait", `${count(aside, "item")} set aside`, `The rest gets through: ${states}`);
  else verdict("good", "All is well", states || "No stream passes this process");
}

async function poll() {
  clearTimeout(timer);
  if (asking) return;
  asking = true;
  try {
    report = await call(`status?after=${history.at(-1)?.time ?? 0}`, { patience: 5000 });
    history = [...history, ...report.history].slice(-keptPoints);
    locked = false;
    document.body.classList.remove("stale");
    judge(report);
  } catch (error) {
    document.body.classList.add("stale");
    if ((locked = error instanceof NeedsToken)) {
      show($("verdict"));
      $("login-error").textContent = hasToken() ? "That is not the token." : "";
    } else verdict("bad", "No news from xflow", `${error.message}${report ? `; what is shown is from ${clock(report.time)}` : ""}`);
  }
  asking = false;
  // A hidden tab still asks now and then, so that its title stays true.
  if (!locked) timer = setTimeout(poll, document.hidden ? 10_000 : 1000);
  draw();
}

$("login").addEventListener("submit", (event) => {
  event.preventDefault();
  setToken($("token").value);
  $("token").value = "";
  poll();
});
addEventListener("hashchange", draw);
addEventListener("resize", draw);
document.addEventListener("visibilitychange", poll);
poll();
