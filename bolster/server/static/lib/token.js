// The access token: where it is kept, and asking for it.

import { h } from "./dom.js";
import { lasting, thisTab } from "./storage.js";
import { checkbox, dialog, field } from "./ui.js";

let token = thisTab.get("token") ?? lasting.get("token");
let asking = null;

export const currentToken = () => token;

export function setToken(value, isLasting = false) {
  token = value;
  thisTab.set("token", value);
  lasting.set("token", isLasting ? value : null);
  dispatchEvent(new Event("bolster:token"));
}

/** Takes `#token=...` out of the address, so that it is not bookmarked or shared. */
export function takeTokenFromAddress() {
  const found = location.hash.match(/([#?&])token=([^&]*)&?/);
  if (!found) return;
  const rest = location.hash.replace(found[0], found[1]).replace(/[?&]$/, "");
  history.replaceState(null, "", rest);
  setToken(new URLSearchParams(`t=${found[2].replaceAll("+", "%2B")}`).get("t") || null);
}

/** Resolves to whether one was given. Requests that fail together share one dialog. */
export function askForToken(reason) {
  asking ??= ask(reason).finally(() => (asking = null));
  return asking;
}

async function ask(reason) {
  const input = h("input", { type: "password", required: true, autocomplete: "off", autofocus: true });
  const keep = checkbox("Remember it on this device");
  const code = (text) => h("code", null, text);
  const answer = await dialog({
    title: "Access token",
    body: [
      h("p", null, reason),
      field("Token", input),
      h("p.muted.small", null, "It is in the project's ", code(".bolster/token"), ", or in ",
        code("BOLSTER_TOKEN"), " if the server was started with that."),
      keep,
    ],
    confirm: "Continue",
    other: token && "Forget the token",
  });
  if (answer === "other") setToken(null);
  if (answer === "confirm") setToken(input.value.trim(), keep.control.checked);
  return answer === "confirm";
}
