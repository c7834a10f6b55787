// Erasing a message, a sender or a tenant. Only what has been previewed can be confirmed.

import { here, link } from "./address.js";
import { post } from "./api.js";
import { figure } from "./charts.js";
import { $, alarm, el, fill, plural, quoted, visible } from "./dom.js";
import { announce, ask, attempt, confirmed } from "./notices.js";

/** The fields of each kind of erasure, named as in the address. */
const KINDS = { id: ["id", "of"], sender: ["sender"], whole: ["whole"] };

const form = $("erasure");
let previewed = null;
let afterwards = null;

function what({ id, sender, tenant }) {
  if (id) return ["the message ", quoted(id), tenant ? [" of ", quoted(tenant)] : " in any tenant"];
  return sender ? ["the messages from ", quoted(sender), " in all tenants"] : ["the tenant ", quoted(tenant)];
}

const counts = ({ labels, messages }) => `${plural(labels, "label")} and ${plural(messages, "remembered message")}`;

/** Void the preview, and show the fields of the chosen kind. */
function changed() {
  previewed = null;
  fill($("erasure-preview"));
  for (const name of Object.values(KINDS).flat()) {
    const field = form.elements[name];
    field.labels[0].hidden = field.disabled = !KINDS[form.elements.kind.value].includes(name);
  }
}

/** The outcome is told in any view. */
async function erase(request, found) {
  const words = [`This erases ${counts(found)}, and any more that have come since the preview. `, el("strong", {}, "It cannot be undone.")];
  if (!(await ask(["Erase ", what(request), "?"], words, [["Erase for good", true, "spam"]]))) return;
  history.replaceState(null, "", link("erase"));
  showErasure();
  announce("Erasing ", what(request), "… The file is rewritten, which can take a while.");
  const doubt = ["The erasure of ", what(request), " is not confirmed. Preview it again to see what is left."];
  const erased = await confirmed(post("erase", request), doubt);
  announce("Erased ", what(request), `: ${counts(erased)}.`);
  await afterwards();
}

function previewCard(request, found) {
  const { labels, messages, rules, excerpts } = found;
  const { id, sender, tenant } = request;
  const narrowed = here().tenant;
  const counted = (count, one) => figure(count, count === 1 ? one : `${one}s`);
  return el("div.card", {},
    el("h2", {}, "What goes with ", what(request)),
    narrowed && tenant !== narrowed && el("p.banner", {}, "The page is narrowed to ", quoted(narrowed), ", but this erasure ",
      tenant ? "is of another tenant." : "covers all tenants."),
    el("div.figures", {}, counted(labels, "label"), counted(messages, "remembered message"), !id && counted(rules, "rule")),
    excerpts.length > 0 && el("ul", { "aria-label": "Some of the messages" }, excerpts.map((excerpt) => el("li", {}, quoted(excerpt)))),
    el("p.quiet", {},
      labels + messages + rules === 0 && "Nothing was found, so check the spelling. Erasing still takes the name out of past labels and rules in the audit trail. ",
      sender && rules > 0 && "A ban stays in force, without the sender's name. ",
      !id && !sender && "Mail without a tenant that is addressed to this name goes too. ",
      "Erasure does not reach backups, exports, records on Kafka, or messages that quote the text."),
    el("p.buttons", {}, el("button.spam", { click: () => attempt(() => erase(request, found)) }, "Erase…")));
}

async function preview({ id, of, sender, whole }) {
  const request = { id, sender, tenant: of || whole };
  history.replaceState(null, "", link("erase", { id, of, sender, whole }));
  previewed = request;
  fill($("erasure-preview"), el("p.quiet", {}, "Working out what would go…"));
  const found = await post("erase", { ...request, dry_run: true }).catch((error) => error);
  if (previewed !== request) return;
  fill($("erasure-preview"), found instanceof Error ? alarm(visible(found.message)) : previewCard(request, found));
}

export function showErasure() {
  const given = here();
  const kind = Object.keys(KINDS).find((name) => given[name]);
  for (const name of Object.values(KINDS).flat()) form.elements[name].value = given[name] ?? "";
  if (kind) form.elements.kind.value = kind;
  else form.elements.of.value = given.tenant ?? "";
  changed();
  // From the address, since a field drops line breaks and so might name something else.
  if (kind) return preview(Object.fromEntries(KINDS[kind].map((name) => [name, given[name]])));
}

export function startErasure(afterErasure) {
  afterwards = afterErasure;
  form.addEventListener("input", changed);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    attempt(() => preview(Object.fromEntries(new FormData(form))));
  });
}
