// Numbers, times and states as people read them.
import { el } from "./dom.js";

export const number = (n) => n.toLocaleString("en");

export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

// isBinary reports whether a limit is a whole number of binary units, as "10GiB" is.
export const isBinary = (limit) => limit % 1024 === 0 && limit % 1e6 !== 0;

export function size(bytes, binary = false) {
  const units = binary ? ["B", "KiB", "MiB", "GiB", "TiB", "PiB"] : ["B", "kB", "MB", "GB", "TB", "PB"];
  let unit = 0;
  for (; bytes >= 999.5 && unit < units.length - 1; unit++) bytes /= binary ? 1024 : 1000;
  return `${bytes.toFixed(unit > 0 && bytes < 9.95 ? 1 : 0)} ${units[unit]}`;
}

export function age(seconds) {
  const s = Math.max(Math.floor(seconds), 0);
  if (s < 60) return `${s} s`;
  if (s < 3600) return `${Math.floor(s / 60)} min`;
  if (s < 86400) return `${Math.floor(s / 3600)} h ${Math.floor(s / 60) % 60} min`;
  return `${Math.floor(s / 86400)} d ${Math.floor(s / 3600) % 24} h`;
}

export function took(seconds) {
  if (seconds < 1) return `${(seconds * 1000).toFixed(seconds < 0.01 ? 1 : 0)} ms`;
  return seconds < 60 ? `${seconds.toFixed(1)} s` : age(seconds);
}

export const secondsBetween = (from, to) => (new Date(to) - new Date(from)) / 1000;

export const clock = (time, options = {}) => new Date(time).toLocaleTimeString("en-GB", { hour: "2-digit", minute: "2-digit", second: "2-digit", ...options });

// moment gives the date only if it is not today's.
export function moment(time) {
  const day = (t) => new Date(t).toLocaleDateString("sv");
  return day(time) === day(Date.now()) ? clock(time) : `${day(time)} ${clock(time)}`;
}

export const some = (names, noun) => (names.length > 3 ? count(names.length, noun) : names.join(", "));

// The states of a stream, worst first.
const states = ["held", "offline", "stopped", "silent", "stalled", "orphaned", "paused", "waiting", "flowing", "idle", "retired"];
const tones = { paused: "wait", waiting: "wait", flowing: "good", idle: "calm", retired: "calm" };

export const rank = (state) => states.indexOf(state);

// A state that this page does not know is not taken for a good one.
export const toneOf = (state) => tones[state] ?? "bad";

export const worst = (streams) => streams.reduce((a, b) => (!a || rank(b.state) < rank(a.state) ? b : a), undefined);

export const pill = (tone, text) => el("span", { class: `pill ${tone}` }, text);

// tally returns [state, streams in it] for each state that has any.
export const tally = (streams) => states.map((state) => [state, streams.filter((s) => s.state === state).length]).filter(([, n]) => n > 0);
