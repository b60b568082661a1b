// What is set aside, with retry and drop.
import { call } from "./api.js";
import { $, el, onButton, show } from "./dom.js";
import { count, moment, number } from "./words.js";

const page = 50;
let items = [], total = 0, limit = page, loading = false;

const note = (text) => ($("aside-note").textContent = text);

export async function drawAside(report) {
  total = report?.aside ?? total;
  if (loading) return;
  loading = true;
  // A failure shows in the verdict, by the poll that meets it too.
  const reply = await call(`aside?limit=${limit}`).catch(() => null);
  loading = false;
  if (!reply) return;
  items = reply.items;
  const cut = items.length === limit && total > limit;
  show($("aside-all"), items.length > 1 && [
    el("button", { "data-action": "retry" }, `Retry all ${number(Math.max(total, items.length))}`),
    el("button", { "data-action": "drop", class: "danger" }, "Drop all"),
  ]);
  show($("items"),
    items.length === 0 && el("p", { class: "empty" }, "Nothing is set aside at the nodes of this process."),
    items.map(item),
    cut && el("p", { class: "more faint" }, `The newest ${number(items.length)} of ${number(total)}. `,
      limit < reply.most ? el("button", { "data-action": "more" }, "Show more") : "xflow aside list has them all."));
}

function item(it) {
  const of = { "data-node": it.node, "data-id": it.id, disabled: it.retrying };
  return el("div", { class: "item", "data-key": `${it.node} ${it.id}` },
    el("div", {},
      el("h3", {}, it.where), el("p", { class: "wait" }, it.reason),
      it.values && el("div", { class: "chips" }, it.values.map(([column, value]) => el("span", { class: "chip" }, el("i", {}, column), value))),
      el("small", {}, `Item ${it.id} at ${it.node} · ${it.pipeline} · ${it.stage} · ${moment(it.time)}`)),
    el("div", { class: "actions" },
      el("button", { ...of, "data-action": "retry" }, it.retrying ? "Retrying…" : "Retry"),
      el("button", { ...of, "data-action": "drop", class: "danger" }, "Drop")));
}

function confirmed(question) {
  $("confirm-text").textContent = question;
  $("confirm").returnValue = "";
  $("confirm").showModal();
  return new Promise((resolve) => $("confirm").addEventListener("close", () => resolve($("confirm").returnValue === "yes"), { once: true }));
}

// everything names, for each node, the items that it has now, and none that come while a question waits.
async function everything() {
  const { newest } = await call(`aside?limit=${page}`);
  return Object.entries(newest).map(([node, to]) => ({ node, from: 1, to }));
}

onButton($("page-aside"), async ({ action, node, id }) => {
  try {
    if (action === "more") limit += 3 * page;
    else {
      const choices = id ? [{ node, from: Number(id), to: Number(id) }] : await everything();
      if (action === "drop" && !(await confirmed(id ? `Drop item ${id} at ${node}?` : `Drop all ${count(total, "item")}?`))) return;
      let done = 0;
      for (const body of choices) done += (await call(`aside/${action}`, { body })).items;
      note(action === "drop" ? `Dropped ${count(done, "item")}.` : `Asked for a retry of ${count(done, "item")}. What fails again stays here.`);
    }
  } catch (error) {
    note(`That did not work: ${error.message}`);
  }
  drawAside();
});
$("confirm-yes").addEventListener("click", () => $("confirm").close("yes"));
$("confirm-no").addEventListener("click", () => $("confirm").close());
