// What the page tells or asks the moderator outside any one view.

import { $, el, fill, visible } from "./dom.js";

// The errors that mean that the server is away. A proxy answers 502 to 504 then.
const SILENCE = /The server (does not answer|says: status 50[234])\./;

/** The line of each failure that is on show, by topic. */
const problems = new Map();

const dismissable = (words, dismiss) => [el("span", {}, words), el("button.link", { click: dismiss }, "Dismiss")];

export function announce(...words) {
  fill($("news"), dismissable(words, () => ($("news").hidden = true)));
  $("news").hidden = false;
}

/** It stays until it is dismissed, `settled`, or replaced on its topic: nothing else that happens may hide a failure. */
export function complain(words, topic = "", dismiss = () => settled(topic)) {
  settled(topic);
  problems.set(topic, $("problem").appendChild(el("span.problem", {}, dismissable(words, dismiss))));
  $("problem").hidden = false;
}

/** The failure on this topic, if it is on show, has been put right. */
export function settled(topic) {
  problems.get(topic)?.remove();
  problems.delete(topic);
  $("problem").hidden = !problems.size;
}

/** The server has answered. What failed while it was away is still told, but not that it is away. */
export function answered() {
  $("offline").hidden = true;
  for (const [topic, { firstChild: words }] of problems) {
    for (const node of words.childNodes) if (SILENCE.test(node.data)) node.data = node.data.replace(SILENCE, "");
    if (!words.textContent) settled(topic);
  }
}

/** Run a task that the moderator asked for, and report its failure. */
export async function attempt(task) {
  try {
    await task();
  } catch (error) {
    complain([error.doubt, visible(error.message)], error.topic);
  }
}

/** Attempt a task, with its button disabled meanwhile. */
export async function attemptWith(button, task) {
  button.disabled = true;
  await attempt(task);
  button.disabled = false;
}

/** The answer to a request that changes something. If it fails, `doubt` is told until the same is tried with success. */
export async function confirmed(request, ...doubt) {
  const topic = el("span", {}, doubt).textContent;
  const answer = await request.catch((error) => {
    $("news").hidden = true; // it would pass for this request's outcome
    throw Object.assign(error, { topic, doubt: [doubt, " "] });
  });
  settled(topic);
  return answer;
}

export const tryAgain = (click) => el("button.link.underlined", { click }, "Try again");

/** Run a task that fills a node. If the server is away or fails, the node offers another try. */
export async function loadInto(node, task) {
  fill(node, el("p.quiet", {}, "Loading…"));
  try {
    await task();
  } catch (error) {
    const again = tryAgain(() => attempt(() => loadInto(node, task)));
    fill(node, !(error.status < 500) && el("p.quiet", {}, "This could not be loaded. ", again));
    throw error;
  }
}

/** Run a task that nobody asked for. If it fails, what is on show is getting old. */
export async function inBackground(task) {
  try {
    await task();
    $("offline").hidden = true;
  } catch (error) {
    $("offline").textContent = `${visible(error.message)} What you see may be out of date.`;
    $("offline").hidden = false;
  }
}

/** Ask a question. `answers` are [words, value, class]; the result is the chosen value, or null. */
export function ask(title, words, answers) {
  const dialog = $("question");
  return new Promise((resolve) => {
    const button = ([text, value, kind = ""]) => {
      const click = () => {
        resolve(value);
        dialog.close();
      };
      return el(`button.${kind}`, { click }, text);
    };
    // Cancel comes first and so has the focus: a second press of Enter agrees to nothing.
    fill(dialog, el("h2", { id: "question-title" }, title), el("p", {}, words),
      el("p.buttons", {}, [["Cancel", null], ...answers].map(button)));
    dialog.onclose = () => dialog.open || resolve(null); // the question before may be late to tell of its closing
    dialog.showModal();
  });
}
