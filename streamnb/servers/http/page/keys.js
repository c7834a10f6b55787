// Which key press is a shortcut. With many classes a bare key begins a name, so a shortcut needs a modifier.

import { el } from "./dom.js";

// On a Mac, Option with a letter types another letter.
const MODIFIER = /Mac|iP/.test(navigator.platform) ? "Ctrl" : "Alt";

const modifiers = ({ ctrlKey, altKey, metaKey }) => [ctrlKey && "Ctrl", altKey && "Alt", metaKey && "Meta"].filter(Boolean).join("+");

export const isBare = (event) => !modifiers(event);

export const hint = (key, multiclass) => el("kbd", {}, multiclass && `${MODIFIER}+`, key.toUpperCase());

/** The letter or digit of the shortcut that a press may be. Alt with the number pad types a letter. */
export function shortcut(event, multiclass) {
  if (modifiers(event) !== (multiclass ? MODIFIER : "")) return null;
  return (!multiclass || /^[a-z]$/i.test(event.key) ? event.key : event.code.replace(/^(Digit|Key)/, "")).toLowerCase();
}

/** Whether a press types something. AltGr counts as Ctrl with Alt. */
export const types = (event) =>
  /^(\S|Dead|Process)$/u.test(event.key) && !event.metaKey && ![MODIFIER, "Ctrl"].includes(modifiers(event));
