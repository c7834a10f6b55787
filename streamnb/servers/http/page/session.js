// Who is at the page: the token, the account or the moderator's name, and the name of this tab's desk.

import { $ } from "./dom.js";

let signingIn = null;

export const randomName = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);

/** It is in storage only between leaving and loading, so a reload keeps it and a duplicated tab does not. */
export const desk = sessionStorage.getItem("desk") ?? randomName();

/**
 * The token lives in this tab alone. It is no cookie, so no other site's request can carry it.
 * Another caller's token counts from the next load, so no request that is under way is sent again with it.
 */
let bearer = sessionStorage.getItem("token");

export const token = () => bearer;

/** Whom the server takes this page for. It is filled in before any view is shown. */
export const caller = { name: null, role: null, tenants: [] };

/**
 * `kind` is "review" for what the queue offered, and "manual" for what the moderator picked out.
 * For an account, the server puts its name in the place of this.
 */
export function source(kind) {
  const name = caller.name ? "" : $("name").value.trim();
  return name ? `${kind}:${name}` : kind;
}

/** Load the page anew at a `view`, with nothing on the screen or in memory, and only `kept` in storage. */
export function startAfresh(kept, view = "") {
  const forget = () => {
    sessionStorage.clear();
    localStorage.removeItem("name");
    for (const [key, value] of Object.entries(kept)) if (value) sessionStorage.setItem(key, value);
  };
  forget();
  addEventListener("pagehide", forget); // an answer that comes meanwhile may store something
  history.replaceState(null, "", location.pathname + view);
  location.reload();
  return new Promise(() => {}); // nothing may go on in this load
}

export const signOut = () => startAfresh({});

/** Record who holds a token. What the tab has shown or stored for another caller must go first. */
export async function recognise({ name, role, tenants }, given) {
  const [earlier, now] = [sessionStorage.getItem("caller"), JSON.stringify([name, role, tenants])];
  if (earlier && earlier !== now) await startAfresh({ token: given });
  sessionStorage.setItem("caller", now);
  Object.assign(caller, { name, role, tenants });
}

/** Ask for a token until `whose` knows its holder. If that is another caller than before, the page is loaded anew. */
export function signIn(problem, whose) {
  signingIn ??= new Promise((resolve) => {
    $("sign-in-problem").textContent = problem;
    $("sign-in").oncancel = (event) => event.preventDefault();
    $("sign-in").onclose = () => signingIn && $("sign-in").showModal();
    $("sign-in-form").onsubmit = async (event) => {
      event.preventDefault();
      const given = $("token").value.trim();
      $("token").value = "";
      try {
        await recognise(await whose(given), given);
      } catch (error) {
        $("sign-in-problem").textContent = error.message;
        return;
      }
      sessionStorage.setItem("token", (bearer = given));
      $("sign-out").hidden = false;
      signingIn = null;
      $("sign-in").close();
      resolve();
    };
    $("sign-in").showModal();
  });
  return signingIn;
}

export function startSession() {
  addEventListener("pageshow", (event) => {
    sessionStorage.removeItem("desk");
    // Back can wake a page that was left before its caller signed out.
    if (event.persisted && bearer !== sessionStorage.getItem("token")) location.reload();
  });
  addEventListener("pagehide", () => sessionStorage.setItem("desk", desk));
  $("sign-out").hidden = !token();
  $("sign-out").addEventListener("click", signOut);
  $("name").value = localStorage.getItem("name") ?? "";
  $("name").addEventListener("input", () => localStorage.setItem("name", $("name").value));
  $("name").addEventListener("keydown", (event) => event.key === "Enter" && $("name").blur());
}
