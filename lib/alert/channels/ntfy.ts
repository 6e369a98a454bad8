import { render } from "../alert.ts";
import type { Webhook } from "./channel.ts";

function bytes(text: string): number {
  return new TextEncoder().encode(text).length;
}

export const ntfy: Webhook = {
  owns: (url) => url.hostname.split(".").includes("ntfy"),
  post: (alert, url) => ({
    url,
    headers: {
      "Content-Type": "text/plain; charset=utf-8",
      Title: "claude-quota-guard",
      Priority: alert.good ? "3" : "4",
      Tags: alert.good ? "white_check_mark" : "warning",
    },
    // A body of 4096 bytes or more becomes an attachment.
    body: render(alert, { limit: 4095, measure: bytes }),
  }),
};
