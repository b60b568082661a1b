// Each pipeline's stages in order, with what they have done in this process.
import { $, el, show } from "./dom.js";
import { pill, size, some, tally, toneOf, took } from "./words.js";

export function drawPipelines({ pipelines, streams }) {
  show($("page-pipelines"), pipelines.map((p) => {
    const own = streams.filter((s) => s.pipeline === p.name);
    return el("div", { class: "card" },
      el("div", { class: "head" },
        el("div", { class: "title" }, el("h2", {}, p.name), el("span", { class: "faint" }, `priority ${p.priority}`)),
        el("div", { class: "pills" }, own.length === 0 && pill("calm", "runs elsewhere"), tally(own).map(([state, n]) => pill(toneOf(state), `${n} ${state}`)))),
      el("ol", { class: "stages" }, p.stages.map((s, i) => stage(s, p.stages[i + 1], own))));
  }));
}

function stage(s, next, streams) {
  // A hold's reason begins with the kind of its stage, and then that stage's name if it has one.
  const here = (stream) => s.at.length === 0 || s.at.includes(stream.at);
  const held = streams.find((stream) => stream.state === "held" && here(stream) && [`${s.kind}: `, `${s.kind} "${s.name}"`].some((start) => stream.reason.startsWith(start)));
  const beside = next?.kind === s.kind && ["extract", "parse", "format", "load"].includes(s.kind);
  return el("li", { class: [held && "bad", beside && "beside"].filter(Boolean).join(" "), title: held?.reason },
    el("span", {}, held ? `${s.kind} · held` : s.kind), el("b", {}, s.code),
    s.at.length > 0 && el("small", {}, `at ${some(s.at, "node")}`),
    s.batches > 0 && el("small", { title: "Its output, and the time that it has taken, since xflow started" }, `${size(s.bytes)} in ${took(s.seconds)}`));
}
