// The search of the task logs: where a file or a packet has been.
import { call } from "./api.js";
import { $, el, onButton, show } from "./dom.js";
import { clock, moment, pill, size, took } from "./words.js";

// A search may read the whole log, so it is made again only while something is under way.
const againAfter = 3000;
let shown, journeys = [], asked = 0, searches = 0;

export function drawTrace(_, { argument }) {
  const query = new URLSearchParams(`q=${argument}`).get("q");
  if (query !== shown) $("query").value = query;
  const moving = journeys.some((j) => j.recipients.some((r) => r.fate === "under way" || r.fate === "passed on"));
  if (query !== shown || (moving && Date.now() - asked > againAfter)) search(query);
}

async function search(query) {
  const turn = ++searches;
  [shown, asked] = [query, Infinity];
  const found = await call(`trace?q=${encodeURIComponent(query)}`).catch((error) => ({ error, journeys: [] }));
  if (turn !== searches) return;
  [journeys, asked] = [found.journeys, Date.now()];
  const nothing = query ? `The task logs here have nothing like “${query}”. A hub that only relays knows event IDs, but no names.` : "Nothing has been sent or loaded here yet.";
  show($("journeys"),
    found.error ? el("p", { class: "card bad" }, `The search failed: ${found.error.message}`) : journeys.length === 0 && el("p", { class: "card empty" }, nothing),
    !query && journeys.length > 0 && el("p", { class: "faint" }, "The latest"),
    journeys.map((j, i) => journey(j, i, query)),
    found.more && el("p", { class: "faint" }, "There are older ones. Give more of the name, or use xflow trace --limit."));
}

function toneOfEnd({ fate, stuck, aside, lacking }) {
  if (stuck || fate === "dropped") return "bad";
  return fate === "arrived" && !aside && !lacking ? "good" : "wait";
}

function journey(j, index, query) {
  return el("article", { class: "card journey", "data-key": [query, j.name, j.started].join("\n") },
    el("div", { class: "head" },
      el("div", { class: "title" }, el("h2", {}, j.name || "A packet that no node here has opened"), el("span", { class: "faint" }, j.summary)),
      el("span", { class: "faint" }, moment(j.started))),
    el("div", { class: "ends" },
      j.recipients.map((r, i) => el("div", {},
        el("b", {}, r.node), pill(toneOfEnd(r), r.fate), el("span", {}, j.ends[i]),
        el("span", {}, r.receipt && el("button", { "data-journey": index, "data-recipient": i, title: "Check it with xflow inspect" }, "Save receipt")))),
      (j.aside ?? []).map((a, i) => el("div", {}, el("b", {}, a.node), pill("wait", "set aside"), el("span", {}, j.kept[i]), el("a", { href: "#aside" }, "Review")))),
    j.timeline.length > 0 && el("details", { open: index === 0 },
      el("summary", {}, "Timeline · event ", el("code", {}, j.event)),
      el("ol", { class: "timeline" }, j.timeline.map((e, i) => el("li", { class: (e.action === "held" || e.action === "refused") && "bad" },
        el("time", { datetime: e.time }, clock(e.time, { fractionalSecondDigits: 3 })), el("b", {}, e.node),
        el("div", {}, j.steps[i], e.stages && el("div", { class: "chips" }, e.stages.map((s) =>
          el("span", { class: "chip" }, el("i", {}, `${s.kind} ${s.name}`), `${size(s.bytes)} · ${took(s.seconds)}`)))))))));
}

$("search").addEventListener("submit", (event) => {
  event.preventDefault();
  const query = $("query").value.trim();
  search(query);
  location.hash = `trace=${encodeURIComponent(query)}`;
});

onButton($("journeys"), (pressed) => {
  const { event, recipients } = journeys[pressed.journey];
  const { node, receipt } = recipients[pressed.recipient];
  const url = URL.createObjectURL(new Blob([Uint8Array.from(atob(receipt), (c) => c.charCodeAt(0))], { type: "application/octet-stream" }));
  el("a", { href: url, download: `${node}-${event}.receipt` }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
});
