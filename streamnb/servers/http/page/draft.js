// A pasted message or a chosen file, which is explained at once and kept only if it is given a label.

import { here, link, queryOf } from "./address.js";
import { post } from "./api.js";
import { desk, notLoaded, show } from "./desk.js";
import { $, alarm, el, quoted, visible } from "./dom.js";
import { fileOf, looksLikeMail } from "./mail.js";
import { loadCounts } from "./queue.js";
import { caller } from "./session.js";

const PAUSE_MS = 250;
const MAX_MIB = 41; // what a JSON request has room for in base64

let pause = null;
let turn = 0;

const chosen = () => $("draft-file").files[0];

const base64 = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.slice(reader.result.lastIndexOf(",") + 1));
    reader.onerror = () => reject(Object.assign(new Error("The file cannot be read: choose it again."), { status: 400 }));
    reader.readAsDataURL(file);
  });

/** Take the draft off the desk and ignore any answer still to come, so that no label goes to an outdated text. */
export function dropDraft() {
  turn++;
  clearTimeout(pause);
  $("misread").hidden = true;
  if (desk.subject?.draft || !$("draft").hidden) show(null);
}

function drawForm() {
  $("draft-back").hidden = !chosen();
  $("draft-text").hidden = $("draft-mail").parentNode.hidden = Boolean(chosen());
}

function typeAgain() {
  $("draft-file").value = "";
  drawForm();
  $("draft-text").focus();
  return showDraft();
}

async function afterLabel() {
  if (!chosen()) {
    $("draft-text").value = "";
    $("draft-mail").checked = false;
  }
  await Promise.all([typeAgain(), loadCounts()]);
}

const whichTenant = () =>
  el("p.banner", {}, "Your account has several tenants. Choose the tenant that this message is for: ",
    el("span.links", {}, caller.tenants.map((tenant) => el("a", { href: link("try", { tenant }) }, quoted(tenant)))));

export async function showDraft() {
  dropDraft();
  if ($("draft").hidden) return;
  const [mine, text, { tenant }] = [turn, $("draft-text").value, here()];
  if (!tenant && caller.tenants.length > 1) return show(null, whichTenant());
  if (!chosen() && !text.trim()) return;
  const { file, unsure } = !chosen() && $("draft-mail").checked ? fileOf(text) : { file: chosen() };
  if (file?.size === 0) return show(null, alarm("The file is empty."));
  if (file?.size > MAX_MIB * 2 ** 20) return show(null, alarm(`The mail is larger than the limit of ${MAX_MIB} MiB.`));
  $("misread").hidden = !unsure;
  if (chosen()) show(null, el("p.quiet", {}, "Reading…"));
  try {
    const record = { tenant, ...(file ? { raw_b64: await base64(file) } : { text }) };
    const view = await post(`message?${queryOf({ among: tenant })}`, record);
    if (mine === turn) show({ view, kind: "manual", draft: true, records: [record], afterLabel });
  } catch (error) {
    if (mine === turn) show(null, error.status < 500 ? alarm(visible(error.message)) : notLoaded("The verdict", showDraft));
  }
}

export function startDraft() {
  $("draft-back").addEventListener("click", typeAgain);
  drawForm(); // a browser may keep the file across a reload
  $("draft-text").addEventListener("paste", ({ target, clipboardData }) => {
    const replacesAll = target.selectionEnd - target.selectionStart === target.value.length;
    if (replacesAll) $("draft-mail").checked = looksLikeMail(clipboardData.getData("text"));
  });
  $("draft").addEventListener("input", () => {
    dropDraft();
    drawForm();
    pause = setTimeout(showDraft, PAUSE_MS);
  });
}
