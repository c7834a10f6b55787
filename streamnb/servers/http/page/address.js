// What is on show stands in the address, as in "#dashboard?tenant=ann". So Back, reloading and links work.

export function here() {
  const [view, query] = location.hash.slice(1).split("?");
  return { ...Object.fromEntries(new URLSearchParams(query)), view };
}

/** The parameters that have a value, as a query. */
export const queryOf = (parameters) =>
  new URLSearchParams(Object.entries(parameters).filter(([, value]) => value || value === 0)).toString();

/** The address of a view. It keeps the tenant that the page is narrowed to, unless another is given. */
export function link(view, parameters = {}) {
  const query = queryOf({ tenant: here().tenant, ...parameters });
  return query ? `#${view}?${query}` : `#${view}`;
}

/** The fields that name one version of a message. Every label and claim carries them. */
export const named = ({ id, tenant, version }) => ({ id, tenant: tenant ?? undefined, version: version || undefined });

export const keyOf = (message) => JSON.stringify(named(message));

/** A message's own tenant is `of` in an address, so that opening it does not narrow the page. */
export const parametersOf = ({ id, tenant, version }) => ({ id, of: tenant, version });

export const linkTo = (message) => link("message", parametersOf(message));

/** The message that an address names. One that was typed may give its id alone, or with `tenant`. */
export const messageIn = ({ id, of, tenant, version }) => named({ id, tenant: of ?? tenant, version });

/** Whether the page may show a message: all, or those of the tenant that it is narrowed to. */
export const within = ({ tenant }) => !here().tenant || tenant === here().tenant;

export function go(view, parameters) {
  location.hash = link(view, parameters);
}

/** Go to a search's results, which are loaded again if they are on show already. */
export function search(view, parameters) {
  const before = location.hash;
  go(view, parameters);
  if (location.hash === before) dispatchEvent(new Event("hashchange"));
}
