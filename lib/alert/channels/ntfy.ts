import { HOUR } from "../../base/clock.ts";
import { basename } from "../../base/files.ts";
import { fingerprint, keepStart } from "../../base/text.ts";
import { type Button, render } from "../alert.ts";
import { objectIn, post, REPLY_BYTES, type WayBack, type Webhook } from "../webhook.ts";

/**
 * ntfy.sh cuts the text of a push to Android until the push is under 4,000 bytes, and Apple drops a
 * larger one. The push holds the text and the buttons twice, the title three times, and up to 1,000
 * bytes of other fields (server/server_firebase.go).
 */
function roomForText(title: string, actions: Action[]): number {
  // The server gives each button an id, and puts their JSON into a string.
  const buttons = pushedBytes(JSON.stringify(actions)) + actions.length * ACTION_ID_BYTES;
  return (3000 - 3 * pushedBytes(title)) / 2 - buttons;
}

const ACTION_ID_BYTES = 24;

/** The size of text in the JSON of a push, where Go writes these characters as `\u003c`. */
function pushedBytes(text: string): number {
  const json = JSON.stringify(text).replace(/[<>&\u2028\u2029]/g, "\\u0000");
  return new TextEncoder().encode(json).length;
}

/** A header holds only ASCII, and ntfy decodes whatever looks like an encoded word. */
function headerText(text: string): string {
  const isPlain = /^[ -~]*$/.test(text) && !text.includes("=?");
  return isPlain ? text : `=?UTF-8?B?${new TextEncoder().encode(text).toBase64()}?=`;
}

/** JSON in which a header has nothing to decode. */
function headerJson(value: object): string {
  const escape = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(value).replace(/[^ -~]|\?/g, escape);
}

/** Where a press goes. It has no credential, nor the alerts' topic, which may serve as one. */
async function replyTopic({ origin, pathname }: URL): Promise<{ topic: string; url: URL }> {
  const path = pathname.replace(/\/+$/, "");
  const topic = `replies-${await fingerprint(basename(path))}`;
  return { topic, url: new URL(origin + path.replace(/[^/]*$/, topic)) };
}

interface Action {
  action: "http";
  label: string;
  url: URL;
  body: string;
  clear: boolean;
}

const LABEL_BYTES = 48;

function fitsOnButton(label: string): boolean {
  return pushedBytes(label) <= LABEL_BYTES;
}

/** A label that is cut is numbered, since it may now look like another. */
function shortLabel(label: string, index: number): string {
  let short = label;
  for (let length = LABEL_BYTES; !fitsOnButton(short); length--) {
    short = keepStart(`${index + 1}. ${label}`, length);
  }
  return short;
}

async function actionsOf(buttons: Button[], alerts: URL): Promise<Action[]> {
  if (buttons.length === 0) return [];
  const { url } = await replyTopic(alerts);
  return buttons.map(({ label, token }, index) => (
    { action: "http", label: shortLabel(label, index), url, body: token, clear: true }
  ));
}

const MOST_MESSAGES = 20_000;
const FORBIDDEN = [401, 403];

function accessFix(topic: string): string {
  return `on the server, run: ntfy access everyone ${topic} write-only, and for the user that ` +
    `sends the alerts: ntfy access USER ${topic} read-write`;
}

const wayBack: WayBack = {
  keptSeconds: 12 * HOUR,
  whoCanPress: "Anyone who can read your ntfy topic will be able to press them. " +
    "On a public server, that is anyone who knows its name.",
  howToPress: "On an iPhone, press buttons inside the ntfy app: " +
    "outside it, only those of the newest notification work.",
  async checkPress(alerts) {
    const { topic, url } = await replyTopic(alerts);
    const [{ status }] = await post({ url, headers: {}, body: "test" });
    if (!FORBIDDEN.includes(status)) return undefined;
    return { problem: "the server refuses a press, which has no password", fix: accessFix(topic) };
  },
  async read(alerts, { cursor, timeLeft, keep }) {
    const { topic, url } = await replyTopic(alerts);
    Object.assign(url, { username: alerts.username, password: alerts.password });
    url.pathname += "/json";
    const auth = alerts.searchParams.get("auth");
    url.search = `${new URLSearchParams({
      poll: "1",
      since: cursor ?? "all",
      ...auth && { auth },
    })}`;
    const [{ ok, status }, text] = await post({ url, headers: {}, most: REPLY_BYTES }, timeLeft());
    if (FORBIDDEN.includes(status)) {
      return { problem: "the server does not let us read the replies", fix: accessFix(topic) };
    }
    if (!ok) throw new Error(`HTTP ${status}`);
    // What a flood leaves unread follows at the next tick, from the last whole message.
    const messages = text.split("\n", MOST_MESSAGES).map(objectIn)
      .filter(({ event, id }) => event === "message" && /^\w{1,32}$/.test(id));
    // Nobody can tell who sent a message, so it counts as a token or not at all.
    keep(messages.map(({ message }) => ({ token: message })), messages.at(-1)?.id ?? cursor);
  },
};

export const ntfy: Webhook = {
  owns: (url) => url.hostname.split(".").includes("ntfy"),
  async post(alert, url) {
    const buttons = alert.buttons?.own ?? [];
    const actions = await actionsOf(buttons, url);
    // The commands spell out a choice that is too long for its button.
    const hasButtons = buttons.every(({ label }) => fitsOnButton(label));
    const limit = roomForText(alert.headline, actions);
    return {
      url,
      headers: {
        "Content-Type": "text/plain; charset=utf-8",
        Title: headerText(alert.headline),
        Priority: alert.needsYou ? "4" : "3",
        Tags: alert.needsYou
          ? "red_circle"
          : alert.good
          ? "white_check_mark"
          : "information_source",
        ...actions.length > 0 && { Actions: headerJson(actions) },
      },
      body: render(alert, { limit, measure: pushedBytes, hasTitle: true, hasButtons }),
    };
  },
  wayBack,
};
