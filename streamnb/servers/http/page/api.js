// Calls to the server. One that fails throws an error with a sentence, and with the `status` if one came.

import { queryOf } from "./address.js";
import { signIn, token } from "./session.js";

async function call(path, options) {
  for (;;) {
    const sent = token();
    const headers = sent ? { Authorization: `Bearer ${sent}` } : {};
    const response = await fetch(`v1/${path}`, { ...options, headers }).catch(() => null);
    const answer = await response?.json().catch(() => null);
    if (response?.ok && answer) return answer;
    if (!response || response.ok) throw new Error("The server does not answer.");
    const { status } = response;
    const cause = (answer?.error ?? `status ${status}`).replace(/\.$/, "");
    if (status !== 401 && !(status === 403 && sent)) {
      throw Object.assign(new Error(`The server says: ${cause}.`), { status });
    }
    if (sent === token()) await signIn(sent ? `Refused: ${cause}.` : "It is kept until you sign out or close this tab.");
  }
}

export const get = (path, query = {}) => call(`${path}?${queryOf(query)}`);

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
