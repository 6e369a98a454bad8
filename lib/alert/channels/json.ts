import { defuse, defuseNames, render } from "../alert.ts";
import { jsonPost, type Webhook } from "../webhook.ts";

function wrap(quote: string): string {
  return defuseNames(quote).replace(/^/gm, "> ");
}

export const json: Webhook = {
  owns: () => true,
  post: (alert, url) =>
    jsonPost(url, {
      source: "claude-quota-guard",
      headline: alert.headline,
      needs_you: alert.needsYou ?? false,
      title: alert.title,
      level: alert.good ? "info" : "warning",
      // Mattermost, Google Chat and others post this field as it is.
      text: render(alert, { limit: 4000, escape: defuse, wrap }),
    }),
};
