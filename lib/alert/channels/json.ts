import { defuse, render } from "../alert.ts";
import { jsonPost, type Webhook } from "./channel.ts";

export const json: Webhook = {
  owns: () => true,
  post: (alert, url) =>
    jsonPost(url, {
      source: "claude-quota-guard",
      headline: alert.headline,
      title: alert.title,
      level: alert.good ? "info" : "warning",
      // Mattermost, Google Chat and others post this field as it is.
      text: render(alert, { limit: 4000, escape: defuse }),
    }),
};
