// Calls to the server. One that fails throws an error with a sentence, and with the `status` if one came.

import { queryOf } from "./address.js";
import { signIn, token } from "./session.js";

async function send(path, bearer, options = {}, form = "json") {
  const headers = bearer ? { Authorization: `Bearer ${bearer}` } : {};
  const response = await fetch(`v1/${path}`, { ...options, headers }).catch(() => null);
  const answer = await response?.[response.ok ? form : "json"]().catch(() => null);
  if (response?.ok && answer) return answer;
  if (!response || response.ok) throw new Error("The server does not answer.");
  const { status } = response;
  const cause = (answer?.error ?? `status ${status}`).replace(/\.$/, "");
  throw Object.assign(new Error(`The server says: ${cause}.`), { status });
}

/** The holder of a token, or of none. Unlike the other calls, a 401 does not open the sign-in dialog. */
export const whose = (bearer) => send("me", bearer);

async function call(path, options, form) {
  for (;;) {
    const sent = token();
    try {
      return await send(path, sent, options, form);
    } catch (error) {
      if (error.status !== 401) throw error;
      if (sent === token()) await signIn(sent ? error.message : "It is kept until you sign out or close this tab.", whose);
    }
  }
}

export const get = (path, query = {}) => call(`${path}?${queryOf(query)}`);

export const getFile = (path, query) => call(`${path}?${queryOf(query)}`, {}, "blob");

export const post = (path, body, options) => call(path, { method: "POST", body: JSON.stringify(body), ...options });

/** Returns a `request` that answers null, and does not fail, if a later one has been made meanwhile. */
export function latest(request = get) {
  let turn = 0;
  return async (...parameters) => {
    const mine = ++turn;
    const answer = await request(...parameters).catch((error) => {
      if (mine === turn) throw error;
    });
    return mine === turn ? answer : null;
  };
}
