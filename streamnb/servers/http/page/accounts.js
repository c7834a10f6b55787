// The accounts: the list, the form that adds one, and a new token, which is shown once.

import { latest, post, whose } from "./api.js";
import { $, ago, el, fill, listing, quoted, table } from "./dom.js";
import { announce, ask, attempt, attemptWith, confirmed, loadInto } from "./notices.js";
import { caller, signOut, startAfresh } from "./session.js";

const getAccounts = latest();
const form = $("new-account");
let accounts = [];
let needsNoToken = false;

const tenantTags = (tenants) =>
  tenants.length ? el("span.names", {}, tenants.map((tenant) => el("span.tag", {}, quoted(tenant)))) : el("span.quiet", {}, "all tenants");

function showToken({ name, role, tenants, token }) {
  const [secret, note] = [el("code.secret", {}, token), el("span", { role: "status" })];
  const copy = () => {
    getSelection().selectAllChildren(secret);
    // Unlike navigator.clipboard, this works over plain HTTP too.
    note.textContent = document.execCommand("copy") ? "Copied." : "It is selected: copy it yourself.";
  };
  const button = el("button.primary", { click: copy }, "Copy");
  const card = el("div.banner.done", { "data-account": name },
    el("p", {}, "The token of ", el("strong", {}, quoted(name)), `, ${role} of `, tenantTags(tenants), ". Copy it now: it cannot be shown again."),
    secret,
    el("p.line", {}, button, el("button", { click: () => card.remove() }, "Done"), note));
  $("new-tokens").prepend(card);
  button.focus();
}

async function remove({ name, role }) {
  const own = name === caller.name;
  const last = role === "admin" && accounts.filter((account) => account.role === "admin").length === 1;
  const words = [
    own && el("strong", {}, "This is your own account, so you are signed out. "),
    last && [el("strong", {}, "It is the last admin account. "), "After that, only a main token or ", el("code", {}, "streamnb user add"),
      " on the server can add one. "],
    "Its token ends at once. Its labels and rules stay, until they are revoked.",
  ];
  if (!(await ask(["Remove ", quoted(name), "?"], words, [["Remove it", true, "spam"]]))) return;
  await confirmed(post("users/remove", { name }), "The removal of ", quoted(name), " is not confirmed, so its token may still work.");
  if (own) return signOut();
  [...$("new-tokens").children].find((card) => card.dataset.account === name)?.remove();
  announce("Removed the account ", quoted(name), ".");
  await loadAccounts();
}

function adaptForm() {
  const { role, tenants } = form.elements;
  for (const option of role.options) option.disabled = needsNoToken && option.value !== "admin";
  if (needsNoToken) role.value = "admin";
  $("first-account").hidden = !needsNoToken;
  tenants.labels[0].hidden = tenants.disabled = role.value === "admin";
}

/** That the page has a token proves nothing: a server that needs none takes any. */
const admitsAnybody = () =>
  whose(null).then(() => true, (error) => {
    if (error.status !== 401) throw error;
    return false;
  });

export function showAccounts() {
  const first = JSON.parse(sessionStorage.getItem("first account"));
  sessionStorage.removeItem("first account");
  if (first) showToken(first);
  return loadInto($("account-list"), loadAccounts);
}

async function loadAccounts() {
  const found = await getAccounts("users");
  if (!found) return;
  ({ accounts } = found);
  needsNoToken = !accounts.length && (await admitsAnybody());
  adaptForm();
  form.hidden = false;
  const rows = accounts.map((account) => [
    [quoted(account.name), " ", account.name === caller.name && el("span.tag.for", {}, "you")],
    account.role,
    tenantTags(account.tenants),
    ago(account.created),
    el("button", { click: () => attempt(() => remove(account)) }, "Remove…"),
  ]);
  fill($("account-list"), table(["Account", "Role", "Tenants", "Added", ""], rows), listing(rows.length, rows.length, "accounts"));
}

async function add() {
  const { account: name, role, tenants = "" } = Object.fromEntries(new FormData(form));
  const locking = needsNoToken;
  const words = "From then on, every person and program needs a token, on this machine too. Removing the account does not change that.";
  if (locking && !(await ask("Require tokens from now on?", words, [["Add it and require tokens", true, "primary"]]))) return;
  const wanted = { name: name.trim(), role, tenants: tenants.split("\n").map((line) => line.trim()).filter(Boolean) };
  const account = await confirmed(post("users", wanted), "The new account is not confirmed.");
  if (locking) return startAfresh({ token: account.token, "first account": JSON.stringify(account) }, "#accounts");
  form.elements.account.value = ""; // the tenants stay, since an empty field would give the next account all of them
  showToken(account);
  await loadAccounts();
}

export function startAccounts() {
  form.addEventListener("change", adaptForm);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    attemptWith(form.elements.add, add);
  });
}
