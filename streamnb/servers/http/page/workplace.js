// The three views that use the desk (the queue, one message, a draft), and what each key does in them.

import { go, here, keyOf, messageIn, named, parametersOf } from "./address.js";
import { get } from "./api.js";
import { act, actWhenFree, canDecide, choices, desk, show } from "./desk.js";
import { $, el, quoted } from "./dom.js";
import { showDraft, startDraft } from "./draft.js";
import { canUndo, label, recallDoubt, takeBack, undo } from "./labelling.js";
import { bringBack, include, loadCounts, move, release, reread, showQueue, skip } from "./queue.js";

const SCROLL_KEYS = ["PageDown", "PageUp", "Home", "End", " "];

/** One that the moderator picked out is labelled alone, whatever it resembles, and stays on show. */
async function showPicked(message = messageIn(here())) {
  const view = await get("message", message).catch((error) => {
    if (error.status === 404) return null;
    show(null);
    throw error;
  });
  const afterLabel = () => showDesk(named(view));
  show(view && { view, kind: "manual", records: [named(view)], afterLabel },
    el("div.empty", {}, el("h1", {}, "No text is kept for ", quoted(message.id ?? "")), el("p.quiet", {}, "It has no label, and is not remembered here.")));
}

/** Bring the desk into line with the address. A `picked` text stays on show, even if it has been edited. */
async function showDesk(picked) {
  if ($("workplace").hidden) return;
  if (!$("queue").hidden) return showQueue();
  await loadCounts();
  await ($("draft").hidden ? showPicked(picked) : showDraft());
}

export function showWorkplace(view) {
  $("queue").hidden = $("skip").hidden = view !== "review";
  $("draft").hidden = view !== "try";
  if (view === "try") $("draft-text").focus();
  actWhenFree(() => {
    if (view !== "review" || !desk.subject?.item) show(null);
    return showDesk();
  });
}

/** After an undo, show the message that it was about. */
async function undoLast() {
  const step = await undo();
  if (step.kind === "review" && !$("queue").hidden && (await bringBack(step))) return;
  const onShow = here().view === "message" && keyOf(desk.subject?.view ?? messageIn(here())) === keyOf(step);
  if (!$("draft").hidden || onShow || step.draft) await showDesk(onShow ? named(step) : undefined);
  else go("message", parametersOf(step));
}

const decide = (task) => canDecide() && act(task);

const actions = {
  canUndo,
  label: (name) => name && decide(() => label(name)),
  skip: () => desk.subject?.item && decide(skip),
  undo: () => canUndo() && act(undoLast),
  include: (included) => desk.subject?.item?.copies.length && !desk.busy && include(included),
  takeBack: (given) => act(async () => {
    if (await takeBack(desk.subject.view.id, given)) await (desk.subject.item ? reread() : showDesk());
  }),
};

const KEYS = {
  k: actions.skip,
  u: actions.undo,
  c: () => actions.include(desk.subject?.item?.alone),
  a: () => $("by-sender")?.click(),
  l: () => $("other-label").focus(),
};

function press(event) {
  const typing = event.target.matches("input:not([type=checkbox]), select, textarea");
  if (typing && event.key === "Escape") event.target.blur();
  if (typing || document.querySelector("dialog[open]") || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase();
  const by = { arrowdown: 1, arrowup: -1 }[key];
  if (key === "/") go("messages", { list: "all" });
  else if ($("workplace").hidden) return;
  else if (by && $("queue").checkVisibility()) act(() => move(by));
  else if (by || SCROLL_KEYS.includes(event.key)) {
    // The browser scrolls what has the focus. The space bar belongs to a button that has it.
    if (!$("pane").contains(event.target) && !(key === " " && event.target.matches("button"))) $("pane").focus();
    return;
  } else if (event.repeat) return; // a key that is held down must not label a run of unread messages
  else if (Object.hasOwn(KEYS, key)) KEYS[key]();
  else if (choices().has(key)) actions.label(choices().get(key));
  else return;
  event.preventDefault();
}

export function startWorkplace() {
  desk.on = actions;
  document.addEventListener("keydown", press);
  // The second click of a double click would act on the next message, or undo a second step.
  for (const name of ["skip", "undo"]) $(name).addEventListener("click", (event) => event.detail < 2 && actions[name]());
  $("other").addEventListener("submit", (event) => {
    event.preventDefault();
    const { value } = $("other-label");
    $("other-label").value = "";
    $("other-label").blur();
    actions.label(value);
  });
  addEventListener("pagehide", () => release().catch(console.warn));
  startDraft();
  recallDoubt();
}
