// What to do with a filter that is not ready, as far as the caller may do it.

import { link } from "./address.js";
import { $, el, fill } from "./dom.js";
import { isAdmin } from "./roles.js";
import { caller, token } from "./session.js";

export function drawSteps() {
  const header = token() || caller.name ? " -H 'Authorization: Bearer TOKEN'" : "";
  const score = `curl ${new URL("v1/score", location.href)}${header} -d '{"id": "m1", "text": "win a prize"}'`;
  const teach = ["Teach the filter. ", el("a", { href: link("try") }, "Paste a message and label it")];
  const steps = isAdmin() ? [
    [teach, ", or learn a file or a mail folder with ", el("code", {}, "streamnb learn"), "."],
    ["Send it messages to score", header && ", with a scorer's or an admin's token", ". Those that need a person come to the queue.", el("pre", {}, score)],
  ] : [
    [teach, ", and label those that come to the queue."],
    "An admin can teach it many at once, and have your service send it messages.",
  ];
  fill($("steps"), steps.map((words) => el("li", {}, words)));
}
