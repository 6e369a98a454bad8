import { render } from "../alert.ts";
import type { Webhook } from "../webhook.ts";

function bytes(text: string): number {
  return new TextEncoder().encode(text).length;
}

/** A header holds only ASCII, and ntfy decodes whatever looks like an encoded word. */
function headerText(text: string): string {
  const isPlain = /^[ -~]*$/.test(text) && !text.includes("=?");
  return isPlain ? text : `=?UTF-8?B?${new TextEncoder().encode(text).toBase64()}?=`;
}

export const ntfy: Webhook = {
  owns: (url) => url.hostname.split(".").includes("ntfy"),
  post: (alert, url) => ({
    url,
    headers: {
      "Content-Type": "text/plain; charset=utf-8",
      Title: headerText(alert.headline),
      Priority: alert.needsYou ? "4" : "3",
      Tags: alert.needsYou ? "red_circle" : alert.good ? "white_check_mark" : "information_source",
    },
    // A body of 4096 bytes or more becomes an attachment.
    body: render(alert, { limit: 4095, measure: bytes }),
  }),
};
