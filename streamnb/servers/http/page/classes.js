// With many classes, a typed label may be a slip for one that exists.

import { quoted } from "./dom.js";
import { ask } from "./notices.js";

const SUGGESTED = 3;
const ALIKE = 0.4; // one wrong letter in a word of five leaves two thirds of its pairs

function letterPairs(name) {
  const letters = [" ", ...name.toLowerCase(), " "];
  return new Set(letters.slice(1).map((letter, i) => letters[i] + letter));
}

function likeness(one, other) {
  const [a, b] = [one, other].map(letterPairs);
  return (2 * [...a].filter((pair) => b.has(pair)).length) / (a.size + b.size);
}

/** The class that the moderator means: one that exists, a new one that they confirm, or null. */
export async function knownClass(typed, classes) {
  const name = typed.trim();
  if (!name || classes.includes(name)) return name;
  const near = classes.map((known) => [known, likeness(name, known)])
    .filter(([, share]) => share >= ALIKE).sort((a, b) => b[1] - a[1]).slice(0, SUGGESTED);
  return ask("Make a new class?", ["No message has the label “", quoted(name), "” yet."], [
    ...near.map(([known], i) => [["Use “", quoted(known), "”"], known, i ? "" : "primary"]),
    [["Make the class “", quoted(name), "”"], name, near.length ? "" : "primary"],
  ]);
}
