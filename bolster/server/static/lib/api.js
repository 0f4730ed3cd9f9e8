// Requests to the server. Every URL is relative, so that a proxy may add a path prefix.

import { askForToken, currentToken, setToken } from "./token.js";

/** An RFC 9457 problem document, as an error. */
export class Problem extends Error {
  constructor({ title, status, detail, cause, remedy, file, line }) {
    super(cause ?? detail ?? title);
    Object.assign(this, { title, status, remedy, file, line });
  }
}

/** A path with each value escaped, as in path`api/wrappers/${name}`. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

const NO_TOKEN = { title: "A token is required", status: 401, cause: "This needs the access token" };

/**
 * Gives a successful response, or throws a Problem. It asks for the token when one is needed,
 * unless the request is made in the `background`.
 */
export async function request(url, { background, json, ...options } = {}) {
  const writes = url.startsWith("api/") && options.method;
  if (writes && !currentToken() && !(await askForToken("This step needs the project's token. You are asked only once."))) {
    throw new Problem(NO_TOKEN);
  }
  for (;;) {
    const token = currentToken();
    const response = await send(url, token, json, options);
    if (response.ok) return response;
    if (response.status !== 401) throw await problemOf(response);
    if (token !== currentToken() && currentToken()) continue;
    if (token && token === currentToken()) setToken(null);
    const reason = token ? "The server did not accept that token." : "This server asks for its token.";
    if (background || !(await askForToken(reason))) throw new Problem(NO_TOKEN);
  }
}

async function send(url, token, json, options) {
  const headers = { Accept: "application/json", ...options.headers };
  // A header holds bytes, each given as one character.
  if (token) headers.Authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}`;
  if (json) headers["Content-Type"] = "application/json";
  try {
    return await fetch(url, { ...options, headers, body: json ? JSON.stringify(json) : options.body });
  } catch (error) {
    if (error.name === "AbortError") throw error;
    throw new Problem({
      title: "No connection",
      cause: "The server did not answer",
      remedy: "Check that it is running, and try again.",
    });
  }
}

async function problemOf(response) {
  const plain = { title: "The request failed", cause: `The reply was ${response.status} ${response.statusText}` };
  const document = await response.json().catch(() => plain);
  return new Problem({ ...document, status: response.status });
}

export const get = async (url, options) => (await request(url, options)).json();
export const post = (url, json, options) => get(url, { method: "POST", json, ...options });

/** Work of which only the newest run counts: starting one aborts the one before. */
export function latest() {
  let running = new AbortController();
  return () => {
    running.abort();
    running = new AbortController();
    return running.signal;
  };
}
