// The three views that use the desk (the queue, one message, a draft), and what each key does in them.

import { go, here, keyOf, messageIn, named, parametersOf } from "./address.js";
import { act, actWhenFree, canDecide, choices, desk, fits, notice, notLoaded, show } from "./desk.js";
import { $, el, fill, quoted } from "./dom.js";
import { dropDraft, showDraft, startDraft } from "./draft.js";
import { isBare, shortcut, types } from "./keys.js";
import { canUndo, label, takeBack, undo } from "./labelling.js";
import { read } from "./overruling.js";
import { bringBack, drawList, include, loadCounts, move, release, reread, showQueue, skip } from "./queue.js";
import { drawSteps } from "./steps.js";
import { recallUnsaved } from "./unsaved.js";

const SCROLL_KEYS = ["PageDown", "PageUp", "Home", "End", " "];

let narrowedTo;

/** A message that the moderator picked out is labelled alone, whatever it resembles, and stays on show. */
async function showPicked(message = messageIn(here())) {
  const view = await read(message);
  const afterLabel = () => showDesk(named(view));
  show(view && { view, kind: "manual", records: [named(view)], afterLabel },
    notice(["No text is kept for ", quoted(message.id ?? "")], el("p.quiet", {}, "It has no label, and is not remembered here.")));
}

/** Bring the desk into line with the address. A `picked` text stays on show, even if it has been edited. */
async function showDesk(picked) {
  if ($("workplace").hidden) return;
  if (!$("queue").hidden) return showQueue();
  try {
    await loadCounts();
    await ($("draft").hidden ? showPicked(picked) : showDraft());
  } catch (error) {
    show(null, !(error.status < 500) && notLoaded("The message", () => showDesk(picked)));
    throw error;
  }
}

/** Once the page is narrowed, clear other tenants' messages without waiting for the server or a busy desk. */
function hideOtherTenants() {
  if (narrowedTo === here().tenant) return;
  narrowedTo = here().tenant;
  fill($("outcome"));
  show(desk.subject && fits(desk.subject) ? desk.subject : null);
  drawList();
}

export function showWorkplace(view) {
  $("queue").hidden = $("skip").hidden = $("reviews-left").hidden = view !== "review";
  $("draft").hidden = view !== "try";
  hideOtherTenants();
  dropDraft();
  drawSteps();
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
    if (await takeBack(desk.subject.view.id, given)) await (desk.subject?.item ? reread() : showDesk());
  }),
};

const KEYS = {
  k: actions.skip,
  u: actions.undo,
  c: () => actions.include(desk.subject?.item?.alone),
  a: () => $("by-sender")?.click(),
};

const beginsClass = (key) => $("other").checkVisibility() && Object.keys(desk.model.labels).some((name) => name.startsWith(key));

function press(event) {
  const { target, key } = event;
  const { multiclass } = desk.model ?? {};
  const field = $("other-label");
  const typing = target.matches("input:not([type=checkbox], [type=file]), select, textarea");
  if (typing && key === "Escape") target.blur();
  if ((typing && target !== field) || document.querySelector("dialog[open]")) return;
  const bare = !typing && isBare(event);
  const by = { ArrowDown: 1, ArrowUp: -1 }[key];
  const letter = shortcut(event, multiclass);
  if (bare && key === "/" && !beginsClass(key)) go("messages", { list: "all" });
  else if ($("workplace").hidden) return;
  else if (bare && by && $("queue").checkVisibility()) act(() => move(by));
  else if (bare && (by || SCROLL_KEYS.includes(key))) {
    // The browser scrolls what has the focus. The space bar belongs to a button that has it.
    if (!$("pane").contains(target) && !(key === " " && target.matches("button"))) $("pane").focus();
    return;
  } else if (event.repeat) return; // a key that is held down must not label a run of unread messages
  else if (Object.hasOwn(KEYS, letter) || choices().has(letter)) {
    leaveField();
    if (choices().has(letter)) actions.label(choices().get(letter));
    else KEYS[letter]();
  } else {
    if (multiclass && !typing && types(event)) {
      field.value = "";
      field.focus(); // the key then types there
    }
    return;
  }
  event.preventDefault();
}

function leaveField() {
  $("other-label").value = "";
  $("other-label").blur();
}

export function startWorkplace() {
  desk.on = actions;
  document.addEventListener("keydown", press);
  // The second click of a double click would act on the next message, or undo a second step.
  for (const name of ["skip", "undo"]) $(name).addEventListener("click", (event) => event.detail < 2 && actions[name]());
  $("other").addEventListener("submit", (event) => {
    event.preventDefault();
    if (!canDecide()) return;
    const { value } = $("other-label");
    leaveField(); // first, or a question would give the field its focus back without a caret
    actions.label(value);
  });
  addEventListener("pagehide", () => release().catch(console.warn));
  startDraft();
  recallUnsaved();
}
