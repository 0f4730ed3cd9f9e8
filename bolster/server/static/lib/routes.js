// Places in the console. They live in the URL's fragment, which no server or proxy sees.

export function href(page, name, parameters) {
  const query = parameters ? `?${new URLSearchParams(parameters)}` : "";
  return `#/${page}${name ? `/${encodeURIComponent(name)}` : ""}${query}`;
}

export function go(...place) {
  location.hash = href(...place);
}

/** Changes the address without showing the page anew. */
export function remember(...place) {
  history.replaceState(null, "", href(...place));
}

export function currentRoute() {
  const [, page = "", name = "", query = ""] =
    location.hash.match(/^#\/([^/?]*)\/?([^?]*)\??(.*)/) ?? [];
  const parameters = new URLSearchParams(query);
  try {
    return { page, name: decodeURIComponent(name), parameters };
  } catch {
    return { page, name, parameters };
  }
}
