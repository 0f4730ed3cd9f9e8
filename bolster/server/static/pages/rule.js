// One rule: its state, its text, a test over history, and its matches.

import { path } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { bytes, counted, moment, number, rate } from "../lib/format.js";
import { poll, rated, redrawn } from "../lib/live.js";
import * as ui from "../lib/ui.js";
import { declaring, status, trouble } from "./declaring.js";
import { liveMatches, matchTable } from "./matches.js";

const EXAMPLE = `events:
  A: "?r :device ?device ; :temperature ?t FILTER(?t > 90)"
  B: "?r :device ?device ; :action 'reset'"
by: [device]
pattern: A, then no B for 5 minutes
message: "Device {device} ran hot, and was not reset"
`;

export async function page({ name }, signal) {
  let rule = { text: EXAMPLE };
  const [state, late, withRate] = [redrawn(overview), redrawn(lateEvents), rated((each) => each.events)];
  const failure = name && await poll([path`api/rules/${name}`], signal, (now) => {
    [rule] = withRate([now]);
    state.update(rule);
    late.update(rule.late_events);
  });
  const file = declaring({ folder: "rules", noun: "rule", name, text: rule.text, about: rule.description || rule.summary });
  const outcome = h("div.contents", null, ui.padded(h("p.muted", null,
    "Runs the text above, saved or not, over the events that the streams still keep. It sends no match anywhere.")));
  const test = async () => {
    const done = await file.send(path`api/rules/${file.currentName() || "draft"}/test`, "POST");
    fill(outcome, done && tested(done));
  };
  return h("div.page", null, file.header, failure,
    h("div.stack.roomy", null, state, file.element,
      ui.card("Test", outcome, ui.button("Test over history", test, { symbol: "play" })),
      name && h("section.card", null, ui.tabs("The rule's events", {
        Matches: () => liveMatches(() => [], name, signal),
        "Late events": () => late,
      }))));
}

const overview = (rule) => [
  trouble(rule),
  h("div.stats", null,
    ui.stat("State", status(rule), h("small.muted", null, `${bytes(rule.state_bytes)}, ${rule.site === "workers" ? "on the workers" : "in the server"}`)),
    ui.stat("Events", number(rule.events), h("small.muted", null, `${number(rule.lag)} unread`,
      rule.waiting > 0 && `, ${number(rule.waiting)} waiting for earlier ones`, rule.rate !== null && `, ${rate(rule.rate)}`)),
    ui.stat("Matches", number(rule.matches), h("small.muted", null, `${number(rule.undelivered)} to deliver`,
      rule.incomplete > 0 && `, ${counted(rule.incomplete, "incomplete window")} left out`)),
    ui.stat("Late events", number(rule.late), rule.passed > 0 && h("small.muted", null, `${number(rule.passed)} could not be read`)),
    ui.stat("Watermark (UTC)", h("small", null, moment(rule.watermark)))),
];

function tested({ events, late, passed, incomplete, count, provisional, matches }) {
  const found = `${counted(count, "match", "matches")} in ${counted(events, "event")}`;
  const notes = [late > 0 && `${counted(late, "late event")} left out.`, passed > 0 && `${counted(passed, "unreadable event")} left out.`,
    incomplete > 0 && `${counted(incomplete, "incomplete window")} left out.`, provisional > 0 && `${number(provisional)} would hold only if no more events came.`,
    matches.length < count && `${number(matches.length)} are shown.`];
  return [ui.padded(ui.notice(count ? "good" : "info", h("strong", null, found), h("p", null, notes.filter(Boolean).join(" ")))),
    count > 0 && matchTable("Matches in history", matches)];
}

function whyLate({ reason, watermark }) {
  if (reason === "ahead") return "Too far ahead of the clock";
  return [reason === "held" ? "Held aside until it was behind the watermark, " : "Behind the watermark, ", moment(watermark)];
}

function lateEvents(events, size) {
  if (!events.length) return ui.empty("check", "No late events", "An event is late if the rule's watermark has already passed its time.");
  return ui.table("Late events", [
    ["Stream", (each) => each.stream],
    ["Offset", (each) => number(each.offset), "numeric"],
    ["Event time (UTC)", (each) => moment(each.time)],
    ["Why (UTC)", whyLate],
  ], events, size);
}
