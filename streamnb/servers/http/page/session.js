// Who is at the page: the token, the moderator's name, and the name of this tab's desk.

import { $ } from "./dom.js";

let signingIn = null;

export const randomName = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);

/** It is in storage only between leaving and loading, so a reload keeps it and a duplicated tab does not. */
export const desk = sessionStorage.getItem("desk") ?? randomName();

/** The token lives in this tab alone. It is no cookie, so no other site's request can carry it. */
export const token = () => sessionStorage.getItem("token");

/** Whom the server takes this page for. It is filled in before any view is shown. */
export const caller = { name: null, role: "admin", tenants: [] };

/**
 * `kind` is "review" for what the queue offered, and "manual" for what the moderator picked out.
 * For an account, the server puts its name in the place of this.
 */
export function source(kind) {
  const name = caller.name ? "" : $("name").value.trim();
  return name ? `${kind}:${name}` : kind;
}

export function signIn(problem) {
  signingIn ??= new Promise((resolve) => {
    $("sign-in-problem").textContent = problem;
    $("sign-in").oncancel = (event) => event.preventDefault();
    $("sign-in").onclose = () => signingIn && $("sign-in").showModal();
    $("sign-in-form").onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem("token", $("token").value.trim());
      $("token").value = "";
      $("sign-out").hidden = false;
      signingIn = null;
      $("sign-in").close();
      resolve();
    };
    $("sign-in").showModal();
  });
  return signingIn;
}

/** Loading the page anew leaves no message on the screen or in memory. */
function signOut() {
  sessionStorage.clear();
  localStorage.removeItem("name");
  history.replaceState(null, "", location.pathname);
  location.reload();
}

export function startSession() {
  addEventListener("pageshow", () => sessionStorage.removeItem("desk"));
  addEventListener("pagehide", () => sessionStorage.setItem("desk", desk));
  $("sign-out").hidden = !token();
  $("sign-out").addEventListener("click", signOut);
  $("name").value = localStorage.getItem("name") ?? "";
  $("name").addEventListener("input", () => localStorage.setItem("name", $("name").value));
  $("name").addEventListener("keydown", (event) => event.key === "Enter" && $("name").blur());
}
