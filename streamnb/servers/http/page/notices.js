// What the page tells or asks the moderator outside any one view.

import { $, el, fill, visible } from "./dom.js";

function notify(banner, words) {
  const dismiss = () => (banner.hidden = true);
  fill(banner, el("span", {}, words), el("button.link", { click: dismiss }, "Dismiss"));
  banner.hidden = false;
}

export const announce = (...words) => notify($("news"), words);

/** It stays until it is dismissed or `settled`: nothing that merely succeeds later may hide a failure. */
export function complain(words, topic = "") {
  notify($("problem"), words);
  $("problem").dataset.topic = topic;
}

/** The failure on this topic, if it is on show, has been put right. */
export function settled(topic) {
  if ($("problem").dataset.topic === topic) $("problem").hidden = true;
}

/** Run a task that the moderator asked for, and report its failure. */
export async function attempt(task) {
  try {
    await task();
  } catch (error) {
    complain(visible(error.message), error.topic);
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
    dialog.onclose = () => resolve(null);
    dialog.showModal();
  });
}
