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

export function go(view, parameters) {
  location.hash = link(view, parameters);
}
