// The API reference, drawn from the OpenAPI document.

import { $, el, fill } from "./dom.js";

const joined = (parts, between) => parts.flatMap((part, i) => (i ? [between, part] : [part]));

/** Text in which backticks mark code. */
const prose = (text = "") => text.split("`").map((part, i) => (i % 2 ? el("code", {}, part) : part));

function type(schema) {
  const options = schema.anyOf ?? schema.oneOf;
  if (schema.$ref) {
    const name = schema.$ref.split("/").at(-1);
    return el("a", { href: `#${name}` }, name);
  }
  if (options) return joined(options.map(type), " | ");
  if (schema.enum) return schema.enum.map((value) => JSON.stringify(value)).join(" | ");
  if (schema.prefixItems) return ["[", joined(schema.prefixItems.map(type), ", "), "]"];
  if (schema.type === "array") return ["list of (", type(schema.items), ")"];
  if (schema.additionalProperties) return ["map of (", type(schema.additionalProperties), ")"];
  if (schema.maximum !== undefined) return `${schema.type}, ${schema.minimum} to ${schema.maximum}`;
  return schema.contentEncoding ?? schema.format ?? schema.type ?? "any";
}

const row = (name, ...cells) =>
  el("tr", {}, el("th", {}, el("code", {}, name)), cells.map((cell) => el("td", {}, cell)));

function need(required, { default: value }) {
  const worthSaying = value === false || (value && !Array.isArray(value));
  return el("span.quiet", {}, required ? ", required" : worthSaying && `, default ${JSON.stringify(value)}`);
}

/** JSON with each value on one line if it is short, as a person would write it. */
function pretty(value, indent = "") {
  const flat = JSON.stringify(value);
  if (flat.length <= 70 || typeof value !== "object") return flat;
  const [inner, list] = [`${indent}  `, Array.isArray(value)];
  const lines = Object.entries(value).map(([key, item]) => inner + (list ? "" : `"${key}": `) + pretty(item, inner));
  return `${flat[0]}\n${lines.join(",\n")}\n${indent}${flat.at(-1)}`;
}

function curl(method, path, { parameters, requestBody, security }) {
  const query = parameters.filter((parameter) => parameter.required).map(({ name }) => `?${name}=${name === "source" ? "mod-7" : "m1"}`);
  const example = requestBody?.content["application/json"].example;
  return [
    `curl '${new URL(path.slice(1) + query, location.href)}'`,
    security.length > 0 && ' -H "Authorization: Bearer $STREAMNB_TOKEN"',
    example ? ` \\\n  -d '${JSON.stringify(example)}'` : method === "post" && " -X POST",
  ];
}

function operation(path, method, details) {
  const { summary, description, parameters, requestBody, responses } = details;
  const { example } = Object.values(responses[200].content)[0];
  const table = (title, rows) => rows.length > 0 && [el("h3", {}, title), el("table", {}, rows)];
  return el("details.card", {},
    el("summary", {}, el("span.tag.for", {}, method.toUpperCase()), el("code", {}, path), el("span.quiet", {}, summary)),
    el("p", {}, prose(description)),
    el("pre", {}, curl(method, path, details)),
    el("h3", {}, "Example answer"),
    el("pre.answer", {}, typeof example === "string" ? example : pretty(example)),
    table("Query", parameters.map((p) => row(p.name, [type(p.schema), need(p.required, p.schema)], p.description))),
    table("Body", Object.entries(requestBody?.content ?? {}).map(([media, { schema }]) => row(media, type(schema)))),
    table("Answers", Object.entries(responses).map(([status, { content, description }]) =>
      row(status, type(Object.values(content)[0].schema), description))));
}

function record([name, { description, properties, required }]) {
  return el("section.card", { id: name },
    el("h3", {}, name),
    el("p.quiet", {}, prose(description)),
    el("table", {}, Object.entries(properties).map(([field, schema]) =>
      row(field, [type(schema), need(required.includes(field), schema)], prose(schema.description)))));
}

const { info, paths, components } = await (await fetch("openapi.json")).json();
fill($("reference"),
  el("p", {}, prose(info.description)),
  Object.entries(paths).map(([path, methods]) => Object.entries(methods).map((entry) => operation(path, ...entry))),
  el("h1", {}, "Records"),
  Object.entries(components.schemas).map(record));
$(location.hash.slice(1))?.scrollIntoView();
