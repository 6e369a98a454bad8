import { defuse, render } from "../alert.ts";
import { jsonPost, type Webhook } from "../webhook.ts";

function escape(text: string): string {
  return defuse(text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;"));
}

export const slack: Webhook = {
  // Slack's /triggers/ URLs are another API.
  owns: (url) => url.hostname === "hooks.slack.com" && url.pathname.startsWith("/services/"),
  post(alert, url) {
    const wrap = (quote: string): string => quote.replace(/^/gm, "&gt; ");
    return jsonPost(url, { text: render(alert, { limit: 4000, escape, wrap }), mrkdwn: false });
  },
};
