// Labels that may not have been saved. Each is warned of, also after a reload, until it is saved or dismissed.

import { keyOf, linkTo, named } from "./address.js";
import { el, quoted, visible } from "./dom.js";
import { complain, settled } from "./notices.js";

const unsaved = new Map(JSON.parse(sessionStorage.getItem("unsaved") ?? "[]"));

const store = () => sessionStorage.setItem("unsaved", JSON.stringify([...unsaved]));

export function saved(message) {
  if (unsaved.delete(keyOf(message))) store();
  settled(keyOf(message));
}

function draw({ label, draft, sent, cause = "", ...message }) {
  const what = [quoted(label), " for ", draft ? quoted(message.id) : el("a", { href: linkTo(message) }, quoted(message.id))];
  const words = sent ? ["The label ", what, " got no receipt, so count it as not saved. Give it again, or undo it in case it did arrive. "]
    : ["Not saved: the label ", what, ". "];
  complain([words, visible(cause)], keyOf(message), () => saved(message));
}

/**
 * Note a label before it is under way, since the page may be left meanwhile. Call `sending` once it may
 * reach the server, `failed` to show the warning now, and `withdrawn` if the moderator did not give it after all.
 */
export function pending({ view, draft }, label) {
  const [key, before] = [keyOf(view), unsaved.get(keyOf(view))];
  const note = (more) => {
    unsaved.set(key, { ...named(view), draft, label, sent: before?.sent, ...more });
    store();
  };
  note();
  return {
    sending: () => note({ sent: true }),
    failed(cause, unanswered) {
      note(unanswered && { sent: true });
      draw({ ...unsaved.get(key), cause });
    },
    withdrawn: () => (before ? note(before) : saved(view)),
  };
}

export const recallUnsaved = () => unsaved.forEach(draw);
