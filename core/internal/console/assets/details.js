// The lines under a stream: what waits at its source, and what its audits have found.
import { age, count, isBinary, moment, number, secondsBetween, size } from "./words.js";

const joined = (parts, between) => parts.filter(Boolean).join(between);

export const nearsLimit = (source) => source.log_limit_bytes > 0 && source.kept_log_bytes >= 0.8 * source.log_limit_bytes;

// sourceText is empty if there is nothing to say.
export function sourceText({ error, changes, unread_log_bytes: unread, kept_log_bytes: kept, log_limit_bytes: limit }) {
  if (error) return `What waits at the source is not known: ${error}`;
  const binary = isBinary(limit);
  const text = joined([
    changes > 0 && `${count(changes, "change")} waiting`,
    unread > 0 && `${size(unread)} of log unread`,
    kept + limit > 0 && `${size(kept, binary)} of log kept${limit > 0 ? `, of at most ${size(limit, binary)}` : ""}`,
  ], " · ");
  return text && `At the source: ${text}`;
}

export function driftText(drift) {
  const counts = ["missing", "extra", "different"].map((kind) => drift[kind] > 0 && `${number(drift[kind])} ${kind}`);
  return `Table ${drift.table} has drifted: ${joined(counts, ", ")}, as audited at ${moment(drift.audited)}`;
}

export function auditText({ last, next, underway, repaired_rows: repaired, skipped }, now) {
  return joined([
    last ? `Audited ${age(secondsBetween(last, now))} ago` : "Not audited yet",
    underway ? "an audit is under way" : next && secondsBetween(now, next) > 0 && `next at ${moment(next)}`,
    repaired > 0 && `${count(repaired, "row")} repaired so far`,
    skipped && `${count(Object.keys(skipped).length, "table")} not compared`,
  ], " · ");
}
