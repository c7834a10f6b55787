// Build elements and format values. Strings only ever become text nodes, so message text stays text.

export const $ = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.entries(value).forEach((property) => node.style.setProperty(...property));
    else if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== false) node.setAttribute(name, value);
  }
  node.append(...present(children));
  return node;
}

/** `kind` is a tag with optional classes, as in "p.quiet". Children that are null or false are left out. */
export function el(kind, attributes = {}, ...children) {
  const [tag, ...classes] = kind.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.classList.add(...classes.filter(Boolean));
  return build(node, attributes, children);
}

export const svg = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const fill = (node, ...children) => node.replaceChildren(...present(children));

/** Controls and direction overrides would hide or reorder what a moderator reads, so they are spelled out. */
export const visible = (text) =>
  text.replace(
    /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2060-\u2069\ufeff]/g,
    (char) => `‹${char.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}›`,
  );

/** An id, a source, a label or an excerpt, set apart from the page's own words. */
export const quoted = (text) => el("bdi", {}, visible(text));

/** The class that colours a label or an action. */
export const tone = (name) =>
  ["spam", "reject"].includes(name) ? "spam" : ["ham", "accept"].includes(name) ? "ham" : name === "review" ? "warn" : "";

export const tag = (name) => el(`span.tag.${tone(name)}`, {}, quoted(name ?? "no class"));

export const alarm = (...words) => el("p.banner.alarm", { role: "alert" }, words);

export const number = (value) => value.toLocaleString("en");

export const plural = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;

export const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)}%`;

export const signed = (value) => `${value <= -0.005 ? "−" : "+"}${Math.abs(value).toFixed(2)}`;

export const clock = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export const exactly = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });

/** The start of a day, or of one that is some days later, where the reader is. */
export function midnight(day, daysLater = 0) {
  const time = new Date(`${day}T00:00`);
  time.setDate(time.getDate() + daysLater);
  return time.toISOString();
}

const moment = (time, text) => el("time", { datetime: time, title: new Date(time).toLocaleString() }, text);

export function ago(time) {
  const minutes = Math.floor((Date.now() - new Date(time)) / 60_000);
  const units = [[1440, "d"], [60, "h"], [1, "min"]];
  const [length, unit] = units.find(([length]) => minutes >= length) ?? [];
  return moment(time, unit ? `${Math.floor(minutes / length)} ${unit} ago` : "just now");
}

/** How long it is until a time. It is in hours, as a hold is set. */
export function timeLeft(time) {
  const minutes = Math.ceil((new Date(time) - Date.now()) / 60_000);
  return moment(time, `${minutes > 90 ? `${number(Math.round(minutes / 60))} h` : minutes > 0 ? `${minutes} min` : "no time"} left`);
}

export const meter = (share, kind = "") =>
  el(`span.meter.${kind}`, {}, el("span", { style: { width: percent(share, 1) } }));

/** Each cell knows its heading, which it shows on a narrow screen, where the rows are stacked. */
export const table = (headings, rows) =>
  rows.length > 0 && el("div.card.wide", {}, el("table.stacking", {},
    el("thead", {}, el("tr", {}, headings.map((heading) => el("th", {}, heading)))),
    el("tbody", {}, rows.map(([name, ...cells]) =>
      el("tr", {}, el("th", { scope: "row" }, name), cells.map((cell, i) => el("td", { "data-heading": headings[i + 1] }, cell)))))));

/** The note under a list that is empty or incomplete. */
export const listing = (listed, total, things) =>
  (total > listed || !total) && el("p.quiet", {}, total ? `${number(listed)} of ${number(total)} ${things} are listed.` : `No ${things} found.`);
