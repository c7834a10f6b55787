// A pasted message, which is explained as it is typed and kept only if it is given a label.

import { here } from "./address.js";
import { latest, post } from "./api.js";
import { show } from "./desk.js";
import { $, el, visible } from "./dom.js";
import { loadCounts } from "./queue.js";

const PAUSE_MS = 250;
const MAIL_START = /^(From |(Return-Path|Received|Delivered-To|From|To|Subject|Date|Message-ID|MIME-Version):).*\n([\w-]+:|[ \t])/i;

const read = latest(post);
let pause = null;

const base64 = (text) => btoa(Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join(""));

async function afterLabel() {
  $("draft-text").value = "";
  $("draft-mail").checked = false;
  show(null);
  $("draft-text").focus();
  await loadCounts();
}

export async function showDraft() {
  const [text, mail] = [$("draft-text").value, $("draft-mail").checked];
  const record = { tenant: here().tenant, ...(mail ? { raw_b64: base64(text) } : { text }) };
  const view = text.trim() && (await read("message", record).catch((error) => error));
  if (view === null || $("draft").hidden || text !== $("draft-text").value || mail !== $("draft-mail").checked) return;
  if (view.verdict) show({ view, kind: "manual", draft: true, records: [record], afterLabel });
  else show(null, view && el("p.banner.alarm", { role: "alert" }, visible(view.message)));
}

export function startDraft() {
  $("draft-text").addEventListener("paste", (event) => {
    if (!$("draft-text").value) $("draft-mail").checked = MAIL_START.test(event.clipboardData.getData("text"));
  });
  $("draft").addEventListener("input", () => {
    show(null); // a label must not go to the text as it was
    clearTimeout(pause);
    pause = setTimeout(showDraft, PAUSE_MS);
  });
}
