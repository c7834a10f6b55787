// Calls to the server, the token that they need, and the report of those that fail.

import { $, visible } from "./dom.js";

let signingIn = null;

/** The token lives in this tab alone. It is no cookie, so no other site's request can carry it. */
function signIn(problem) {
  signingIn ??= new Promise((resolve) => {
    $("sign-in-problem").textContent = problem;
    $("sign-in").oncancel = (event) => event.preventDefault();
    $("sign-in").onclose = () => signingIn && $("sign-in").showModal();
    $("sign-in-form").onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem("token", $("token").value.trim());
      $("token").value = "";
      signingIn = null;
      $("sign-in").close();
      resolve();
    };
    $("sign-in").showModal();
  });
  return signingIn;
}

async function call(path, options) {
  for (;;) {
    const token = sessionStorage.getItem("token");
    const headers = token ? { Authorization: `Bearer ${token}` } : {};
    const response = await fetch(`v1/${path}`, { ...options, headers }).catch(() => {
      throw new Error("The server does not answer.");
    });
    const answer = await response.json().catch(() => ({ error: `status ${response.status}` }));
    if (response.ok) return answer;
    if (response.status !== 401 && !(response.status === 403 && token)) {
      throw Object.assign(new Error(`That did not work: ${answer.error}.`), { status: response.status });
    }
    if (token === sessionStorage.getItem("token")) {
      await signIn(token ? `Refused: ${answer.error}.` : "It is kept until you close this tab.");
    }
  }
}

export const get = (path, query) => call(`${path}?${new URLSearchParams(query)}`);

export const post = (path, body) => call(path, { method: "POST", body: JSON.stringify(body) });

/** Run a task, and show its error until another one succeeds. */
export async function attempt(task) {
  try {
    await task();
    $("problem").hidden = true;
  } catch (error) {
    $("problem").textContent = visible(error.message);
    $("problem").hidden = false;
  }
}

/** Returns a `get` whose answer is null if a later one has been asked for meanwhile. */
export function latest(request = get) {
  let turn = 0;
  return async (...parameters) => {
    const mine = ++turn;
    const answer = await request(...parameters);
    return mine === turn ? answer : null;
  };
}
