// What the caller's role allows, and the header that shows no more than that. The server enforces it.

import { $, el, fill, quoted } from "./dom.js";
import { caller } from "./session.js";

export const isAdmin = () => caller.role === "admin";

export const reviews = () => isAdmin() || caller.role === "moderator";

export const oversees = () => reviews() && !caller.tenants.length;

export const hasTenant = (tenant) => !tenant || !caller.tenants.length || caller.tenants.includes(tenant);

/** Say, in the place of any view, why none is on show. */
export function bar(title, ...words) {
  for (const main of document.querySelectorAll("main")) main.hidden = main.id !== "barred";
  fill($("barred"), el("h1", {}, title), el("p", {}, words));
}

export function showCaller() {
  const { name, role, tenants } = caller;
  if (name) fill($("account"), "Signed in as ", el("span", { title: name }, el("strong.cut", {}, quoted(name)), ` (${role})`));
  $("account").hidden = !name;
  $("labelling-as").hidden = Boolean(name) || !reviews();
  $("views").hidden = !reviews();
  $("rebuild").hidden = !isAdmin();
  if (tenants.length) $("tenant").placeholder = "My tenants";
}
